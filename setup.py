"""What pyproject.toml cannot say: which OpenMMLab stack to require, and that configs/ ships in the package."""

import sysconfig
from importlib.metadata import distributions

from setuptools import find_namespace_packages, setup

LIBRARIES = [
    "av>=17.1",
    "filelock",
    "huggingface_hub",
    "imagecodecs",
    "jinja2",
    "matplotlib",
    "numpy",
    "openvino>=2025.3",
    "pillow>=11.3",
    "pillow_heif",
    "platformdirs",
    "rich",
    "safetensors",
    "scipy",
    "tifffile",
    "timm>=1.0.15",
    "torchvision",
    "tqdm",
]
# The maintained forks: they keep upstream's import names and need no compiler.
FORKS = ["onedl-mmengine>=0.10.12", "onedl-mmcv>=2.3.6", "onedl-mmsegmentation>=1.4.2", "onedl-mmpretrain>=1.3.6"]
WITH_FORKS = ["torch>=2.4", "opencv-python"]
WITH_UPSTREAM = ["torch>=2.1"]  # Its mmcv has brought one of OpenCV's builds, and a second would overwrite that.
UPSTREAM = {"mmengine", "mmengine-lite", "mmcv", "mmcv-lite", "mmsegmentation"}


def has_upstream_stack() -> bool:
    """Whether the target environment holds upstream packages, whose files the forks would overwrite."""
    # pip's build isolation hides the target from sys.path, but not from sysconfig.
    installed = distributions(path=[sysconfig.get_path("purelib"), sysconfig.get_path("purelib", USER_SCHEME)])
    return any(distribution.metadata["Name"] in UPSTREAM for distribution in installed)


USER_SCHEME = sysconfig.get_preferred_scheme("user")

setup(
    install_requires=LIBRARIES + (WITH_UPSTREAM if has_upstream_stack() else FORKS + WITH_FORKS),
    packages=find_namespace_packages(include=["mmwxsod", "mmwxsod.*"], exclude=["*.__pycache__"])
    + ["mmwxsod.configs"]
    + [f"mmwxsod.configs.{name}" for name in find_namespace_packages("configs", exclude=["*__pycache__"])],
    package_dir={"mmwxsod.configs": "configs"},
    package_data={"": ["*.safetensors", "*.csv", "*.jinja", "*.jpg", "*.css", "*.js", "py.typed"]},
)
