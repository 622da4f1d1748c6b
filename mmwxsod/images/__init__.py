"""The one image reader, writer and resizer. Arrays are uint8: RGB (H, W, 3) or grey (H, W), as displayed."""

from mmwxsod.images.decoding import MAX_PIXELS, Source, image_size
from mmwxsod.images.depth import to_levels
from mmwxsod.images.encoding import encode_image, write_image
from mmwxsod.images.formats import SUFFIXES, UNREADABLE_SUFFIXES
from mmwxsod.images.labels import IGNORE_INDEX, MASK_THRESHOLD, foreground_of, labels_of
from mmwxsod.images.masks import check_sizes, read_labels, read_map, read_mask
from mmwxsod.images.photos import read_alpha, read_image
from mmwxsod.images.resizing import resize_image

__all__ = [
    "IGNORE_INDEX",
    "MASK_THRESHOLD",
    "MAX_PIXELS",
    "SUFFIXES",
    "UNREADABLE_SUFFIXES",
    "Source",
    "check_sizes",
    "encode_image",
    "foreground_of",
    "image_size",
    "labels_of",
    "read_alpha",
    "read_image",
    "read_labels",
    "read_map",
    "read_mask",
    "resize_image",
    "to_levels",
    "write_image",
]
