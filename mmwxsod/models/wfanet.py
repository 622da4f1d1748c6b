"""The WFANet segmentor: an encoder-decoder with a weather branch, whose predictions include the weather."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.config import ConfigDict
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.segmentors import BaseSegmentor, EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import add_prefix
from torch import Tensor, nn

from mmwxsod.models.heads.saliency_head import SaliencyHead
from mmwxsod.models.heads.weather_head import WeatherHead
from mmwxsod.models.layers.attention import fastest_attention
from mmwxsod.models.probe import class_of, fill_in, probe, probe_image
from mmwxsod.runtime.users_code import overrides
from mmwxsod.structures import Batch, Samples, metas_of

Config = dict[str, Any]


@MODELS.register_module()
class WFANet(EncoderDecoder):
    """An encoder-decoder with a weather branch. Parts that leave out `in_channels` get it measured.

    A prediction gains `pred_weather_scores`, in the order of its `weather_classes`, and perhaps `pred_severity`.

    Args:
        backbone: Gives feature maps, finest first.
        decode_head: A `SaliencyHead` or a stock head. A head gets G as its last feature map only if its class or its
            config says `takes_weather=True`.
        neck: Works on the backbone's maps.
        weather_branch: Makes the weather embedding G, from the image or the feature maps.
        auxiliary_head: A `WeatherHead`, a stock head, or a list of these.
        distiller: Adds a teacher's losses. It needs a `SaliencyHead`.
        train_cfg: As for `EncoderDecoder`.
        test_cfg: As for `EncoderDecoder`: `mode` is `whole` or `slide`.
        data_preprocessor: `SaliencyDataPreProcessor`, or a stock one.
        pretrained: Passed on to the backbone.
        init_cfg: As for any mmengine module.
        probe_size: The side of the image on which the widths are measured, for a network that cannot take 64.
    """

    def __init__(
        self,
        backbone: Config,
        decode_head: Config,
        neck: Config | None = None,
        weather_branch: Config | None = None,
        auxiliary_head: Config | list[Config] | None = None,
        distiller: Config | None = None,
        train_cfg: Config | None = None,
        test_cfg: Config | None = None,
        data_preprocessor: Config | None = None,
        pretrained: str | None = None,
        init_cfg: Config | None = None,
        probe_size: int = 64,
    ) -> None:
        # EncoderDecoder's constructor builds all parts at once; here each is sized by the one before.
        BaseSegmentor.__init__(self, data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.train_cfg, self.test_cfg = train_cfg, ConfigDict(test_cfg or {"mode": "whole"})
        self.probe_size = probe_size
        self.accelerated: Callable[[Tensor], dict[str, Tensor]] | None = None  # stands in for `infer` in `predict`

        self.backbone = MODELS.build(backbone if pretrained is None else {**backbone, "pretrained": pretrained})
        features = probe(self.backbone, probe_image(probe_size))
        if neck is not None:
            self.neck = MODELS.build(fill_in(neck, in_channels=[x.shape[1] for x in features]))
            features = probe(self.neck, features)
        widths, weather_width = [x.shape[1] for x in features], 0
        self.weather_branch = MODELS.build(fill_in(weather_branch, in_channels=widths)) if weather_branch else None
        if self.weather_branch is not None:
            weather_width = probe(self.weather_branch, probe_image(probe_size), features).shape[1]
        self.decode_head = head = _build_head(decode_head, widths, weather_width)
        self.align_corners, self.num_classes, self.out_channels = (
            head.align_corners,
            head.num_classes,
            head.out_channels,
        )
        if isinstance(auxiliary_head, dict):
            self.auxiliary_head = _build_head(auxiliary_head, widths, weather_width)
        elif auxiliary_head:
            self.auxiliary_head = nn.ModuleList(_build_head(each, widths, weather_width) for each in auxiliary_head)
        self.distiller = MODELS.build(fill_in(distiller, in_channels=widths)) if distiller else None
        self.data_preprocessor.keeps_clean = self.distiller is not None

    @property
    def auxiliary_heads(self) -> dict[str, Any]:
        """By the prefix that mmseg gives their losses."""
        if self.with_auxiliary_head and isinstance(self.auxiliary_head, nn.ModuleList):
            return {f"aux_{index}": head for index, head in enumerate(self.auxiliary_head)}
        return {"aux": self.auxiliary_head} if self.with_auxiliary_head else {}

    @property
    def weather_head(self) -> WeatherHead | None:
        return next((head for head in self.auxiliary_heads.values() if isinstance(head, WeatherHead)), None)

    def extract_feat(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """`(F1, ..., Fn, G)`, or without G when there is no weather branch."""
        features = tuple(super().extract_feat(inputs))
        return features if self.weather_branch is None else (*features, self.weather_branch(inputs, features))

    def features_for(self, head: Any, features: Sequence[Tensor]) -> Sequence[Tensor]:
        """What `extract_feat` gave, less G unless `head` asks for it."""
        return features if self.weather_branch is None or getattr(head, "takes_weather", False) else features[:-1]

    def loss(self, inputs: Tensor, data_samples: Samples) -> dict[str, Tensor]:
        features = self.extract_feat(inputs)
        if self.distiller is None:
            losses = self._decode_head_forward_train(features, data_samples)
        else:
            losses = self._distilled_forward_train(inputs, features, data_samples)
        return {**losses, **self._auxiliary_head_forward_train(features, data_samples)}

    def _decode_head_forward_train(self, inputs: Sequence[Tensor], data_samples: Samples) -> dict[str, Tensor]:
        return super()._decode_head_forward_train(self.features_for(self.decode_head, inputs), data_samples)

    def _auxiliary_head_forward_train(self, inputs: Sequence[Tensor], data_samples: Samples) -> dict[str, Tensor]:
        losses = {}
        for prefix, head in self.auxiliary_heads.items():
            losses.update(add_prefix(head.loss(self.features_for(head, inputs), data_samples, self.train_cfg), prefix))
        return losses

    def _distilled_forward_train(
        self, inputs: Tensor, features: Sequence[Tensor], data_samples: Samples
    ) -> dict[str, Tensor]:
        """The decode head's losses and the distiller's. They share one pass, unless a subclass computes the first."""
        assert self.distiller is not None
        head, clean = self.decode_head, Batch.of(data_samples).extras.get("clean_inputs", inputs)
        logits = head.logits(self.features_for(head, features), inputs.shape[2:])
        taught = self.distiller(clean, features, logits["saliency"])
        if overrides(head, SaliencyHead, "loss") or overrides(self, WFANet, "_decode_head_forward_train"):
            losses = self._decode_head_forward_train(features, data_samples)
        else:
            losses = add_prefix(head.loss_by_feat(logits, data_samples), "decode")
        return {**losses, **add_prefix(taught, "distill")}

    def infer(self, inputs: Tensor, metas: list[dict[str, Any]] | None = None) -> dict[str, Tensor]:
        """Logits: `seg` (B, classes, H, W) at the input's size, and the weather head's.

        Without `metas` it takes and returns tensors only, so it compiles, exports and replays as a CUDA graph.
        """
        metas, weather_head = metas or [_bare_meta(inputs)], self.weather_head
        whole = self.test_cfg.get("mode", "whole") == "whole"
        one_pass = whole and not overrides(self, WFANet, "inference", "whole_inference", "encode_decode")
        with fastest_attention(inputs.device, inputs.dtype):
            features = self.extract_feat(inputs) if one_pass or weather_head else ()
        seg = self._decode(features, metas) if one_pass else self.inference(inputs, metas)
        return {"seg": seg, **(weather_head(self.features_for(weather_head, features)) if weather_head else {})}

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        return self._decode(self.extract_feat(inputs), batch_img_metas)

    def predict(self, inputs: Tensor, data_samples: list[SegDataSample] | None = None) -> list[SegDataSample]:
        if self.accelerated is not None:
            logits = self.accelerated(inputs)
        else:
            metas = metas_of(data_samples) if data_samples else [{}] * len(inputs)
            logits = self.infer(inputs, [_bare_meta(inputs) | meta for meta in metas])
        samples = self.postprocess_result(logits["seg"].float(), data_samples)
        if (weather_head := self.weather_head) is not None:
            for sample, scores in zip(samples, logits["weather"].float().softmax(1), strict=True):
                sample.set_metainfo({"weather_classes": weather_head.classes})
                sample.pred_weather_scores = scores
        if "severity" in logits:
            for sample, severity in zip(samples, logits["severity"].float().sigmoid(), strict=True):
                sample.pred_severity = severity
        return samples

    def postprocess_result(
        self, seg_logits: Tensor, data_samples: list[SegDataSample] | None = None
    ) -> list[SegDataSample]:
        """Resize probabilities to each original size, as the authors do, where mmseg resizes logits."""
        if seg_logits.shape[1] != 2:
            return super().postprocess_result(seg_logits, data_samples)
        # With the channels first, mmseg's argmax takes a CPU 13 ms for each small photo, in place of 1.
        probabilities = seg_logits.softmax(1).contiguous(memory_format=torch.channels_last)
        samples = super().postprocess_result(probabilities, data_samples)
        for sample in samples:
            log_p = sample.seg_logits.data.contiguous().clamp(min=torch.finfo().tiny).log_()
            sample.seg_logits.data = log_p - log_p[:1]  # [0, z] again
        return samples

    def _forward(self, inputs: Tensor, data_samples: list[SegDataSample] | None = None) -> Tensor:
        head, features = self.decode_head, self.features_for(self.decode_head, self.extract_feat(inputs))
        return head(features, inputs.shape[2:]) if isinstance(head, SaliencyHead) else head(features)

    def _decode(self, features: Sequence[Tensor], metas: list[dict[str, Any]]) -> Tensor:
        return self.decode_head.predict(self.features_for(self.decode_head, features), metas, self.test_cfg)


def _bare_meta(inputs: Tensor) -> dict[str, Any]:
    return {"img_shape": inputs.shape[2:], "ori_shape": inputs.shape[2:]}


def _build_head(config: Config, widths: list[int], weather_width: int) -> Any:
    """A head, told the widths of the maps that it will read."""
    config, kind = dict(config), class_of(config)
    takes_weather = config.pop("takes_weather", getattr(kind, "takes_weather", False))
    weather_width = weather_width if takes_weather else 0
    in_channels: Any = widths
    if issubclass(kind, BaseDecodeHead | WeatherHead):  # These pick their maps by index.
        seen, index = [*widths, weather_width] if weather_width else widths, config.get("in_index", -1)
        in_channels = seen[index] if isinstance(index, int) else [seen[each] for each in index]
    head = MODELS.build(fill_in(config, in_channels=in_channels, weather_channels=weather_width))
    head.takes_weather = takes_weather
    return head
