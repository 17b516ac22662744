"""The examples and the recordings of a search, read and checked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE, BadAudio, Waveform
from protovox.audio.decode import open_recording, try_all
from protovox.audio.endpoints import speech_span
from protovox.audio.windows import blocks_of, windows_of
from protovox.corpus.corpus import Corpus, joined_table
from protovox.corpus.load import ReadOptions, Source, load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.pooling import at_level
from protovox.errors import InputError
from protovox.text import printable, quoted

MOST_EXAMPLES = 20  # of a class; more would change its average little
SHORTEST_EXAMPLE_S, LONGEST_EXAMPLE_S = 0.06, 20
_BRIEF_S = 120  # segments up to this long are decoded whole, so that their file is read once for all


def load_examples(
    sources: Sequence[Source], reading: ReadOptions, name: str | None, skip_bad: bool
) -> Corpus:
    """Return the examples to use, each with a label. Of many, those of different speakers come first."""
    if name is not None and not name.strip():
        raise InputError("--name is empty. Give the word or phrase that the examples say.")
    corpora = [load_corpus(each, reading, labelled=False if name else None) for each in sources]
    whole = _together(corpora)
    if name or not whole.classes:
        whole = replace(whole, table=whole.table.assign(label=name or corpora[0].name))
    elif unlabelled := [corpus.name for corpus in corpora if not corpus.classes]:
        raise InputError(
            f"{quoted(unlabelled[0])} has no labels, but other examples have. List them all in one manifest, "
            "or take all as one word with --name."
        )
    turns = whole.table.groupby([whole.labels, whole.column("speaker")]).cumcount()
    rows = whole.table.loc[turns.sort_values(kind="stable").index].groupby("label").head(MOST_EXAMPLES).index
    if len(rows) < len(whole):
        note = f"Used {MOST_EXAMPLES} examples of a class at most: the first ones of each speaker."
        whole = replace(whole.take(np.sort(rows)), notes=(*whole.notes, note))
    return screen([whole], skip_bad=skip_bad)[0]


def speech_of(example: Waveform) -> Waveform:
    """Return an example without the pauses around it, at the level at which recordings are encoded."""
    return at_level(example[speech_span(example)])


def prepared(examples: Corpus) -> dict[str, list[Waveform]]:
    """Return the speech of each class's examples."""
    clips, paths = dict(examples.map_audio(speech_of)), examples.column("path")
    classes: dict[str, list[Waveform]] = {label: [] for label in examples.classes}
    for row, label in enumerate(examples.labels):
        seconds = len(clips[row]) / RATE if clips[row].any() else 0
        if not SHORTEST_EXAMPLE_S <= seconds <= LONGEST_EXAMPLE_S:
            raise InputError(
                f"{printable(paths[row])} holds {seconds:.2f} s of sound, and an example is a word or phrase "
                f"of {SHORTEST_EXAMPLE_S} to {LONGEST_EXAMPLE_S} s. Give the examples first and then the "
                "recordings, and mark a word inside a longer file with start and end columns."
            )
        classes[label].append(clips[row])
    return classes


class Recordings:
    """This reads the recordings as windows, and keeps count of what it has read."""

    def __init__(self, sources: Sequence[Source], skip_bad: bool) -> None:
        whole = _together([load_corpus(each, labelled=False) for each in sources])
        places = [(clip.recording, clip.channel, clip.start_s, clip.end_s) for clip in whole.clips or ()]
        self.corpus = whole.take(np.flatnonzero(~pd.Series(places).duplicated()))
        self.clips = self.corpus.clips or ()
        self.seconds = np.zeros(len(self.clips))
        self._faults: dict[int, str] = {}
        self._skip_bad = skip_bad

    def expected_seconds(self) -> float:
        """Add up the lengths that the files state. One that does not open is refused before any long work."""
        lengths: dict[object, float] = {}
        total = 0.0
        for row, clip in enumerate(self.clips):
            try:
                if clip.recording not in lengths:
                    with open_recording(clip) as stream:
                        lengths[clip.recording] = (stream.frames or 0) / max(stream.rate, 1)
                total += max((clip.end_s or lengths[clip.recording]) - (clip.start_s or 0), 0)
            except BadAudio as fault:
                self._refuse(row, fault)
        return total

    def windows(self, advance: Callable[[int], None]) -> Iterator[tuple[int, Waveform]]:
        """Yield every window with its recording's row. `advance` is told the seconds as they are read."""
        for row, blocks in self._audio():
            try:
                for window in windows_of(blocks):
                    before = round(self.seconds[row])
                    self.seconds[row] += len(window) / RATE
                    advance(round(self.seconds[row]) - before)
                    yield row, window
            except BadAudio as fault:
                self._refuse(row, fault)
        if not self.seconds.any():
            raise InputError(" ".join(["The recordings hold no audio to search.", *self.notes()[:5]]))

    def notes(self) -> list[str]:
        """Say what was left out."""
        paths = self.corpus.column("path")
        return [
            f"Left out {printable(paths[row])}"
            + f" after {self.seconds[row]:.0f} s" * bool(self.seconds[row])
            + f": {fault}."
            for row, fault in sorted(self._faults.items())
        ]

    def _audio(self) -> Iterator[tuple[int, Iterable[Waveform]]]:
        brief = []
        for row, clip in enumerate(self.clips):
            if clip.end_s is not None and clip.end_s - (clip.start_s or 0) <= _BRIEF_S:
                brief.append(row)
            else:
                yield row, blocks_of(clip)
        for number, outcome in try_all([self.clips[row] for row in brief], lambda heard: heard.samples):
            if isinstance(outcome, BadAudio):
                self._refuse(brief[number], outcome)
            else:
                yield brief[number], [outcome]

    def _refuse(self, row: int, fault: BadAudio) -> None:
        if not self._skip_bad:
            path = printable(self.corpus.column("path")[row])
            raise InputError(f"{path}: {fault}. Fix it, or leave it out with --skip-bad.") from None
        self._faults[row] = str(fault)


def _together(corpora: list[Corpus]) -> Corpus:
    for corpus in corpora:
        if corpus.clips is None:
            raise InputError(f"{quoted(corpus.name)} holds only embeddings, and a search needs its audio.")
    clips = tuple(clip for corpus in corpora for clip in corpus.clips or ())
    notes = dict.fromkeys(note for corpus in corpora for note in corpus.notes)
    return Corpus(corpora[0].name, joined_table(corpora), clips, notes=tuple(notes))
