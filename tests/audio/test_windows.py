import numpy as np
import pytest
import soundfile
import soxr

from protovox.audio.clip import RATE, BadAudio, Clip
from protovox.audio.windows import FRAME, blocks_of, sounding, windows_of


@pytest.mark.parametrize("channel", [None, 1])
def test_blocks_join_up_to_what_resampling_the_whole_segment_gives(tmp_path, monkeypatch, channel):
    monkeypatch.setattr("protovox.audio.windows._BLOCK_SAMPLES", 9001)
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (3 * 44100, 2)).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 44100, "FLOAT")
    joined = np.concatenate(list(blocks_of(Clip(tmp_path / "a.wav", 0.5, 2.5, channel=channel))))
    part = samples[22050:110250]
    expected = soxr.resample(part.mean(axis=1) if channel is None else part[:, 1], 44100, RATE)
    np.testing.assert_allclose(joined, expected, atol=1e-5)


def test_a_segment_beyond_the_end_is_a_fault():
    with pytest.raises(BadAudio, match="beyond its end"):
        list(blocks_of(Clip(np.ones(RATE, np.float32), 2.0)))


@pytest.mark.parametrize("seed", range(5))
def test_windows_lose_no_frame_end_in_pauses_and_do_not_depend_on_the_blocks(seed):
    rng = np.random.default_rng(seed)
    samples = rng.standard_normal(rng.integers(20 * RATE, 40 * RATE), np.float32)
    samples[np.arange(len(samples)) % (3 * RATE) < RATE // 4] *= 0.01
    windows = list(windows_of(np.split(samples, np.sort(rng.integers(len(samples), size=9)))))
    assert np.array_equal(np.concatenate(windows), samples[: len(samples) // FRAME * FRAME])
    assert list(map(len, windows)) == list(map(len, windows_of([samples])))
    assert all(2 * RATE <= len(window) <= 10 * RATE for window in windows)
    assert (np.cumsum(list(map(len, windows)))[:-1] % (3 * RATE) < RATE // 4).all()


def test_only_frames_near_a_sound_stand_out_from_noise_or_silence():
    samples = np.random.default_rng(0).standard_normal(5 * RATE, np.float32)
    assert not sounding(samples).any() and not sounding(0 * samples).any()
    samples[2 * RATE : 3 * RATE] *= 10
    assert np.flatnonzero(sounding(samples)).tolist() == list(range(90, 160))
