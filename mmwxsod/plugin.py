"""Registers every component with mmseg: `custom_imports = dict(imports=['mmwxsod.plugin'])`."""

from mmwxsod.utils.stack import check_stack

check_stack()

from mmwxsod import datasets, engine, evaluation, models  # noqa: E402, F401
