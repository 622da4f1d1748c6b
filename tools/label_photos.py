#!/usr/bin/env python3
"""Give real photos model-labelled masks, where independent models agree on them.

A detector (DETR) and the shipped `base` each propose boxes, and SAM turns every box into a mask. An object counts if
that mask agrees with the model that proposed it. A photo gets a mask only if no sizeable proposal is left in doubt, and
an empty one if neither model proposes anything. It needs `pip install transformers`.
"""

import argparse
import sys
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from mmwxsod import Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.images import read_image, write_image
from mmwxsod.runtime.precision import default_device, inference_dtype
from mmwxsod.utils.folders import images_by_stem

DETECTOR, SEGMENTER = "facebook/detr-resnet-50", "facebook/sam-vit-base"
# COCO's people, vehicles and animals, and the umbrella. Its furniture and street signs are seldom salient.
CLASSES = {*range(1, 10), *range(16, 26), 28}
SMALLEST = 0.002  # of the photo; less is a speck
RIVAL = 0.3  # of the largest object; a smaller one that `base` leaves out is background
MOST_OBJECTS = 8  # More are a crowd, in which nothing stands out.


class Proposal(NamedTuple):
    mask: np.ndarray  # SAM's, bool (H, W)
    agreement: float  # its IoU with the detector's box, or with the region of `base`
    kind: int | None  # the detector's class, or None for a region of `base`


class Proposer:
    """Runs the three models on a photo."""

    def __init__(self) -> None:
        import transformers

        self.base, self.device = Predictor("base"), default_device()
        self.dtype = inference_dtype("auto", self.device)
        self.detr_inputs = transformers.AutoImageProcessor.from_pretrained(DETECTOR)
        self.sam_inputs = transformers.SamProcessor.from_pretrained(SEGMENTER)
        self.detr = transformers.DetrForObjectDetection.from_pretrained(DETECTOR).to(self.device, torch.float32)
        self.sam = transformers.SamModel.from_pretrained(SEGMENTER).to(self.device, self.dtype)

    @torch.no_grad()
    def __call__(self, photo: np.ndarray) -> tuple[np.ndarray, list[Proposal]]:
        """What `base` marks, as bool (H, W), and the proposals."""
        salient = self.base(photo).saliency > 0.5
        count, labels = cv2.connectedComponents(salient.view(np.uint8))
        regions = [region for label in range(1, count) if (region := labels == label).mean() >= SMALLEST]
        detections = self._detect(photo)
        boxes = [box for box, _ in detections]
        masks = self._segment(photo, [*map(box_of, regions), *boxes]) if regions or boxes else []
        return salient, [
            *(Proposal(mask, iou(mask, region), None) for mask, region in zip(masks, regions, strict=False)),
            *(
                Proposal(mask, iou(filled(box_of(mask), mask), filled(box, mask)), kind)
                for mask, (box, kind) in zip(masks[len(regions) :], detections, strict=True)
            ),
        ]

    def _detect(self, photo: np.ndarray) -> list[tuple[list[float], int]]:
        size = dict(shortest_edge=480, longest_edge=800)
        inputs = self.detr_inputs(images=photo, size=size, return_tensors="pt").to(self.device)
        (found,) = self.detr_inputs.post_process_object_detection(self.detr(**inputs), 0.9, [photo.shape[:2]])
        return [
            (box, label)
            for box, label in zip(found["boxes"].clamp(min=0).tolist(), found["labels"].tolist(), strict=True)
            if label in CLASSES and filled(box, photo).mean() >= SMALLEST
        ]

    def _segment(self, photo: np.ndarray, boxes: list[list[float]]) -> list[np.ndarray]:
        inputs = self.sam_inputs(images=photo, input_boxes=[boxes], return_tensors="pt")
        pixels, prompts = (inputs[key].to(self.device, self.dtype) for key in ("pixel_values", "input_boxes"))
        logits = self.sam(pixel_values=pixels, input_boxes=prompts, multimask_output=False).pred_masks.float().cpu()
        (masks,) = self.sam_inputs.post_process_masks(logits, inputs["original_sizes"], inputs["reshaped_input_sizes"])
        return list(masks[:, 0].numpy())


def agreed_mask(salient: np.ndarray, proposals: list[Proposal]) -> np.ndarray | None:
    """The photo's mask as bool (H, W), or None if the models leave it in doubt."""
    proposals = [proposal for proposal in proposals if not (proposal.kind and is_bonnet(proposal.mask))]
    marked = [(proposal.mask & salient).sum() > proposal.mask.sum() / 2 for proposal in proposals]
    kinds = {proposal.kind for proposal in compress(proposals, marked)}
    largest = max((proposal.mask.sum() for proposal in proposals), default=0)
    # What `base` leaves out still counts if it is about as large as the rest, and of a kind that `base` marks.
    prominent = [
        proposal
        for proposal, is_marked in zip(proposals, marked, strict=True)
        if is_marked or (proposal.mask.sum() >= RIVAL * largest and (proposal.kind in kinds or not any(kinds)))
    ]
    confirmed = [proposal for proposal in prominent if proposal.agreement >= 0.75]
    mask = np.logical_or.reduce([np.zeros_like(salient), *(proposal.mask for proposal in confirmed)])
    claimed = np.logical_or.reduce([salient, *(proposal.mask for proposal in prominent if proposal.kind)])
    in_doubt = (claimed & ~mask).sum() > max(0.2 * claimed.sum(), SMALLEST * mask.size)
    return None if in_doubt or sum(bool(proposal.kind) for proposal in confirmed) > MOST_OBJECTS else mask


def is_bonnet(mask: np.ndarray) -> bool:
    """Whether it lies across the foot of the photo, as a dashcam's own car does. The detector reports that as a car."""
    (left, top, right, bottom), (height, width) = box_of(mask), mask.shape
    return right - left > 0.6 * width and top > 0.55 * height and bottom > 0.9 * height


def box_of(mask: np.ndarray) -> list[float]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [left, top, left + width, top + height]


def filled(box: list[float], like: np.ndarray) -> np.ndarray:
    """The box as a mask, at the size of `like`."""
    left, top, right, bottom = map(round, box)
    mask = np.zeros(like.shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


def main(folders: list[Path], out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise MMWXSODError(f"{out} is not empty. Choose another output.")
    photos = [path for folder in folders for path in images_by_stem(folder).values()]
    if len({path.stem for path in photos}) < len(photos):
        raise MMWXSODError("Photos in two of these folders share a stem, and so would their masks. Rename them.")
    propose, kept = Proposer(), 0
    for path in tqdm(photos, unit="", disable=None):
        if (mask := agreed_mask(*propose(read_image(path)))) is not None:
            write_image(out / f"{path.stem}.png", mask * np.uint8(255))
            kept += 1
    print(f"The models agree on {kept:,} of {len(photos):,} photos. Their masks are in {out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="photos")
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder for the masks")
    try:
        main(**vars(parser.parse_args()))
    except MMWXSODError as error:
        sys.exit(str(error))
