"""Where a model's weights are. Finding a file on disk loads no torch."""

import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.files import PathLike, atomic_path
from mmwxsod.zoo import find_weights


def locate(name: PathLike) -> Path:
    """A shipped model's weights, a file, or a copy of an http(s) URL in torch's cache."""
    url = urlsplit(str(name))
    if url.scheme not in ("http", "https"):
        return find_weights(name)
    import torch

    from mmwxsod.checkpoint.formats import read_checkpoint

    digest = hashlib.sha256(str(name).encode()).hexdigest()[:12]  # Many files on the web share one name.
    path = Path(torch.hub.get_dir(), "checkpoints", f"{digest}-{Path(url.path).name}")
    if not path.exists():
        with atomic_path(path) as partial:
            try:
                torch.hub.download_url_to_file(str(name), str(partial), progress=os.isatty(2))
            except OSError as error:
                raise MMWXSODError(f"Cannot download {name}: {error}.") from error
            read_checkpoint(partial, name)  # A transfer that broke off must not stay in the cache.
    return path
