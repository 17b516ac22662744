"""The version that every stored format carries."""

from collections.abc import Mapping

from protovox.errors import InputError


def check_version(stored: object, current: int, origin: object) -> None:
    """Raise an `InputError` unless `stored`, the JSON read from `origin`, has this `format_version`."""
    found = stored.get("format_version") if isinstance(stored, Mapping) else None
    if type(found) is not int:
        raise InputError(f"{origin} has no format version: it is damaged, or Protovox did not write it.")
    if found != current:
        fix = "Upgrade Protovox" if found > current else "Make it again with this version"
        raise InputError(f"{origin} has format version {found}, but this Protovox reads {current}. {fix}.")
