import contextlib
import io

import av
import numpy as np
import pytest
import soundfile
from scipy import signal

from protovox.audio.fingerprint import fingerprint
from protovox.audio.rescaled import fit_rescaling
from protovox.audio.transforms.waveform import change_speed, shift_pitch
from protovox.corpus.load import load_corpus
from protovox.splits.copies import find_duplicates, match_audio
from protovox.splits.fingerprints import Fingerprints


def prints_of(waveforms):
    return Fingerprints(load_corpus({"audio": list(waveforms), "rate": 16000}, labelled=False))


def through(samples, **codec):
    file = io.BytesIO()
    soundfile.write(file, 0.9 * samples / abs(samples).max(), 16000, **codec)
    return soundfile.read(io.BytesIO(file.getvalue()))[0]


def new_phase(samples, rng):
    transform = signal.ShortTimeFFT(signal.get_window("hann", 800), 200, 16000)
    magnitude = abs(transform.stft(samples))
    spectrum = magnitude * np.exp(2j * np.pi * rng.random(magnitude.shape))
    for _ in range(12):
        rebuilt = transform.istft(spectrum, k1=len(samples))
        spectrum = magnitude * np.exp(1j * np.angle(transform.stft(rebuilt)))
    return rebuilt


def atempo(samples, factor):
    """The clip at another tempo, by FFmpeg's own filter."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=16000, layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(factor)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts, parts = 16000, 0, []
    graph.push(frame)
    graph.push(None)
    with contextlib.suppress(EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts)


DISGUISES = {
    "gain, polarity and delay": lambda x, rng: np.pad(-0.1 * x, (rng.integers(8000), 77)),
    "noise at 20 dB": lambda x, rng: x + rng.normal(0, x.std() / 10, len(x)),
    "rotation": lambda x, rng: np.roll(x, rng.integers(8000)),
    "mp3": lambda x, rng: through(x, format="MP3", compression_level=0.8),
    "opus": lambda x, rng: through(x, format="OGG", subtype="OPUS"),
    "new phase": new_phase,
    "3% faster": lambda x, rng: change_speed(x, 1.03),
    "speed and delay": lambda x, rng: np.pad(signal.resample_poly(x, rng.choice([90, 96, 110]), 100), 4000),
    "tempo": lambda x, rng: atempo(x, rng.uniform(0.9, 1.1)),
    "pitch": lambda x, rng: shift_pitch(x, rng.uniform(-2, 2)),
}


@pytest.fixture(scope="module", params=["emodb", "fsdd"])
def speech(request, data):
    corpus = load_corpus(data / request.param)
    audio = dict(corpus.take(np.arange(240)).waveforms())
    return request.param, audio, prints_of(audio[row] for row in range(240))


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_copy_names_its_original(speech, disguise):
    name, audio, originals = speech
    rng, rows = np.random.default_rng(0), np.arange(0, 240, 24)
    copies = prints_of(DISGUISES[disguise](audio[row], rng) for row in rows)
    found = match_audio(copies, originals).originals
    assert np.all((found == rows) | (found == -1))
    if (name, disguise) != ("fsdd", "new phase"):  # single words are too alike for that
        assert np.mean(found == rows) >= (0.8 if name == "fsdd" and disguise in ("tempo", "pitch") else 0.9)


def test_other_takes_are_not_copies(speech):
    prints = speech[2]
    assert (match_audio(prints, prints).originals == -1).all()
    even, odd = (prints.take(np.arange(first, 240, 2)) for first in (0, 1))
    assert (match_audio(odd, even, hints=np.arange(120)).originals == -1).all()


@pytest.mark.parametrize(("tempo", "pitch"), [(1.07, 1.07), (0.92, 1), (1, 1.1), (1.05, 0.95)])
def test_the_changes_of_tempo_and_pitch_are_recovered(data, tempo, pitch):
    samples = soundfile.read(data / "emodb/anger/03a02Wb.wav", dtype="float32")[0]
    copy = fingerprint(atempo(change_speed(samples, pitch), tempo / pitch))
    fit = fit_rescaling(copy, copy.spectrogram(), fingerprint(samples))
    assert (fit.tempo, fit.pitch) == pytest.approx((tempo, pitch), abs=0.01)


def test_a_hint_finds_a_copy_that_no_shortlist_holds(speech, monkeypatch):
    _, audio, originals = speech
    monkeypatch.setattr("protovox.splits.fingerprints._LEAST_CONTOUR", 2)
    copies = prints_of(change_speed(audio[row], 1.05) for row in (5, 9))
    assert match_audio(copies, originals, hints=np.array([[3, 5], [-1, 4]])).originals.tolist() == [5, -1]


@pytest.mark.filterwarnings("error")
def test_silence_and_scraps_copy_nothing(speech):
    scraps = [np.zeros(1), np.zeros(9000), np.ones(3), np.arange(50.0), signal.unit_impulse(9000, "mid")]
    assert (match_audio(prints_of(scraps), speech[2], hints=np.zeros(5, int)).originals == -1).all()


def test_two_takes_of_a_held_vowel_are_not_copies():
    rng = np.random.default_rng(0)

    def vowel():
        hertz = 120 + signal.resample(rng.normal(0, 1.2, 30), 48000)
        pulses = signal.sawtooth(2 * np.pi * np.cumsum(hertz) / 16000)
        return signal.lfilter(*signal.iirpeak(700, 5, fs=16000), pulses)

    prints = prints_of(vowel() for _ in range(20))
    assert (match_audio(prints_of(vowel() for _ in range(10)), prints).originals == -1).all()
    assert (match_audio(prints, prints).originals == -1).all()


def test_the_one_true_duplicate_of_an_actor_is_found(data):
    corpus = load_corpus(data / "ravdess")
    corpus = corpus.take(np.flatnonzero(corpus.column("speaker") == "07"))
    groups = find_duplicates(corpus)
    names = [path[-25:-5] for path in corpus.column("path")[np.bincount(groups)[groups] > 1]]
    assert names == ["03-01-03-01-02-01-07", "03-01-03-01-02-02-07"]


@pytest.mark.parametrize("room_on_disk", [2**20, 20_000])
def test_fingerprints_come_back_whole_from_disk_or_are_made_again(room_on_disk, monkeypatch):
    monkeypatch.setattr("protovox.splits.fingerprints._KEPT_BYTES", 1)
    monkeypatch.setattr("protovox.splits.fingerprints._SPILLED_BYTES", room_on_disk)
    rng = np.random.default_rng(0)
    clips = [rng.normal(0, 0.1, length).astype(np.float32) for length in (9000, 9004, 40, 16_001, 9000)]
    prints = prints_of(clips)
    made = dict(prints.numbered())
    assert len(prints.kept.prints) == 1
    assert all(clip in prints.kept for clip in prints.corpus.clips) == (room_on_disk == 2**20)
    for row, expected in made.items():
        for found, wanted in ((prints[row], expected), (prints[row].contour, expected.contour)):
            np.testing.assert_equal(vars(found) | {"contour": 0}, vars(wanted) | {"contour": 0})
