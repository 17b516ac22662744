import numpy as np
import pytest
import soundfile
import soxr
from scipy.ndimage import uniform_filter1d
from scipy.signal import istft, sawtooth, stft

from protovox.audio.signal import Signal, measure_signal
from protovox.evaluation.clips.faults import Limits, find_faults, fit_limits, held_out_faults

RNG = np.random.default_rng(0)
TIMES = np.arange(32000) / 16000


def read(paths):
    return [soxr.resample(*soundfile.read(path, dtype="float32"), 16000) for path in paths]


def measured(clips):
    return [measure_signal(np.float32(samples)) for samples in clips]


def judged(clips, real):
    return find_faults(measured(clips), None, fit_limits(measured(real)))


def codes(clips, real):
    return [[fault.code for fault in found] for found in judged(clips, real)]


@pytest.fixture(scope="module")
def sentences(data):
    return read(sorted(data.glob("emodb/*/*a01*.wav")))


@pytest.fixture(scope="module")
def digits(data):
    return read(sorted(data.glob("fsdd/*_3.wav")))


def test_silence_noise_and_tones_are_named(sentences, digits):
    clips = {
        "silent": [np.zeros(8000), np.full(8000, 0.1), RNG.normal(0, 1e-4, 8000), np.zeros(1)],
        "not_speech": [
            RNG.normal(0, 0.1, 6000),
            np.pad(RNG.normal(0, 0.1, 30000), 4000),
            np.cumsum(RNG.normal(0, 0.01, 30000)),
            0.1 * np.sin(2 * np.pi * 440 * TIMES),
            0.1 * sawtooth(2 * np.pi * 120 * TIMES),
        ],
    }
    for real in (sentences, digits, []):
        for code, broken in clips.items():
            assert codes(broken, real) == [[code]] * len(broken)


def test_a_gap_and_a_trailing_sound_are_found_at_their_times(sentences):
    x = sentences[0]
    gap, tail = np.insert(x, 12000, np.zeros(32000)), np.r_[x, RNG.normal(0, 0.03, 24000)]
    (first,), (second,) = judged([gap, tail], sentences)
    assert (first.code, second.code) == ("long_gap", "trailing_sound")
    assert first[2:] == pytest.approx((0.75, 2.75), abs=0.15)
    assert second[2:] == pytest.approx((len(x) / 16000, len(tail) / 16000), abs=0.15)


def test_most_halved_sentences_are_cut_off_even_if_they_are_padded(sentences):
    halves = [np.pad(x[: len(x) // 2], (0, 8000 * (n % 2))) for n, x in enumerate(sentences)]
    assert np.mean([found == ["cut_off"] for found in codes(halves, sentences)]) > 0.5


def test_sound_speech_has_no_fault_at_any_ordinary_level(sentences, digits):
    assert not any(codes([*sentences, *(x / 30 for x in sentences)], sentences[:3]))
    assert not any(codes(digits, digits[:3]))


def test_whispers_are_speech(sentences):
    whispers = []
    for x in sentences[:6]:  # noise under the speech's own spectral envelope
        envelope = uniform_filter1d(np.abs(stft(x, nperseg=256)[2]), 7, axis=0)
        whispers.append(istft(envelope * stft(RNG.normal(size=len(x)), nperseg=256)[2])[1] * 10)
    assert not any(codes(whispers, sentences))


def test_sustained_vowels_are_speech(data, sentences):
    assert not any(codes(read(sorted(data.glob("als/**/02[0-5]_*.flac"))), sentences))


def test_a_real_speaker_is_judged_without_their_own_clips(sentences):
    signals = measured(sentences[:1]) * 20
    signals[10:] = [signals[0]._replace(gap_s=3)] * 10
    assert not any(find_faults(signals, None, fit_limits(signals)))
    assert [bool(each) for each in held_out_faults(signals, None, list("a" * 10 + "b" * 10))] == [0] * 10 + [
        1
    ] * 10
    assert not any(held_out_faults(signals, None, ["a"] * 20))


def test_a_few_broken_real_clips_set_no_limit(sentences):
    signals = measured(sentences)
    broken = [*measured([np.zeros(9000)] * 3), signals[0]._replace(gap_s=9, end_db=0, tail_s=5)]
    limits = fit_limits(signals + broken)
    assert (limits.gap_s, limits.tail_s, limits.level_db) == (Limits.gap_s, Limits.tail_s, Limits.level_db)


@pytest.mark.parametrize("length", [1, 2, 159, 320, 513, 1700])
def test_the_shortest_clips_have_finite_measures(length):
    for samples in (RNG.normal(0, 0.1, length), np.eye(1, length)[0]):
        (signal,) = measured([samples])
        assert isinstance(signal, Signal) and np.isfinite(signal).all()


def test_a_soft_voice_at_a_lower_gain_is_not_silent(data):
    clips = [
        soundfile.read(path, dtype="float32")[0] for path in sorted((data / "ravdess/Actor_13").iterdir())
    ]
    limits = fit_limits([measure_signal(each) for each in clips])
    softest = measure_signal(min(clips, key=np.std) / 10)
    assert softest.level_db < -60 and find_faults([softest], None, limits) == [[]]
