import numpy as np
import soundfile

import protovox
from protovox.corpus.load import load_corpus


def audio(corpus):
    return [samples.tobytes() for _, samples in sorted(corpus.waveforms(), key=lambda pair: pair[0])]


def test_the_manifests_of_evaluate_and_select_read_back_with_their_audio(table, tmp_path):
    digits = table("fsdd")
    digits = digits[digits["label"] < "3"].groupby(["speaker", "label"]).head(5)
    digits["audio"], digits["rate"] = [soundfile.read(path)[0] for path in digits.pop("path")], 8000
    is_real = digits["speaker"].isin(np.unique(digits["speaker"])[:4])
    real, new = digits[is_real], digits.iloc[[0, *np.flatnonzero(~is_real)]]  # with one copy to drop
    of_real, of_new = (np.array(audio(load_corpus(part)), dtype=object) for part in (real, new))

    fold = protovox.evaluate(real, new, out=tmp_path / "report").folds[0][0]
    (train,) = (tmp_path / "report").rename(tmp_path / "moved").glob("folds/*/fold-1/train.csv")
    assert audio(load_corpus(train)) == [*of_real[fold.train], *of_new[fold.candidates]]

    chosen = protovox.select(real, new, out=tmp_path / "kept.csv")
    assert audio(load_corpus(tmp_path / "kept.csv")) == list(of_new[chosen.kept.index])
    assert audio(load_corpus(tmp_path / "kept.dropped.csv")) == list(of_new[chosen.dropped.index])
