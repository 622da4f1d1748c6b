"""What only a whole folder of masks can tell: whether it is inverted, and whether its 255 means "no label"."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from mmwxsod.errors import MMWXSODError, name_some
from mmwxsod.images.labels import has_classes, has_unlabelled, labels_of, looks_inverted
from mmwxsod.images.masks import stored_mask
from mmwxsod.utils.files import PathLike
from mmwxsod.utils.folders import evenly_spaced, list_images

_SAMPLE = 32  # Masks, evenly spaced by name, so that every command sees the same ones
_FAULTS = {
    "inverted": "Their foreground surrounds their background. Save the objects as white on black, or, if the masks are "
    "right, save them as 0 and 1.",
    "multi-class": 'Save every object as 1, the background as 0, and "no label" as 255.',
}


def survey_masks(folder: PathLike) -> bool:
    """Stop if the masks are black on white, or number classes. Else return the `ignore_255` that `labels_of` needs."""
    names = defaultdict(list)  # by kind
    for path in evenly_spaced(list_images(folder), _SAMPLE):
        with suppress(MMWXSODError):  # A bad file is named when its turn comes.
            mask = stored_mask(path)
            if mask.min() < mask.max() > 1:  # A flat mask tells nothing, and one of 0 and 1 is in no doubt.
                names[_kind_of(mask)].append(path.name)
    total = sum(map(len, names.values()))
    for kind, advice in _FAULTS.items():
        if len(names[kind]) > max(1, total / 2):  # One alone may be a large object.
            raise MMWXSODError(
                f"The masks in {folder} look {kind}: {len(names[kind])} of the {total} examined, such as "
                f"{name_some(names[kind][:2])}. {advice}"
            )
    return len(names["unlabelled"]) > 0.75 * total


def _kind_of(mask: np.ndarray) -> str:
    if has_unlabelled(mask):
        return "unlabelled"
    if has_classes(mask):
        return "multi-class"
    return "inverted" if looks_inverted(labels_of(mask)) else "plain"
