import numpy as np
import pytest
from scipy.signal import butter, chirp, sosfilt

from protovox.audio.non_speech import other_sound
from protovox.corpus.load import load_corpus

TIME = np.arange(16000) / 16000
SINE, HISS = np.sin(2 * np.pi * 441 * TIME), np.random.default_rng(0).normal(size=16000)
SOUNDS = {
    "silence": [np.zeros(16000), np.full(100, 0.1)],
    "noise": [HISS, np.cumsum(HISS), sosfilt(butter(4, (300, 3400), "band", fs=16000, output="sos"), HISS)],
    "a tone": [
        SINE,
        np.sign(SINE),
        SINE * (TIME % 0.4 < 0.2) + 0.02 * HISS,
        np.pad(SINE[:2400], 8000),
        np.sin(2 * np.pi * 697 * TIME) + np.sin(2 * np.pi * 1209 * TIME),
        sum(np.sin(2 * np.pi * 50 * n * TIME) / n for n in range(1, 8)) + 0.02 * HISS,
        chirp(TIME, 200, 1, 2000),
    ],
}


@pytest.mark.parametrize("sound", SOUNDS)
def test_other_sounds_are_named_at_any_level(sound):
    for gain in (1, 1e-4):
        assert {other_sound((gain * each).astype(np.float32)) for each in SOUNDS[sound]} == {sound}


@pytest.mark.parametrize(("name", "step"), [("fsdd", 41), ("als", 13)])
def test_words_and_sustained_vowels_are_speech_even_in_noise(data, name, step):
    corpus, random = load_corpus(data / name), np.random.default_rng(0)
    for _, samples in corpus.take(np.arange(0, len(corpus), step)).waveforms():
        noise = random.normal(0, samples.std() / 2, len(samples)).astype(np.float32)
        assert other_sound(samples) == other_sound(samples + noise) == ""


def test_a_clip_as_short_as_a_fricative_is_not_called_noise():
    assert other_sound(HISS[:1600].astype(np.float32)) == ""
