"""A user's own function or torch module as the encoder."""

import numpy as np
import pytest
import torch
from sklearn.base import clone

import protovox

PITCHES = {"low": 300, "high": 900}


def bands(samples):
    return np.log(np.abs(np.fft.rfft(samples[:2048], 2048))[:256].reshape(16, -1).mean(1) + 1e-3)


class Bands(torch.nn.Module):
    def forward(self, audio):
        return torch.from_numpy(bands(audio[0].numpy()))


@pytest.fixture(scope="module")
def tones():
    random, time = np.random.default_rng(0), np.arange(8000) / 16000
    labels = list(PITCHES) * 8
    hertz = [PITCHES[label] * random.uniform(0.95, 1.05) for label in labels]
    audio = [0.3 * np.sin(2 * np.pi * each * time) + 0.05 * random.normal(size=8000) for each in hertz]
    return {"audio": audio, "rate": 16000, "label": labels, "speaker": np.arange(16) // 4}


def test_a_saved_model_needs_the_same_object_again(tones, tmp_path):
    model = protovox.fit(tones, encoder=bands, out=tmp_path)
    fresh = protovox.predict(model, tones)
    assert list(fresh.predicted) == tones["label"]
    np.testing.assert_allclose(
        protovox.predict(tmp_path, tones, encoder=bands).probabilities, fresh.probabilities
    )
    assert "already held 16" in repr(protovox.add(protovox.load_model(tmp_path, encoder=bands), tones))
    with pytest.raises(protovox.InputError, match=r"python:bands.*encoder=that_object"):
        protovox.predict(tmp_path, tones)
    with pytest.raises(protovox.InputError, match="other output"):
        protovox.predict(tmp_path, tones, encoder=lambda samples: 2 * bands(samples))


def test_what_an_object_cannot_do_is_refused(tones, vectors):
    with pytest.raises(protovox.InputError, match=r"--fine-tune takes .* not python:Bands"):
        protovox.fit(tones, encoder=Bands(), fine_tune=True)
    with pytest.raises(protovox.InputError, match="only for the function or module"):
        protovox.predict(protovox.fit(vectors), vectors, encoder=bands)


def test_benchmark_tells_objects_of_one_name_apart_and_takes_a_sequential_as_one(tones):
    options = {"method": "prototypical", "shots": 2, "episodes": 8}
    encoders = [lambda samples: bands(samples), lambda samples: bands(samples)[-1:]]
    table = protovox.benchmark(tones, encoder=encoders, **options).table
    assert table["encoder"].nunique() == 2
    assert table["recall"][0] == 1 > table["recall"][1]
    whole = torch.nn.Sequential(Bands(), torch.nn.Identity())
    assert list(protovox.benchmark(tones, encoder=whole, **options).table["encoder"]) == ["python:Sequential"]


def test_the_estimator_clones_saves_and_loads_with_a_module(tones, tmp_path):
    clone(protovox.FewShotClassifier(encoder=Bands())).fit(tones).save(tmp_path)
    loaded = protovox.FewShotClassifier.load(tmp_path, encoder=Bands())
    assert list(loaded.predict(tones)) == tones["label"]
