"""Whisper's last layer is the same whether it is continued from remembered frames or encoded anew."""

import numpy as np
import pytest
import torch

from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pretrained import whisper_top
from protovox.encoders.pretrained.whisper import WhisperEncoder


def test_continued_frames_are_those_of_the_whole_encoder_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(whisper_top, "_MOST_BYTES", 60 * 512 * 4)  # room for the last two windows
    cpu, rng = torch.device("cpu"), np.random.default_rng(0)
    windows = [rng.normal(0, 0.05, samples).astype(np.float32) for samples in (9000, 7000, 8000, 5000)]
    lower = WhisperEncoder(DEFAULT_ENCODER, cpu, dtype=torch.float32)
    top = whisper_top.WhisperTop(lower)
    expected, anew, encode = top.frames(windows), [], top._frames
    lower.frames(windows[:3])
    monkeypatch.setattr(top, "_frames", lambda new, places: anew.extend(map(len, new)) or encode(new, places))
    found = top.frames(windows)
    assert (anew, found.lengths) == ([9000, 5000], expected.lengths)
    assert found.layers[0].numpy() == pytest.approx(expected.layers[0].numpy(), abs=2e-3)
