"""Saving is killed before each of its file operations, and what is left is read as any program would."""

import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.errors import InputError
from protovox.storage import atomic
from protovox.storage.atomic import atomic_file, atomic_folder, check_outputs, together
from protovox.storage.switch import recover

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

OPERATIONS = {f"os.{name}" for name in ("mkdir", "rmdir", "rename", "remove", "link", "symlink", "setxattr")}
KILLED, INTERRUPTED = 9, 2
OLD = {"list.csv": "old", "gone.csv": "old", "clips/a.wav": "old", "clips/deep/gone.wav": "old"}
NEW = {"list.csv": "new", "more.csv": "new", "clips/a.wav": "new", "others/b.wav": "new"}
MINE = {"notes.txt": "mine", "clips/mine.wav": "mine"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(folder, files):
    with atomic_folder(folder, replaces=["*.csv", "clips/**/*.wav"]) as stage:
        put(stage, files)


def read(folder):
    """The bytes of every file that is not hidden."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


def encoded(files):
    return {name: text.encode() for name, text in files.items()}


def leftovers(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() or path.name.startswith(".")]


def stop_at(count, ctrl_c):
    def hook(event, arguments):
        if event == "os.mkdir" and Path(arguments[0]).is_dir():  # changes nothing
            return
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (event in OPERATIONS or is_write) and next(seen) == count:
            if ctrl_c:
                raise KeyboardInterrupt
            os._exit(KILLED)

    seen = itertools.count()
    sys.addaudithook(hook)


def stopped_saves(save, folder, ctrl_c=False):
    """Return the folder as each stopped `save` left it. Afterwards `save` has also run to its end.

    The forks are made where `save` first turns to the folder, so the work before that is done only once.
    """
    parent, states = os.getpid(), []

    def fork_at_each_operation(path):
        patch.undo()
        before = folder.rename(folder.with_name(f"{folder.name}-before"))
        for count in itertools.count():
            shutil.copytree(before, folder, symlinks=True)
            if not (child := os.fork()):
                stop_at(count, ctrl_c)
                break
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, INTERRUPTED if ctrl_c else KILLED)
            states.append(folder.rename(folder.with_name(f"{folder.name}-{count}")))
            if status == 0:
                before.rename(folder)
                break
        recover(path)

    status = 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(atomic, "recover", fork_at_each_operation)
        try:
            save()
            status = 0
        except KeyboardInterrupt:
            status = INTERRUPTED
        finally:
            if os.getpid() != parent:
                os._exit(status)
    return states


def killed_saves(save, folder):
    """Check that each kill leaves the old files up to some moment, and the new ones from then on."""
    put(folder, {"notes.txt": "mine"})
    old, states = read(folder), stopped_saves(save, folder)
    new, seen = read(folder), list(map(read, states))
    assert old != new and new["notes.txt"] == b"mine"
    assert 10 < seen.count(old) < len(seen) - 1
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    return [state for state in states if any(path.is_symlink() for path in state.iterdir())]


def refuse(*_):
    raise OSError(errno.EPERM, "Operation not permitted")


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.setattr("protovox.storage.ownership._ledger", lambda: tmp_path / "written.txt")


@pytest.fixture(params=["links", "no links"])
def out(request, tmp_path, monkeypatch):
    """An earlier output among the user's files, on a file system with links and on one without."""
    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)
    write(tmp_path / "out", OLD)
    put(tmp_path / "out", MINE)
    return tmp_path / "out"


def corpus(seed, classes="ab", speakers=3):
    """Embeddings of four clips of each class by each speaker."""
    rows = pd.DataFrame(
        itertools.product(classes, range(speakers), range(4)), columns=["label", "speaker", "n"]
    )
    vectors = np.random.default_rng(seed).normal(size=(len(rows), 6))
    vectors[:, 0] += 3 * rows.label.map(ord)
    return rows.assign(vector=list(vectors), speaker=rows.speaker + 10 * seed).drop(columns="n")


def test_a_killed_fit_that_adds_to_its_own_model_leaves_a_model(tmp_path):
    protovox.fit(corpus(0), out=tmp_path / "m")
    grown = protovox.add(tmp_path / "m", corpus(0, "c"))
    states = killed_saves(lambda: grown.save(tmp_path / "m"), tmp_path / "m")
    assert {"".join(protovox.load_model(state).classes) for state in states} == {"ab", "abc"}
    for state in states:
        assert "d" in protovox.add(state, corpus(0, "d"), out=state).classes and not leftovers(state)


def test_a_killed_augment_leaves_one_runs_clips(tmp_path):
    clips = {"audio": list(np.random.default_rng(0).normal(0, 0.1, (2, 4000))), "rate": 16_000, "label": "a"}
    protovox.augment_corpus(clips, "noise", out=tmp_path / "new", copies=2)
    states = killed_saves(
        lambda: protovox.augment_corpus(clips, "speed", out=tmp_path / "new"), tmp_path / "new"
    )
    tables = [protovox.inspect(state).clips for state in states]
    assert {(len(table), *set(table.augmentation)) for table in tables} == {(4, "noise"), (2, "speed")}


def test_a_killed_evaluate_leaves_one_runs_report_and_folds(tmp_path):
    real, out = corpus(0), tmp_path / "report"
    protovox.evaluate(real, {"first": corpus(1)}, out=out)
    second = protovox.evaluate(real, {"second": corpus(2)})
    assert killed_saves(lambda: second.save(out), out)
    assert [path.name for path in (out / "folds").iterdir()] == ["1-second"]


