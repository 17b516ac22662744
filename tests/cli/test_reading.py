import sys

import pytest

from protovox.cli.app import main
from protovox.cli.options import Reading
from protovox.encoders.cache import cache_file
from protovox.errors import InputError


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["protovox", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_lists_may_be_repeated_spaced_or_quoted():
    options = Reading(
        label_map=["angry=anger, sad = sadness", "=1+1=sum"], classes=['"a,b", c', "d"]
    ).keywords()
    assert options["label_map"] == {"angry": "anger", "sad": "sadness", "=1+1": "sum"}
    assert options["classes"] == ["a,b", "c", "d"]
    with pytest.raises(InputError, match="OLD=NEW"):
        Reading(label_map=["angry"]).keywords()


@pytest.mark.parametrize(
    ("row", "cause"),
    [("lost.wav,0", "lost.wav: no such file"), ("{clip},zero", "--map zero=0"), (None, '"1" is empty')],
)
def test_bad_input_gets_one_message_and_status_2_before_the_encoder_loads(
    run, data, tmp_path, monkeypatch, row, cause
):
    monkeypatch.setattr("protovox.encoders.embedder.load_encoder", lambda *_: pytest.fail("it was loaded"))
    clip, candidate = data / "fsdd" / "0_theo_0.wav", tmp_path / "set"
    for label in "01":
        (candidate / label).mkdir(parents=True)
    (candidate / "0" / "a.wav").symlink_to(clip)
    if row:
        (candidate / "metadata.csv").write_text(f"path,label\n0/a.wav,0\n{row.format(clip=clip)}")
    status, out, error = run("evaluate", data / "fsdd", candidate, "--out", tmp_path / "out")
    assert (status, out, error.count("Error")) == (2, "", 1) and cause in error
    assert not (tmp_path / "out").exists()


def test_split_writes_a_corpus_that_inspect_reads_and_spares_a_users_file(run, data, tmp_path):
    command = "split", data / "fsdd", "--classes", "0", "--folds", "3", "--out"
    assert [run(*command, tmp_path / "folds.csv")[0] for _ in range(2)] == [0, 0]
    status, out, _ = run("inspect", tmp_path / "folds.csv")
    assert status == 0 and "120 clips, 1 class, 6 speakers" in out
    (tmp_path / "mine.csv").write_text("mine")
    assert run(*command, tmp_path / "mine.csv")[0] == 2 and (tmp_path / "mine.csv").read_text() == "mine"


def test_the_cache_is_shown_and_cleared_alone(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PROTOVOX_CACHE", str(tmp_path))
    cache_file().write_bytes(bytes(2_000_000))
    (tmp_path / "mine.txt").touch()
    assert "2.0 MB" in run("cache")[1]
    assert run("cache", "--clear")[0] == 0 and [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
