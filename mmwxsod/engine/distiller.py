"""Learning from a larger trained model that sees each image without its weather."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from mmwxsod.checkpoint.loading import load_model
from mmwxsod.models.layers.resize import resize


@MODELS.register_module()
class Distiller(BaseModule):
    """Trains a model to follow a teacher's map, and to predict the teacher's coarsest features from its own.

    The teacher sees each image before its weather. Photos with no mask get their only saliency target from here.

    Args:
        in_channels: The width of each of the student's feature maps. `WFANet` measures it.
        teacher: A shipped name, or a checkpoint that normalises its input as the student does.
        teacher_channels: How many of the last channels of the teacher's coarsest map to predict.
        map_weight: Of the cross-entropy between the two maps.
        feature_weight: Of the cosine distance between the features.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        teacher: str,
        teacher_channels: int,
        map_weight: float = 1.0,
        feature_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.source, self.level = teacher, len(in_channels) - 1
        self.map_weight, self.feature_weight = map_weight, feature_weight
        self.projection = nn.Conv2d(in_channels[-1], teacher_channels, 1)
        self.teachers: list[Any] = []  # In a plain list it stays out of checkpoints, optimisers and `train()`.

    def init_weights(self) -> None:
        teacher = load_model(self.source).model.requires_grad_(False)
        self.teachers = [teacher.to(self.projection.weight.device, memory_format=torch.channels_last)]

    def forward(self, clean: Tensor, features: Sequence[Tensor], saliency: Tensor) -> dict[str, Tensor]:
        """The losses, from the teacher's input, and the student's features and logits (B, 1, H, W)."""
        (teacher,) = self.teachers
        with torch.no_grad():
            taught = teacher.extract_feat(clean)
            head = teacher.decode_head
            target = head.logits(teacher.features_for(head, taught), clean.shape[2:])["saliency"].float().sigmoid()
        student = self.projection(features[self.level])
        coarsest = resize(teacher.features_for(self, taught)[-1][:, -student.shape[1] :], student.shape[2:])
        maps = F.binary_cross_entropy_with_logits(saliency.float(), target)
        similarity = F.cosine_similarity(student.float(), coarsest.float())
        return {"loss_map": self.map_weight * maps, "loss_features": self.feature_weight * (1 - similarity.mean())}
