"""The key of a test, which says what system each audio file came from.

A file's name is a digest of the report, the test and the clip. So the report that a test was made from can
stand in for its key, and the key for the report. Listeners have neither.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from protovox.errors import InputError
from protovox.evaluation.listening.report_clips import DESCRIPTION, PLACE, ReportClips, Scores, read_json
from protovox.storage.formats import check_version
from protovox.text import printable

KEY_VERSION = 1
COLUMNS = ["system", "role", *PLACE, *DESCRIPTION, "sentence", "name"]
CODE_LENGTH = 16  # hexadecimal digits, so that a million clips do not collide


@dataclass(frozen=True, eq=False)
class Key:
    """A test's clips, indexed by the names of their files, with Protovox's own scores of the systems."""

    test: str
    clips: pd.DataFrame
    scores: Scores

    def stored(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the content of the key's file."""
        clips = self.clips[COLUMNS].to_dict("index")
        return {
            "format_version": KEY_VERSION,
            "test": self.test,
            **settings,
            "scores": self.scores,
            "clips": clips,
        }


def key_name(folder: str, test: str) -> str:
    """Name the key's file. The test is part of the name, so that no later test replaces it."""
    return f"{folder}.key-{test}.json"


def file_codes(report: ReportClips, test: str, clips: pd.DataFrame, use: str = "rated") -> list[str]:
    """Name the clips' audio files. A clip that is both rated and a reference has two unrelated names."""
    return [
        hashlib.sha256("\0".join([report.digest, test, use, *row]).encode(errors="replace")).hexdigest()[
            :CODE_LENGTH
        ]
        for row in clips[["system", *PLACE]].itertuples(index=False)
    ]


def key_from_report(report: ReportClips, test: str) -> Key:
    """Work out the key from the report, for every clip that the test could hold."""
    return Key(test, report.clips.set_axis(file_codes(report, test, report.clips)), report.scores)


def read_key(path: Path) -> Key:
    """Read a key's file."""
    stored = read_json(path)
    check_version(stored, KEY_VERSION, printable(path))
    try:
        return Key(
            stored["test"], pd.DataFrame.from_dict(stored["clips"], "index")[COLUMNS], stored["scores"]
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{printable(path)} is not the key of a listening test. Give the key or the report first, "
            "and the listeners' files after --answers."
        ) from error
