"""One pass over the audio before any long work: find bad clips and measure the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE, BadAudio, Clip, Recording, Waveform
from protovox.audio.decode import try_all
from protovox.audio.endpoints import speech_span
from protovox.audio.measures import bandwidth_and_snr
from protovox.corpus.corpus import Corpus
from protovox.errors import InputError
from protovox.progress import notice, progress
from protovox.text import counted, listed, printable

KEPT_BYTES = 256 * 2**20  # of decoded audio, so that small corpora are decoded once

Faults = dict[int, str]  # row -> reason


def screen(corpora: Sequence[Corpus], *, skip_bad: bool = False, spectra: bool = False) -> list[Corpus]:
    """Add signal statistics to the corpora. Those of embeddings, and those screened before, pass unchanged.

    Every missing, unreadable, empty or non-finite clip is named in one `InputError`, or with `skip_bad` moves
    to `skipped`. Silence is not bad: it is a fault to measure. The first corpus sets the classes.
    With `spectra`, the statistics include bandwidth and noise, which take longer than decoding.
    """
    screened, bad = [], []
    room = KEPT_BYTES
    with progress("Reading audio", sum(len(corpus) for corpus in corpora if _is_due(corpus))) as advance:
        for corpus in corpora:
            if _is_due(corpus):
                measured, faults = _measure(corpus, room, spectra, advance)
                room -= sum(samples.nbytes for samples in measured.decoded.values())
                bad += _named(corpus, faults)
                corpus = measured
            screened.append(corpus)
    if bad:
        _stop_or_tell(list(dict.fromkeys(bad)), corpora, screened, skip_bad)
    return screened


def _is_due(corpus: Corpus) -> bool:
    return corpus.clips is not None and corpus.signal_stats is None


def _measure(
    corpus: Corpus, room: int, spectra: bool, advance: Callable[[int], None]
) -> tuple[Corpus, Faults]:
    clips = corpus.clips or ()
    signal_stats, faults = {}, {}
    decoded: dict[Clip, Waveform] = {}
    for row, outcome in try_all(
        clips, lambda recording: (recording.samples, _signal_stats(recording, spectra))
    ):
        advance(1)
        if isinstance(outcome, BadAudio):
            faults[row] = str(outcome)
            continue
        samples, signal_stats[row] = outcome
        if samples.nbytes <= room:
            decoded[clips[row]] = samples
            room -= samples.nbytes
    good = np.array(sorted(signal_stats), dtype=np.intp)
    return replace(
        corpus.take(good) if faults else corpus,
        signal_stats=pd.DataFrame([signal_stats[row] for row in good.tolist()]),
        skipped=corpus.skipped + tuple(_named(corpus, faults)),
        decoded=decoded,
    ), faults


def _signal_stats(recording: Recording, spectra: bool) -> dict[str, float]:
    span = speech_span(recording.samples)
    signal_stats = {
        "seconds": len(recording.samples) / RATE,
        "speech_seconds": (span.stop - span.start) / RATE,
        "rate": recording.source_rate,
        "channels": recording.channels,
        "peak": float(abs(recording.samples).max()),
        "clipped": recording.clipped,
    }
    if spectra:
        signal_stats["bandwidth_hz"], signal_stats["snr_db"] = bandwidth_and_snr(recording.samples)
    return signal_stats


def _named(corpus: Corpus, faults: Faults) -> list[tuple[str, str]]:
    paths = corpus.column("path")
    return [(paths[row], faults[row]) for row in sorted(faults)]


def _stop_or_tell(
    bad: list[tuple[str, str]], before: Sequence[Corpus], after: Sequence[Corpus], skip_bad: bool
) -> None:
    for old, new in zip(before, after, strict=True):
        if not len(new) and {reason for _, reason in new.skipped} == {"no such file"} and len(old) > 20:
            raise InputError(
                f"None of the files of {printable(old.name)} exists: {listed(old.column('path'), 3)}. "
                "A manifest's paths are absolute, or relative to the manifest's own folder."
            )
    files = counted(len({path for path, _ in bad}), "file")
    lines = "".join(f"\n  {printable(path)}: {reason}" for path, reason in bad)
    if not all(len(corpus) for corpus in after):
        raise InputError(f"{files} cannot be used, which leaves a corpus with no clips:{lines}")
    if not skip_bad:
        raise InputError(f"{files} cannot be used:{lines}\nFix them, or leave them out with --skip-bad.")
    emptied = sorted(set(before[0].classes) - set(after[0].classes))
    if emptied:
        raise InputError(
            f"{files} cannot be used:{lines}\nThat leaves no clip of class {listed(emptied)}. "
            "Fix the files, or name the other classes with --classes."
        )
    notice(f"Left out {files}:{lines}")
