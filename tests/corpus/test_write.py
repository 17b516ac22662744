import csv
import random

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from protovox.corpus.embeddings import Embeddings
from protovox.corpus.load import load_corpus
from protovox.corpus.write import write_csv, write_embeddings, write_manifest
from protovox.errors import InputError

ODD = [
    "<script>",
    "=1+1",
    "../x",
    "a#b?",
    "怒り",
    "'=1",
    "-x",
    "@",
    "@U",
    "-0.5",
    "03",
    "NA",
    'a,"b"\nc',
    "a\\b",
    "#1",
]


@pytest.mark.parametrize("name", ["audio/m.csv", "elsewhere/m.tsv", "m.parquet"])
def test_odd_labels_and_file_names_come_back_unchanged(tree, tmp_path, name):
    files = [f"{text.replace('/', '')}.wav" for text in ODD]
    paths = [tree("audio", file) / file for file in files]
    corpus = load_corpus({"path": paths, "label": ODD, "source": paths[::-1], "=note": ODD, "start": 0.1})
    assert list(corpus.labels) == ODD
    write_manifest(corpus, tmp_path / name)
    pd.testing.assert_frame_equal(load_corpus(tmp_path / name).table, corpus.table)


def test_any_text_comes_back_and_none_is_a_formula(tmp_path):
    rng = random.Random(0)
    texts = sorted(
        {"".join(rng.choices("=+-@'\",;\t |#aé", k=rng.randint(1, 5))).strip() for _ in range(2000)} - {""}
    )
    write_manifest(pd.DataFrame({"label": texts, "path": "a.wav"}), tmp_path / "m.csv")
    assert list(load_corpus(tmp_path / "m.csv").labels) == texts
    with (tmp_path / "m.csv").open(encoding="utf-8", newline="") as file:
        assert not [cell for cell, _ in csv.reader(file) if cell[0] in "=+-@" and len(cell) > 1]


def test_ordinary_values_stay_plain_for_pandas(tmp_path):
    table = pd.DataFrame(
        {"score": [-0.5, np.nan, -1e-9], "count": [-3, 0, 2], "label": ["anger", "@", "it's"]}
    )
    write_csv(table, tmp_path / "t.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), table)


def test_a_manifest_moves_with_the_audio_below_it(tree, tmp_path):
    root = tree("old", "joy/a.wav")
    write_manifest(load_corpus(root), root / "metadata.csv")
    assert load_corpus(root.rename(tmp_path / "new")).clips[0].audio == tmp_path / "new" / "joy" / "a.wav"


def test_vectors_are_a_corpus_with_or_without_their_audio(tree, tmp_path):
    corpus, path = load_corpus(tree("c", "joy/a.wav", "sad/b.wav")), tmp_path / "out" / "v.parquet"
    embedding = Embeddings(np.arange(12, dtype="f4").reshape(2, 2, 3), (1, 4), (4,), (1,), {"encoder": "x"})
    write_embeddings(corpus, embedding, path)
    assert len(load_corpus(path).clips) == 2
    corpus.clips[0].audio.unlink()
    again = load_corpus(path)
    assert again.clips is None and again.table.equals(corpus.table)
    assert again.embedding.content.tolist() == [[3, 4, 5], [9, 10, 11]]
    assert (again.embedding.voice_layers, again.embedding.settings) == ((1,), {"encoder": "x"})
    pq.write_table(pq.read_table(path).replace_schema_metadata({"protovox": '{"format_version": 9}'}), path)
    with pytest.raises(InputError, match="format version 9"):
        load_corpus(path)
