import io
import struct

import numpy as np
import pytest
import soundfile
import soxr

from protovox.audio import decode as decoding
from protovox.audio.clip import Clip
from protovox.audio.decode import decode, decode_all
from protovox.errors import InputError


@pytest.fixture(scope="module")
def speech(data):
    return soundfile.read(data / "emodb" / "anger" / "03a01Wa.wav", dtype="float32")[0]


def likeness(a, b):
    """Peak normalised cross-correlation."""
    size = len(a) + len(b)
    products = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj(), size)
    return products.max() / np.linalg.norm(a) / np.linalg.norm(b)


def wav_bytes(samples, rate=16_000):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "subtype", "tolerance"),
    [
        *[("WAV", subtype, 0) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[(kind, "PCM_16", 0) for kind in ("WAVEX", "RF64", "FLAC", "AIFF", "NIST")],
        ("WAV", "PCM_U8", 1 / 128),
        ("WAV", "ULAW", 1 / 32),
    ],
)
def test_uncompressed_and_lossless_forms_give_the_samples(tmp_path, speech, kind, subtype, tolerance):
    soundfile.write(tmp_path / "a.WAV", speech, 16_000, subtype, format=kind)
    np.testing.assert_allclose(decode(Clip(tmp_path / "a.WAV")).samples, speech, rtol=0, atol=tolerance)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_is_read_to_its_end(tmp_path, speech, size):
    whole, stated = wav_bytes(speech), struct.pack("<I", size)
    (tmp_path / "a.wav").write_bytes(whole[:4] + stated + whole[8:40] + stated + whole[44:])
    np.testing.assert_array_equal(decode(Clip(tmp_path / "a.wav")).samples, speech)


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "opus", "m4a", "webm"])
def test_lossy_forms_keep_length_and_level_whatever_they_are_called(tmp_path, speech, save_audio, suffix):
    stereo = np.repeat(soxr.resample(speech, 16_000, 48_000)[:, None] / 2, 2, axis=1)
    save_audio(tmp_path / f"a.{suffix}", stereo, 48_000)
    heard = decode(Clip((tmp_path / f"a.{suffix}").rename(tmp_path / "a.wav")))
    assert (heard.source_rate, heard.channels) == (48_000, 2)
    assert len(heard.samples) == pytest.approx(len(speech), abs=320)
    assert likeness(heard.samples, speech) > 0.95
    assert heard.samples.std() == pytest.approx(speech.std() / 2, rel=0.08)


def test_an_mp3_with_no_length_tag_or_joined_to_another_is_read_to_its_end(tmp_path, speech):
    soundfile.write(tmp_path / "a.mp3", np.concatenate([speech, np.zeros(32_000)]), 16_000)
    tagged = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(tagged.replace(b"Xing", bytes(4)))
    assert len(decode(Clip(tmp_path / "a.mp3")).samples) >= len(speech) + 32_000
    (tmp_path / "a.mp3").write_bytes(2 * tagged)
    assert len(decode(Clip(tmp_path / "a.mp3")).samples) >= 2 * (len(speech) + 32_000)


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1), (1, 0, 1, 0, 0, 1)])
def test_equal_silent_or_inverted_channels_keep_the_samples(tmp_path, speech, gains):
    soundfile.write(tmp_path / "a.wav", speech[:, None] * gains, 16_000, "FLOAT")
    np.testing.assert_array_equal(decode(Clip(tmp_path / "a.wav")).samples, speech)


@pytest.mark.parametrize("rate", [8_000, 11_025, 44_100, 192_000])
def test_any_rate_gives_the_same_tone(rate):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    np.testing.assert_allclose(
        decode(Clip(tone(rate), rate=rate)).samples[99:-99], tone(16_000)[99:-99], atol=1e-3
    )


def test_arrays_of_any_type_and_layout_give_the_same_samples(speech):
    whole = speech * 2**15
    stereo = np.stack([speech, speech])
    for form in (
        whole.astype("i2"),
        whole.astype("i8"),
        whole,
        (whole * 2**16).astype("i4"),
        stereo,
        stereo.T,
    ):
        np.testing.assert_array_equal(decode(Clip(form)).samples, speech)


@pytest.mark.parametrize("suffix", ["flac", "m4a"])
def test_a_long_recording_is_opened_once_for_all_its_segments(
    tmp_path, speech, save_audio, monkeypatch, suffix
):
    path, opened = tmp_path / f"long.{suffix}", []
    save_audio(path, np.tile(speech, 8), 16_000)
    whole = decode(Clip(path)).samples
    monkeypatch.setattr("protovox.audio.files._SMALL", 1000)
    monkeypatch.setattr(
        decoding, "open_audio", lambda file, real=decoding.open_audio: opened.append(file) or real(file)
    )
    rng = np.random.default_rng(0)
    spans = [(start, start + rng.choice([320, 50_000])) for start in rng.integers(0, 180_000, 40)]
    found = dict(decode_all([Clip(path, start / 16_000, stop / 16_000) for start, stop in spans]))
    assert opened == [path]
    for row, (start, stop) in enumerate(spans):
        np.testing.assert_array_equal(found[row].samples, whole[start:stop])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty file"),
        (wav_bytes(np.zeros(0)), "empty|damaged"),
        (wav_bytes(np.zeros(16_000))[:9000], "cut short"),
        (3 * wav_bytes(np.zeros(16_000)), "joined"),
        (b"<html>Not found</html>", "not audio"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (wav_bytes(np.zeros(100), rate=50), "sample rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_reason(tmp_path, content, reason):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.wav: .*({reason})"):
        decode(Clip(tmp_path / "a.wav"))


def test_a_playlist_does_not_lead_to_other_files(tmp_path, speech):
    soundfile.write(tmp_path / "other.wav", speech, 16_000)
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        decode(Clip(tmp_path / "a.wav"))


def test_times_in_milliseconds_are_not_taken_for_seconds(speech):
    assert len(decode(Clip(speech, 1.0, 1.9)).samples) == len(speech) - 16_000
    with pytest.raises(InputError, match="in seconds"):
        decode(Clip(speech, 0, 1500))


def test_an_overlong_clip_is_refused_from_its_header_but_its_segments_are_read(tmp_path, monkeypatch):
    size, header = 2 * 16_000 * 7200, wav_bytes(np.zeros(0))
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(header[:4] + struct.pack("<I", size + 36) + header[8:40] + struct.pack("<I", size))
        file.truncate(44 + size)
    assert len(decode(Clip(tmp_path / "a.wav", 7000, 7000.02)).samples) == 320
    monkeypatch.setattr(soundfile.SoundFile, "read", lambda *_, **__: pytest.fail("it was decoded"))
    with pytest.raises(InputError, match="limit of 30 minutes"):
        decode(Clip(tmp_path / "a.wav"))


def test_a_spectrogram_is_not_taken_for_many_channels():
    with pytest.raises(InputError, match="spectrogram"):
        decode(Clip(np.ones((80, 3000)), rate=16_000))
