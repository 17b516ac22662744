"""Samples to a WAV file's bytes."""

import io
import wave

import numpy as np

from protovox.audio.clip import RATE, Waveform


def wav_bytes(samples: Waveform) -> bytes:
    """Mono 16-bit PCM. The caller keeps the samples between -1 and 1."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, len(samples), "NONE", ""))
        file.writeframes((samples * 32768).round().clip(-32768, 32767).astype(np.int16).tobytes())
    return buffer.getvalue()
