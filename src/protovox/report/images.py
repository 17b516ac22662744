"""Spectrograms for pages."""

import base64
import struct
import zlib

import numpy as np

from protovox.encoders.images import VIRIDIS, Levels


def image_uri(levels: Levels) -> str:
    """A PNG in viridis with the low frequencies at the bottom, for an `img` element's `src`."""
    height, width = levels.shape
    chunks = (
        (b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0)),
        (b"PLTE", VIRIDIS),
        (b"IDAT", zlib.compress(np.pad(levels[::-1], ((0, 0), (1, 0))).tobytes())),
        (b"IEND", b""),
    )
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
