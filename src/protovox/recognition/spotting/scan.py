"""The pass through the recordings. Only one section of ten minutes is in memory at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.windows import FRAME, sounding, windows_of
from protovox.encoders.base import FrameEncoder
from protovox.encoders.pooling import at_level
from protovox.recognition.spotting.dtw import Values
from protovox.recognition.spotting.frames import frames_in_context, frames_of, general_speech
from protovox.recognition.spotting.matching import Background, aligned, best_apart, matches

SECTION_SAMPLES = 600 * RATE
_OPENING_WINDOWS = 100  # from which the examples' context is taken
_LEAST_CONTEXT, _MOST_CONTEXT = 5 * RATE, 60 * RATE
_LEAST_GENERAL_FRAMES = 250  # the weight of general speech in the background of a short recording
_COLUMNS = {"row": int, "start": int, "end": int, "label": object, "score": float}


def scan(
    encoder: FrameEncoder,
    examples: Mapping[str, Sequence[Waveform]],
    windows: Iterable[tuple[int, Waveform]],
    least: float,
) -> pd.DataFrame:
    """Return the matches that score `least` or more, by `row`, `start` and `end` frame, `label` and `score`.

    `examples` are each class's prepared clips. `windows` come with their recording's row, and each
    recording's follow each other in order.

    Half of the background is the recording's own speech, which removes its language and channel from the
    similarities. The other half is general speech, or a word that fills the recording would be removed too.
    """
    general = Background.of(np.concatenate([*frames_of(encoder, windows_of([general_speech()]))]))
    windows = iter(windows)
    opening = list(islice(windows, _OPENING_WINDOWS))
    speech, windows = _context([window for _, window in opening]), chain(opening, windows)
    classes = {
        label: aligned(frames_in_context(encoder, own, speech), general) for label, own in examples.items()
    }
    longest = 2 * max(own.shape[1] for own in classes.values())  # of a match
    found: list[tuple[int, int, int, str, float]] = []
    last_row, end, tail = -1, 0, np.empty(0, np.float32)
    for row, frames, sounds in _parts(encoder, windows):
        background = Background.of(frames[sounds])
        background += general.weighing(max(background.count, _LEAST_GENERAL_FRAMES))
        first = 0
        if row == last_row:  # a word may lie across the edge of two sections
            frames, first = np.concatenate([tail, frames]), end - len(tail)
        last_row, end, tail = row, first + len(frames), frames[-longest:].copy()
        frames = background.standardised(frames)
        for label, own in classes.items():
            each = zip(*matches(background.standardised(own), frames, least), strict=True)
            found += [(row, first + start, first + stop, label, score) for start, stop, score in each]
        del frames  # before the next section is encoded
    return pd.DataFrame(found, columns=list(_COLUMNS)).astype(_COLUMNS)


def without_overlaps(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the best match of each stretch of speech, whatever its class, in the order of time."""
    kept = [
        index
        for _, own in table.groupby("row")
        for index in own.index[best_apart(own.start.to_numpy(), own.end.to_numpy(), own.score.to_numpy())]
    ]
    return table.loc[kept].sort_values(["row", "start"], ignore_index=True)


def _context(windows: list[Waveform]) -> Waveform:
    """Speech in which to encode the examples: that of the fullest windows, unless they hold too little."""
    sounds = [at_level(window)[sounding(window).repeat(FRAME)] for window in windows]
    if sum(map(len, sounds)) < _LEAST_CONTEXT:
        return general_speech()
    return np.concatenate(sorted(sounds, key=len, reverse=True))[:_MOST_CONTEXT].copy()


def _parts(
    encoder: FrameEncoder, windows: Iterator[tuple[int, Waveform]]
) -> Iterator[tuple[int, Values, NDArray[np.bool_]]]:
    """Each recording's part of each section: its row, its frames, and which of them are near a sound."""
    while True:
        taken: list[tuple[int, NDArray[np.bool_]]] = []
        frames = frames_of(encoder, _one_section(windows, taken))
        if not taken:
            return
        for row, own in groupby(taken, lambda pair: pair[0]):
            sounds = [sound for _, sound in own]
            yield row, np.concatenate([next(frames) for _ in sounds]), np.concatenate(sounds)


def _one_section(
    windows: Iterator[tuple[int, Waveform]], taken: list[tuple[int, NDArray[np.bool_]]]
) -> Iterator[Waveform]:
    """Windows are passed on as they are read, so that decoding and encoding run side by side."""
    samples = 0
    for row, window in windows:
        taken.append((row, sounding(window)))
        yield window
        if (samples := samples + len(window)) >= SECTION_SAMPLES:
            return
