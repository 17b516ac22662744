import numpy as np
import pytest
import soundfile

from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.errors import InputError

TONE = np.sin(np.arange(8000) / 3) / 2


@pytest.fixture
def corpus(tmp_path):
    for name, samples in {"good": TONE, "silent": 0 * TONE, "nan": np.append(TONE, np.nan)}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 8000, "FLOAT")
    (tmp_path / "text.wav").write_text("not audio")
    paths = [tmp_path / f"{name}.wav" for name in ("nan", "good", "missing", "silent", "text")]
    return load_corpus({"path": paths, "label": list("aabbb")})


def test_every_bad_file_of_every_corpus_is_listed_at_once(corpus):
    with pytest.raises(InputError) as raised:
        screen([corpus, load_corpus({"audio": [TONE, []], "rate": 8000, "label": "a"})])
    message = str(raised.value)
    for part in (
        "4 files",
        "nan.wav: it holds non-finite",
        "missing.wav: no such",
        "text.wav",
        "#1: empty",
        "--skip-bad",
    ):
        assert part in message
    assert "silent" not in message


def test_skipping_keeps_rows_audio_and_facts_in_step(corpus):
    (kept,) = screen([corpus], skip_bad=True)
    assert list(kept.labels) == ["a", "b"] and len(kept.skipped) == 3
    assert kept.signal_stats[["seconds", "rate"]].to_numpy().tolist() == [[1, 8000], [1, 8000]]
    assert [abs(samples).max() for _, samples in sorted(kept.waveforms())] == list(kept.signal_stats["peak"])
    assert kept.signal_stats["peak"][1] == 0


def test_skipping_does_not_drop_a_real_class_unnoticed(corpus):
    with pytest.raises(InputError, match='no clip of class "b"'):
        screen([corpus.take(np.array([1, 2]))], skip_bad=True)


def test_audio_is_kept_within_a_budget_and_decoded_again_beyond_it(monkeypatch):
    monkeypatch.setattr("protovox.corpus.screen.KEPT_BYTES", 70_000)
    (kept,) = screen([load_corpus({"audio": [TONE / 2**n for n in range(4)], "rate": 16_000, "label": "a"})])
    assert len(kept.decoded) == 2
    found = dict(kept.take(np.array([3, 0])).waveforms())
    np.testing.assert_allclose([found[0], found[1]], [TONE / 8, TONE], atol=1e-7)
    assert not load_corpus(kept).decoded
