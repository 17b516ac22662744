"""A closer look at a model of clips: its score broken down, and the shortcuts that rival it."""

from collections.abc import Mapping

import numpy as np

from protovox.clinical.confounds import Confound, find_confounds
from protovox.clinical.targets import Scale
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.fewshot.recogniser import Recogniser
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.ranks import auc


def recall_by(recogniser: Recogniser, parts: Mapping[str, Rows]) -> dict[str, Estimate]:
    held, examples = recogniser.held, recogniser.head.examples
    # A group's clips of one class are tested all or none, and keep their order.
    cells, tested = (each.groups * examples.classes + each.labels for each in (examples, held))
    known = np.flatnonzero(np.isin(cells, tested))
    rows = np.empty(len(held), dtype=np.intp)
    rows[np.argsort(tested, stable=True)] = known[np.argsort(cells[known], stable=True)]
    found = {part: np.flatnonzero(np.isin(rows, own)) for part, own in parts.items()}
    untested = Estimate(None, reason="None of these clips was held out.")
    return {part: held.take(own).recall() if len(own) else untested for part, own in found.items()}


def rival_confounds(corpus: Corpus, recogniser: Recogniser, seed: int) -> list[Confound]:
    held, examples = recogniser.held, recogniser.head.examples
    if not len(held):
        return []
    model = float(auc(probabilities(held.logits, 1), held.labels[:, None] == np.arange(examples.classes)))
    return find_confounds(
        corpus, Scale.of(corpus.labels), examples.groups, False, np.random.default_rng(seed), model
    )
