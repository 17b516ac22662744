"""Turns a file's bytes into text."""

import locale
import re
from pathlib import Path

from charset_normalizer import from_bytes

from protovox.corpus.corpus import check_bytes
from protovox.errors import InputError
from protovox.text import quoted

# A manifest has too little prose to tell the Latin code pages apart: given a free choice, the library reads
# the Spanish "niño" as Polish. So only the machine's own is on offer, or else the Western one.
_OWN = locale.getencoding().replace("cp936", "gbk") if locale.getencoding().startswith("cp") else "cp1252"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1251", _OWN]
_WORD = re.compile(r"[a-zA-Z]*[^\x00-\x7f](?:[a-zA-Z]|[^\x00-\x7f])*")
# No Western or Cyrillic word has these: they are what other code pages turn into, as "złość" into "z³oœæ".
_MISREAD = re.compile(r"[^\W\d][£¥¯¹¾¿³][^\W\d]|[a-z]{3}[¹³]|œ[æc]|ì[a-z]|[\xa1-\xff]{4}|[a-z]{2}[ђ-џ]")


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """Read a file as text with plain line ends. If a code page had to be guessed, `notes` is told."""
    check_bytes(path.stat().st_size, path)
    content = path.read_bytes().removesuffix(b"\x1a")
    text = content.decode(errors="ignore")
    if "\0" in text or len(text.encode()) < len(content):
        text = _not_utf8(path, content, [] if notes is None else notes)
    text = text.lstrip("\ufeff")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


def _not_utf8(path: Path, content: bytes, notes: list[str]) -> str:
    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best()
    if best is None or "\0" in (text := str(best)):
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    words = [] if best.encoding.startswith("utf") else _WORD.findall(text[: 2**22])
    if garbled := next(filter(_MISREAD.search, words), None):
        raise InputError(
            f"{path} is not in UTF-8, and its encoding is uncertain: read as {best.encoding}, it has "
            f"{quoted(garbled[:40])}. It may be in another Windows code page, such as cp1250 for Central "
            "Europe. Save it as CSV UTF-8."
        )
    if words:
        notes.append(
            f"{path.name} is not Unicode; read as {best.encoding}, it has {quoted(words[0][:40])}. "
            "If that is misspelt, save it as CSV UTF-8."
        )
    return text
