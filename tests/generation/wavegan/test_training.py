import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.generation.wavegan.networks import SAMPLES
from protovox.generation.wavegan.trainer import PRESETS, Settings, Trainer


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setitem(PRESETS, "cpu", replace(PRESETS["cpu"], width=2, batch=4))


@pytest.fixture
def real(data):
    """Five clips of "0" and three of "1" to train on, and another speaker to test on."""
    table = load_corpus(data / "fsdd").table
    rows = [("george", "0", 5), ("theo", "1", 3), ("lucas", "1", 4)]
    index = [
        row
        for who, digit, n in rows
        for row in table.index[(table.speaker == who) & (table.label == digit)][:n]
    ]
    table = table.loc[index]
    return table.assign(split=np.where(table.speaker == "lucas", "test", "train"))


@pytest.fixture
def model(real, tmp_path):
    return protovox.train_wavegan(real, tmp_path / "model", steps=1)


def checkpoints(folder):
    return [file.read_bytes() for file in sorted(folder.glob("*.safetensors"))]


@pytest.mark.parametrize("conditional", [True, False])
def test_an_interrupted_and_resumed_run_equals_an_unbroken_one(real, tmp_path, monkeypatch, conditional):
    def train(name, steps):
        protovox.train_wavegan(real, tmp_path / name, steps=steps, conditional=conditional)
        return checkpoints(tmp_path / name)

    def interrupted(trainer, step=Trainer.step):
        step(trainer)
        if len(trainer.losses) == 3:
            raise KeyboardInterrupt

    unbroken = train("unbroken", 4)
    assert len(unbroken) == (1 if conditional else 2) and train("broken", 1) != unbroken
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("protovox.generation.wavegan.training.ROUND_S", 0)
        patch.setattr(Trainer, "step", interrupted)
        train("broken", 4)
    assert set(protovox.WaveGan(tmp_path / "broken").folder.steps()) == {2}
    assert train("broken", 4) == unbroken == train("broken", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_keep_equal_weights_and_do_the_work_of_one(real, tmp_path, monkeypatch):
    real.to_csv(tmp_path / "real.csv", index=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    script = [Path(__file__).with_name("two_processes.py"), tmp_path / "real.csv", tmp_path / "two"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, f"--master-port={port}", *script], env=environment, check=True, timeout=300)
    monkeypatch.setitem(PRESETS, "cpu", Settings(2, 4, 2, conditional=True))
    monkeypatch.setattr("protovox.generation.wavegan.trainer.fastest_dtype", lambda _: torch.float32)
    protovox.train_wavegan(real, tmp_path / "one", steps=2, device="cpu")
    first, second, saved, alone = (
        load_file(tmp_path / name)
        for name in ("two-0", "two-1", "two/checkpoint-1.safetensors", "one/checkpoint-1.safetensors")
    )
    for name, value in first.items():
        assert torch.equal(value, second[name]) and torch.equal(value, saved[name])
        assert (value - alone[name]).norm() <= 0.02 * value.norm() + 1e-4, name


def test_only_train_rows_are_seen_and_generated_clips_say_so(model, tmp_path):
    arguments = [
        "wavegan",
        "generate",
        str(model.folder.path),
        "--per-class",
        "3",
        "--out",
        str(tmp_path / "new"),
    ]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    corpus = load_corpus(tmp_path / "new")
    assert model.folder.description.clips == [5, 3] and list(corpus.labels) == list("000111")
    assert set(corpus.column("trained_on")) == {"george;theo"}
    assert len({samples.tobytes() for _, samples in corpus.waveforms() if len(samples) == SAMPLES}) == 6
    assert "<polyline" in (model.folder.path / "losses.svg").read_text()
    assert len(list(model.folder.path.glob("samples/*.wav"))) == 8


def test_speakers_are_unknown_unless_every_clip_names_one(real, tmp_path):
    partly = real.assign(speaker=real.speaker.replace("theo", ""))
    assert set(protovox.train_wavegan(partly, tmp_path, steps=1).generate(1).column("trained_on")) == {""}


def test_generating_matches_or_fills_up_the_classes(model):
    assert "".join(model.generate().labels) == "00000111"
    assert "".join(model.generate(fill=True).labels) == "11"
    assert "".join(model.generate(6, fill=True).labels) == "0111"
    with pytest.raises(protovox.InputError, match="3 clips already"):
        model.generate(3, fill=True)


def test_the_low_pass_takes_away_only_high_frequencies(model):
    plain, filtered = (
        np.abs(np.fft.rfft(model.generate(1, low_pass_hz=hertz).audio[0] * np.hanning(SAMPLES)))
        for hertz in (None, 4000)
    )
    assert filtered[4500:].max() < 1e-3 * plain[4500:].max()
    np.testing.assert_allclose(filtered[:3500], plain[:3500], atol=1e-3 * plain.max())


def test_another_training_never_continues_in_the_same_folder(model, real):
    before = checkpoints(model.folder.path)
    for corpus, options, message in (
        (real[1:], {}, "other clips"),
        (real, {"seed": 1}, "--seed 0"),
        (real, {"conditional": False}, "--conditional"),
    ):
        with pytest.raises(protovox.InputError, match=message):
            protovox.train_wavegan(corpus, model.folder.path, steps=2, **options)
    assert checkpoints(model.folder.path) == before


def test_a_damaged_or_newer_model_is_named(model):
    folder = model.folder.path
    model.folder.checkpoint(0).write_bytes(checkpoints(folder)[0][:-9])
    with pytest.raises(protovox.InputError, match=r"checkpoint-1\.safetensors is missing or damaged"):
        model.generate()
    (folder / "wavegan.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(protovox.InputError, match="Upgrade"):
        protovox.WaveGan(folder)
