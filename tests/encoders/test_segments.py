import numpy as np
import pytest
import soundfile
import torch

from protovox.audio.clip import RATE, Clip
from protovox.encoders.base import Frames
from protovox.encoders.segments import are_short_segments, embed_segments


class Clock:
    """Each 20 ms frame holds the two tones' strengths, so a vector tells where it was taken."""

    device, width, window_samples = torch.device("cpu"), 2, 8 * RATE
    layers = content_layers = voice_layers = (0,)

    def __init__(self):
        self.settings, self.heard_s = {"encoder": "clock"}, 0

    def frames(self, windows):
        self.heard_s += sum(map(len, windows)) / RATE
        spectra = [np.abs(np.fft.rfft(x[: len(x) // 320 * 320].reshape(-1, 320))) for x in windows]
        return Frames([torch.tensor(np.concatenate(spectra)[:, [10, 40]]).float()], list(map(len, spectra)))


@pytest.fixture
def recording(tmp_path, monkeypatch):
    """A minute in which odd seconds are at 500 Hz, and even ones at 2 kHz."""
    monkeypatch.setenv("PROTOVOX_CACHE", str(tmp_path))
    time = np.arange(60 * RATE) / RATE
    soundfile.write(
        tmp_path / "a.wav", 0.5 * np.sin(2 * np.pi * np.where(time.astype(int) % 2, 500, 2000) * time), RATE
    )
    return tmp_path / "a.wav"


def test_segments_of_a_long_recording_get_their_own_frames(recording):
    seconds = np.random.default_rng(0).permutation(60)
    clips = [
        Clip(recording, second + 0.3, second + length)
        for second, length in zip(seconds, [0.305, 0.8] * 30, strict=True)
    ]
    values = embed_segments(Clock(), clips).values[:, 0]
    np.testing.assert_allclose(values[:, 0], np.where(seconds % 2, 1, -1), atol=0.01)
    np.testing.assert_allclose(values[:, 2:], 0, atol=0.01)


def test_a_segment_across_a_change_averages_both_sides(recording):
    mean, _, deviation, _ = embed_segments(Clock(), [Clip(recording, 0.9, 1.3)]).values[0, 0]
    assert (mean, deviation) == pytest.approx((0.5, 0.75**0.5), abs=0.03)


def test_an_utterance_is_encoded_once_and_then_cached(recording):
    samples = soundfile.read(recording, frames=4 * RATE)[0]
    clips, encoder = [Clip(samples, start / 10, start / 10 + 0.1) for start in range(40)], Clock()
    first = embed_segments(encoder, clips).values
    np.testing.assert_array_equal(embed_segments(encoder, clips[::-3]).values, first[::-3])
    assert encoder.heard_s == 4


def test_only_short_segments_are_heard_in_context(recording):
    assert are_short_segments([Clip(recording, 1, 1.1)])
    assert not are_short_segments([Clip(recording, 0, 0.5)])  # a whole short file, listed with its duration
    assert not are_short_segments([Clip(recording, 1, 4), Clip(recording)])
