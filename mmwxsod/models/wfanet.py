"""The WFANet segmentor: an encoder-decoder with a weather branch, whose predictions include the weather."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from mmengine.config import ConfigDict
from mmseg.models.segmentors import BaseSegmentor, EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import add_prefix
from torch import Tensor

from mmwxsod.models.heads.saliency_head import SaliencyHead
from mmwxsod.models.heads.weather_head import WeatherHead
from mmwxsod.models.layers.attention import fastest_attention
from mmwxsod.models.layers.resize import resize
from mmwxsod.models.probe import fill_in, probe, probe_image
from mmwxsod.structures import Batch

Config = dict[str, Any]


@MODELS.register_module()
class WFANet(EncoderDecoder):
    """Parts that leave out `in_channels` or `weather_channels` get them measured. Stock heads and necks fit too.

    `infer` and `tensor_losses` take and return tensors only, so they compile, export and replay as CUDA graphs.
    A prediction gains `pred_weather_scores` (9,), and `pred_severity` if the weather head estimates it.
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
    ) -> None:
        # EncoderDecoder's constructor builds all parts at once; here each is sized by the one before.
        BaseSegmentor.__init__(self, data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.train_cfg, self.test_cfg = train_cfg, ConfigDict(test_cfg or {"mode": "whole"})
        self.accelerated: Callable[[Tensor], dict[str, Tensor]] | None = None  # stands in for `infer` in `predict`

        self.backbone = MODELS.build(backbone if pretrained is None else {**backbone, "pretrained": pretrained})
        features = probe(self.backbone, probe_image())
        if neck is not None:
            self.neck = MODELS.build(fill_in(neck, in_channels=[x.shape[1] for x in features]))
            features = probe(self.neck, features)
        widths, weather_width = [x.shape[1] for x in features], 0
        self.weather_branch = MODELS.build(fill_in(weather_branch, in_channels=widths)) if weather_branch else None
        if self.weather_branch is not None:
            weather_width = probe(self.weather_branch, probe_image(), features).shape[1]
        self._init_decode_head(fill_in(decode_head, in_channels=widths, weather_channels=weather_width))
        width = weather_width or widths[-1]
        if isinstance(auxiliary_head, dict):
            self._init_auxiliary_head(fill_in(auxiliary_head, in_channels=width))
        elif auxiliary_head:
            self._init_auxiliary_head([fill_in(head, in_channels=width) for head in auxiliary_head])
        self.distiller = MODELS.build(fill_in(distiller, in_channels=widths)) if distiller else None

    @property
    def weather_head(self) -> WeatherHead | None:
        heads = self.auxiliary_head.modules() if self.with_auxiliary_head else ()
        return next((head for head in heads if isinstance(head, WeatherHead)), None)

    @property
    def has_tensor_losses(self) -> bool:
        """Stock heads compute their losses from `SegDataSample`s."""
        own_auxiliary = not self.with_auxiliary_head or isinstance(self.auxiliary_head, WeatherHead)
        return isinstance(self.decode_head, SaliencyHead) and own_auxiliary

    def extract_feat(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """`(F1, ..., Fn, G)`, or without G when there is no weather branch."""
        features = tuple(super().extract_feat(inputs))
        return features if self.weather_branch is None else (*features, self.weather_branch(inputs, features))

    def infer(self, inputs: Tensor) -> dict[str, Tensor]:
        """Logits: `seg` (B, classes, H, W) at the input's size, and the weather head's."""
        with fastest_attention(inputs.device, inputs.dtype):
            features, weather_head = self.extract_feat(inputs), self.weather_head
        return {"seg": self._decode(features, inputs.shape[2:]), **(weather_head(features) if weather_head else {})}

    def tensor_losses(
        self,
        inputs: Tensor,
        masks: Tensor,
        weather: Tensor,
        severity: Tensor,
        clean: Tensor | None = None,
        half: torch.dtype | None = None,
    ) -> dict[str, Tensor]:
        """The losses for the fields of a `Batch`. With `half`, the networks run under autocast."""
        autocast = torch.autocast(inputs.device.type, half) if half else nullcontext()
        with autocast, fastest_attention(inputs.device, half):
            features = self.extract_feat(inputs)
            logits = self.decode_head.logits(features, inputs.shape[2:])
            if self.with_auxiliary_head:
                logits.update(self.auxiliary_head(features))
            if self.distiller is not None:
                logits.update(self.distiller(inputs if clean is None else clean, features))
        losses = add_prefix(self.decode_head.losses(logits, masks), "decode")
        if self.with_auxiliary_head:
            losses.update(add_prefix(self.auxiliary_head.losses(logits, weather, severity), "aux"))
        if self.distiller is not None:
            losses.update(add_prefix(self.distiller.losses(logits), "distill"))
        return losses

    def loss(self, inputs: Tensor, data_samples: Batch | Sequence[SegDataSample]) -> dict[str, Tensor]:
        if not self.has_tensor_losses:
            return super().loss(inputs, data_samples)
        batch = Batch.of(data_samples)
        return self.tensor_losses(inputs, batch.masks, batch.weather, batch.severity, batch.clean)

    def predict(self, inputs: Tensor, data_samples: list[SegDataSample] | None = None) -> list[SegDataSample]:
        logits = (self.accelerated or self.infer)(inputs)
        if self.test_cfg.get("mode") == "slide":
            logits["seg"] = self.slide_inference(inputs, [{} for _ in inputs])
        samples = self.postprocess_result(logits["seg"].float(), data_samples)
        if "weather" in logits:
            for sample, scores in zip(samples, logits["weather"].float().softmax(1), strict=True):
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
        samples = super().postprocess_result(seg_logits.softmax(1), data_samples)
        for sample in samples:
            log_p = sample.seg_logits.data.clamp(min=torch.finfo().tiny).log_()
            sample.seg_logits.data = log_p - log_p[:1]  # [0, z] again
        return samples

    def _forward(self, inputs: Tensor, data_samples: list[SegDataSample] | None = None) -> Tensor:
        return self._decode(self.extract_feat(inputs), inputs.shape[2:])

    def _decode(self, features: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        if isinstance(self.decode_head, SaliencyHead):
            return self.decode_head(features, size)
        return resize(self.decode_head(features), size)
