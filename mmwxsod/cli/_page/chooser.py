"""The models that clients may choose from."""

import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from mmwxsod.apis.prediction.predictor import Predictor
from mmwxsod.errors import MMWXSODError
from mmwxsod.zoo import SHIPPED_MODELS


class Chooser:
    """Offers the shipped models and `model`, the default, by name. `load` runs on a model's first use."""

    def __init__(self, model: str, load: Callable[[str], Predictor]) -> None:
        name = Path(urlsplit(model).path).name  # Clients are not shown the server's folders, or a URL's token.
        self.default = f"{name} (file)" if name in SHIPPED_MODELS and name != model else name
        self.sources = {shipped: shipped for shipped in SHIPPED_MODELS} | {self.default: model}
        self._load, self._loading = load, threading.Lock()
        self._loaded: dict[str, Predictor] = {}

    def get(self, name: str | None) -> Predictor:
        """The model of that name, which is only ever a key and never a path. A failed load is tried again next time."""
        name = name or self.default
        if name not in self.sources:
            raise MMWXSODError(f"The model is one of {', '.join(self.sources)}, not {name!r}.")
        if name not in self._loaded:  # A loaded model does not wait for another's download.
            with self._loading:
                try:
                    self._loaded[name] = self._loaded.get(name) or self._load(self.sources[name])
                except (MMWXSODError, OSError, ImportError) as error:
                    raise LoadError(f"The model {name} could not be loaded. {error}") from error
        return self._loaded[name]


class LoadError(MMWXSODError):
    """A model is on offer but cannot be loaded: the server's fault, and not the client's."""
