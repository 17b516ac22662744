import numpy as np
import pandas as pd
import pytest
import soundfile

from protovox.audio.clip import RATE
from protovox.audio.prosody import measure_prosody


def vowel(hertz, seconds):
    """Harmonics of a pitch that is constant, or glides evenly in semitones between two values."""
    contour = np.geomspace(*np.resize(hertz, 2), round(seconds * RATE))
    phase = 2 * np.pi * np.cumsum(contour) / RATE
    return (0.1 * sum(np.sin(k * phase) / k for k in range(1, 10))).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def syllables(count, seconds=0.2):
    return np.tile(vowel(150, seconds) * np.hanning(round(seconds * RATE)) ** 0.5, count).astype(np.float32)


@pytest.mark.parametrize("hertz", [80, 123, 220, 391, 570])
def test_a_steady_pitch_is_found_in_noise(hertz):
    noise = np.random.default_rng(0).normal(0, 0.01, RATE).astype(np.float32)
    found = measure_prosody(vowel(hertz, 1) + noise)
    assert found.f0_hz == pytest.approx(hertz, rel=0.005) and found.f0_range_st < 0.2


def test_a_glide_over_an_octave_spans_four_fifths_of_it():
    found = measure_prosody(vowel((100, 200), 2))
    assert found.f0_range_st == pytest.approx(0.8 * 12, abs=0.3)
    assert found.f0_hz == pytest.approx(100 * 2**0.5, rel=0.01)


def test_loudness_is_the_rms_level_and_only_it_follows_the_gain():
    samples = vowel((120, 160), 1)
    loud, quiet = (measure_prosody(gain * np.r_[silence(1), samples, silence(2)]) for gain in (1, 0.001))
    assert loud.loudness_db == pytest.approx(20 * np.log10(samples.std()), abs=0.3)
    assert quiet._replace(loudness_db=quiet.loudness_db + 60) == pytest.approx(loud, rel=1e-3)


def test_syllables_and_pauses_are_counted_between_the_first_sound_and_the_last():
    found = measure_prosody(np.r_[silence(1), syllables(6), silence(1), syllables(4), silence(0.5)])
    assert found.syllables_per_s == pytest.approx(10 / 3, rel=0.03)
    assert found.pause_share == pytest.approx(1 / 3, abs=0.02)
    assert measure_prosody(np.r_[syllables(3), silence(0.1), syllables(3)]).pause_share == 0


def test_noise_has_only_a_loudness_and_silence_has_nothing():
    noise = measure_prosody(np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32))
    assert noise.loudness_db == pytest.approx(-20, abs=0.2) and np.isfinite(noise).sum() == 1
    for samples in (silence(1), silence(1) + 0.5, np.ones(1, np.float32)):
        assert np.isnan(measure_prosody(samples)).all()


def test_a_long_clip_gives_what_its_parts_give():
    part = np.r_[syllables(5), silence(0.5)]
    found = measure_prosody(np.tile(part, 45))
    assert found.f0_hz == pytest.approx(150, rel=0.005)
    assert found.syllables_per_s == pytest.approx(5 / 1.5, rel=0.02)


def test_the_median_pitch_of_real_speech_is_that_of_praat(data):
    parselmouth = pytest.importorskip("parselmouth")
    errors = []
    for path in pd.read_csv(data / "emodb/metadata.csv").path[::5]:
        samples, rate = soundfile.read(data / "emodb" / path, dtype="float32")
        hertz = parselmouth.Sound(samples, rate).to_pitch().selected_array["frequency"]
        errors.append(12 * np.log2(measure_prosody(samples).f0_hz / np.median(hertz[hertz > 0])))
    assert np.mean(np.abs(errors) < 1) >= 0.95
