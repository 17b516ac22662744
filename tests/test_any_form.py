"""`evaluate` from end to end, on corpora as people keep them and on runs that go wrong."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import protovox
from protovox.corpus.load import load_corpus
from protovox.corpus.write import write_manifest

LOSSLESS = [  # suffix, format, subtype, each channel's gain
    ("wav", "WAV", "FLOAT", [1]),
    ("wav", "WAVEX", "PCM_24", [1, 1]),
    ("wav", "WAV", "PCM_32", [0, 1]),
    ("WAV", "NIST", "PCM_16", [1]),
    ("flac", "FLAC", "PCM_16", [1]),
    ("aiff", "AIFF", "PCM_16", [1]),
]
LOSSY = [
    ("mp3", 16_000),
    ("ogg", 16_000),
    ("m4a", 16_000),
    ("webm", 48_000),
    ("wav", 44_100),
    ("flac", 22_050),
]


@pytest.fixture(scope="module")
def emodb(data):
    """Six speakers as the real corpus, and the other four as a candidate."""
    table = load_corpus(data / "emodb").table[["path", "label", "speaker"]]
    is_real = table["speaker"] < "13"
    return table[is_real], table[~is_real]


@pytest.fixture
def small(emodb, tmp_path):
    """Two folders of class folders, with names that tell no speaker."""
    for name, table, clips in (("real", emodb[0].query("speaker < '10'"), 2), ("tts", emodb[1], 1)):
        table = table.groupby(["label", "speaker"]).head(clips)
        for row, (path, label, speaker) in enumerate(table.itertuples(index=False)):
            (tmp_path / "in" / name / label).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, tmp_path / "in" / name / label / f"{speaker}-{name}{row}.wav")
    return tmp_path / "in" / "real", tmp_path / "in" / "tts"


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def test_lossless_forms_change_no_prediction_and_lossy_ones_hardly_the_f1(emodb, tmp_path, save_audio):
    real, clean = emodb
    lossless, lossy = [], []
    for row, path in enumerate(clean["path"]):
        samples = soundfile.read(path, dtype="float32")[0]
        suffix, kind, subtype, gains = LOSSLESS[row % len(LOSSLESS)]
        lossless.append(tmp_path / f"kept{row}.{suffix}")
        soundfile.write(lossless[-1], samples[:, None] * gains, 16_000, subtype, format=kind)
        suffix, rate = LOSSY[row % len(LOSSY)]
        lossy.append(tmp_path / f"changed{row}.{suffix}")
        save_audio(lossy[-1], soxr.resample(samples, 16_000, rate) * 0.8, rate)
    sets = {"clean": clean, "lossless": clean.assign(path=lossless), "lossy": clean.assign(path=lossy)}
    result = protovox.evaluate(real, sets)
    clips = {name: rows for name, rows in result.clips.groupby("set")}  # noqa: C416 (a GroupBy is no mapping)
    for column in ("predicted", "probability"):
        assert clips["lossless"][column].tolist() == clips["clean"][column].tolist()
    first, _, last = (each.similarity.f1.value for each in result.candidates)
    assert last == pytest.approx(first, abs=0.04)


def test_audio_overwritten_with_size_and_time_unchanged_is_scored_afresh(small):
    real, tts = small
    angry, sad = (min((tts / label).iterdir()) for label in ("anger", "sadness"))
    before = protovox.evaluate(real, tts, pattern="{speaker}-*").clips.set_index("path")["predicted"]
    stat, (samples, rate) = angry.stat(), soundfile.read(angry)
    soundfile.write(angry, np.resize(soundfile.read(sad)[0], len(samples)), rate)
    os.truncate(angry, stat.st_size)
    os.utime(angry, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = protovox.evaluate(real, tts, pattern="{speaker}-*").clips.set_index("path")["predicted"]
    assert before[str(angry)] == "anger" != after[str(angry)]


def test_read_only_inputs_stay_untouched_and_odd_text_comes_back(small, tmp_path, open_page):
    labels = {"anger": "<script>", "happiness": "=1+1", "neutral": "../x", "sadness": "怒り"}
    odd = min((small[1] / "anger").iterdir()).rename(small[1] / "anger" / "13-a#b?%41 '.wav")
    (small[1] / "sadness" / "13-broken.wav").write_text("not audio")
    for path in (tmp_path / "in").rglob("*"):
        path.chmod(0o555)
    before, out = snapshot(tmp_path / "in"), tmp_path / "out"
    options = {"pattern": "{speaker}-*", "label_map": labels, "skip_bad": True}
    protovox.evaluate(*small, out=out, **options)
    protovox.select(*small, out=out / "kept.csv", **options)
    protovox.split(small[1], out=out / "folds.csv", **options)
    assert "怒り" in str(protovox.inspect(small[1], **options))
    assert snapshot(tmp_path / "in") == before

    for name in ("clips.csv", "folds.csv"):
        again = load_corpus(out / name)
        assert again.classes == sorted(labels.values()) and str(odd) in again.column("path")
    assert set(load_corpus(out / "kept.csv").classes) <= set(labels.values())
    report = json.loads((out / "report.json").read_bytes())
    assert "13-broken.wav" in json.dumps(report["candidates"][0]["skipped"])
    page = open_page(out / "report.html")
    assert all(label in page.text_content("#confusion") for label in labels.values())
    links = [clip["src"] for clip in json.loads(page.text_content("#playlist")) if odd.name in clip["name"]]
    seconds = page.evaluate(
        "src => new Promise((done, fail) => { const audio = new Audio(src);"
        " audio.oncanplaythrough = () => done(audio.duration); audio.onerror = fail; })",
        links[0],
    )
    assert seconds == pytest.approx(soundfile.info(odd).duration, abs=0.01) and page.errors == []


def test_a_killed_run_and_two_at_once_end_in_the_clean_result(emodb, tmp_path):
    for name, table in zip(("real.csv", "tts.csv"), emodb, strict=True):
        write_manifest(table.groupby(["label", "speaker"]).head(2), tmp_path / name)
    clean = protovox.evaluate(tmp_path / "real.csv", tmp_path / "tts.csv")

    def start():
        command = [sys.executable, "-m", "protovox", "evaluate", "real.csv", "tts.csv", "--out", "out"]
        environment = os.environ | {"PROTOVOX_CACHE": str(tmp_path / "cache")}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL)

    def cached():
        for file in tmp_path.glob("cache/*.sqlite"):
            with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file)) as database:
                return database.execute("SELECT COUNT(*) FROM vectors").fetchone()[0]
        return 0

    with start() as run:
        while run.poll() is None and not cached():
            time.sleep(0.02)
        run.kill()
    assert 0 < cached() < len(clean.clips) and not (tmp_path / "out").exists()
    assert [run.wait() for run in [start(), start()]] == [0, 0]
    clips = pd.read_csv(tmp_path / "out" / "clips.csv")
    assert clips["predicted"].tolist() == clean.clips["predicted"].tolist()
    found, expected = json.loads((tmp_path / "out" / "report.json").read_bytes()), clean.report
    for part, score in (("similarity", "f1"), ("diversity", "novelty"), ("plausibility", "gain")):
        assert found["candidates"][0][part][score] == pytest.approx(
            expected["candidates"][0][part][score], abs=0.01
        )
    assert not list(tmp_path.rglob(".protovox*"))


def test_vectors_whose_audio_has_gone_are_selected_with_a_warning(small, tmp_path):
    protovox.embed(small[1], out=tmp_path / "set.parquet")
    assert "Only embeddings" not in repr(protovox.select(small[0], tmp_path / "set.parquet"))
    gone = min((small[1] / "anger").iterdir())
    gone.unlink()
    assert "Only embeddings" in repr(protovox.select(small[0], tmp_path / "set.parquet"))
    assert gone.name in load_corpus(tmp_path / "set.parquet").notes[-1]
