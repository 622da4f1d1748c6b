"""Salient object detection in rain, snow, fog, darkness and glare.

Importing this package loads no torch. `mmwxsod.plugin` registers the components with MMSegmentation.
"""

__version__ = "0.1.0"
