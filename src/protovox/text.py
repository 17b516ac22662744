"""Users' text, counts and durations as they appear in messages and spreadsheets."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A lone sign is no formula, and "@" is a phone.
_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|-inf")


def printable(text: object) -> str:
    """Spell out the text's control characters, so that a terminal shows them instead of obeying them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unprotect(text: str) -> str:
    """Undo `protect`."""
    return text[1:] if text.startswith("'") and protect(text[1:]) == text else text


def quoted(text: object) -> str:
    """Put the printable text in quotation marks."""
    return f'"{printable(text)}"'


def listed(items: Iterable[object], most: int = 12) -> str:
    """Name the first items in quotation marks, and say how many more there are."""
    names = [quoted(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def joined(parts: Sequence[str]) -> str:
    """Join the parts of a sentence, as in "a, b and c"."""
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def counted(number: int, noun: str) -> str:
    """Write a count, such as "1 clip" or "1,440 clips"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    """Write a rough duration, such as "about 3 minutes"."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= (1 if unit == "minute" else 2) * length:
            return f"about {counted(round(seconds / length), unit)}"
    return "under a minute"
