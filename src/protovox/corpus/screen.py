"""One pass over the audio before any long work: find bad clips and measure the rest."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from protovox.audio.clip import RATE, Recording
from protovox.audio.decode import decode_all
from protovox.audio.measures import bandwidth_and_snr, speech_span
from protovox.corpus.corpus import Corpus


def screen(corpora: Sequence[Corpus], *, skip_bad: bool = False) -> list[Corpus]:
    """The corpora with their `facts`. Corpora of vectors, and those screened before, pass unchanged."""
    return [
        corpus
        if corpus.clips is None or corpus.facts is not None
        else replace(corpus, facts=pd.DataFrame([_facts(audio) for _, audio in decode_all(corpus.clips)]))
        for corpus in corpora
    ]


def _facts(recording: Recording) -> dict[str, float]:
    span = speech_span(recording.samples)
    bandwidth, snr = bandwidth_and_snr(recording.samples)
    return {
        "seconds": len(recording.samples) / RATE,
        "speech_seconds": (span.stop - span.start) / RATE,
        "rate": recording.source_rate,
        "channels": recording.channels,
        "peak": float(abs(recording.samples).max()),
        "clipped": recording.clipped,
        "bandwidth_hz": bandwidth,
        "snr_db": snr,
    }
