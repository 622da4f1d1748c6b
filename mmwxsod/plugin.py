"""Registers every component with mmseg: `custom_imports = dict(imports=['mmwxsod.plugin'])`."""

import warnings

from mmwxsod.stack import check_stack

check_stack()
# mmcv warns of a compiled operator that nothing here uses.
warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")

from mmwxsod import datasets, engine, evaluation, models  # noqa: E402, F401