def test_a_killed_clinical_predict_leaves_both_tables_of_one_run(tmp_path):
    patients = corpus(0, speakers=4).assign(speaker=lambda rows: rows.label + rows.speaker.astype(str))
    model, out = protovox.fit(patients), tmp_path / "answers" / "x.csv"
    protovox.predict(model, corpus(1), out=out)
    answers = protovox.predict(model, corpus(2))
    assert killed_saves(lambda: answers.save(out), out.parent)


def test_a_killed_select_leaves_both_manifests_of_one_run(tmp_path):
    out = tmp_path / "chosen" / "kept.csv"
    protovox.select(corpus(0), corpus(1), out=out)
    second = protovox.select(corpus(0), corpus(2).assign(label=lambda rows: rows.label[::-1].to_numpy()))
    assert killed_saves(lambda: second.save(out), out.parent)


def test_without_links_reading_a_model_or_a_corpus_puts_it_back_first(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", refuse)
    model, new = tmp_path / "m", tmp_path / "new"
    protovox.fit(corpus(0), out=model)
    grown = protovox.add(model, corpus(0, "c"))
    states = stopped_saves(lambda: grown.save(model), model)
    assert {len(protovox.load_model(state).classes) for state in states} == {2, 3}
    clips = {"audio": [np.random.default_rng(0).normal(0, 0.1, 4000)], "rate": 16_000, "label": "a"}
    protovox.augment_corpus(clips, "noise", out=new, copies=2)
    states = stopped_saves(lambda: protovox.augment_corpus(clips, "speed", out=new), new)
    assert {tuple(protovox.inspect(state).clips.augmentation) for state in states} == {
        ("noise",) * 2,
        ("speed",),
    }


def test_after_any_kill_recovery_finds_one_version(out):
    old, new = encoded(OLD | MINE), encoded(NEW | MINE)
    states = stopped_saves(lambda: write(out, NEW), out)
    unsettled = [state for state in states if (state / ".protovox-switch/journal").exists()]
    for state in unsettled:  # a file that the user saves after the kill survives
        edited = shutil.copytree(state, out.with_name(f"{state.name}-edited"), symlinks=True)
        (edited / "list.csv").unlink(missing_ok=True)
        put(edited, {"list.csv": "mine"})
        recover(edited)
        assert read(edited)["list.csv"] == b"mine"
    halfway = unsettled[len(unsettled) // 3]  # its recovery is killed too
    states += stopped_saves(lambda: check_outputs([halfway / "list.csv"]), halfway)
    for state in states:
        seen = read(state)
        assert seen in (old, new) or os.link is refuse
        assert encoded(MINE).items() <= seen.items() and not {b"old", b"new"} <= set(seen.values())
        assert "list.csv" not in seen or "clips/a.wav" in seen  # a manifest is never without its audio
        check_outputs([state / "list.csv"])
        assert read(state) in (old, new)
        write(state, NEW)
        assert read(state) == new and not leftovers(state) and not (state / "clips/deep").exists()


def test_ctrl_c_leaves_one_version_as_ordinary_files(out):
    states = stopped_saves(lambda: write(out, NEW), out, ctrl_c=True)
    assert read(states[0]) == encoded(OLD | MINE) and len(states) > 20
    for state in states:
        assert read(state) in (encoded(OLD | MINE), encoded(NEW | MINE))
        assert not any(path.is_symlink() for path in state.glob("[!.]*/**/*.wav"))
        assert not any(path.is_symlink() for path in state.iterdir())


@pytest.mark.parametrize("name", OLD)
def test_a_locked_file_is_named_and_the_old_output_stays(out, monkeypatch, name):
    def replace_unless_locked(source, target, replace=os.replace):
        return (refuse if out / name in (Path(source), Path(target)) else replace)(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    with pytest.raises(InputError, match=f"Cannot replace {out / name}: .* close it"):
        write(out, NEW)
    assert read(out) == encoded(OLD | MINE) and not leftovers(out) and not (out / "others").exists()


def test_the_working_directory_a_linked_folder_and_the_users_files_stay_where_they_are(out, monkeypatch):
    paths = [out, out / "clips", *(out / name for name in MINE)]
    before = [path.stat().st_ino for path in paths]
    monkeypatch.chdir(out)
    write(".", NEW)
    assert read(Path()) == encoded(NEW | MINE)
    (out.parent / "link").symlink_to(out)
    write(out.parent / "link", OLD | {"others/b.wav": "old"})
    assert (out.parent / "link").is_symlink() and set(read(out).values()) == {b"old", b"mine"}
    assert [path.stat().st_ino for path in paths] == before


def test_files_written_together_are_dropped_together(out):
    with pytest.raises(KeyboardInterrupt), together(out):
        with atomic_file(out / "list.csv") as partial:
            partial.write_text("new")
        raise KeyboardInterrupt
    assert read(out) == encoded(OLD | MINE)


def test_a_strangers_journal_is_not_followed(tmp_path):
    put(tmp_path / "model/.protovox-switch", {"journal": '[["../planted"], []]', "old/x": "", "planted": "x"})
    recover(tmp_path / "model")
    with pytest.raises(InputError, match="unfinished output"):
        write(tmp_path / "model", NEW)
    assert not (tmp_path / "planted").exists()
