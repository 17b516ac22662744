"""`protovox.FewShotClassifier`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from protovox.clinical.model import CohortModel
from protovox.clinical.predictions import CohortPredictions
from protovox.corpus.load import load_corpus
from protovox.corpus.names import ALIASES, key
from protovox.corpus.sources import is_path
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource
from protovox.errors import InputError
from protovox.recognition.enrolment import add
from protovox.recognition.fit import fit
from protovox.recognition.model import Model, load_model
from protovox.recognition.predict import NONE, Predictions, predict
from protovox.storage.atomic import StrPath

_CLIP_COLUMNS = {"audio", *ALIASES["path"].split(), *ALIASES["vector"].split()}


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn estimator that calls `protovox.fit` and `protovox.predict`.

    `X` is a list of audio files, a list of waveforms, a matrix of your own embeddings, or a corpus (a data
    frame with `path`, `audio` or `vector`, or a path). A `speaker` column does what `groups` does.

    Args:
        rate: The sampling rate in Hz, if `X` holds waveforms.
        none_below: As for `protovox.predict`.
        method, encoder, task, adapt_speaker, layers, shrinkage, augment, steps: As for `protovox.fit`.
        fine_tune, top_layers, also_predict, adversarial, augment_with, device, seed: As for `protovox.fit`.

    Attributes:
        model_: What `protovox.fit` returned, with the cross-validated UAR in `model_.expected`. That
            UAR and the calibration hold for new speakers only if `fit` was given the speakers.
        classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def __init__(
        self,
        method: str = "prototypical",
        *,
        encoder: EncoderSource | None = None,
        rate: int | None = None,
        task: str = "auto",
        adapt_speaker: bool = False,
        none_below: float = 0.0,
        layers: Sequence[int] | None = None,
        shrinkage: float | None = None,
        augment: bool | None = None,
        steps: int | None = None,
        fine_tune: bool = False,
        top_layers: int | None = None,
        also_predict: str | Sequence[str] = (),
        adversarial: str | Sequence[str] = (),
        augment_with: str | Sequence[str] = (),
        device: Device = "auto",
        seed: int = 0,
    ) -> None:
        self.method, self.encoder, self.rate, self.task = method, encoder, rate, task
        self.adapt_speaker, self.none_below = adapt_speaker, none_below
        self.layers, self.shrinkage, self.augment = layers, shrinkage, augment
        self.fine_tune, self.top_layers, self.augment_with = fine_tune, top_layers, augment_with
        self.also_predict, self.adversarial = also_predict, adversarial
        self.steps, self.device, self.seed = steps, device, seed

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> "FewShotClassifier":
        """Learn the labels `y`, or the corpus's own, of the clips `X`, whose speakers are `groups`."""
        options = self.get_params(deep=False)
        del options["rate"], options["none_below"]
        y = None if y is None else column_or_1d(y, warn=True)
        return self._take(fit(self._source(X, y, groups, first=True), **options), y)

    def add(self, X: Any, y: Any = None, groups: Any = None) -> "FewShotClassifier":
        """Add examples of known or new classes without training. The arguments are those of `fit`."""
        check_is_fitted(self)
        y = None if y is None else column_or_1d(y, warn=True)
        label = None if y is None else "label"
        model = add(self.model_, self._source(X, y, groups), device=self.device, label=label)
        return self._take(model, None if y is None else np.concatenate([self.classes_, y]))

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the class of each clip of `X`. `groups` are their speakers, for `adapt_speaker`."""
        result = self._predictions(X, groups)
        predicted = self.classes_[result.probabilities[:, self._columns].argmax(1)]
        if self.none_below:
            return np.where(result.predicted == NONE, NONE, predicted.astype(object))
        return predicted

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return calibrated probabilities, for equal class priors. The arguments are those of `predict`."""
        return self._predictions(X, groups).probabilities[:, self._columns]

    def save(self, out: StrPath) -> None:
        """Write the model into the folder `out`."""
        check_is_fitted(self)
        self.model_.save(out)

    @classmethod
    def load(cls, folder: StrPath, **parameters: Any) -> "FewShotClassifier":
        """Read the model in `folder`, whose labels are text, and set these `parameters`.

        A model that was fitted with your own function or torch module needs it again as `encoder`.
        """
        encoder = parameters.get("encoder")
        model = load_model(folder, encoder=encoder if callable(encoder) else None)
        estimator = cls(encoder=model.recipe.encoder, task="cohort")
        if isinstance(model, Model):
            estimator.set_params(
                method=str(model.head.spec), task=model.task, adapt_speaker=model.adapt_speaker
            )
        return estimator.set_params(**parameters)._take(model, None)

    def _take(self, model: Model | CohortModel, y: np.ndarray | None) -> "FewShotClassifier":
        """Scikit-learn sorts labels by value, and a model sorts them as text."""
        self.model_, self.classes_ = model, np.array(model.classes)
        self._columns = np.arange(len(model.classes))
        if y is not None:
            values = np.unique(y)
            names = load_corpus({"label": _texts(values), "vector": np.zeros((len(values), 1))}).labels
            kept = np.isin(names, model.classes)
            self.classes_, self._columns = values[kept], np.array(list(map(model.classes.index, names[kept])))
        return self

    def _predictions(self, X: Any, groups: Any) -> Predictions | CohortPredictions:
        check_is_fitted(self)
        options = {name: getattr(self, name) for name in ("adapt_speaker", "none_below", "device")}
        return predict(self.model_, self._source(X, None, groups), **options)

    def _source(self, X: Any, y: np.ndarray | None, groups: Any, first: bool = False) -> Any:
        columns: dict[str, Any]
        if is_path(X):
            if y is not None or groups is not None:
                raise InputError("A corpus on disk has its own labels and speakers. Give a list of files.")
            return X
        is_frame = isinstance(X, pd.DataFrame)
        if isinstance(X, Mapping) or (is_frame and {key(str(name)) for name in X} & _CLIP_COLUMNS):
            columns = dict(X.items())
        elif not is_frame and np.iterable(X) and isinstance(next(iter(X), None), str | os.PathLike):
            columns = {"path": list(X)}
        elif self.rate is not None:
            columns = {"audio": list(X), "rate": self.rate}
        elif isinstance(X, list | tuple | pd.Series) and len({np.shape(each) for each in X}) > 1:
            raise InputError("The rows of X differ in length. For waveforms, give a rate, as in rate=16000.")
        else:
            columns = {"vector": validate_data(self, X, reset=first, dtype=np.float32)}
        if y is not None:
            check_classification_targets(y)
            columns["label"] = _texts(y)
        if groups is not None:
            columns["speaker"] = _texts(groups)
        return columns


def _texts(values: Any) -> list[str]:
    return [str(value) for value in values]
