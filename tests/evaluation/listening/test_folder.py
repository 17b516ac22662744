import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import protovox
from protovox import InputError
from protovox.evaluation.listening.design import design_test
from protovox.evaluation.listening.report_clips import read_report


def test_nothing_in_the_folder_tells_the_systems_apart(report, tmp_path, hear, setup_of):
    test = protovox.listen(report, tmp_path / "test")
    files = sorted(path for path in (tmp_path / "test").rglob("*") if path.is_file())
    for file, name in product(files, ["zebra", "yak", "studio", "real speech", "tones", "Sentence"]):
        assert name not in str(file.relative_to(tmp_path))
        assert name.encode() not in file.read_bytes()
    audio = files[:-1]
    assert Counter(hear(file)[0] for file in audio) == {"studio": 6, "zebra_tts": 6, "=yak<b>": 6}
    assert {(info.format, info.subtype, info.samplerate) for info in map(soundfile.info, audio)} == {
        ("WAV", "PCM_16", 22_050)
    }
    for samples in (soundfile.read(file)[0] for file in audio):
        assert 20 * np.log10(abs(samples).max() / 2**0.5) == pytest.approx(-26, abs=0.6)
        assert 0.1 <= np.argmax(abs(samples) > 0.01) / 22_050 <= 0.16
    assert audio == sorted(audio, key=lambda file: file.stat().st_mtime_ns)
    for trials in setup_of(tmp_path / "test")["rounds"]:
        heard = [hear(tmp_path / "test/audio" / f"{clip}.wav") for (clip,) in trials]
        assert trials == sorted(trials)
        assert len({system for system, _ in heard}) == len({sentence for _, sentence in heard}) == 3
    assert test.key_path(tmp_path / "test").parent == tmp_path
    assert "--rate 48000" in repr(test)


def test_it_says_so_before_it_copies_real_speech(report, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(
        "protovox.evaluation.listening.folder.notice", lambda text: said.append((text, [*tmp_path.iterdir()]))
    )
    protovox.listen(report, tmp_path / "test")
    ((text, written),) = said
    assert "6 recordings of real speakers" in text
    assert written == []


def test_a_seed_fixes_the_test_and_a_later_test_spares_the_earlier_key(report, tmp_path):
    first, again, other = (protovox.listen(report, tmp_path / "test", clips=3, seed=n) for n in (0, 0, 1))
    assert first.clips.equals(again.clips)
    assert set(tmp_path.glob("*.json")) == {each.key_path(tmp_path / "test") for each in (first, other)}
    assert {path.stem for path in (tmp_path / "test/audio").iterdir()} == set(other.clips.index)


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_is_balanced_and_paired(write_report, tmp_path, seed):
    rows = [
        {"set": name, "path": f"/{name}/{n}.wav", "label": label, "speaker": speaker, "text": f"say {text}"}
        for name, texts in {"studio": 9, "x": 12, "y": 40}.items()
        for n, (label, speaker, text) in enumerate(product("ppppqr", "aaabcd", range(texts)))
    ]
    trials = design_test(
        read_report(write_report(tmp_path, rows)), "naturalness", 12, np.random.default_rng(seed)
    ).trials
    for column, each in (("label", 4), ("speaker", 3)):
        assert (pd.crosstab(trials.system, trials[column]) == each).all(axis=None)
    x, y = (
        sorted(trials.loc[trials.system == name, ["text", "speaker", "label"]].values.tolist())
        for name in "xy"
    )
    assert x == y
    assert len({text for text, *_ in x}) == 12


def test_a_voice_is_compared_with_its_prompt_or_another_clip_of_its_speaker(
    write_report, rows, tmp_path, hear, setup_of
):
    prompted = [row | {"reference": rows[1]["path"] * (row["set"] == "zebra_tts")} for row in rows]
    protovox.listen(write_report(tmp_path / "report", prompted), tmp_path / "test", question="similarity")
    trials = [trial for trials in setup_of(tmp_path / "test")["rounds"] for trial in trials]
    assert len(trials) == 18
    assert not {first for first, _ in trials} & {second for _, second in trials}
    for first, second in ([hear(tmp_path / f"test/audio/{clip}.wav") for clip in trial] for trial in trials):
        assert first[0] == "studio"
        assert first != second
        if second[0] == "zebra_tts":
            assert first[1] == 1
        elif second[0] != "studio":
            assert first[1] // 3 == second[1] // 3


def test_unnamed_voices_are_compared_only_with_a_single_real_voice(write_report, rows, tmp_path):
    unnamed = [row | {"speaker": "", "label": ""} for row in rows]
    assert len(protovox.listen(write_report(tmp_path / "one", unnamed, 1), question="similarity").clips) == 18
    with pytest.raises(InputError, match="No generated clip in the report has a `reference`"):
        protovox.listen(write_report(tmp_path / "two", unnamed), question="similarity")
    with pytest.raises(InputError, match="the report has 0"):
        protovox.listen(tmp_path / "two", question="label")


def test_segments_channels_and_parquet_give_the_right_audio(write_report, rows, tmp_path, hear):
    from protovox.corpus.parquet import write_audio

    def tones(pitch):
        return np.sin(2 * np.pi * np.repeat(pitch + 50 * np.arange(6), 8000) * np.arange(48_000) / 16_000) / 2

    soundfile.write(tmp_path / "call.flac", np.column_stack([tones(900), tones(1400)]), 16_000)
    write_audio(((Path(row["path"]).read_bytes(), "a.flac") for row in rows[:6]), tmp_path / "real.parquet")
    listed = [row | {"path": f"{tmp_path}/real.parquet#{n}/a.flac"} for n, row in enumerate(rows[:6])] + [
        row
        | {
            "path": str(tmp_path / "call.flac"),
            "start": n % 6 / 2,
            "end": n % 6 / 2 + 0.5,
            "channel": "AB"[n // 6],
        }
        for n, row in enumerate(rows[6:])
    ]
    test = protovox.listen(write_report(tmp_path / "report", listed), tmp_path / "test")
    assert len(test.clips) == 18
    for code, clip in test.clips.iterrows():
        system = clip.system.replace("real speech", "studio")
        assert hear(tmp_path / f"test/audio/{code}.wav") == (system, int(clip.text[-2]))


@pytest.mark.parametrize(
    ("path", "message"), [("/gone/a.wav", "/gone/a.wav: no such file"), ("tts#3", "embeddings or in memory")]
)
def test_missing_audio_is_named_and_nothing_is_written(write_report, rows, tmp_path, path, message):
    write_report(tmp_path / "report", [*rows[:-1], rows[-1] | {"path": path}])
    with pytest.raises(InputError, match=message):
        protovox.listen(tmp_path / "report", tmp_path / "test")
    assert [each.name for each in tmp_path.iterdir()] == ["report"]


def test_a_folder_that_names_the_systems_is_not_handed_out(report, tmp_path):
    copy = shutil.copytree(report, tmp_path / "report")
    for out in (copy, tmp_path):
        with pytest.raises(InputError, match="would tell them the systems"):
            protovox.listen(copy, out)
    with pytest.raises(InputError, match="is not a report"):
        protovox.listen(tmp_path)
