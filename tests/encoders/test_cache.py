import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch

from protovox.encoders import cache
from protovox.encoders.base import Frames
from protovox.encoders.embedder import embed
from protovox.encoders.executor import run_cached


class Counting:
    """Takes runs of 64 samples as frames, and counts the windows that it is given."""

    device, width, window_samples = torch.device("cpu"), 64, 16000 * 30
    layers = content_layers = voice_layers = (1,)

    def __init__(self, **settings):
        self.settings, self.windows = settings, []

    def frames(self, windows):
        self.windows += [len(window) for window in windows]
        return Frames(
            [torch.from_numpy(np.concatenate(windows)).view(-1, 64)], [len(w) // 64 for w in windows]
        )


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROTOVOX_CACHE", str(tmp_path / "cache"))


AUDIO = list(np.random.default_rng(0).standard_normal((40, 6400), dtype=np.float32))


def run(audio=AUDIO, **settings):
    encoder = Counting(**settings)
    return embed(encoder, enumerate(audio), len(audio)).values, len(encoder.windows)


def test_a_rerun_encodes_nothing_and_equal_audio_is_encoded_once():
    first, encoded = run(AUDIO + AUDIO[:3])
    again, encoded_again = run(AUDIO[::-1])
    assert (encoded, encoded_again) == (40, 0)
    np.testing.assert_array_equal(again[::-1], first[:40])
    np.testing.assert_array_equal(first[40:], first[:3])


def test_a_result_is_cached_under_its_detail_as_well_as_its_audio():
    computed, found = [], {}

    def work(_, batch):
        computed.extend(text for _, texts in batch for text in texts)
        return [samples[: len(text)] for samples, texts in batch for text in texts]

    for rows in ({0: "a", 1: "bb", 2: "a"}, {3: "bb", 4: "ccc"}):
        run_cached(Counting(), work, [(AUDIO[0], rows)], {}, found.__setitem__)
    assert computed == ["a", "bb", "ccc"]
    assert [found[row].tolist() for row in range(5)] == [AUDIO[0][:n].tolist() for n in (1, 2, 1, 2, 3)]


def test_other_samples_or_settings_are_encoded_afresh():
    run(layer=1)
    changed = AUDIO[0].copy()
    changed[-1] += 1e-3
    assert run([changed, AUDIO[1]], layer=1)[1] == 1
    assert run(layer=2)[1] == 40


@pytest.mark.parametrize("damage", ["overwritten", "truncated", "flipped"])
def test_a_damaged_cache_costs_only_recomputation(damage):
    clean, _ = run()
    file = cache.cache_file()
    if damage == "flipped":
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE vectors SET data = zeroblob(length(data))")
    else:
        file.write_bytes(b"rubbish" * 999 if damage == "overwritten" else file.read_bytes()[:9000])
    np.testing.assert_array_equal(run()[0], clean)
    run()
    assert run()[1] == 0


def journal_mode(change=""):
    with closing(sqlite3.connect(cache.cache_file())) as database:
        return database.execute(f"PRAGMA journal_mode {change}").fetchone()[0]


@pytest.mark.parametrize("code", ["PROTOCOL", "CANTOPEN", "LOCKED", "NOLFS", "PERM", "IOERR_LOCK", "ERROR"])
def test_a_failure_that_is_not_damage_deletes_nothing_and_is_reported_once(code, monkeypatch, capsys):
    def failing(*_, **__):
        error = sqlite3.OperationalError("locking protocol")
        error.sqlite_errorcode = getattr(sqlite3, f"SQLITE_{code}")
        raise error

    run()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", failing)
        assert [run()[1], run()[1]] == [40, 40]
    assert capsys.readouterr().err.count("locking protocol") == 1
    assert run()[1] == 0


def test_a_cache_that_stays_locked_is_kept(monkeypatch):
    monkeypatch.setattr(cache, "_WAIT_S", 0.01)
    run()
    with closing(sqlite3.connect(cache.cache_file())) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert run()[1] == 40
    assert run()[1] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="The file system without shared memory is Unix's.")
def test_a_wal_cache_keeps_its_content_on_a_file_system_without_shared_memory(monkeypatch):
    run()
    assert (journal_mode(), journal_mode("= WAL")) == ("delete", "wal")
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda file, **how: connect(f"file:{file}?vfs=unix-dotfile", uri=True, **how)
    )
    with pytest.raises(sqlite3.OperationalError):
        journal_mode()
    assert (run()[1], journal_mode()) == (0, "delete")


def test_a_wal_cache_that_another_program_has_open_is_shared():
    run(AUDIO[:10])
    with closing(sqlite3.connect(cache.cache_file())) as other:
        other.executescript("PRAGMA journal_mode = WAL; SELECT COUNT(*) FROM vectors")
        assert [run()[1], run()[1]] == [30, 0]
    assert (run()[1], journal_mode()) == (0, "delete")


def test_several_processes_fill_one_new_cache_and_lose_nothing():
    script = """import sys, numpy as np
from protovox.encoders.cache import EmbeddingCache
for n in range(25):
    store = EmbeddingCache({})
    store.put({(key := f"{sys.argv[1]} {n}".encode()): np.full(4096, n, np.float32)})
    assert store.get(key)[0] == n
    store.close()"""
    processes = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    with closing(sqlite3.connect(cache.cache_file())) as database:
        assert database.execute("SELECT COUNT(*) FROM vectors").fetchone() == (75,)


def test_an_unusable_folder_costs_only_recomputation(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [run()[1], run()[1]] == [40, 40]


def test_the_oldest_vectors_leave_at_the_size_limit(monkeypatch):
    monkeypatch.setenv("PROTOVOX_CACHE_GB", "0.000024")
    run()
    assert run(AUDIO[-3:])[1] == 0
    assert run(AUDIO[:3])[1] == 3


def test_clearing_leaves_other_files():
    run()
    (other := cache.cache_file().parent / "notes.txt").write_text("mine")
    cache.clear()
    assert other.exists()
    assert run()[1] == 40


def test_vectors_finished_before_an_interruption_are_kept():
    audio = list(np.random.default_rng(1).standard_normal((80, 160_000), dtype=np.float32))

    def interrupted():
        yield from enumerate(audio)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed(Counting(), interrupted(), 81)
    assert run(audio)[1] <= 32
