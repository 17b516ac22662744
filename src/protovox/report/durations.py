"""Expected times, in words."""

from protovox.storage.text import counted


def duration(seconds: float) -> str:
    """Such as "about 3 minutes"."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= (1 if unit == "minute" else 2) * length:
            return f"about {counted(round(seconds / length), unit)}"
    return "under a minute"
