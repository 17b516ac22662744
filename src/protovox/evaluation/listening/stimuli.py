"""The audio of a test. All clips get one format, sample rate, level and margin, so that none stands out."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
import soundfile
import soxr
from numpy.typing import NDArray

from protovox.audio.clip import RATE, BadAudio, Clip, Recording
from protovox.audio.decode import open_recording, try_all
from protovox.audio.endpoints import speech_span
from protovox.audio.mixing import to_mono
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import load_corpus
from protovox.corpus.stored import names_audio
from protovox.errors import InputError
from protovox.evaluation.listening.report_clips import PLACE
from protovox.text import counted, printable, quoted

LOWEST_RATE, HIGHEST_RATE = 8_000, 48_000  # which every browser plays
LEVEL_DB = -26  # of active speech, below full scale, as is usual in listening tests
_ACTIVE_DB = 25  # 20 ms frames this near the loudest count as speech
_MOST_GAIN_DB = 40  # so that a silent clip does not become loud noise
_PEAK = 0.99
_MARGIN_S = 0.1  # of silence at either end
_FADE_S = 0.005

Samples = NDArray[np.float32]


def open_clips(rows: pd.DataFrame, corpora: Sequence[Corpus]) -> list[Clip]:
    """Find the audio of a report's rows. The index says which row of the `corpora`, if any, each one is."""
    held = [clip for corpus in corpora for clip in corpus.clips or [None] * len(corpus)]
    clips = [held[row] if 0 <= row < len(held) else None for row in rows.index]
    wanted = [position for position, clip in enumerate(clips) if clip is None]
    for path in rows["path"].iloc[wanted]:
        if not names_audio(path) and "#" in path:
            raise InputError(
                f"The report has no audio for {quoted(path)}, which was given as embeddings or in memory. "
                "Evaluate audio files, or pass the result of evaluate itself to protovox.listen."
            )
    if wanted:
        table = rows[PLACE].iloc[wanted].reset_index(drop=True)
        for position, clip in zip(wanted, load_corpus(table, labelled=False).clips or (), strict=True):
            clips[position] = clip
    return [clip for clip in clips if clip is not None]


def prepare(
    clips: Sequence[Clip], paths: Sequence[str], rate: int | None
) -> tuple[list[bytes], int, list[int]]:
    """Return each clip as a WAV file, their sample rate, and the rate that each clip had.

    Without `rate`, it is the lowest among the clips, since bandwidth alone would tell systems apart.
    """
    found = dict(try_all(clips, _survey))
    if bad := {paths[row]: each for row, each in sorted(found.items()) if isinstance(each, BadAudio)}:
        lines = "".join(f"\n  {printable(path)}: {reason}" for path, reason in list(bad.items())[:10])
        raise InputError(
            f"The test needs {counted(len(bad), 'file')} of the report that cannot be used:{lines}\n"
            "Put the audio back where it was, or run `protovox evaluate` again where it is now."
        )
    surveys = [each for _, each in sorted(found.items()) if not isinstance(each, BadAudio)]
    rates = [source_rate for source_rate, _ in surveys]
    rate = rate or min(max(min(rates), LOWEST_RATE), HIGHEST_RATE)
    files = {
        row: _wav(_levelled(soxr.resample(samples, rates[row], rate), rate), rate)
        for row, samples in _speech(clips, [span for _, span in surveys])
    }
    return [files[row] for row in range(len(clips))], rate, rates


def _survey(recording: Recording) -> tuple[int, slice]:
    return recording.source_rate, speech_span(recording.samples)


def _speech(clips: Sequence[Clip], spans: list[slice]) -> Iterator[tuple[int, Samples]]:
    """Read each clip's speech at its own rate: the 16 kHz of scoring would hide what listeners can hear."""
    starts = [(clip.start_s or 0) + span.start / RATE for clip, span in zip(clips, spans, strict=True)]
    order = sorted(range(len(clips)), key=lambda row: (str(clips[row].recording), starts[row]))
    for _, group in groupby(order, key=lambda row: clips[row].recording):
        rows = list(group)
        with open_recording(clips[rows[0]]) as stream:
            for row in rows:
                start, seconds = round(starts[row] * stream.rate), (spans[row].stop - spans[row].start) / RATE
                frames = stream.read(start, start + max(1, round(seconds * stream.rate)))
                channel = clips[row].channel
                yield row, to_mono(frames if channel is None else frames[:, [channel]])


def _levelled(samples: Samples, rate: int) -> Samples:
    frame = rate // 50
    samples = np.pad(samples - samples.sum() / max(1, len(samples)), (0, max(0, frame - len(samples))))
    power = samples[: len(samples) // frame * frame].reshape(-1, frame).var(axis=1) + 1e-20
    level_db = 10 * np.log10(power[power >= power.max() * 10 ** (-_ACTIVE_DB / 10)].mean())
    gain = min(10 ** (min(LEVEL_DB - level_db, _MOST_GAIN_DB) / 20), _PEAK / max(abs(samples).max(), 1e-9))
    rise = np.minimum(np.arange(len(samples)) / (_FADE_S * rate), 1)
    return np.pad(samples * gain * rise * rise[::-1], round(_MARGIN_S * rate)).astype(np.float32)


def _wav(samples: Samples, rate: int) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV", subtype="PCM_16")
    return file.getvalue()
