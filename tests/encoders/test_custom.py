import threading
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import protovox
from protovox import cluster
from protovox.audio.clip import RATE
from protovox.encoders.executor import executor_for
from protovox.encoders.load import load_encoder
from protovox.errors import InputError


def tones(seed, count=6, shift=0):
    """Two classes of tones in noise, each clip of another length."""
    rng = np.random.default_rng(seed)
    labels = ["low", "high"] * count
    times = [np.arange(rng.integers(8000, 12000)) / RATE for _ in labels]
    audio = [
        0.3 * np.sin(2 * np.pi * (500, 3000)[(row + shift) % 2] * time) + rng.normal(0, 0.1, len(time))
        for row, time in enumerate(times)
    ]
    return {
        "audio": [each.astype(np.float32) for each in audio],
        "label": labels,
        "sample_rate": [RATE] * len(labels),
    }


def band_frames(samples):
    spectra = np.abs(np.fft.rfft(samples[: len(samples) // 160 * 160].reshape(-1, 160)))
    return spectra[:, :80].reshape(-1, 8, 10).mean(2)


def bands(samples):
    return band_frames(samples).mean(0)


def levelled(samples):
    return (samples - samples.mean()) * 0.05 / samples.std()


@dataclass
class Scaled:
    """Cannot be hashed, and changes without changing its name."""

    factor: float

    def __call__(self, samples):
        assert threading.current_thread() is threading.main_thread()
        return bands(samples) * (self.factor if len(samples) < RATE else 1)


def test_embeddings_are_what_the_function_returns_and_frames_are_pooled():
    corpus = tones(0)
    frames = [band_frames(levelled(each)) for each in corpus["audio"]]
    means, deviations = np.array([x.mean(0) for x in frames]), np.array([x.std(0) for x in frames])
    np.testing.assert_allclose(protovox.embed(corpus, encoder=bands).vectors, means, rtol=1e-4)
    pooled = protovox.embed(corpus, encoder=band_frames).vectors
    np.testing.assert_allclose(pooled, np.hstack([means, deviations]), rtol=1e-4)


def test_a_module_runs_in_evaluation_mode_and_keeps_its_own_mode():
    pool = torch.nn.AdaptiveMaxPool1d(4)
    module = torch.nn.Sequential(pool, torch.nn.Dropout(0.5), linear := torch.nn.Linear(4, 3).double())
    corpus = tones(0)
    expected = [linear(pool(torch.tensor(levelled(x))[None].double()))[0].tolist() for x in corpus["audio"]]
    np.testing.assert_allclose(protovox.embed(corpus, encoder=module).vectors, expected, atol=1e-5)
    assert all(part.training for part in module.modules())


def test_a_changed_object_gets_new_embeddings_in_the_callers_thread():
    encoder = Scaled(1)
    first = protovox.embed(tones(0), encoder=encoder).vectors
    encoder.factor = 2
    np.testing.assert_array_equal(protovox.embed(tones(0), encoder=encoder).vectors, 2 * first)


def test_an_object_never_goes_to_ray():
    token = cluster.current.set("a cluster")
    try:
        with executor_for(encoder := load_encoder(bands)) as executor:
            assert executor.submit(lambda used: used).result() is encoder
    finally:
        cluster.current.reset(token)


def test_evaluate_judges_with_the_object(tmp_path):
    sets = {"good": tones(1), "swapped": tones(2, shift=1)}
    report = protovox.evaluate(
        tones(0, 10), sets, encoder=Scaled(1), device=torch.device("cpu"), out=tmp_path
    ).report
    assert report["settings"]["encoder"] == "python:Scaled"
    scores = {each["name"]: each["similarity"]["f1"]["value"] for each in report["candidates"]}
    assert scores == {"good": 1, "swapped": 0}


def test_a_model_keeps_the_object_in_memory_and_takes_its_embeddings_once_saved(tmp_path):
    new = tones(1)
    model = protovox.fit(tones(0), encoder=lambda samples: bands(samples), out=tmp_path / "model")
    assert protovox.predict(model, new).table["predicted"].tolist() == new["label"]
    with pytest.raises(InputError, match="that_object"):
        protovox.predict(tmp_path / "model", new)
    protovox.embed(new, encoder=bands, out=tmp_path / "same.parquet")
    assert (
        protovox.predict(tmp_path / "model", tmp_path / "same.parquet").table["predicted"].tolist()
        == new["label"]
    )
    protovox.embed(new, encoder=lambda samples: -bands(samples), out=tmp_path / "other.parquet")
    with pytest.raises(InputError, match="Give the audio"):
        protovox.predict(tmp_path / "model", tmp_path / "other.parquet")


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda x: band_frames(x).T, "transpose"),
        (lambda x: x, "last axis"),
        (lambda x: np.ones((2, 3, 4)), r"shape \(2, 3, 4\)"),
        (lambda x: np.ones((len(x) // RATE, 4)), r"shape \(0, 4\)"),
        (lambda x: np.ones((1 if len(x) > RATE else 2, 4)), "2 rows"),
        (lambda x: (bands(x), 1), "a tuple"),
        (lambda x: bands(x) * (np.nan if len(x) < RATE else 1), "NaN"),
    ],
)
def test_a_wrong_output_is_explained(encoder, message):
    with pytest.raises(InputError, match=message):
        protovox.embed(tones(0, 1), encoder=encoder)
