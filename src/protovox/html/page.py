"""Pages from templates. Each extends `base.html`, and draws with the macros of `charts.html`."""

import base64
import re
import struct
import zlib
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

import protovox
from protovox import terminal
from protovox.encoders.images import VIRIDIS, Levels
from protovox.html import charts
from protovox.stats.intervals import Estimate
from protovox.text import counted


def image_uri(levels: Levels) -> str:
    """Encode a spectrogram as a PNG in viridis, low frequencies at the bottom, for an `img` element."""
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


def render(template: str, **context: Any) -> str:
    """Render a template. All text is escaped, and what UTF-8 cannot hold is spelled out."""
    page = _environment().get_template(template).render(context)
    return page.encode(errors="backslashreplace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("protovox", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is compiled for one use, so this would only cost time
    )
    environment.filters.update(number=number, interval=interval, counted=counted, with_code=with_code)
    environment.filters["figure"] = lambda value: terminal.figure(value).replace("-", "−")
    environment.tests["known"] = terminal.known
    environment.globals.update(charts=charts, version=protovox.__version__)
    return environment


def number(value: float | None, signed: bool = False, digits: int = 2) -> str:
    """Write the value with a true minus sign, or as "n/a"."""
    if not terminal.known(value):
        return "n/a"
    return f"{value:{'+' if signed and round(value, digits) else ''}z.{digits}f}".replace("-", "−")


def interval(estimate: Estimate, signed: bool = False, digits: int = 2) -> str:
    """Write an interval such as "0.81 to 0.93", or "" where there is none."""
    ends = estimate.low, estimate.high
    return " to ".join(number(end, signed, digits) for end in ends) if all(map(terminal.known, ends)) else ""


def with_code(advice: str) -> Markup:
    """Escape advice, and set its `commands` and --options as code."""
    return Markup(re.sub(r"`([^`]+)`|(--[a-z][a-z-]+)", r"<code>\1\2</code>", str(escape(advice))))
