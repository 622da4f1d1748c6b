"""A trained model as one function from pixels to probabilities."""

from contextlib import nullcontext
from typing import Any

import torch
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmwxsod.deploy.fold import fold, why_not_fold
from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.users_code import overrides
from mmwxsod.structures import foreground_logit, saliency_of


class SaliencyNetwork(nn.Module):
    """Takes RGB uint8 (B, H, W, 3), already resized. Returns fp32 `saliency` (B, H, W) and, if the model has them,
    `weather` (B, classes) and `severity` (B,).

    It keeps `model`, and folds it in place. One that holds a user's code stays as it is, and runs under autocast.
    """

    def __init__(self, model: Any, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.is_folded = why_not_fold(model) is None
        self.model: Any = fold(model, dtype) if self.is_folded else model.requires_grad_(False)
        self.dtype = dtype
        weather_head = getattr(model, "weather_head", None)
        self.weathers: tuple[str, ...] = weather_head.classes if weather_head else ()
        self.eval()

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        inputs = self.preprocess(pixels)
        is_mixed = not self.is_folded and self.dtype != torch.float32
        with torch.autocast(inputs.device.type, self.dtype) if is_mixed else nullcontext():
            if not isinstance(self.model, WFANet) or overrides(self.model, WFANet, "predict", "postprocess_result"):
                return self._predict(inputs)
            logits = {name: value.float() for name, value in self.model.infer(inputs).items()}
        outputs = {"saliency": foreground_logit(logits["seg"]).sigmoid()}
        if "weather" in logits:
            outputs["weather"] = logits["weather"].softmax(1)
        if "severity" in logits:
            outputs["severity"] = logits["severity"].sigmoid()
        return outputs

    def preprocess(self, pixels: Tensor) -> Tensor:
        """The model's input (B, 3, H, W), from its own preprocessor."""
        preprocessor, rgb = self.model.data_preprocessor, pixels.permute(0, 3, 1, 2)
        if type(preprocessor) is SaliencyDataPreProcessor:
            inputs = preprocessor.normalize(rgb.float() / 255)
        elif isinstance(preprocessor, SaliencyDataPreProcessor):
            inputs = preprocessor({"inputs": rgb.flip(1)})["inputs"]
        else:
            # A stock one takes a list of images, which would fix an exported batch. It treats each pixel alone, so
            # the batch goes through as one tall image, and any padding is cut off again.
            tall = rgb.flip(1).transpose(0, 1).flatten(1, 2)
            padded = preprocessor({"inputs": [tall], "data_samples": [SegDataSample()]})["inputs"][0]
            inputs = padded[:, : tall.shape[1], : tall.shape[2]].unflatten(1, (-1, rgb.shape[2])).transpose(0, 1)
        return inputs.to(self.dtype) if self.is_folded else inputs.contiguous()

    def _predict(self, inputs: Tensor) -> dict[str, Tensor]:
        """Through the model's own `predict`."""
        size = tuple(inputs.shape[2:])
        samples = [SegDataSample(metainfo={"img_shape": size, "ori_shape": size}) for _ in inputs]
        samples = self.model.predict(inputs, samples)
        outputs = {"saliency": torch.stack([saliency_of(sample.seg_logits.data) for sample in samples])}
        for name, field in (("weather", "pred_weather_scores"), ("severity", "pred_severity")):
            if field in samples[0]:
                outputs[name] = torch.stack([sample.get(field) for sample in samples]).float()
        return outputs
