"""The features of the study's clips: as they are, and as training also sees them."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from protovox.audio.clip import RATE, Waveform
from protovox.audio.decode import decode_all
from protovox.audio.transforms.waveform import change_speed
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.segments import are_short_segments, span_in, stretches_around
from protovox.encoders.trainable.sequence import SequenceEncoder
from protovox.progress import progress

_SPEEDS = [1.0, 0.88, 0.94, 1.06, 1.12]  # other voices, as if of longer or shorter vocal tracts
_SHIFTS = [0, -RATE // 100, RATE // 100]  # of a segment in its recording, in samples


class AugmentedFeatures:
    """Several features for each row, of which the first are the clip's own. Each is made once."""

    def __init__(self, corpus: Corpus, reader: SequenceEncoder, augment: bool) -> None:
        self._corpus, self._reader, self._made = corpus, reader, dict[int, list[Tensor]]()
        self._speeds, self._shifts = (_SPEEDS, _SHIFTS) if augment else (_SPEEDS[:1], _SHIFTS[:1])
        self._read = self._segments if are_short_segments(corpus.clips or ()) else self._clips

    def __call__(self, rows: Rows) -> list[list[Tensor]]:
        new = np.setdiff1d(rows, list(self._made))
        with progress("Reading clips", len(new)) as advance:
            for place, views in self._read(self._corpus.take(new)):
                self._made[new[place]] = views
                advance(1)
        return [self._made[row] for row in rows]

    def _clips(self, corpus: Corpus) -> Iterator[tuple[int, list[Tensor]]]:
        for row, samples in corpus.waveforms():
            yield row, list(map(self._reader.features, self._voices(samples)))

    def _segments(self, corpus: Corpus) -> Iterator[tuple[int, list[Tensor]]]:
        clips = corpus.clips or ()
        stretches, members = stretches_around(clips)
        for number, recording in decode_all(stretches):
            rows, length = members[number], len(recording.samples)
            spans = np.array([span_in(clips[row], stretches[number], length) for row in rows])
            shifted = np.concatenate([spans + shift for shift in self._shifts]) / length
            views = [
                view
                for voice in self._voices(recording.samples)
                for view in self._reader.features_within(voice, shifted.tolist())
            ]
            yield from ((row, views[place :: len(rows)]) for place, row in enumerate(rows))

    def _voices(self, samples: Waveform) -> Sequence[Waveform]:
        return [samples if speed == 1 else change_speed(samples, speed) for speed in self._speeds]
