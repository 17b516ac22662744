import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import protovox
from protovox.encoders import cache


@pytest.fixture(scope="module")
def digits(data):
    rows = pd.read_csv(data / "fsdd" / "metadata.csv", dtype=str)[["path", "label", "speaker"]][::5]
    rows = rows[rows.label < "4"].assign(path=lambda rows: [str(data / "fsdd" / path) for path in rows.path])
    new = rows[rows.speaker.isin(["theo", "yweweler"])]
    return rows.drop(new.index), new, [soundfile.read(path, dtype="float32")[0] for path in new.path]


@pytest.fixture(scope="module")
def metric(digits):
    return protovox.SpeechMetric(digits[0])


def test_padded_batches_of_tensors_score_as_evaluate_scores_the_files(digits, metric):
    real, new, audio = digits
    for rows in np.array_split(np.arange(len(new)), 3):
        clips = [torch.from_numpy(audio[row]) for row in rows]
        batch = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True, padding_value=0.5)[:, None]
        labels, lengths = (
            torch.tensor(new.label.iloc[rows].astype(int).tolist()),
            torch.tensor([*map(len, clips)]),
        )
        metric.update(
            batch.requires_grad_(), labels, rate=8000, lengths=lengths, speakers=new.speaker.iloc[rows]
        )
        batch.detach().zero_()  # a loop may reuse its buffer
    with torch.autocast("cpu"):
        found = metric.compute()
    report = protovox.evaluate(real, new)
    expected = report.candidates[0]
    assert (found.similarity.f1, found.findings) == (expected.similarity.f1, expected.findings)
    assert found.scores == pytest.approx(
        {
            "f1": expected.similarity.f1.value,
            "real_f1": expected.similarity.real_f1.value,
            "novelty": expected.diversity.novelty.value,
            "spread": expected.diversity.spread.value,
            "realism": expected.realism.score.value,
            "frechet": expected.distribution["frechet"].value,
            "copied": 0,
            "faulty": (report.clips["faults"] != "").mean(),
        },
        rel=2e-3,
    )
    with pytest.raises(protovox.InputError, match="update"):
        metric.compute()


def test_a_checkpoint_encodes_only_its_own_clips_and_leaves_the_loop_and_the_cache_alone(
    digits, metric, monkeypatch
):
    _, new, audio = digits
    noise, keys, key = np.random.default_rng(0), [], cache.EmbeddingCache.key
    monkeypatch.setattr(cache.EmbeddingCache, "key", lambda *given: keys.append(1) or key(*given))
    monkeypatch.setattr(cache.EmbeddingCache, "put", lambda *_: pytest.fail("cached"))
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    early, late = (
        metric([x + noise.normal(0, level * x.std(), len(x)) for x in audio], new.label, rate=8000)
        for level in (5, 0.001)
    )
    assert early.scores["f1"] < 0.6 < 0.8 < late.scores["f1"]
    assert "unlike_real" in repr(early)
    assert 4 * len(audio) <= len(keys) <= 5 * len(audio)  # embeddings and realism, and some clips backwards
    assert torch.get_num_threads() == threads
    assert torch.equal(state, torch.get_rng_state())


def test_a_generator_that_memorises_or_is_silent_is_scored(digits, metric):
    real = digits[0][:6]
    assert metric([soundfile.read(path)[0] for path in real.path], real.label, rate=8000).copied == 1
    assert np.isnan(metric(np.zeros((1, 4000)), "0", rate=8000).scores["spread"])


@pytest.mark.parametrize(
    ("audio", "labels", "lengths", "message"),
    [
        (np.ones(4000), "0", None, "must be a batch"),
        (np.ones((3, 4000)), ["0", "1"], None, "as many labels"),
        (np.ones((2, 4000)), ["0", "nine"], None, r"nine.*metric\.classes"),
        (np.ones((2, 80, 300)), "0", None, "like a spectrogram"),
        (np.ones((2, 25600)), "0", [100, 80], "count frames"),
        (np.ones((2, 4000)), "0", [0.5, 1.0], "whole numbers"),
        (np.full((2, 4000), np.nan), "0", None, "non-finite.*skip_bad=True"),
    ],
)
def test_a_bad_batch_is_explained(metric, audio, labels, lengths, message):
    with pytest.raises(protovox.InputError, match=message):
        metric.update(audio, labels, rate=8000, lengths=lengths)
