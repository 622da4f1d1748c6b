"""Any timm network as a backbone."""

import os
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import try_to_load_from_cache
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmwxsod.errors import MMWXSODError
from mmwxsod.zoo import FOLDER_VARIABLE


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Any timm network as a backbone. Unlike the stock wrappers it downloads only in `init_weights`, and gives NCHW.

    Args:
        model_name: timm's name for it.
        pretrained: True for timm's weights, False for none, a file, or a folder that holds `<model_name>.safetensors`.
            For True, the folder in $MMWXSOD_BACKBONES comes before the hub.
        init_cfg: Refused, since it would match no name in a timm file and say nothing.
        **kwargs: Go to `timm.create_model`, such as `out_indices`.
    """

    def __init__(self, model_name: str, pretrained: bool | str = True, init_cfg: None = None, **kwargs: Any) -> None:
        super().__init__()
        if init_cfg is not None:
            raise MMWXSODError("TimmBackbone takes its weights from `pretrained=FILE`, not from init_cfg.")
        self.model_name, self.pretrained, self.kwargs = model_name, pretrained, kwargs
        self.model: Any = self._create(pretrained=False)

    def init_weights(self) -> None:
        if self.pretrained:
            self.load_pretrained()

    def load_pretrained(self) -> None:
        self.model.load_state_dict(self.pretrained_weights(), strict=False)  # A subclass may have added adapters.

    def pretrained_weights(self) -> dict[str, Tensor]:
        file = self._local_file()
        try:
            source = self._create(pretrained=True, pretrained_cfg_overlay={"file": str(file)} if file else None)
        except Exception as error:  # The hub's client, safetensors and torch each have errors of their own.
            cause = f"read from {file}" if file else "downloaded"
            raise MMWXSODError(
                f"The pretrained weights of {self.model_name} could not be {cause} ({type(error).__name__}). Save "
                f"model.safetensors from huggingface.co/timm/{self.model_name} as {self.model_name}.safetensors in a "
                f"folder, and set {FOLDER_VARIABLE} to that folder. To train without them, set pretrained=False."
            ) from error
        return source.state_dict()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = self.model(image)
        if getattr(self.model, "output_fmt", "NCHW") == "NHWC":
            return tuple(feature.permute(0, 3, 1, 2) for feature in features)
        return tuple(features)

    def _create(self, **weights: Any) -> nn.Module:
        return timm.create_model(self.model_name, features_only=True, **self.kwargs, **weights)

    def _local_file(self) -> Path | None:
        name = f"{self.model_name}.safetensors"
        if isinstance(self.pretrained, str):
            return Path(self.pretrained, name) if Path(self.pretrained).is_dir() else Path(self.pretrained)
        if (folder := os.environ.get(FOLDER_VARIABLE)) and Path(folder, name).is_file():
            return Path(folder, name)
        # timm would ask the hub for news first, which costs a round trip, or a time-out when offline.
        repository = self.model.pretrained_cfg.get("hf_hub_id")
        cached = repository and try_to_load_from_cache(repository, "model.safetensors")
        return Path(cached) if isinstance(cached, str) else None
