"""Turning a mistake in a config into one line."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from mmwxsod.errors import MMWXSODError


@contextmanager
def config_errors(source: object) -> Iterator[None]:
    """Explain a failure to build a component from the config `source`. Errors of a run that has begun pass through."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AssertionError, AttributeError, IndexError) as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        parts = [frame.f_locals["cfg"] for frame, _ in frames if frame.f_code.co_name == "build_from_cfg"]
        innermost, line = frames[-1]
        if not parts and innermost.f_globals["__name__"] != "mmengine.runner.runner":  # which checks its own entries
            raise
        if unknown := re.match(r"\W*(\S+) is not in the \S+ registry", str(error)):
            raise MMWXSODError(
                f"{source} asks for {unknown[1]}, which is not registered. If the class is your own, name its module "
                "with --import MODULE."
            ) from error
        kind = parts[-1].get("type") if parts and isinstance(parts[-1], dict) else None
        place = f" ({innermost.f_code.co_filename}, line {line})" * ("mmengine" not in innermost.f_globals["__name__"])
        message = " ".join(str(error).split()) or type(error).__name__
        raise MMWXSODError(f"{source}: {f'cannot build {kind}: ' if kind else ''}{message}{place}") from error
