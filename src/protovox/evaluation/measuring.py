"""A corpus to a `ClipSet`, in one pass over its audio."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from protovox.audio.fingerprint import fingerprint
from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.labels import is_cohort
from protovox.evaluation.clipset import Audio, ClipSet
from protovox.splits.copies import Matches
from protovox.splits.fingerprints import Fingerprints, Match

Embed = Callable[[Corpus, Audio], Embeddings]  # it may leave the audio unread


def measure_real(corpus: Corpus, embed: Embed, seed: int) -> ClipSet:
    return replace(measure(corpus, corpus.classes, embed, seed), cohort=is_cohort(corpus))


def measure_set(corpus: Corpus, embed: Embed, real: ClipSet) -> ClipSet:
    return replace(measure(corpus, real.classes, embed, real.seed, real.prints), cohort=real.cohort)


def measure(
    corpus: Corpus, classes: list[str], embed: Embed, seed: int, originals: Fingerprints | None = None
) -> ClipSet:
    """Each clip is measured, and matched with any `originals`, while earlier ones are being encoded."""
    if corpus.clips is None:
        return ClipSet(corpus, classes, embed(corpus, ()), None, None, seed)
    clips, prints = corpus.clips, Fingerprints(corpus)
    spectra = np.empty((len(corpus), 2, SPECTRUM_BANDS), np.float32)
    matches: list[tuple[int, Match]] = []

    def audio() -> Audio:
        for row, (samples, spectrum, found) in corpus.map_audio(
            lambda x: (x, long_term_spectrum(x), fingerprint(x))
        ):
            spectra[row] = spectrum
            if originals is None:
                prints.kept.offer(clips[row], found)
            else:
                matches.append((row, originals.original_of(found)))
            yield row, samples

    embedding = embed(corpus, passing := audio())
    deque(passing, maxlen=0)
    matched = None if originals is None else (originals, Matches.of(matches))
    return ClipSet(corpus, classes, embedding, spectra, prints, seed, matched=matched)
