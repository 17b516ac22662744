from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.audio.transforms.waveform import add_noise
from protovox.corpus.load import load_corpus
from protovox.fewshot.adaptation import Adapter, Declined

TIME = np.arange(8000) / 16000
HISS = np.random.default_rng(0).normal(0, 0.1, 8000)
NO_SPEECH = {"audio": [0 * TIME, np.sin(2 * np.pi * 440 * TIME), HISS], "rate": 16000}


def spectrum(samples):
    return np.log(np.abs(np.fft.rfft(samples, 8192))[:4096].reshape(32, -1).mean(1) + 1e-3)


def tones(count, seed):
    hertz = np.repeat([300, 900], count) * np.random.default_rng(seed).uniform(0.97, 1.03, 2 * count)
    audio = [np.sin(2 * np.pi * each * TIME) / 2 for each in hertz]
    return pd.DataFrame({"audio": audio, "label": np.repeat(["low", "high"], count), "rate": 16000})


@pytest.fixture(scope="module")
def waveforms(new):
    return [samples for _, samples in load_corpus(new[::3]).waveforms()]


def test_a_clip_without_speech_gets_no_class_and_leaves_the_others_alone(model, new):
    alone, mixed = (protovox.predict(model, each) for each in (new, [NO_SPEECH, new]))
    assert list(mixed.predicted) == ["none of these"] * 3 + list(alone.predicted)
    assert (
        list(mixed.table["warning"][:3]) == ["no_speech"] * 3 and mixed.table["confidence"][:3].isna().all()
    )
    np.testing.assert_allclose(mixed.table["confidence"][3:], alone.probabilities.max(1), atol=1e-3)
    assert alone.notes == mixed.notes == ()


def test_a_model_of_tones_classifies_tones():
    model = protovox.fit(tones(4, 0), encoder=spectrum)
    assert protovox.predict(model, tones(3, 1)).recall.value == 1
    assert protovox.predict(model, NO_SPEECH).predicted[0] == "none of these"


def test_a_clinical_model_leaves_silence_out_of_a_speakers_answer(data):
    vowels = load_corpus(data / "als").table.query("vowel == 'a'").groupby("label").head(4)
    vowels = vowels[["path", "label", "speaker"]].assign(start=0.2, end=0.9)
    model = protovox.fit(vowels, encoder=spectrum)
    silent = NO_SPEECH | {"speaker": [vowels["speaker"].iloc[0]] * 3}
    alone, mixed = (protovox.predict(model, each) for each in (vowels, [silent, vowels]))
    assert list(mixed.predicted[:3]) == ["none of these"] * 3 and set(alone.predicted) <= set(model.classes)
    pd.testing.assert_frame_equal(alone.speakers, mixed.speakers)


def test_adapting_sees_a_mix_through_a_channel_that_favours_one_class():
    random, means = np.random.default_rng(0), 4 * (np.eye(4) - 0.25)
    adapter = Adapter(np.full(4, 0.25), means, np.eye(4) - 0.249, 0.1 * np.eye(4))

    def heard(labels):
        logits = 0.6 * (means[labels] + random.normal(size=(len(labels), 4))) + 0.9 * means[0]
        return logits - logits.mean(1, keepdims=True)

    mixed = heard(labels := np.arange(40) % 4)
    with pytest.raises(Declined, match="mostly of one class"):
        adapter(mixed)
    assert np.mean(adapter(mixed, True).argmax(1) == labels) > np.mean(mixed.argmax(1) == labels) + 0.2
    with pytest.raises(Declined, match="differ too little"):
        adapter(heard(np.zeros(40, int)), True)


def test_noisy_clips_draw_a_warning_that_names_the_remedy(model, waveforms):
    random = np.random.default_rng(0)
    result = protovox.predict(model, {"audio": [add_noise(x, 5, random) for x in waveforms], "rate": 16000})
    assert set(result.predicted) <= set(model.classes) and all(result.table["warning"])
    assert "more background noise" in result.notes[0] and "--target" in result.notes[0]


def test_a_far_longer_recording_is_marked_and_sent_to_search(model, waveforms):
    result = protovox.predict(model, {"audio": [np.concatenate(waveforms)], "rate": 16000})
    assert "long" in result.table["warning"][0] and "protovox search" in repr(result)


def test_without_measures_of_its_training_audio_a_model_goes_by_its_embeddings(model):
    unmeasured = replace(model, conditions=pd.DataFrame())
    assert set(protovox.predict(unmeasured, NO_SPEECH).predicted) == {"none of these"}
    unmeasured = replace(protovox.fit(tones(4, 0), encoder=spectrum), conditions=pd.DataFrame())
    assert protovox.predict(unmeasured, tones(3, 1)).recall.value == 1
