"""A generator's batch as the columns of a corpus."""

from typing import Any

import numpy as np

from protovox.corpus.arrays import as_numbers
from protovox.corpus.columns import as_text
from protovox.errors import InputError
from protovox.text import counted

_MOST_PADDING = 20  # times the longest length; a frame is 80 samples or more


def batch_columns(
    audio: Any, labels: Any, rate: int, lengths: Any, speakers: Any, texts: Any = None
) -> dict[str, list[Any]]:
    """Turn a batch into columns, which hold a copy of each clip that is cut to its length."""
    clips = [as_numbers(clip) for clip in audio]
    if not clips or not all(clip.ndim for clip in clips):
        raise InputError("The audio must be a batch: a list of waveforms, or an array of (clips, samples).")
    clips = [clip.squeeze() if clip.size > 1 else clip for clip in clips]
    if wide := next((clip.shape for clip in clips if clip.ndim > 1 and min(clip.shape) > 2), None):
        raise InputError(
            f"A clip has the shape {wide}, like a spectrogram. Give waveforms: run your vocoder first."
        )

    def each(values: Any, name: str) -> list[Any]:
        cells = np.atleast_1d(as_numbers(values)).tolist()
        if np.ndim(cells) != 1 or (len(cells) != len(clips) and np.ndim(as_numbers(values))):
            raise InputError(
                f"The batch has {counted(len(clips), 'clip')}, the first of shape {clips[0].shape}, so give "
                f"as many {name}, or one for all. They have the shape {np.shape(cells)}."
            )
        return cells if len(cells) == len(clips) else cells * len(clips)

    if lengths is not None:
        clips = _cut(clips, each(lengths, "lengths"))
    return {
        "audio": [clip.copy() for clip in clips],
        "rate": [rate] * len(clips),
        "label": list(map(as_text, each("" if labels is None else labels, "labels"))),
        "speaker": each("" if speakers is None else speakers, "speakers"),
        "text": each("" if texts is None else texts, "texts"),
    }


def _cut(clips: list[np.ndarray], lengths: list[Any]) -> list[np.ndarray]:
    pairs = [
        (clip.T if len(clip) > clip.shape[-1] else clip, n) for clip, n in zip(clips, lengths, strict=True)
    ]
    if not all(isinstance(length, int) and 0 < length <= clip.shape[-1] for clip, length in pairs):
        raise InputError("The lengths must be whole numbers of samples, from 1 to the batch's own length.")
    padded = max(clip.shape[-1] for clip, _ in pairs)
    if max(lengths) * _MOST_PADDING < padded:
        raise InputError(
            f"The longest length is {max(lengths):,}, in a batch of {padded:,} samples. If the lengths count "
            "frames, multiply them by the hop; if they are right, give a list of the cut waveforms."
        )
    return [clip[..., :length] for clip, length in pairs]
