"""On a real Ray cluster of two workers, on loopback."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import ray
import torch

import protovox
from protovox import cluster
from protovox.encoders import executor
from protovox.encoders.pretrained import whisper


@pytest.fixture(scope="module")
def address():
    yield cluster.start_local(num_cpus=2, num_gpus=0).address_info["address"]
    ray.shutdown()


@pytest.fixture(scope="module")
def corpora(data, tmp_path_factory):
    rows = pd.read_csv(data / "fsdd" / "metadata.csv", dtype=str)[["path", "label", "speaker"]][::3]
    rows["path"] = [str(data / "fsdd" / path) for path in rows.path]
    rows = rows[rows.label < "5"]
    new = rows[rows.speaker.isin(["theo", "yweweler"])]
    real = rows.drop(new.index)
    new = pd.concat([new, real[:1]])
    return real, new, protovox.evaluate(real, new)


@pytest.fixture
def empty_cache(corpora, tmp_path, monkeypatch):
    """And no encoding in this process."""
    monkeypatch.setenv("PROTOVOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(whisper.WhisperEncoder, "frames", lambda *_: pytest.fail("encoded here"))


def assert_same_report(found, expected):
    assert found.candidates[0].findings == expected.candidates[0].findings != []
    assert found.candidates[0].undecided == expected.candidates[0].undecided

    def scores(result):
        each = result.candidates[0]
        both = result.real.f1, each.similarity.f1, each.diversity.novelty, each.diversity.spread
        return [score.value for score in (*both, each.plausibility.gain)]

    assert scores(found) == pytest.approx(scores(expected), abs=0.01)
    np.testing.assert_allclose(found.clips.prototype_distance, expected.clips.prototype_distance, rtol=0.01)


def test_two_workers_give_one_process_s_report_and_fill_its_cache(address, corpora, empty_cache, monkeypatch):
    real, new, alone = corpora
    with monkeypatch.context() as patch:
        patch.setattr("protovox.audio.files._open", lambda *_: pytest.fail("decoded here"))
        assert_same_report(protovox.evaluate(real, new, ray=address), alone)
    assert_same_report(protovox.evaluate(real, new), alone)
    assert ray.is_initialized()


def test_the_report_is_the_same_when_a_worker_is_killed_midway(
    address, corpora, empty_cache, tmp_path, monkeypatch
):
    real, new, alone = corpora
    work, log = executor._work_there, tmp_path / "batches"

    def dying(*inputs):
        vectors = work(*inputs)
        with log.open("a") as file:
            print(os.getpid(), file=file)
        if len(log.read_text().split()) >= 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return vectors

    submit = cluster.Cluster.submit
    monkeypatch.setattr(
        cluster.Cluster,
        "submit",
        lambda self, job, *a, **k: submit(self, dying if job is work else job, *a, **k),
    )
    assert_same_report(protovox.evaluate(real, new, ray=address), alone)
    assert (tmp_path / "killed").read_text() in log.read_text().split()
    assert len(set(log.read_text().split())) >= 2


def test_segments_and_bad_files_come_back_as_from_one_process(address, data, tmp_path):
    phones = pd.read_csv(data / "emodb" / "phones.csv", dtype=str)[:60]
    phones["path"] = [str(data / "emodb" / path) for path in phones.path]
    (tmp_path / "bad.wav").write_text("not audio")
    phones.loc[3, "path"] = str(tmp_path / "bad.wav")
    alone = protovox.embed(phones, skip_bad=True, layers=[1])
    with pytest.MonkeyPatch.context() as patch, protovox.on_ray(address):
        patch.setenv("PROTOVOX_CACHE", str(tmp_path / "cache"))
        spread = protovox.embed(phones, skip_bad=True, layers=[1])
    assert spread.corpus.skipped == alone.corpus.skipped != ()
    np.testing.assert_allclose(spread.vectors, alone.vectors, atol=1e-3)


def test_a_worker_with_other_weights_is_refused(address):
    with protovox.on_ray(address), pytest.raises(protovox.InputError, match="other weights"):
        design = "openai/whisper-base", "cpu", (1, 2, 3, 4), "another digest", "float32"
        cluster.current.get().submit(executor._work_there, design, len).result()


def test_the_cluster_is_on_loopback_and_runs_nothing_that_reports_usage(address):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes
    assert ray.get(ray.remote(lambda: os.environ["RAY_USAGE_STATS_ENABLED"]).remote()) == "0"


@pytest.mark.parametrize("name", ["ray_constants.ENABLE_RAY_CLUSTER", "node.Node.start_api_server"])
def test_a_ray_that_cannot_be_kept_off_the_network_is_never_started(name, monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("it was started"))
    monkeypatch.delattr(f"ray._private.{name}")
    with pytest.raises(protovox.InputError, match="supported version"):
        cluster.start_local()


def test_a_torch_cpu_device_keeps_the_clusters_gpus_unused(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 1, "GPU": 1})
    for device, slots in ((torch.device("cpu"), 0), (torch.device("cuda"), 2)):
        with protovox.on_ray("auto", device):
            assert cluster.current.get().gpu_slots == slots


def embed_with(ray_option, corpora, tmp_path):
    corpora[1][:5].to_csv(tmp_path / "five.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "protovox",
        "embed",
        "five.csv",
        "--out",
        "five.parquet",
        "--ray",
        ray_option,
    ]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)


def test_the_command_starts_and_stops_a_cluster_of_its_own(corpora, tmp_path):
    done = embed_with("local", corpora, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Using Ray on this machine" in done.stderr
    assert len(pd.read_parquet(tmp_path / "five.parquet")) == 5


def test_an_address_at_which_nothing_answers_is_refused_at_once(corpora, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = embed_with(f"127.0.0.1:{closed.getsockname()[1]}", corpora, tmp_path)
    assert (done.returncode, "Cannot join a Ray cluster" in done.stderr) == (2, True)
