import numpy as np
import pandas as pd
import pytest
import soundfile

from protovox.audio.clip import Clip
from protovox.audio.signal import measure_signal
from protovox.corpus.corpus import Corpus
from protovox.errors import InputError
from protovox.evaluation.clips.faults import Limits, find_faults
from protovox.evaluation.clips.recogniser import SpeechRecogniser
from protovox.evaluation.clips.words import (
    detect_language,
    error_rates,
    measure_words,
    recogniser_failure,
    split_at_pauses,
)

TEXT = "The Russians had been taken by surprise."


def corpus_of(*pairs):
    clips, texts = zip(*pairs, strict=True)
    return Corpus("set", pd.DataFrame({"text": texts}), tuple(Clip(np.float32(x)) for x in clips))


@pytest.fixture(scope="module")
def recogniser():
    return SpeechRecogniser(device="cpu")


@pytest.fixture(scope="module")
def speech(data):
    return soundfile.read(data / "excerpts/LJ/LJ-48.flac", dtype="float32")[0]


@pytest.fixture(scope="module")
def cases(speech, recogniser):
    pairs = {
        "sound": (speech, TEXT.upper()),
        "skipped_words": (speech, "The Russians had been completely taken by surprise."),
        "added_words": (speech, "The Russians had been by surprise."),
        "replaced_words": (speech, "The villagers had been taken by surprise."),
        "repeated_words": (np.r_[speech[:24000], speech[14000:]], TEXT),
        "cut_off": (speech, "The Russians had been taken by surprise, and fled at once."),
        "silent": (np.zeros(16000), TEXT),
        "no text": (speech, " "),
    }
    words = measure_words(corpus_of(*pairs.values()), recogniser, "en")
    faults = find_faults([measure_signal(np.float32(x)) for x, _ in pairs.values()], words, Limits())
    return dict(zip(pairs, words, strict=True)), dict(zip(pairs, faults, strict=True))


def test_each_fault_is_named(cases):
    for name, faults in cases[1].items():
        assert [fault.code for fault in faults] == ([] if name in ("sound", "no text") else [name])
    (added,), (repeated,) = cases[1]["added_words"], cases[1]["repeated_words"]
    assert '"taken"' in added.message and 0.8 < added.start_s < added.end_s < 2
    assert repeated.start_s < 1.8 and repeated.end_s > 1.5


def test_the_text_never_changes_the_transcript(cases):
    words = cases[0]
    assert {words[name].transcript for name in ("sound", "skipped_words", "replaced_words")} == {TEXT}
    assert (words["silent"].transcript, words["no text"]) == ("", None)
    assert error_rates([words["sound"], words["skipped_words"], None])[0] == 1 / 15


def test_a_second_run_comes_from_the_cache(cases, speech, recogniser, monkeypatch):
    monkeypatch.setattr("protovox.evaluation.clips.recogniser.transcriber_of", None)
    (again,) = measure_words(corpus_of((speech, TEXT.upper())), recogniser, "en")
    assert again == cases[0]["sound"]


def test_a_recogniser_that_fails_on_real_speech_names_a_larger_one(cases):
    assert recogniser_failure([cases[0]["sound"], None], "openai/whisper-base", "en") is None
    assert "openai/whisper-small" in recogniser_failure([cases[0]["silent"]], "openai/whisper-base", "en")


def test_long_audio_is_split_at_pauses_and_timed_from_its_start(speech, recogniser):
    long = np.r_[speech, np.zeros(27 * 16000), speech]
    (words,) = measure_words(corpus_of((long, f"{TEXT} {TEXT.replace('taken ', '')}")), recogniser, "en")
    assert words.transcript == f"{TEXT} {TEXT}"
    assert len(speech) / 16000 + 27.8 < words.edits[0].start_s < len(speech) / 16000 + 29


def test_windows_fit_whisper_and_lose_nothing():
    rng = np.random.default_rng(0)
    for seconds in (28, 28.01, 47, 130):
        samples = rng.normal(size=int(seconds * 16000)).astype(np.float32)
        samples[20 * 16000 : 21 * 16000] = 0
        windows = split_at_pauses(samples)
        assert np.array_equal(np.concatenate(windows), samples) and max(map(len, windows)) <= 28 * 16000
        assert len(windows) == 1 or 20 * 16000 < len(windows[0]) < 21 * 16000


def test_the_language_is_detected_and_a_wrong_code_is_refused(data, recogniser):
    german = soundfile.read(data / "emodb/anger/03a01Wa.wav")[0]
    assert detect_language(corpus_of((german, "Der Lappen liegt auf dem Eisschrank.")), recogniser) == "de"
    assert recogniser.language_code("pt_BR") == "pt"
    with pytest.raises(InputError, match=r'no language "german".* de, '):
        recogniser.language_code("german")
