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
    """The student follows the teacher's map, and from its coarsest level predicts the teacher's coarsest.

    `teacher` is a shipped name or a checkpoint that normalises its input as the student does; `teacher_channels` is
    how many of its last channels to predict. Photos with no mask get their only saliency target from here.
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

    def forward(self, clean: Tensor, features: Sequence[Tensor]) -> dict[str, Tensor]:
        (teacher,) = self.teachers
        with torch.no_grad():
            taught = teacher.extract_feat(clean)
            saliency = teacher.decode_head.logits(taught, clean.shape[2:])["saliency"]
        target = taught[-1 if teacher.weather_branch is None else -2][:, -self.projection.out_channels :]
        student = self.projection(features[self.level])
        return {"teacher": saliency, "teacher_features": resize(target, student.shape[2:]), "features": student}

    def losses(self, logits: dict[str, Tensor]) -> dict[str, Tensor]:
        maps = F.binary_cross_entropy_with_logits(logits["saliency"].float(), logits["teacher"].float().sigmoid())
        similarity = F.cosine_similarity(logits["features"].float(), logits["teacher_features"].float())
        return {"loss_map": self.map_weight * maps, "loss_features": self.feature_weight * (1 - similarity.mean())}
