import numpy as np
import pytest
import scipy.signal
import soundfile

import protovox
from protovox.audio.transforms import channels
from protovox.audio.transforms.chain import apply_chain, parse
from protovox.audio.transforms.random_channel import KINDS, degrade
from protovox.errors import InputError

NOISE = np.random.default_rng(0).standard_normal(16000, dtype=np.float32) / 10


def tone(hertz):
    return np.sin(2 * np.pi * hertz * np.arange(16000) / 16000).astype(np.float32) / 10


def snr_db(clean, altered):
    return 10 * np.log10(clean.var() / (altered - clean).var())


def test_a_telephone_keeps_only_its_band_and_adds_no_delay():
    call = apply_chain(parse("telephone"), NOISE, 0)[0]
    hertz, power = scipy.signal.welch(call, 16000, detrend=False)
    gain_db = 10 * np.log10(power / scipy.signal.welch(NOISE, 16000)[1])
    assert np.abs(gain_db[(hertz > 500) & (hertz < 2800)]).max() < 0.5
    assert gain_db[(hertz < 100) | (hertz > 4100)].max() < -25
    assert 30 < snr_db(tone(1013)[500:-500], channels.telephone(tone(1013), 3400)[500:-500]) < 42  # 8 bits


def test_a_codec_distorts_more_at_a_lower_bit_rate():
    chord = tone(220) + tone(660) + tone(1870)
    low, high = (snr_db(chord, channels.opus(chord, rate)) for rate in (6, 64))
    assert 0 < low < high - 6


def test_the_users_noise_is_added_at_the_asked_ratio(tmp_path):
    (tmp_path / "a@b" / "street").mkdir(parents=True)
    soundfile.write(tmp_path / "a@b" / "street" / "hum.wav", tone(50)[:3200], 16000)
    altered, drawn = apply_chain(parse(f"noise={tmp_path}/a@b@12"), NOISE, 0)
    assert drawn == {"snr_db": "12", "noise_file": "street/hum.wav"}
    assert snr_db(NOISE, altered) == pytest.approx(12, abs=0.01)
    assert np.abs(np.fft.rfft(altered - NOISE)).argmax() == 50


def test_the_users_impulse_response_is_convolved_without_its_delay(tmp_path):
    response = np.zeros(4000)
    response[[1000, 1800]] = 0.8, 0.4
    soundfile.write(tmp_path / "hall.wav", response, 16000)
    altered, drawn = apply_chain(parse(f"reverb={tmp_path}/hall.wav"), NOISE, 0)
    assert drawn == {"impulse_response": "hall.wav"}
    assert np.corrcoef(altered, np.convolve(NOISE, response[984:1801])[:16000])[0, 1] > 0.9999


def test_missing_empty_and_silent_sounds_are_explained(tmp_path):
    with pytest.raises(InputError, match="file or folder that exists"):
        parse(f"noise={tmp_path}/missing")
    with pytest.raises(InputError, match="no audio files"):
        parse(f"reverb={tmp_path}")
    soundfile.write(tmp_path / "quiet.wav", np.zeros(800), 16000)
    with pytest.raises(InputError, match=r"quiet\.wav is silent"):
        parse(f"reverb={tmp_path}")


def test_babble_never_holds_another_speaker():
    corpus = {"audio": [tone(300), tone(320), tone(3000)], "rate": 16000, "speaker": ["a", "a", "b"]}
    babble = protovox.augment_corpus(corpus, "babble=6").audio[0] - tone(300)
    power = np.abs(np.fft.rfft(babble)) ** 2
    assert 10 * np.log10(tone(300).var() / babble.var()) == pytest.approx(6, abs=0.1)
    assert power[2000:].sum() < 0.01 * power.sum()


@pytest.mark.parametrize("kind", sorted(set(KINDS)))
def test_a_random_channel_takes_any_length_and_silence(kind):
    rng = np.random.default_rng(0)
    for length in (1, 2, 161, 3000):
        for samples in (NOISE[:length], np.zeros(length, np.float32)):
            altered = degrade(samples, kind, rng)
            assert altered.dtype == np.float32 and np.isfinite(altered).all() and len(altered) >= length
