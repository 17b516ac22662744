"""The limits are lowered here, so that small sets take the paths of large ones."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import protovox
from protovox.corpus.embeddings import OnDisk
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.evaluation.encoding import encode_corpus
from protovox.splits.voices import speakers_or_voices


@pytest.fixture
def streamed(monkeypatch):
    for module in ("corpus.parquet", "encoders.embedder"):
        monkeypatch.setattr(f"protovox.{module}.HELD_BYTES", 0)
        monkeypatch.setattr(f"protovox.{module}.BLOCK", 37)


def on_disk(frame, path, **options):
    frame.to_parquet(path, **options)
    assert isinstance(load_corpus(path).embedding.stored, OnDisk)
    return path


@pytest.mark.parametrize(("speakers", "unnamed"), [("wxyz", False), ("wxyz", True), ("pq", False)])
def test_streamed_vectors_give_the_report_of_vectors_in_memory(
    simulate, streamed, tmp_path, speakers, unnamed
):
    real, new = (
        simulate("pqrstu"),
        pd.concat([simulate(speakers, seed=1), simulate("p")[:3]], ignore_index=True),
    )
    new = new.drop(columns="speaker") if unnamed else new
    held = protovox.evaluate(real, {"set": new})
    read = protovox.evaluate(real, {"set": on_disk(new, tmp_path / "set.parquet", row_group_size=50)})
    pd.testing.assert_frame_equal(read.clips, held.clips, atol=1e-3)
    assert repr(read) == repr(held)
    assert read.clips.copy_of_row.tolist()[-4:] == [-1, 0, 1, 2]
    assert {"unlike_real"} <= set(read.candidates[0].undecided)


def test_any_rows_are_read_from_groups_of_one_block(simulate, streamed, tmp_path):
    frame = simulate("pqrstu")
    stored = load_corpus(on_disk(frame, tmp_path / "set.parquet", row_group_size=37)).embedding
    rows = np.array([len(frame) - 1, 36, 37, 0, 36])
    np.testing.assert_allclose(stored.values[:, 0], np.stack(frame.vector), rtol=1e-6)
    np.testing.assert_array_equal(stored.take(rows).values, stored.values[rows])


def test_a_sampled_set_says_so_and_still_lists_every_clip_and_copy(simulate, streamed, tmp_path, monkeypatch):
    real = simulate("pqrstu")
    new = pd.concat([simulate("vwxyz", takes=200, seed=1), real[5:6]], ignore_index=True)
    whole = protovox.evaluate(real, new).candidates[0]
    monkeypatch.setattr("protovox.evaluation.clipset.MOST_CLIPS", 400)
    monkeypatch.setattr("protovox.evaluation.clipset.MOST_HELD", 800)
    path = on_disk(new, tmp_path / "set.parquet")
    result = protovox.evaluate(real, path, out=tmp_path / "report")
    found, clips = result.candidates[0], pd.read_csv(tmp_path / "report" / "clips.csv")
    assert found.similarity.f1 == whole.similarity.f1
    for score in ("novelty", "spread"):
        assert getattr(found.diversity, score).value == pytest.approx(
            getattr(whole.diversity, score).value, abs=0.02
        )
    assert all(f"seeded sample of {size}" in " ".join(found.notes) for size in (400, 800))
    assert (len(clips), clips.copy_of_row.iloc[-1]) == (len(real) + len(new), 5)
    assert protovox.evaluate(real, path).report == result.report


def test_a_sampled_real_corpus_gives_the_same_distances_for_its_sample(simulate, monkeypatch):
    real, new = simulate("pqrstu", takes=30), simulate("wxyz", seed=1)
    whole = protovox.evaluate(real, new)
    monkeypatch.setattr("protovox.evaluation.clipset.MOST_CLIPS", len(real) // 2)
    monkeypatch.setattr("protovox.evaluation.clipset.MOST_HELD", len(real) - 50)
    monkeypatch.setattr("protovox.evaluation.distances._CELLS", 1)
    result = protovox.evaluate(real, new)
    asked, novelty = result.clips.nearest_real != "", whole.candidates[0].diversity.novelty.value
    assert (~asked).sum() == 50 and result.clips.nearest_real_distance[~asked].isna().all()
    pd.testing.assert_frame_equal(result.clips[asked], whole.clips[asked], atol=1e-3)
    assert result.candidates[0].diversity.novelty.value == pytest.approx(novelty, abs=0.01)
    assert result.candidates[0].undecided == whole.candidates[0].undecided
    assert f"sample of {len(real) // 2}" in " ".join(result.real.notes)


def test_voices_beyond_the_held_clips_join_their_own_group(simulate, monkeypatch):
    monkeypatch.setattr("protovox.splits.voices.MOST_HELD", 300)
    corpus = load_corpus(simulate("wxyz", takes=100))
    truth = corpus.column("speaker")
    for given in (np.full(len(truth), "", dtype=object), np.where(np.arange(len(truth)) % 7, "", truth)):
        found = speakers_or_voices(given, corpus.labels, corpus.embedding, None, np.random.default_rng(0))
        assert pd.crosstab(found, truth).max(axis=0).sum() > 0.97 * len(truth)
        assert len(set(found)) == 4


def test_select_writes_the_kept_vectors_of_a_streamed_set(simulate, streamed, tmp_path):
    real, new = simulate("pqrstu"), simulate("wxyz", seed=1)
    new = pd.concat([new, real[:2], new[7:8]], ignore_index=True)
    chosen = protovox.select(real, on_disk(new, tmp_path / "set.parquet"), out=tmp_path / "kept.parquet")
    assert chosen.dropped.reason.tolist()[-3:] == ["copy", "copy", "duplicate"]
    kept = load_corpus(tmp_path / "kept.parquet").embedding.content
    np.testing.assert_allclose(kept, np.stack(new.vector[chosen.kept.index]), rtol=1e-6)


def test_any_rows_of_a_file_come_back_in_the_order_asked(simulate, streamed, tmp_path):
    frame, rng = simulate("wxyz"), np.random.default_rng(0)
    vectors = load_corpus(on_disk(frame, tmp_path / "set.parquet", row_group_size=20)).embedding
    for size in (1, 5, 200):
        rows = rng.integers(len(frame), size=size)
        for part in (rows, np.sort(rows)):
            (blocks,) = vectors.take(part).each(lambda _, block: (block.content,))
            np.testing.assert_array_equal(blocks, np.stack(frame.vector[part]).astype(np.float32))


@pytest.mark.parametrize(
    ("vector", "message"),
    [([np.nan] * 48, r"row 71: the embedding holds NaN"), ([1.0], "one length"), (None, "one length")],
)
def test_a_bad_vector_deep_in_a_streamed_file_is_named(simulate, streamed, tmp_path, vector, message):
    new = simulate("wxyz")
    cells = [vector if row == 70 else list(each) for row, each in enumerate(new.vector)]
    pq.write_table(pa.table({"label": new.label, "vector": cells}), tmp_path / "set.parquet")
    with pytest.raises(protovox.InputError, match=f"set.parquet.*{message}"):
        protovox.evaluate(simulate("pqrstu"), tmp_path / "set.parquet")


def test_a_file_that_changes_between_passes_is_refused(simulate, streamed, tmp_path):
    path = on_disk(simulate("wxyz"), tmp_path / "set.parquet")
    vectors = load_corpus(path).embedding
    os.utime(path, ns=(1, 1))
    with pytest.raises(protovox.InputError, match="changed"):
        vectors.values  # noqa: B018


def test_audio_that_is_never_held_gives_the_same_report(table, tmp_path, request, monkeypatch):
    real, new = table("fsdd", "george jackson lucas")[::8], table("fsdd", "theo")[::4]
    new = pd.concat([new, real[:2]])
    held = protovox.evaluate(real, new)
    request.getfixturevalue("streamed")
    monkeypatch.setattr("protovox.corpus.screen.KEPT_BYTES", 0)
    monkeypatch.setattr("protovox.splits.fingerprints.Kept.offer", lambda *_: None)
    read = protovox.evaluate(real, new)
    assert repr(read) == repr(held)
    assert "copied: 2 of" in repr(read)
    stored = protovox.embed(new, out=tmp_path / "new.parquet")
    assert isinstance(stored.embedding.stored, OnDisk)
    np.testing.assert_array_equal(
        load_corpus(tmp_path / "new.parquet").embedding.values, stored.embedding.values
    )


def test_a_measured_set_holds_none_of_its_audio(table, streamed, monkeypatch):
    monkeypatch.setattr("protovox.corpus.screen.KEPT_BYTES", 0)
    real, new = table("emodb", "03 08"), table("emodb", "12 14")
    (corpus,) = screen([load_corpus(real)])
    embedder = Embedder([corpus], None, "cpu")
    judged = encode_corpus(corpus, embedder)
    encode_corpus(load_corpus(new[:1]), embedder, judged)
    tracemalloc.start()
    clips = encode_corpus(screen([load_corpus(new)])[0], embedder, judged)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 0.03 * 4 * 16000 * clips.signal_stat("seconds").sum()
