"""Real clips cut to the length of short candidates, so that length alone is not held against a set."""

from dataclasses import replace

import numpy as np

from protovox.audio.clip import RATE, Clip
from protovox.audio.measures import speech_span
from protovox.evaluation.clipset import ClipSet, Encode
from protovox.grouping.voices import timbres


def crop_seconds(clips: ClipSet, real: ClipSet) -> float | None:
    """The length to crop to, if the real clips are sentences and nearly all candidates are much shorter."""
    own, theirs = clips.fact("speech_seconds"), real.fact("speech_seconds")
    typical = float(np.median(own))
    shorter = typical < 0.7 * np.median(theirs) and np.quantile(own, 0.9) < np.quantile(theirs, 0.25)
    return max(0.2, round(typical, 1)) if shorter and np.median(theirs) > 1 else None


def crop(real: ClipSet, seconds: float, encode: Encode) -> ClipSet:
    """One seeded window of each clip's speech."""
    length, places, windows = round(seconds * RATE), real.rng().random(len(real)), {}
    for row, samples in real.corpus.waveforms():
        speech = samples[speech_span(samples)]
        start = int(places[row] * max(0, len(speech) - length))
        windows[row] = speech[start : start + length].copy()
    corpus = replace(real.corpus, clips=tuple(Clip(windows[row]) for row in range(len(real))), decoded={})
    embedding = encode(windows.items(), len(real), f"{corpus.name}, cropped")
    return replace(
        real.with_groups(), corpus=corpus, embedding=embedding, timbres=timbres(corpus), prints=None
    )
