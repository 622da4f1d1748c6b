"""Salient object detection in rain, snow, fog, darkness and glare.

Importing this package loads no torch. `mmwxsod.plugin` registers the components with MMSegmentation.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmwxsod.apis.prediction.predictor import Prediction, Predictor

__all__ = ["Prediction", "Predictor"]
__version__ = "0.3.1"

# Importing mmcv warns of a compiled operator that nothing here uses.
warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("mmwxsod.apis.prediction.predictor"), name)
