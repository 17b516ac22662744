"""A corpus of audio that Protovox has made, in memory or in a folder."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.audio.clip import Clip, Waveform
from protovox.audio.files import wav_bytes
from protovox.audio.transforms.chain import free_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.write import write_manifest
from protovox.errors import InputError
from protovox.progress import progress
from protovox.storage.atomic import StrPath, atomic_folder, check_outputs
from protovox.text import counted, listed, printable

MANIFEST = "metadata.csv"
_AUDIO = "audio/*.wav"
_PEAK = 0.99  # to which a clip is lowered if it would exceed full scale


@dataclass(frozen=True)
class NewClip:
    """A clip that was just made, with its cells of the manifest."""

    number: int  # its row
    stem: str  # for its file's name
    samples: Waveform
    columns: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class NewCorpus(Corpus):
    """A corpus like any other: give it to `evaluate` or `fit`, or read its `table` and `audio`."""

    folder: Path | None = None

    @property
    def audio(self) -> list[Waveform]:
        """Return each row's samples, at 16 kHz."""
        return [samples for _, samples in sorted(self.waveforms(), key=lambda pair: pair[0])]

    def __repr__(self) -> str:
        classes = f" of {counted(len(self.classes), 'class')}: {listed(self.classes)}" if self.classes else ""
        where = [f"Corpus: {printable(self.folder)}"] if self.folder else []
        return "\n".join([f"{counted(len(self), 'clip')}{classes}.", *self.notes, *where])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>{self.table.to_html(max_rows=8)}"


def check_folder(out: StrPath, inputs: Sequence[object] = ()) -> None:
    """Raise an `InputError` unless a corpus can be written there and leave the `inputs` as they are."""
    folder = Path(out).expanduser().resolve()
    read = {Path(source).expanduser().resolve() for source in inputs if isinstance(source, str | Path)}
    if folder in read:
        raise InputError(f"{printable(folder)} is an input of this run. Choose another --out.")
    check_outputs([folder / MANIFEST, *read.intersection(folder.glob(_AUDIO))], inputs=inputs)


def make_corpus(name: str, clips: Iterable[NewClip], count: int, out: StrPath | None) -> NewCorpus:
    """Gather the clips, which may come in any order. With `out`, only one is in memory at a time."""
    if out is None:
        return _gather(name, clips, count, None)
    folder = Path(out).expanduser().resolve()
    with atomic_folder(folder, replaces=[_AUDIO]) as stage:
        (stage / _AUDIO).parent.mkdir()
        corpus = _gather(folder.name, clips, count, stage)
        write_manifest(corpus, stage / MANIFEST)
    paths = [folder / path for path in corpus.column("path")]
    table = corpus.table.assign(path=list(map(str, paths)))
    return replace(corpus, table=table, clips=tuple(map(Clip, paths)), folder=folder)


def _gather(name: str, clips: Iterable[NewClip], count: int, stage: Path | None) -> NewCorpus:
    rows, audio, lowered = {}, {}, 0
    with progress("Making clips", count) as advance:
        for clip in clips:
            peak = float(np.abs(clip.samples).max())
            gain = _PEAK / peak if peak > 1 else 1.0
            lowered += gain < 1
            stem = re.sub(r"[^\w-]+", "_", clip.stem)[:48]
            path = _AUDIO.replace("*", f"{clip.number + 1:0{len(str(count))}}_{stem}")
            if stage is None:
                path, audio[clip.number] = f"{name}#{clip.number}", Clip(clip.samples * gain)
            else:
                (stage / path).write_bytes(wav_bytes(clip.samples * gain))
            gain_db = {free_name("gain_db", clip.columns): f"{20 * np.log10(gain):.3g}"}
            rows[clip.number] = {"path": path} | clip.columns | gain_db
            advance(1)
    note = f"{counted(lowered, 'clip')} would have clipped and got quieter; gain_db says by how much."
    table = pd.DataFrame([rows[number] for number in sorted(rows)])
    return NewCorpus(name, table, tuple(audio[row] for row in sorted(audio)), notes=(note,) * bool(lowered))
