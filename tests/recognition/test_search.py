import shutil
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import protovox
from protovox.audio.clip import RATE, Clip
from protovox.audio.decode import decode
from protovox.audio.endpoints import speech_span
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.recognition.spotting import frames, search

WORDS = {"7": "seven", "0": "zero"}
SAID = ["7_lucas_0", "1_lucas_0", "0_lucas_0", "3_lucas_0", "7_lucas_1", "4_lucas_1", "0_lucas_2"]


@pytest.fixture(scope="module", autouse=True)
def one_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "search_encoder", cache(frames.search_encoder))
        yield


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    """A sentence and some digits in talk.wav, and examples by other speakers."""
    folder = tmp_path_factory.mktemp("search")
    for (digit, word), speaker in product(WORDS.items(), ["george", "jackson", "theo", "yweweler"]):
        (folder / "words" / word).mkdir(parents=True, exist_ok=True)
        shutil.copy(data / f"fsdd/{digit}_{speaker}_0.wav", folder / "words" / word / f"{speaker}.wav")
    parts, truth = [decode(Clip(data / "excerpts/HS/HS-02.flac")).samples], []
    for name in SAID:
        samples, start = decode(Clip(data / f"fsdd/{name}.wav")).samples, sum(map(len, parts)) / RATE
        samples = samples[speech_span(samples)]
        parts += [samples / samples.std() * parts[0].std(), np.zeros(RATE // 4, np.float32)]
        truth.append((start, start + len(samples) / RATE, WORDS.get(name[0])))
    soundfile.write(folder / "talk.wav", np.concatenate(parts), RATE, "FLOAT")
    pd.DataFrame(truth, columns=["start", "end", "label"]).dropna().to_csv(folder / "truth.csv", index=False)
    return folder


def assert_finds(table, folder, labels=("seven", "zero")):
    truth = pd.read_csv(folder / "truth.csv")
    truth = truth[truth.label.isin(labels)]
    assert list(table.label) == list(truth.label)
    np.testing.assert_allclose(table[["start", "end"]], truth[["start", "end"]], atol=0.2)


def test_the_command_writes_a_corpus_label_files_and_a_page_that_plays(folder, tmp_path, open_page):
    arguments = [folder / "words", folder / "talk.wav", "--out", tmp_path / "hits.csv"]
    result = CliRunner().invoke(app, ["search", *map(str, arguments), "--audacity", "--textgrid"])
    assert result.exit_code == 0 and "4 hits in 1 recording" in result.output
    hits = load_corpus(tmp_path / "hits.csv")
    assert list(pd.read_csv(tmp_path / "hits.csv")) == ["path", "start", "end", "label", "score"]
    assert_finds(hits.table, folder)
    assert len(decode(hits.clips[0]).samples) == round((hits.table.end[0] - hits.table.start[0]) * RATE)
    assert_finds(pd.read_table(tmp_path / "hits.labels/talk.txt", names=["start", "end", "label"]), folder)
    assert (tmp_path / "hits.labels/talk.TextGrid").read_text().count('text = "seven"') == 2

    page = open_page(tmp_path / "hits.html")
    page.get_by_text("zero (2)").click()
    page.locator("div[data-tab='1'] td .clip").first.click()
    page.wait_for_function(f"() => document.querySelector('audio').currentTime > {hits.table.start[1]}")
    assert not page.errors

    protovox.search(folder / "words", folder / "talk.wav", out=tmp_path / "hits.csv", threshold=1)
    assert pd.read_csv(tmp_path / "hits.csv").empty and not (tmp_path / "hits.labels").exists()


def test_examples_without_labels_are_one_class_and_the_recording_is_not_encoded_again(folder, monkeypatch):
    assert_finds(protovox.search(folder / "words/seven", folder / "talk.wav").table, folder, ["seven"])
    encoded, encode = [], frames._encode
    monkeypatch.setattr(frames, "_encode", lambda model, batch: encoded.extend(batch) or encode(model, batch))
    reversed_example = {"audio": [decode(Clip(folder / "words/zero/theo.wav")).samples[::-1]], "rate": RATE}
    protovox.search(reversed_example, folder / "talk.wav")
    assert len(encoded) == 1
    hits = protovox.search(sorted((folder / "words/zero").iterdir()), folder / "talk.wav", name="zero")
    assert_finds(hits.table, folder, ["zero"])


def test_a_word_across_the_edge_of_two_sections_is_found_once(folder, monkeypatch):
    truth = pd.read_csv(folder / "truth.csv")
    edge = round((truth.end[0] - 0.15) * 50) * 320
    monkeypatch.setattr(
        "protovox.recognition.spotting.inputs.windows_of",
        lambda blocks: np.split((whole := np.concatenate(list(blocks)))[: len(whole) // 320 * 320], [edge]),
    )
    monkeypatch.setattr("protovox.recognition.spotting.scan.SECTION_SAMPLES", 1)
    hits = protovox.search(folder / "words/seven", folder / "talk.wav", threshold=0.15)
    across = hits.table[(hits.table.start < truth.end[0]) & (hits.table.end > truth.start[0] + 0.1)]
    assert len(across) == 1 and across.start.item() < edge / RATE < across.end.item()


def test_hits_in_a_segment_of_one_channel_keep_their_time_channel_and_speaker(folder, tmp_path):
    samples = soundfile.read(folder / "talk.wav")[0]
    soundfile.write(tmp_path / "call.wav", np.column_stack([0 * samples, samples]), RATE, "FLOAT")
    sides = {"path": 2 * [str(tmp_path / "call.wav")], "channel": ["A", "B"], "speaker": ["x", "y"]}
    sides |= {"start": [0, 6], "end": [1, len(samples) / RATE]}
    protovox.search(folder / "words", sides, out=tmp_path / "hits.csv", audacity=True)
    hits = load_corpus(tmp_path / "hits.csv")
    assert_finds(hits.table, folder)
    assert {clip.channel for clip in hits.clips} == {1} and hits.distinct("speaker") == ["y"]
    assert sorted(path.name for path in (tmp_path / "hits.labels").iterdir()) == ["call-A.txt", "call-B.txt"]


def test_a_bad_recording_is_named_or_left_out(folder, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    recordings = [folder / "talk.wav", tmp_path / "bad.wav"]
    with pytest.raises(protovox.InputError, match=r"bad\.wav: not audio.*--skip-bad"):
        protovox.search(folder / "words", recordings)
    hits = protovox.search(folder / "words", recordings, skip_bad=True)
    assert len(hits) == 4 and "bad.wav: not audio" in hits.notes[-1]


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (np.zeros(RATE), {}, "holds 0.00 s of sound"),
        (np.sin(np.arange(21 * RATE)), {}, "Give the examples first"),
        (np.ones(RATE), {"threshold": 50}, "from 0 to 1"),
        (np.ones(RATE), {"textgrid": True}, "Add --out"),
        (np.ones(RATE), {"out": "hits.html"}, r"such as hits\.csv"),
    ],
)
def test_bad_input_is_refused(folder, examples, options, message):
    with pytest.raises(protovox.InputError, match=message):
        protovox.search({"audio": [examples], "rate": RATE}, folder / "talk.wav", **options)
