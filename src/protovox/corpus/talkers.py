"""The speech that a clip's babble is made of."""

from collections.abc import Iterator, Sequence

import numpy as np

from protovox.audio.clip import Waveform
from protovox.audio.transforms.channels import as_talkers
from protovox.corpus.corpus import Corpus

_MOST_CLIPS = 16  # of one speaker


def with_talkers(corpus: Corpus, needed: bool = True) -> Iterator[tuple[int, Waveform, Sequence[Waveform]]]:
    """Yield each row's number, its audio and, if they are `needed`, the talkers for its babble.

    They are clips of the same speaker and split at other speeds, so babble never carries a test speaker into
    training. Clips without a speaker share their talkers.
    """
    if not needed:
        yield from ((row, samples, ()) for row, samples in corpus.waveforms())
        return
    members: dict[tuple[str, str], list[int]] = {}
    for row, key in enumerate(zip(corpus.column("speaker"), corpus.column("split"), strict=True)):
        members.setdefault(key, []).append(row)
    for rows in map(np.array, members.values()):
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_CLIPS])
        heard = dict(corpus.take(sample).waveforms())
        talkers = as_talkers([heard[place] for place in range(len(sample))])
        yield from ((int(rows[place]), samples, talkers) for place, samples in corpus.take(rows).waveforms())
