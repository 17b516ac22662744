import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from protovox.errors import InputError
from protovox.storage.atomic import atomic_file, atomic_folder, check_outputs
from protovox.storage.formats import check_version


@pytest.fixture(params=["attributes", "list"])
def out(request, tmp_path, monkeypatch):
    """A folder on a file system with extended attributes, and on one without."""
    monkeypatch.setattr("protovox.storage.ownership._ledger", lambda: tmp_path / "state" / "written.txt")
    if request.param == "list":
        monkeypatch.delattr(os, "setxattr", raising=False)
        monkeypatch.delattr(os, "getxattr", raising=False)
    return tmp_path / "new" / "out"


def write(folder, files, **options):
    with atomic_folder(folder, **options) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def content(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_rerun_replaces_its_own_output_and_leaves_the_rest(out):
    write(out, {"a.csv": "1", "clips/old.wav": "1"})
    (out / "clips" / "mine.wav").write_text("mine")
    write(out, {"a.csv": "2", "clips/new.wav": "2"}, replaces=["clips/*.wav"])
    assert content(out) == {"a.csv": "2", "clips/new.wav": "2", "clips/mine.wav": "mine"}


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_a_users_file_or_an_edited_output_stops_the_whole_set(out, name):
    write(out, {"a.csv": "1"})
    (out / name).write_text("mine")
    before = content(out)
    with pytest.raises(InputError, match=name):
        check_outputs([out / "a.csv", out / "b.csv"])
    with pytest.raises(InputError, match="not written by Protovox"):
        write(out, {"0.csv": "2", "a.csv": "2", "b.csv": "2"})
    assert content(out) == before


def test_an_input_is_not_replaced_even_if_protovox_wrote_it(out):
    write(out, {"metadata.csv": "1"})
    with pytest.raises(InputError, match="input of this run"):
        check_outputs([out / "metadata.csv"], inputs=[out])


def test_checking_creates_nothing_and_names_an_impossible_place(tmp_path):
    check_outputs([tmp_path / "a" / "b.csv"])
    assert not list(tmp_path.iterdir())
    (tmp_path / "a").touch()
    for path, cause in [(tmp_path / "a" / "b.csv", "is a file"), (tmp_path, "is a folder")]:
        with pytest.raises(InputError, match=cause):
            check_outputs([path])


@pytest.mark.parametrize(
    ("fault", "seen"), [(OSError(errno.ENOSPC, "full"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_full_disk_or_an_interrupt_leaves_the_earlier_output(out, fault, seen):
    write(out, {"a.csv": "1"})
    with pytest.raises(seen), atomic_file(out / "a.csv") as partial:
        partial.write_text("half")
        raise fault
    assert content(out) == {"a.csv": "1"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot lock a folder")
def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    script = (
        "import os, sys; from protovox.storage.atomic import atomic_file\n"
        "with atomic_file(sys.argv[1]) as partial: partial.write_text('half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=False)
    assert list(content(tmp_path).values()) == ["half"] and not (tmp_path / "a.csv").exists()
    write(tmp_path, {"a.csv": "whole"})
    assert content(tmp_path) == {"a.csv": "whole"}


def test_runs_at_once_leave_one_runs_complete_set(out):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: write(out, dict.fromkeys("abcdef", str(run))), range(30)))
    assert sorted(content(out)) == list("abcdef") and len(set(content(out).values())) == 1


@pytest.mark.parametrize(
    ("stored", "message"), [({"format_version": 2}, "Upgrade"), ([], "no format version")]
)
def test_another_format_version_is_refused(stored, message):
    check_version({"format_version": 1}, 1, "model")
    with pytest.raises(InputError, match=message):
        check_version(stored, 1, "model")
