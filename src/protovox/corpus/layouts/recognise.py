"""Tells which well-known corpus a folder holds."""

import os
import re
from pathlib import Path

from protovox.corpus.layouts import iemocap, named, read_speech, timit
from protovox.corpus.listing import Columns, columns_of
from protovox.corpus.names import key
from protovox.text import counted


def recognise(root: Path, paths: list[str], label: str | None) -> tuple[Columns, str] | None:
    """Give the corpus's columns and a note, if most of the files are named as in one that is known."""
    whole = label is not None and key(label) in ("speaker", "dialect", "sex", "gender")
    slashed = {path: path.replace(os.sep, "/") for path in paths}
    inside = len(root.as_posix())
    layouts = (*named.LAYOUTS, *read_speech.LAYOUTS, iemocap.IEMOCAP)
    for layout in (*layouts, timit.UTTERANCES if whole else timit.PHONES):
        clip, extra = re.compile(rf"{layout.clip}\.\w+$"), re.compile(layout.extra)
        # The folder's own name must not make all of it an extra, as with CREMA-D's AudioMP3.
        kept = [path for path in paths if not extra.search(slashed[path], inside)]
        matches = [clip.search(slashed[path]) for path in kept]
        if 2 * sum(map(bool, matches)) <= len(kept) or not any(
            re.search(layout.proof, path) for path in kept
        ):
            continue
        records = [
            {"path": path} | (layout.describe(match) if match else {})
            for path, match in zip(kept, matches, strict=True)
        ]
        records = layout.complete(records)
        unused = len(paths) - len({record["path"] for record in records})
        passed = f"Passed over {counted(unused, 'other audio file')}." if unused else ""
        note = " ".join(filter(None, [f"Recognised {layout.name} by its file names.", layout.remark, passed]))
        return {name: values for name, values in columns_of(records).items() if any(values)}, note
    return None
