"""The three experiments: similarity, diversity and plausibility."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from protovox.audio.transforms.chain import SPECAUGMENT
from protovox.corpus.corpus import Corpus
from protovox.encoders.images import Levels
from protovox.encoders.trainable.cnn import SpectrogramCnn
from protovox.studies.baird.measures import MODELS, SOURCE, Points, Score, Study, classify, pair_distances
from protovox.studies.baird.models import Model, Pretrained, Trained, labels_of, masked_image
from protovox.text import quoted


def trainings(sets: Mapping[str, Corpus], held_out: Corpus) -> list[list[Corpus]]:
    """What each model is trained on."""
    source, *candidates = sets.values()
    return [[source], [held_out], *([source, each] for each in candidates)]


def run_experiments(
    learner: Pretrained | Trained,
    sets: dict[str, Corpus],
    held_out: Corpus,
    settings: dict[str, Any],
    notes: list[str],
) -> Study:
    """`sets` begins with Fold-1, and `held_out` is Folds 2 and 3."""
    source, classes, seed = sets[SOURCE], sets[SOURCE].classes, settings["seed"]
    dev, test = (np.flatnonzero(held_out.column("split") == split) for split in ("dev", "test"))

    def points(model: Model, *parts: Corpus) -> Points:
        return Points(
            torch.cat([model.embed(part) for part in parts]),
            np.searchsorted(np.array(classes, dtype=object), labels_of(parts)),
            np.concatenate([part.column("speaker") for part in parts]),
        )

    def scores(model: Model, support: Points, queries: Sequence[Points]) -> list[Score]:
        directions = model.directions(support.vectors)
        return [classify(support, directions, each, seed) for each in queries]

    similarity, diversity, on_fold_3, on_both = {}, {}, {}, {}
    names = [*MODELS, *(f"fold-1 + {name}" for name in list(sets)[1:])]
    added = [SOURCE, None, *list(sets)[1:]]
    for name, addition, parts in zip(names, added, trainings(sets, held_out), strict=True):
        model = learner.train(quoted(name), parts)
        support = points(model, *parts)
        if addition is not None:
            unseen = points(model, held_out)
            on_fold_3[addition], on_both[addition] = scores(model, support, [unseen.take(test), unseen])
        if name in MODELS:
            placed = {key: points(model, corpus) for key, corpus in sets.items()}
            similarity[name] = dict(zip(sets, scores(model, support, list(placed.values())), strict=True))
            diversity[name] = {
                key: {classes[label]: far for label, far in pair_distances(each, placed[SOURCE]).items()}
                for key, each in (placed | {SOURCE: support}).items()
            }
            prototypes = torch.stack(
                [support.vectors[support.labels == n].mean(0) for n in range(len(classes))]
            )
    folds = [source, held_out.take(dev), held_out.take(test)]
    examples = _examples(sets, seed, settings["specaugment"] == "images")
    return Study(
        settings, notes, folds, sets, similarity, diversity, on_fold_3, on_both, examples, placed, prototypes
    )


def _examples(sets: Mapping[str, Corpus], seed: int, masks_images: bool) -> dict[str, tuple[int, Levels]]:
    """Each set's first clip of the first class that it has."""
    reader, examples = SpectrogramCnn(), {}
    for name, corpus in sets.items():
        row = int(np.argmax(corpus.labels == corpus.classes[0]))
        masked = masks_images and name == SPECAUGMENT
        _, samples = next((sets[SOURCE] if masked else corpus).take(np.array([row])).waveforms())
        examples[name] = row, masked_image(reader, samples, seed) if masked else reader.levels(samples)
    return examples
