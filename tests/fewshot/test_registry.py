import sys

import numpy as np
import pytest

import protovox
from protovox.fewshot import methods
from protovox.fewshot.methods.registry import registered

NEW_METHOD = """
from protovox.fewshot.methods.base import Method
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.training import Schedule


class Dot(Method):
    def __init__(self, width):
        super().__init__()

    def logits(self, task):
        return task.query @ task.support.mT @ task.members / task.members.sum(1, keepdim=True)


SPEC = MethodSpec("dot", Dot, Schedule(steps=1), most_classes=2)
"""


@pytest.fixture
def new_method(tmp_path, monkeypatch):
    (tmp_path / "dot.py").write_text(NEW_METHOD)
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    registered.cache_clear()
    yield
    registered.cache_clear()
    del sys.modules[f"{methods.__name__}.dot"]


def test_one_new_file_gives_a_method_that_is_fitted_saved_benchmarked_and_limited(new_method, tmp_path):
    labels = np.arange(24) % 2
    values = np.random.default_rng(0).normal(size=(24, 6)) + 6 * labels[:, None]
    corpus = {"vector": values, "label": labels, "speaker": np.arange(24) // 6}
    protovox.fit(corpus, method="dot", out=tmp_path / "model")
    assert protovox.predict(tmp_path / "model", corpus).recall.value == 1
    compared = protovox.benchmark(corpus, shots=1, episodes=2, folds=2, steps=1).table["method"]
    usual = ["prototypical", "prototypical:trained", "siamese", "matching", "meta-lstm", "gnn"]
    assert list(compared) == [*usual, "dot"]
    with pytest.raises(protovox.InputError, match="dot takes up to 2 classes"):
        protovox.fit(corpus | {"label": np.arange(24) % 3}, method="dot")
