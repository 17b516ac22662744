"""Files to text."""

import locale
import re
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from protovox.corpus.limits import check_bytes
from protovox.errors import InputError
from protovox.storage.text import quoted

# Where several fit equally well, the first wins: Unicode, then this machine's code page if it has one.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *(page for page in [locale.getencoding().replace("cp936", "gbk")] if page.startswith(("cp", "gbk"))),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950"),
]


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """The text, with plain line ends. A code page cannot be told for sure, so `notes` gets the guess."""
    check_bytes(path.stat().st_size, path)
    content = path.read_bytes().removesuffix(b"\x1a")
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    best = min(matches, key=_unlikeliness, default=None)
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


def _unlikeliness(match: CharsetMatch) -> tuple[bool, bool, float, int]:
    order = min(map(_ENCODINGS.index, match.could_be_from_charset)) if match.raw else 0
    is_table = "\0" not in str(match) and re.search("[\r\n,]", str(match)) is not None
    return not is_table, order > _ENCODINGS.index("utf_32"), round(match.chaos, 1), order
