import numpy as np
import pytest

from protovox.audio.clip import RATE
from protovox.audio.transforms.chain import KINDS, apply_chain, parse
from protovox.audio.transforms.specaugment import SpecAugment
from protovox.audio.transforms.waveform import retime, reverberate
from protovox.errors import InputError


def tone(hertz, seconds=1.0):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def amplitudes(samples):
    return np.abs(np.fft.rfft(samples)) * 2 / len(samples)


def pitch(samples):
    return amplitudes(samples).argmax() * RATE / len(samples)


def applied(names, samples, seed=0):
    return apply_chain(parse(names), samples, seed)


def test_default_noise_is_one_per_cent_of_the_peak():
    noisy, _ = applied("noise", tone(200))
    assert (noisy - tone(200)).std() == pytest.approx(0.003, rel=0.03)


@pytest.mark.parametrize("names", ["noise", "noise=15", "noise=-5:30"])
def test_noise_has_the_snr_that_is_recorded(names):
    noisy, drawn = applied(names, tone(200))
    measured = 10 * np.log10(tone(200).var() / (noisy - tone(200)).var())
    assert measured == pytest.approx(float(drawn["snr_db"]), abs=0.2)


@pytest.mark.parametrize(("seconds", "most"), [(3, 0.5), (0.4, 0.2)])
def test_time_shifts_reach_half_a_second_or_half_the_clip(seconds, most):
    ramp = np.arange(round(seconds * RATE), dtype=np.float32)
    shifts = []
    for seed in range(200):
        shifted, drawn = applied("time-shift", ramp, seed)
        shifts.append(float(drawn["shift_s"]))
        assert shifted.argmin() == round(shifts[-1] * RATE)
    assert 0 <= min(shifts) < 0.1 * most < 0.9 * most < max(shifts) <= most


def test_speed_changes_length_and_pitch():
    faster, _ = applied("speed=1.25", tone(200))
    assert (len(faster), pitch(faster)) == (12800, pytest.approx(250, abs=1))


@pytest.mark.parametrize(("semitones", "hertz"), [(12, 440), (3, 261.6), (-5, 164.8)])
def test_pitch_changes_neither_length_nor_level(semitones, hertz):
    shifted, _ = applied(f"pitch={semitones}", tone(220))
    assert (len(shifted), pitch(shifted)) == (RATE, pytest.approx(hertz, abs=1.5))
    assert shifted.std() == pytest.approx(tone(220).std(), rel=0.03)


def test_retiming_to_the_same_times_changes_nothing():
    noise = np.random.default_rng(0).standard_normal(5000, dtype=np.float32)
    np.testing.assert_allclose(retime(noise, [0, 5000], [0, 5000]), noise, atol=1e-5)


def test_echoes_fall_by_60_db_in_the_stated_time():
    click = np.eye(1, RATE, dtype=np.float32)[0]
    remaining = np.cumsum(reverberate(click, 0.6, np.random.default_rng(0))[::-1] ** 2)[::-1]
    assert 10 * np.log10(remaining[800] / remaining[800 + 4800]) == pytest.approx(30, abs=1.5)


def test_low_pass_removes_only_what_lies_above():
    filtered, _ = applied("low-pass=4000", tone(3000) + tone(5000))
    assert amplitudes(filtered)[[3000, 5000]] == pytest.approx([0.3, 0], abs=0.002)


DRAW = SpecAugment(warp=(0.5, 0.6), bands=((0.25, 0.5),), gaps=((0.1, 0.2),))


def test_specaugment_warps_and_masks_an_image():
    image = np.full((100, 100), 100, dtype=np.uint8)
    image[:, 50:] = 200
    expected = np.full((100, 100), 100)
    expected[:, 60:], expected[25:50], expected[:, 10:20] = 200, 0, 0
    assert np.abs(DRAW.on_image(image) - expected)[:, np.arange(100) != 59].max() == 0


def test_specaugment_does_the_same_to_audio():
    audio = DRAW.on_audio(np.concatenate([tone(400, 0.5), tone(800, 0.5)]) + tone(3000))
    assert (pitch(audio[8000:9200]), pitch(audio[10000:11200])) == (400, 800)
    assert amplitudes(audio)[2900:3100].max() < 0.002
    assert not audio[1600:3200].any()


@pytest.mark.parametrize("name", [*KINDS, "specaugment"])
def test_any_length_and_silence_give_finite_audio(name):
    rng = np.random.default_rng(0)
    for length in (1, 2, 100, 255, 256, 257, 513, *rng.integers(600, 9000, 5)):
        for samples in (rng.standard_normal(length, dtype=np.float32), np.zeros(length, np.float32)):
            altered, drawn = applied(name, samples, length)
            assert altered.dtype == np.float32 and np.isfinite(altered).all() and "nan" not in drawn.values()
            assert len(altered) == length or (name == "speed" and len(altered))


def test_a_chain_runs_in_order_and_records_each_step():
    audio, drawn = applied(["Low_Pass=2000, noise=10", "noise=30"], tone(200))
    assert drawn == {"cutoff_hz": "2000", "snr_db": "10", "snr_db_2": "30"}
    assert (
        amplitudes(audio)[4000:].mean()
        > 50 * amplitudes(applied("noise=10,low-pass=2000", tone(200))[0])[4000:].mean()
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("echo", "takes time-shift"),
        ("", "takes"),
        ("speed=0", "0.5 to 2"),
        ("noise=nan", "SNR"),
        ("speed=1,1", "point"),
    ],
)
def test_mistyped_names_and_values_are_explained(names, message):
    with pytest.raises(InputError, match=message):
        parse(names)
