"""Checking that the OpenMMLab stack is whole before it is imported, since its own errors name no cure."""

from importlib.metadata import distributions
from importlib.util import find_spec

from mmwxsod.errors import MMWXSODError

# Import name: upstream's distributions, then the maintained fork's.
PROVIDERS = {
    "mmengine": ({"mmengine", "mmengine-lite"}, "onedl-mmengine"),
    "mmcv": ({"mmcv", "mmcv-lite", "mmcv-full"}, "onedl-mmcv"),
    "mmseg": ({"mmsegmentation"}, "onedl-mmsegmentation"),
}


def installed_names() -> set[str]:
    """Which of the providers are installed."""
    names = (name for upstream, fork in PROVIDERS.values() for name in (*upstream, fork))
    return {name for name in names if any(distributions(name=name))}


def check_stack() -> None:
    installed = installed_names()
    upstream = sorted(installed & set().union(*(names for names, _ in PROVIDERS.values())))
    forks = [fork for _, fork in PROVIDERS.values()]
    if upstream and (mixed := sorted(installed.intersection(forks))):
        raise MMWXSODError(
            f"Upstream OpenMMLab packages and their forks share files and are both installed: run `pip uninstall "
            f"{' '.join(upstream + mixed)}`, then `pip install {' '.join(forks)}`."
        )
    if missing := [module for module in PROVIDERS if find_spec(module) is None]:
        names = [min(PROVIDERS[module][0], key=len) if upstream else PROVIDERS[module][1] for module in missing]
        raise MMWXSODError(f"The OpenMMLab stack lacks {', '.join(missing)}: run `pip install {' '.join(names)}`.")
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise explain_import(error) or error from None


def explain_import(error: ImportError) -> MMWXSODError | None:
    """The cure for an OpenCV that is missing or lacks its system libraries."""
    if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb")):
        return MMWXSODError(f"OpenCV cannot be loaded ({error}): run `apt-get install libgl1 libglib2.0-0`.")
    return MMWXSODError("OpenCV is missing: run `pip install opencv-python`.") if error.name == "cv2" else None
