"""The error that users are meant to read."""

from collections.abc import Iterable


class MMWXSODError(Exception):
    """A fault in the user's files, settings or environment. The message names the cause; the CLI prints it alone."""


def name_some(items: Iterable[object], most: int = 10) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
