import pickle

import numpy as np
import pytest
import soundfile
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

from protovox import FewShotClassifier, InputError


def test_cross_val_score_takes_files(digits):
    scores = cross_val_score(
        FewShotClassifier(),
        digits["path"],
        digits["label"].astype(int),
        groups=digits["speaker"],
        cv=GroupKFold(2),
        error_score="raise",
    )
    assert scores.mean() > 0.85


def test_waveforms_files_and_data_frames_give_one_answer(known, new):
    by_table = FewShotClassifier().fit(known)
    waveforms = [[soundfile.read(path, dtype="float32")[0] for path in each["path"]] for each in (known, new)]
    by_array = FewShotClassifier(rate=8000).fit(waveforms[0], known["label"], groups=known["speaker"])
    np.testing.assert_allclose(
        by_array.predict_proba(waveforms[1]), by_table.predict_proba(list(new["path"])), atol=1e-3
    )
    assert pickle.loads(pickle.dumps(by_table)).score(new, new["label"]) == by_table.score(new, new["label"])
    with pytest.raises(InputError, match="rate=16000"):
        FewShotClassifier().fit(waveforms[0], known["label"])


def test_labels_keep_their_type_and_order_through_search_and_adding(vectors):
    X, y = np.stack(vectors["vector"]), vectors["label"].map({"a": 10, "b": 9, "c": 100}).to_numpy()
    search = GridSearchCV(
        FewShotClassifier(), {"shrinkage": [0.1, 1]}, cv=2, scoring="neg_log_loss", error_score="raise"
    )
    assert search.fit(X, y).best_score_ > -0.3
    estimator = clone(search.best_estimator_)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    estimator.fit(X[y != 9], y[y != 9]).add(X[y == 9], y[y == 9])
    assert list(estimator.classes_) == [9, 10, 100]
    assert np.mean(estimator.predict(X) == y) > 0.95
    assert (estimator.classes_[estimator.predict_proba(X).argmax(1)] == estimator.predict(X)).all()


def test_a_saved_estimator_loads_and_can_decline(vectors, tmp_path):
    X = np.stack(vectors["vector"])
    FewShotClassifier().fit(X, vectors["label"]).save(tmp_path)
    assert list(FewShotClassifier.load(tmp_path, none_below=0.05).predict([X[0], 50 * X[0]])) == [
        "a",
        "none of these",
    ]
