"""Real clips cut to the length of short candidates, so that length alone is not held against a set."""

from dataclasses import replace

import numpy as np

from protovox.audio.clip import RATE
from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum, speech_span
from protovox.evaluation.clipset import Audio, ClipSet, Encode


def crop_seconds(clips: ClipSet, real: ClipSet) -> float | None:
    """The length to crop to, if the real clips are sentences and nearly all candidates are much shorter."""
    own, theirs = clips.signal_stat("speech_seconds"), real.signal_stat("speech_seconds")
    typical = float(np.median(own))
    shorter = typical < 0.7 * np.median(theirs) and np.quantile(own, 0.9) < np.quantile(theirs, 0.25)
    return max(0.2, round(typical, 1)) if shorter and np.median(theirs) > 1 else None


def crop(real: ClipSet, seconds: float, encode: Encode) -> ClipSet:
    """One seeded window of each clip's speech."""
    length, places = round(seconds * RATE), real.rng().random(len(real))
    spectra = np.empty((len(real), 2, SPECTRUM_BANDS), np.float32)

    def windows() -> Audio:
        for row, samples in real.corpus.waveforms():
            speech = samples[speech_span(samples)]
            start = int(places[row] * max(0, len(speech) - length))
            spectra[row] = long_term_spectrum(window := speech[start : start + length])
            yield row, window

    embedding = encode(windows(), len(real), f"{real.corpus.name}, cropped")
    return replace(real.with_groups(), embedding=embedding, long_term_spectra=spectra, prints=None)
