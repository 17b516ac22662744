"""Unlabelled audio of any length, as the short windows of speech that pre-training reads."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label, minimum_filter1d
from torch import Tensor

from protovox.audio.clip import RATE, BadAudio, Clip, Waveform
from protovox.audio.decode import try_all
from protovox.audio.endpoints import without_pauses
from protovox.audio.windows import FRAME, blocks_of, sounding, windows_of
from protovox.corpus.corpus import Corpus
from protovox.corpus.screen import Faults
from protovox.encoders.cache import cache_file
from protovox.encoders.trainable.heard import Heard, shortened
from protovox.errors import InputError
from protovox.progress import notice, progress
from protovox.stats.scores import Codes, encode
from protovox.storage.spill import spill_to_disk
from protovox.text import counted, printable

_LONGEST = 3 * RATE // 2  # samples of a window
_LEAST_FRAMES = 15  # of a window's features; with fewer there is nothing to predict
_FRAMES_A_SECOND = 100
_SPARE_FRAMES = 8  # of the margin that `sounding` leaves; the rest is what a trimmed clip has
_STREAMED_S = 60  # shorter segments are decoded whole, which opens their file once for all of them


@dataclass(frozen=True)
class Speech:
    """The features of a corpus's windows of speech. Those of a large corpus lie on disk."""

    windows: list[Tensor]
    voices: Codes  # of each window: its speaker, or else its recording
    heard: Heard
    digest: str  # of the windows and their voices
    faults: Faults

    @property
    def seconds(self) -> float:
        """How long the windows are together."""
        return sum(map(len, self.windows)) / _FRAMES_A_SECOND


def read_speech(corpus: Corpus, features: Callable[[Waveform], Tensor], skip_bad: bool) -> Speech:
    """Read the corpus once, with only a few seconds of any recording in memory at a time."""
    rows: list[int] = []
    faults, clip_digests, digest = {}, [], hashlib.sha256()

    def arrays() -> Iterator[NDArray[np.float32]]:
        with progress("Reading audio", len(corpus)) as advance:
            for row, blocks in _streams(corpus.clips or ()):
                samples = hashlib.sha256()
                try:
                    for window in _speech_in(_noted(blocks, samples.update)):
                        if len(array := features(without_pauses(window)).numpy()) >= _LEAST_FRAMES:
                            rows.append(row)
                            digest.update(array.tobytes())
                            yield array
                except BadAudio as fault:
                    faults[row] = str(fault)
                clip_digests.append(shortened(samples.digest()))
                advance(1)

    stored = spill_to_disk(enumerate(arrays()), cache_file().parent)
    _stop_or_tell(corpus, faults, skip_bad)
    good = np.flatnonzero(~np.isin(rows, list(faults)))
    speakers, paths = corpus.column("speaker"), corpus.column("path")
    voices = encode(np.where(speakers == "", paths, speakers))[rows][good]
    digest.update(voices.astype(np.int64).tobytes())
    heard = Heard.of(corpus.take(np.setdiff1d(np.arange(len(corpus)), list(faults))), clip_digests)
    return Speech(
        [torch.from_numpy(stored[each]) for each in good], voices, heard, digest.hexdigest(), faults
    )


def _streams(clips: tuple[Clip, ...]) -> Iterator[tuple[int, Iterable[Waveform | BadAudio]]]:
    """Yield each clip's row and audio, in an order that depends on the corpus alone."""
    segments: dict[object, list[int]] = {}
    for row, clip in enumerate(clips):
        if (clip.end_s or math.inf) - (clip.start_s or 0) <= _STREAMED_S:
            segments.setdefault(clip.recording, []).append(row)
        else:
            yield row, blocks_of(clip)
    for rows in segments.values():
        for place, outcome in try_all([clips[row] for row in rows], lambda recording: recording.samples):
            yield rows[place], [outcome]


def _noted(blocks: Iterable[Waveform | BadAudio], note: Callable[[bytes], None]) -> Iterator[Waveform]:
    for block in blocks:
        if isinstance(block, BadAudio):
            raise block
        note(block.tobytes())
        yield block


def _speech_in(blocks: Iterable[Waveform]) -> Iterator[Waveform]:
    """Keep a short clip whole. Cut a longer one at its pauses, which are dropped, and then evenly."""
    for part in windows_of(blocks):
        runs = [part]
        if len(part) > _LONGEST:
            found = find_objects(label(minimum_filter1d(sounding(part), 2 * _SPARE_FRAMES + 1))[0])
            runs = [part[FRAME * run.start : FRAME * run.stop] for (run,) in found]
        for run in runs:
            yield from filter(np.ptp, np.array_split(run, -(-len(run) // _LONGEST)))


def _stop_or_tell(corpus: Corpus, faults: Faults, skip_bad: bool) -> None:
    paths = corpus.column("path")
    bad = dict.fromkeys(f"\n  {printable(paths[row])}: {faults[row]}" for row in sorted(faults))
    if bad and not skip_bad:
        raise InputError(
            f"{counted(len(bad), 'file')} cannot be used:{''.join(bad)}\n"
            "Fix them, or leave them out with --skip-bad."
        )
    if bad:
        notice(f"Left out {counted(len(bad), 'file')}:{''.join(bad)}")
