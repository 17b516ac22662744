"""What a search found, and the files that it is saved as."""

import glob
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.corpus.channels import channel_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.write import write_manifest
from protovox.errors import InputError
from protovox.html.page import render
from protovox.html.playlist import Playlist
from protovox.recognition.spotting.annotations import audacity_labels, textgrid
from protovox.storage.atomic import StrPath, atomic_folder, together
from protovox.terminal import Printable, note_lines, number, paragraph, table
from protovox.text import counted, printable

_CARRIED = ("channel", "speaker", "sex")  # a recording's columns that also hold for its hits
_MOST_ON_PAGE, _NEAR_MISSES_ON_PAGE = 300, 10  # of each class
_CONTEXT_S = 1.0


@dataclass(frozen=True, repr=False, eq=False)
class Hits(Printable):
    """The result of `search`. `table` has each hit's `path`, `start`, `end`, `label` and `score`."""

    examples: Corpus  # those that were used
    recordings: Corpus
    seconds: NDArray[np.float64]  # that were searched of each recording
    matches: pd.DataFrame  # hits and near misses: the recording's `row`, `start`, `end`, `label` and `score`
    threshold: float
    notes: tuple[str, ...]

    @property
    def corpus(self) -> Corpus:
        """The hits as segments, in the order of the recordings and of time. Other functions read it."""
        return self._segments(self._hits)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each hit. Times are in seconds from the start of the file."""
        return self.corpus.table

    @property
    def conclusion(self) -> str:
        """The result in one sentence."""
        return (
            f"{counted(len(self._hits), 'hit')} in {counted(int((self.seconds > 0).sum()), 'recording')} "
            f"({clock(self.seconds.sum())}), with scores of {self.threshold:g} or more."
        )

    @staticmethod
    def files(out: StrPath) -> tuple[Path, Path, Path]:
        """Name the table, the page and the folder of label files, as in `hits.html` and `hits.labels`."""
        path = Path(out)
        if path.suffix.lower() not in (".csv", ".tsv", ".parquet"):
            raise InputError(f"--out names the table of hits, such as hits.csv, not {printable(out)}.")
        return path, path.with_suffix(".html"), path.with_suffix(".labels")

    def save(
        self, out: StrPath, *, audacity: bool = False, textgrid: bool = False, embed_audio: bool = False
    ) -> None:
        """Write the hits to the file `out`, and the page beside it. The options are those of `search`."""
        manifest, page, labels = self.files(out)
        stale = [f"{glob.escape(labels.name)}/*"]
        with together(manifest.parent), atomic_folder(manifest.parent, replaces=stale) as stage:
            write_manifest(self.corpus, manifest)
            (stage / page.name).write_text(self._page(Playlist(page.parent, embed_audio)), encoding="utf-8")
            for name, text in self._label_files(audacity, textgrid):
                (stage / labels.name).mkdir(exist_ok=True)
                (stage / labels.name / name).write_text(text, encoding="utf-8")

    def summary(self, each_hit: bool = False) -> str:
        """Return the number of hits of each class as text, after the hits themselves if they are wanted."""
        lines = []
        if each_hit and len(self._hits):
            rows = [
                [hit.path, *map(number, (hit.start, hit.end)), hit.label, number(hit.score)]
                for hit in self.table.itertuples()
            ]
            lines += [*table([["path", "start", "end", "label", "score"], *rows]), ""]
        examples, hits = Counter(self.examples.labels), Counter(self._hits.label)
        counts = [[label, str(examples[label]), f"{hits[label]:,}"] for label in self.examples.classes]
        lines += [*paragraph(self.conclusion), "", *table([["label", "examples", "hits"], *counts])]
        return "\n".join([*lines, *note_lines(self.notes)])

    def __repr__(self) -> str:
        return self.summary()

    def __len__(self) -> int:
        return len(self._hits)

    @property
    def _hits(self) -> pd.DataFrame:
        return self.matches[self.matches.score >= self.threshold]

    @property
    def _ends(self) -> NDArray[np.float64]:
        """Where the search of each recording ended, in seconds from the start of its file."""
        return self.seconds + [clip.start_s or 0 for clip in self.recordings.clips or ()]

    def _segments(self, matches: pd.DataFrame) -> Corpus:
        sources = self.recordings.take(matches.row.to_numpy())
        own = matches.drop(columns="row").reset_index(drop=True)
        rows = pd.concat([sources.table[["path"]], own, sources.table.filter(_CARRIED)], axis=1)
        spans = zip(sources.clips or (), own.start, own.end, strict=True)
        return Corpus("hits", rows, tuple(replace(clip, start_s=a, end_s=b) for clip, a, b in spans))

    def _label_files(self, audacity: bool, praat: bool) -> Iterator[tuple[str, str]]:
        """Each file or channel that was searched gets one of each format, named after it."""
        sources: dict[tuple[object, int | None], list[int]] = {}
        for row, clip in enumerate(self.recordings.clips or ()):
            if self.seconds[row] and (audacity or praat):
                sources.setdefault((clip.recording, clip.channel), []).append(row)
        paths, hits, ends, used = self.recordings.column("path"), self._hits, self._ends, set()
        for (_, channel), rows in sources.items():
            name = stem = Path(paths[rows[0]]).stem + ("" if channel is None else f"-{channel_name(channel)}")
            copies = 1
            while name.casefold() in used:
                name = f"{stem}-{(copies := copies + 1)}"
            used.add(name.casefold())
            own = hits[hits.row.isin(rows)].sort_values("start")
            if audacity:
                yield f"{name}.txt", audacity_labels(own)
            if praat:
                yield f"{name}.TextGrid", textgrid(own, self.examples.classes, ends[rows].max())

    def _page(self, playlist: Playlist) -> str:
        ranked = self.matches.sort_values("score", ascending=False, kind="stable")
        is_hit = ranked.score >= self.threshold
        hits = ranked[is_hit].groupby("label")
        from_ends = np.minimum(hits.cumcount(), hits.cumcount(ascending=False))
        near_misses = ranked[~is_hit].groupby("label").head(_NEAR_MISSES_ON_PAGE)
        shown = pd.concat([ranked[is_hit][from_ends < _MOST_ON_PAGE // 2], near_misses], ignore_index=True)
        wider = shown.assign(
            start=np.maximum(shown.start - _CONTEXT_S, 0),
            end=np.minimum(shown.end + _CONTEXT_S, self._ends[shown.row]),
        )
        return render(
            "recognition/spotting/page.html",
            result=self,
            counts=Counter(self._hits.label),
            shown=shown,
            exact=self._segments(shown),
            wider=self._segments(wider),
            clock=clock,
            playlist=playlist,
        )


def clock(seconds: float) -> str:
    """Write a time as h:mm:ss."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
