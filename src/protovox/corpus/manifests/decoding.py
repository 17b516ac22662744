"""Files to text."""

import locale
import re
from pathlib import Path

from charset_normalizer import from_bytes

from protovox.corpus.corpus import check_bytes
from protovox.errors import InputError
from protovox.text import quoted

# A manifest has too little prose to tell the Latin code pages apart, so only one of them is offered.
_CODE_PAGE = locale.getencoding() if locale.getencoding().startswith("cp") else "cp1252"
_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "cp1251",
    _CODE_PAGE.replace("cp936", "gbk"),
]


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """The text, with plain line ends. A code page cannot be told for sure, so `notes` gets the guess."""
    check_bytes(path.stat().st_size, path)
    content = path.read_bytes().removesuffix(b"\x1a")
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # The best comes first, but file names beside Japanese can make valid UTF-8 look like a code page.
    best = max(matches, key=lambda match: match.encoding == "utf_8" and "\0" not in str(match), default=None)
    text = "\0" if best is None else str(best)
    if best is None or "\0" in text:
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    sample = re.search(r"\w*[^\x00-\x7f]+\w*", text) if not best.encoding.startswith("utf") else None
    if sample and notes is not None:
        notes.append(
            f"{path.name} is not Unicode; read as {best.encoding}, it has {quoted(sample[0][:40])}. "
            "If that is misspelt, save it as CSV UTF-8."
        )
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff"))
