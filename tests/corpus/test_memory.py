import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

from protovox.corpus.load import load_corpus, load_sets
from protovox.errors import InputError


def test_audio_in_memory_equals_the_file(data, tmp_path):
    path = data / "fsdd" / "0_george_0.wav"
    samples, rate = soundfile.read(path)
    embedded = pd.DataFrame({"audio": [{"bytes": path.read_bytes(), "path": path.name}], "label": [0]})
    embedded.to_parquet(tmp_path / "hub.parquet")
    sources = [
        {"audio": [samples], "rate": rate, "label": "0"},
        {
            "audio": torch.tensor(samples, requires_grad=True)[None],
            "rate": [rate],
            "label": torch.tensor([0]),
        },
        pd.DataFrame({"audio": [samples], "sampling_rate": [rate], "label": [0.0]}, index=[7]),
        {"audio": [{"array": samples, "sampling_rate": rate}], "label": np.array([0])},
        pd.DataFrame({"audio": [path], "label": [0]}),
        tmp_path / "hub.parquet",
    ]
    ((_, expected),) = load_corpus([path], labelled=False).waveforms()
    for source in sources:
        corpus = load_corpus(source)
        assert corpus.classes == ["0"]
        np.testing.assert_array_equal(dict(corpus.waveforms())[0], expected)


def test_vectors_come_from_an_array_a_frame_or_a_users_parquet(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(3, 5)).astype("f4")
    frame = pd.DataFrame({"vector": list(vectors), "label": ["a", "b", "a"]})
    frame.to_parquet(tmp_path / "mine.parquet")
    for source in (
        {"vector": vectors, "label": ["a", "b", "a"], "speaker": "03"},
        frame,
        tmp_path / "mine.parquet",
    ):
        corpus = load_corpus(source)
        assert corpus.clips is None and len(set(corpus.column("path"))) == 3
        np.testing.assert_array_equal(corpus.embedding.content, vectors)


def test_made_up_names_tie_no_candidate_to_a_real_clip():
    source = {"vector": np.eye(2), "label": ["a", "b"], "speaker": "x"}
    real, (candidate,) = load_sets(load_corpus(source), load_corpus(source))
    assert "named_after" not in candidate.table and len(real) == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"audio": [np.ones(9)], "label": ["a"]}, "sample rate"),
        ({"audio": [np.ones(9)], "rate": 8000, "label": ["a", "b"]}, '"audio" has 1, "label" has 2'),
        ({"vector": [[1, 2], [3]], "label": "a"}, "one length"),
        ({"vector": [[1, 2], [3, np.nan]], "label": "a"}, "row 2.*NaN"),
        ({"label": ["a"]}, "no column of audio"),
        (np.ones((2, 9)), "not ndarray"),
    ],
)
def test_bad_columns_get_their_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        load_corpus(source)
