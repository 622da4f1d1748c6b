"""What a trained model computes on the way to its prediction."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmwxsod.checkpoint.loading import load_model
from mmwxsod.deploy.network import SaliencyNetwork
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, resize_image
from mmwxsod.models.heads.modulated_head import ModulatedHead
from mmwxsod.models.heads.msfm_head import MSFMHead
from mmwxsod.models.weather_branches import WPMBranch
from mmwxsod.runtime.compiling import accelerate
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.workers import DEFAULT_WORKERS, map_files

Embedding = Literal["weather", "scene"]


class Activity(NamedTuple):
    """Each level's mean absolute activation (h, w), finest first, as it enters and leaves the decoder's `part`."""

    part: str
    before: list[np.ndarray]
    after: list[np.ndarray]
    saliency: np.ndarray  # (H, W), at the network's input size


class Internals:
    """A shipped model or a checkpoint, folded."""

    def __init__(self, name: PathLike, device: torch.device, dtype: torch.dtype) -> None:
        model, description = load_model(name)
        self.name, self.device = name, device
        height, width = description["input_size"] or (384, 384)
        self.size = height, width
        self.network = SaliencyNetwork(model, dtype).to(device)

    def embed(self, photos: Sequence[Path], kind: Embedding = "weather") -> np.ndarray:
        """(N, C): the mean of G, which the weather classifier reads; or, for `scene`, of the backbone's last level."""
        model = self.network.model
        if kind == "weather" and model.weather_branch is None:
            raise MMWXSODError(f"{self.name} has no weather branch. Its scene embedding is `--embedding scene`.")

        def pooled(pixels: Tensor) -> dict[str, Tensor]:
            inputs = self.network.preprocess(pixels)
            if kind == "scene":
                x = model.backbone(inputs)[-1]
            elif isinstance(model.weather_branch, WPMBranch):  # It needs no saliency features, which cost far more.
                x = model.weather_branch(inputs, ())
            else:
                x = model.extract_feat(inputs)[-1]
            return {kind: x.float().mean((2, 3))}

        run, rows = accelerate(pooled, replay=self.network.is_folded), []
        images = map_files(lambda path: resize_image(read_image(path), self.size), photos, DEFAULT_WORKERS, "Embedding")
        while batch := list(islice(images, 16 if self.device.type == "cuda" else 4)):
            rows.append(run(torch.from_numpy(np.stack(batch)).to(self.device))[kind])
        return torch.cat(rows).cpu().numpy()

    @torch.no_grad()
    def activity(self, image: np.ndarray) -> Activity:
        head = self.network.model.decode_head
        before: list[np.ndarray] = []
        after: list[np.ndarray] = []

        def record(_: Any, inputs: tuple[Any, ...], output: Any) -> None:
            # The MSFM takes all levels at once; the stages take one each, coarsest first.
            for maps, levels in ((before, inputs[0]), (after, output)):
                levels = [levels] if isinstance(levels, Tensor) else levels
                maps[:0] = [x[0].float().abs().mean(0).cpu().numpy() for x in levels]

        if not isinstance(head, MSFMHead | ModulatedHead):
            raise MMWXSODError(f"{self.name} has a {type(head).__name__}, which has no MSFM and no decoder stages.")
        part, modules = ("MSFM", [head.msfm]) if isinstance(head, MSFMHead) else ("decoder stage", head.stages)
        hooks = [module.register_forward_hook(record) for module in modules]
        try:
            outputs = self.network(torch.from_numpy(resize_image(image, self.size))[None].to(self.device))
        finally:
            for hook in hooks:
                hook.remove()
        return Activity(part, before, after, outputs["saliency"][0].cpu().numpy())
