"""Signing results, so that a later run can tell them from users' own files whatever became of its records."""

import os
import struct
import zlib

from mmwxsod.utils.files import PathLike

_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_VIDEO_TEXT = b"Software\0mmwxsod predict"
_FREE_BOX = struct.pack(">I", 8 + len(_VIDEO_TEXT)) + b"free" + _VIDEO_TEXT
_VOID_ELEMENT = bytes([0xEC, 0x80 + len(_VIDEO_TEXT)]) + _VIDEO_TEXT
VIDEO_SIGNATURES = {".mp4": _FREE_BOX, ".mov": _FREE_BOX, ".webm": _VOID_ELEMENT}  # what players skip, for the end


def signed_png(data: bytes, command: str = "predict") -> bytes:
    return data.removesuffix(_PNG_END) + _png_ending(command)


def is_signed(path: PathLike, command: str = "predict") -> bool:
    """Whether that command wrote the file."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            file.seek(-len(_png_ending(command)), os.SEEK_END)
            return file.read().endswith((_png_ending(command), *VIDEO_SIGNATURES.values()))
    except OSError:  # a folder, or too short
        return False


def _png_ending(command: str) -> bytes:
    chunk = f"tEXtSoftware\0mmwxsod {command}".encode()
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + _PNG_END
