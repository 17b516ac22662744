"""Saved models. `format_1` holds two that must stay readable, made from tones and random numbers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.errors import InputError

KEPT = Path(__file__).parent / "format_1"


def tones(*hertz):
    time = np.arange(8000) / 16000
    return {
        "audio": [np.sign(np.sin(2 * np.pi * each * time)) * np.hanning(8000) for each in hertz],
        "rate": 16000,
    }


def test_a_model_predicts_the_same_in_a_new_process(model, new, tmp_path):
    model.save(tmp_path / "model")
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["model.json", "model.safetensors"]
    command = ["predict", tmp_path / "model", *new["path"], "--out", tmp_path / "out.csv"]
    subprocess.run([sys.executable, "-m", "protovox", *command], check=True, capture_output=True)
    stored, result = pd.read_csv(tmp_path / "out.csv", dtype={"predicted": str}), protovox.predict(model, new)
    assert list(stored["predicted"]) == list(result.predicted)
    np.testing.assert_allclose(stored.filter(like="p_"), result.probabilities, atol=1e-6)


def test_kept_models_still_give_their_answers():
    expected = json.loads((KEPT / "answers.json").read_text())
    result = protovox.predict(KEPT / "tones", tones(112, 250, 555))
    np.testing.assert_allclose(result.probabilities, expected["tones"], atol=0.03)
    result = protovox.predict(KEPT / "vectors", {"vector": np.eye(3, 8)})
    np.testing.assert_allclose(result.probabilities, expected["vectors"], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "model.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 9'),
            "Upgrade Protovox",
        ),
        ("model.json", lambda data: data[:50], "damaged"),
        ("model.json", lambda data: b"[]", "damaged"),
        ("model.json", lambda data: data.replace(b'"meta-lstm"', b'"gnn"'), "damaged"),
        ("model.json", None, "not a model"),
        ("model.safetensors", lambda data: data[:-9], "damaged"),
        ("model.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        ("model.safetensors", None, "damaged: model.safetensors"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_error(tmp_path, name, damage, message):
    file = shutil.copytree(KEPT / "vectors", tmp_path / "model") / name
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()
    with pytest.raises(InputError, match=message):
        protovox.load_model(file.parent)


def test_a_model_names_no_speaker_and_no_file(model, tmp_path):
    model.save(tmp_path)
    assert not any(b"george" in file.read_bytes() for file in tmp_path.iterdir())


def test_vectors_of_another_kind_are_refused(model):
    with pytest.raises(InputError, match="your own embeddings of 8 numbers"):
        protovox.predict(KEPT / "vectors", {"vector": np.eye(3, 9)})
    with pytest.raises(InputError, match="Give the audio"):
        protovox.predict(model, {"vector": np.eye(3, 4096)})


def test_only_a_model_of_format_version_1_keeps_noisy_pauses(model, tmp_path):
    model.save(tmp_path)
    assert protovox.load_model(tmp_path).recipe.trims_noise
    assert not protovox.load_model(KEPT / "tones").recipe.trims_noise
