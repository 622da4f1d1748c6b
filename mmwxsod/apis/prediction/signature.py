"""Signing results, so that a later run can tell them from users' own files whatever became of its records."""

import os
import struct
import zlib

from mmwxsod.utils.files import PathLike

_TEXT = b"Software\0mmwxsod predict"
_PNG_CHUNK = struct.pack(">I", len(_TEXT)) + b"tEXt" + _TEXT + struct.pack(">I", zlib.crc32(b"tEXt" + _TEXT))
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
MP4_SIGNATURE = struct.pack(">I", 8 + len(_TEXT)) + b"free" + _TEXT  # a box that players skip, for the file's end


def signed_png(data: bytes) -> bytes:
    return data.removesuffix(_PNG_END) + _PNG_CHUNK + _PNG_END


def is_signed(path: PathLike) -> bool:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            file.seek(-len(_PNG_CHUNK + _PNG_END), os.SEEK_END)
            return file.read().endswith((_PNG_CHUNK + _PNG_END, MP4_SIGNATURE))
    except OSError:  # a folder, or too short
        return False
