import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus


@pytest.fixture
def real(data):
    return load_corpus(data / "emodb").table.iloc[::60].reset_index(drop=True)


def test_the_command_writes_a_corpus_that_says_where_each_clip_came_from(real, tmp_path):
    real.to_csv(tmp_path / "real.csv", index=False)
    arguments = ["augment", str(tmp_path / "real.csv"), "--with", "noise=20:30", "--copies", "2"]
    assert CliRunner().invoke(app, [*arguments, "--out", str(tmp_path / "new")]).exit_code == 0
    table = load_corpus(tmp_path / "new").table
    expected = real.loc[real.index.repeat(2), ["path", "speaker", "label"]].to_numpy()
    assert (table[["source", "speaker", "label"]].to_numpy() == expected).all()
    assert set(table["trained_on"]) == {"none"} and table["snr_db"].is_unique
    for row in table.itertuples():
        clean, noisy = (
            soundfile.read(row.source)[0],
            soundfile.read(row.path)[0] / 10 ** (float(row.gain_db) / 20),
        )
        assert 10 * np.log10(clean.var() / (noisy - clean).var()) == pytest.approx(float(row.snr_db), abs=0.2)


def test_a_clips_draw_depends_on_the_seed_but_not_on_the_other_rows(real):
    whole, last, other = (
        protovox.augment_corpus(rows, "specaugment,reverb", seed=seed).audio[-1]
        for rows, seed in ((real, 0), (real[-1:], 0), (real, 1))
    )
    assert np.array_equal(whole, last) and not np.array_equal(whole, other)


def test_a_clip_that_would_clip_is_lowered_and_that_is_said(tmp_path):
    loud = np.sin(np.arange(16000) / 9)
    result = protovox.augment_corpus({"audio": [loud, loud / 10], "rate": 16000}, "noise=5", out=tmp_path)
    assert np.count_nonzero(np.abs(result.audio[0]) > 0.98) < 3
    assert float(result.table["gain_db"][0]) < -3 and result.table["gain_db"][1] == "0"
    assert "1 clip would have clipped" in repr(result)


def test_augmenting_again_keeps_the_real_source_and_the_earlier_draws(real):
    twice = protovox.augment_corpus(protovox.augment_corpus(real, "noise=10"), "noise=20").table
    assert list(twice["source"]) == list(real["path"])
    assert (set(twice["snr_db"]), set(twice["snr_db_2"])) == ({"10"}, {"20"})


def test_segments_become_whole_clips(real, tmp_path):
    protovox.augment_corpus(real.assign(start=0.5, end=1.0), "low-pass", out=tmp_path)
    assert {len(samples) for _, samples in load_corpus(tmp_path).waveforms()} == {8000}


def test_a_second_run_replaces_the_first_but_never_its_own_input(real, tmp_path):
    protovox.augment_corpus(real, "noise", out=tmp_path)
    protovox.augment_corpus(real[:2], "speed", out=tmp_path)
    assert len(list(tmp_path.rglob("*.wav"))) == len(pd.read_csv(tmp_path / "metadata.csv")) == 2
    for source in (tmp_path, load_corpus(tmp_path).table):
        with pytest.raises(protovox.InputError, match="is an input"):
            protovox.augment_corpus(source, "noise", out=tmp_path)
