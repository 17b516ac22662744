import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from protovox.audio.clip import RATE
from protovox.audio.endpoints import loud_span, speech_span


def read(folder, pattern, step):
    return [soundfile.read(path, dtype="float32")[0] for path in sorted(folder.rglob(pattern))[::step]]


@pytest.fixture(scope="module")
def sentences(data):
    return [each[loud_span(each)] for each in read(data / "emodb", "*.wav", 9)]


@pytest.mark.parametrize("only_in_the_pauses", [False, True])
def test_noisy_pauses_are_trimmed_at_any_level(sentences, only_in_the_pauses):
    random, errors = np.random.default_rng(0), []
    for speech in sentences:
        before, after = (random.uniform(0.7, 3, 2) * RATE).astype(int)
        noise = lfilter(
            [1], [1, -random.uniform(0, 0.95)], random.standard_normal(before + len(speech) + after)
        )
        noise *= speech.std() / noise.std() * 10 ** (-random.uniform(15, 30) / 20)
        noise[before:-after] *= not only_in_the_pauses
        clip = ((np.pad(speech, (before, after)) + noise) * 10 ** random.uniform(-3, 0)).astype(np.float32)
        span = speech_span(clip)
        errors += [(before - span.start) / RATE, (span.stop - before - len(speech)) / RATE]
    assert np.abs(errors).max() < 0.3 and np.abs(errors).mean() < 0.05


def test_speech_without_pauses_stays_whole(sentences, data):
    random = np.random.default_rng(0)
    envelopes = (np.convolve(np.abs(each), np.hanning(400), "same") for each in sentences)
    whispers = [(each * random.standard_normal(len(each))).astype(np.float32) for each in envelopes]
    fading = [each * np.geomspace(1, 0.05, len(each), dtype=np.float32) for each in sentences]
    for clip in (*sentences, *whispers, *fading, *read(data / "als", "*.flac", 2)):
        assert speech_span(clip) == loud_span(clip)


@pytest.mark.parametrize("length", [1, 200, 8000, 20000])
def test_silence_noise_and_a_click_give_a_span(length):
    noise = np.random.default_rng(0).standard_normal(length, dtype=np.float32)
    assert speech_span(noise) == speech_span(0 * noise) == slice(0, length)
    for place in (0, length // 2, length - 1):
        clicked = noise * np.where(np.arange(length) == place, 100, 1).astype(np.float32)
        assert len(clicked[speech_span(clicked)]) > 0
