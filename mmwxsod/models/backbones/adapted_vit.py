"""A frozen vision transformer with adapters, and a thin convolutional stem for the edges that its patches lose."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from mmseg.registry import MODELS
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.layers.cnr import CNR
from mmwxsod.models.layers.lora import LoRALinear
from mmwxsod.models.layers.resize import resize


@MODELS.register_module()
class AdaptedViT(TimmBackbone):
    """A frozen timm vision transformer with LoRA adapters, beside a thin convolutional stem that keeps the edges.

    It returns the stem's maps at strides 2, 4 and 8, then one map of the transformer's blocks, normalised and joined.

    Args:
        model_name: timm's name for the transformer.
        img_size: The side that the transformer sees for an input of `input_size`. It sets the cost.
        input_size: The usual side of the input. Other sizes are scaled in the same proportion.
        rank: Of the adapter on each Linear.
        out_indices: The blocks whose tokens are joined.
        stem_channels: The stem's width at each stride.
        **kwargs: As for `TimmBackbone`.
    """

    def __init__(
        self,
        model_name: str,
        img_size: int,
        input_size: int = 384,
        rank: int = 16,
        out_indices: Sequence[int] = (2, 5, 8, 11),
        stem_channels: Sequence[int] = (16, 32, 64),
        **kwargs: Any,
    ) -> None:
        super().__init__(model_name, img_size=img_size, dynamic_img_size=True, **kwargs)
        self.scale, self.out_indices = img_size / input_size, list(out_indices)
        self.model.requires_grad_(False)
        for module in list(self.model.blocks.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    setattr(module, name, LoRALinear(child, rank))
        self.stem = nn.ModuleList([CNR(3, stem_channels[0], stride=2)])
        for narrow, wide in pairwise(stem_channels):
            self.stem.append(nn.Sequential(CNR(narrow, wide, stride=2), CNR(wide, wide)))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        details = [image]
        for stage in self.stem:
            details.append(stage(details[-1]))
        patch = self.model.patch_embed.patch_size[0]
        grid = [max(round(int(side) * self.scale / patch), 1) for side in image.shape[2:]]
        tokens = self.model.forward_intermediates(
            resize(image, [patch * side for side in grid]),
            indices=self.out_indices,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        joined = torch.cat([block.to(details[-1].dtype) for block in tokens], dim=2)  # (B, h w, C)
        return (*details[1:], joined.unflatten(1, grid).permute(0, 3, 1, 2))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        """Weights of another `img_size` fit too: their table of positions is resampled."""
        key, model = f"{prefix}model.pos_embed", self.model
        if key in state_dict and state_dict[key].shape != model.pos_embed.shape:
            leading = 0 if model.no_embed_class else model.num_prefix_tokens
            state_dict[key] = resample_abs_pos_embed(state_dict[key], model.patch_embed.grid_size, None, leading)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def _create(self, **weights: Any) -> nn.Module:
        # timm's initialisation takes seconds, for weights that are then replaced. Skipping it leaves the tokens unset.
        model = timm.create_model(self.model_name, num_classes=0, weight_init="skip", **self.kwargs, **weights)
        for tokens in () if weights["pretrained"] else model.parameters(recurse=False):
            nn.init.normal_(tokens, std=0.02)
        return model
