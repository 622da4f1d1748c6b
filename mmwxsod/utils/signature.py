"""Signing results, so that a later run can tell them from users' own files whatever became of its records."""

import os
import struct
import zlib

from mmwxsod.utils.files import PathLike

_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_MP4_TEXT = b"Software\0mmwxsod predict"
MP4_SIGNATURE = struct.pack(">I", 8 + len(_MP4_TEXT)) + b"free" + _MP4_TEXT  # a box that players skip, for the end


def signed_png(data: bytes, command: str = "predict") -> bytes:
    return data.removesuffix(_PNG_END) + _png_ending(command)


def is_signed(path: PathLike, command: str = "predict") -> bool:
    """Whether that command wrote the file."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            file.seek(-len(_png_ending(command)), os.SEEK_END)
            return file.read().endswith((_png_ending(command), MP4_SIGNATURE))
    except OSError:  # a folder, or too short
        return False


def _png_ending(command: str) -> bytes:
    chunk = f"tEXtSoftware\0mmwxsod {command}".encode()
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + _PNG_END
