"""Reading a torch file without running code from it."""

import pickle
import tarfile
import zipfile
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any

import torch

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike


def load_torch_file(path: PathLike) -> Any:
    """The file's contents on the CPU. Of one that also holds Python objects, as mmengine's do, the weights alone."""
    if _is_tar_or_script(path):  # Before 2.6, torch runs code from both even with `weights_only` (CVE-2025-32434).
        raise MMWXSODError(f"{path} is a tar or TorchScript archive, which could run code as it loads.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        reader = SimpleNamespace(__name__=__name__, Unpickler=_TensorsOnly, load=lambda f, **_: _TensorsOnly(f).load())
        contents = torch.load(path, map_location="cpu", weights_only=False, pickle_module=reader)
    state = contents.get("state_dict") if isinstance(contents, dict) else None
    if (
        isinstance(state, _Inert)
        or not isinstance(state, dict)
        or not all(isinstance(value, torch.Tensor) for value in state.values())
    ):
        raise MMWXSODError(
            f"{path} keeps its weights in Python objects that could run code as they load. "
            "If you trust it, save its state_dict alone and use that."
        )
    return {"state_dict": state}


def _is_tar_or_script(path: PathLike) -> bool:
    if tarfile.is_tarfile(path):
        return True
    with open(path, "rb") as file:  # noqa: PTH123
        if file.read(4) != b"PK\x03\x04":  # torch's own test for its zip format
            return False
        return any(name.lower().endswith("constants.pkl") for name in zipfile.ZipFile(file).namelist())


class _Inert(dict):
    """Stands in for any class or function that a file names, and does nothing."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass

    __call__ = append = extend = __init__


class _TensorsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "torch._utils" and name in ("_rebuild_tensor_v2", "_rebuild_parameter"):
            rebuild = super().find_class(module, name)
            return lambda *arguments: rebuild(*arguments)  # A file may set attributes on whatever it is handed.
        return OrderedDict if (module, name) == ("collections", "OrderedDict") else type("Inert", (_Inert,), {})
