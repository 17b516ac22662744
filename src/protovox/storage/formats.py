"""What every stored format shares: a version, and strict JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protovox.errors import InputError
from protovox.stats.intervals import Estimate


def check_version(stored: object, current: int, origin: object) -> None:
    """Raise an `InputError` unless the JSON read from `origin` has a `format_version` from 1 to this."""
    found = stored.get("format_version") if isinstance(stored, Mapping) else None
    if type(found) is not int:
        raise InputError(f"{origin} has no format version: it is damaged, or Protovox did not write it.")
    if not 1 <= found <= current:
        fix = "Upgrade Protovox" if found > current else "Make it again with this version"
        raise InputError(f"{origin} has format version {found}, but this Protovox reads {current}. {fix}.")


def plain(value: Any) -> Any:
    """Turn dataclasses, arrays and paths into dicts, lists and text. NaN and infinity become None.

    An estimate is {"value", "low", "high"}, with "reason" where it has one. An estimate without a value is
    None, and its reason stands beside it under the key `<name>_reason`.
    """
    if isinstance(value, Estimate):
        figures = {key: plain(getattr(value, key)) for key in ("value", "low", "high")}
        reason = {"reason": value.reason} if value.reason else {}
        return None if figures["value"] is None else figures | reason
    if is_dataclass(value):
        return plain({field.name: getattr(value, field.name) for field in fields(value)})
    if isinstance(value, Mapping):
        result = {}
        for key, item in value.items():
            result[str(key)] = plain(item)
            if isinstance(item, Estimate) and result[str(key)] is None:
                result[f"{key}_reason"] = item.reason or "It could not be computed."
        return result
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value) if isinstance(value, Path) else value


def json_bytes(report: Mapping[str, Any]) -> bytes:
    """Encode a `plain` report as the content of a JSON file."""
    text = json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")
