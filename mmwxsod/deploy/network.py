"""A trained model as one function from pixels to probabilities."""

import torch
from torch import Tensor, nn

from mmwxsod.deploy.fold import fold
from mmwxsod.errors import MMWXSODError
from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor
from mmwxsod.models.wfanet import WFANet
from mmwxsod.structures import foreground_logit


class SaliencyNetwork(nn.Module):
    """Takes RGB uint8 (B, H, W, 3), already resized. Returns fp32 `saliency` (B, H, W) and, if the model has them,
    `weather` (B, 9) and `severity` (B,). It folds `model` in place, and keeps it.
    """

    def __init__(self, model: WFANet, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        if not isinstance(model.data_preprocessor, SaliencyDataPreProcessor):
            raise MMWXSODError("This needs a model whose data_preprocessor is a SaliencyDataPreProcessor.")
        self.model, self.dtype = fold(model, dtype), dtype
        self.eval()

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        inputs = self.model.data_preprocessor.normalize(pixels.permute(0, 3, 1, 2).float() / 255)
        logits = {name: value.float() for name, value in self.model.infer(inputs.to(self.dtype)).items()}
        outputs = {"saliency": foreground_logit(logits["seg"]).sigmoid()}
        if "weather" in logits:
            outputs["weather"] = logits["weather"].softmax(1)
        if "severity" in logits:
            outputs["severity"] = logits["severity"].sigmoid()
        return outputs
