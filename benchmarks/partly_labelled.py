"""What the rows without a label gain or cost, when `fit` has a few labels a class.

Usage: python benchmarks/partly_labelled.py [--only CORPUS ...] [--shots 5] [--draws 8] [--first-seed 100]

Each draw holds out a third of the speakers, and fits a few clips of the others. Up to 200 of their other
clips, in one of several mixes, then take the steps that `fit` takes with rows that have no label.
"""

import argparse
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import torch
from channels import FOUR_EMOTIONS
from tiny import DATA

import protovox
from protovox.corpus.load import load_corpus
from protovox.fewshot.self_training import LEAST_CLIPS, like_the_examples, self_trained
from protovox.recognition.model import load_clip_model

TINY_RUNS = ["--only emodb --shots 1 --draws 1"]
UNLABELLED = 200
CORPORA = {  # the folder, and which of its rows
    "emodb": ("emodb", "label != ''"),
    "fsdd": ("fsdd", "label != ''"),
    "ravdess": ("ravdess", f"label in {FOUR_EMOTIONS}"),
    "ravdess-rest": ("ravdess", f"label not in {FOUR_EMOTIONS}"),
    "esd": ("esd", "system == 'real'"),
}
_encoded: dict[str, torch.Tensor] = {}


@cache
def clips_of(name):
    folder, query = CORPORA[name]
    corpus = load_corpus(DATA / folder, labelled=False)
    return corpus.take(corpus.table.query(query).index.to_numpy())


def blocks_of(name, model):
    """Every clip's embedding, which is the same for all models of the default encoder."""
    if name not in _encoded:
        _encoded[name] = torch.from_numpy(model.embeddings(clips_of(name), "cpu").values)
    return _encoded[name]


def mixes(blocks, labels, foreign, random):
    """The unlabelled clips of each mix. In the skewed one, the commonest class is 8 times the rarest."""
    ranks = random.permutation(labels.max() + 1)[labels]
    return {
        "as they come": blocks,
        "skewed": blocks[random.random(len(ranks)) < 0.125 ** (ranks / ranks.max())],
        "one class": blocks[ranks == ranks.min()],
        "half foreign": torch.cat([blocks[: UNLABELLED // 2], foreign[: UNLABELLED // 2]]),
        "all foreign": foreign,
    }


def draw(name, shots, seed):
    """Yield a row for each mix. In the last, only some of the classes have labels."""
    corpus, random = clips_of(name), np.random.default_rng(seed)
    labels, speakers = np.unique(corpus.labels, return_inverse=True)[1], corpus.distinct("speaker")
    tested = np.isin(corpus.column("speaker"), random.permutation(speakers)[: max(1, len(speakers) // 3)])
    order = random.permutation(np.flatnonzero(~tested))
    chosen = np.concatenate([order[labels[order] == each][:shots] for each in np.unique(labels)])
    rest = order[~np.isin(order, chosen)]
    model = load_clip_model(protovox.fit(corpus.take(chosen), task="content"))
    blocks, foreign = blocks_of(name, model), blocks_of("emodb" if name == "fsdd" else "fsdd", model)
    foreign = foreign[random.permutation(len(foreign))]
    cases = [
        (mix, model.head, pool) for mix, pool in mixes(blocks[rest], labels[rest], foreign, random).items()
    ]
    examples, known = (
        model.head.examples,
        random.permutation(labels.max() + 1)[: max(2, 3 * labels.max() // 4)],
    )
    kept = examples.take(np.flatnonzero(np.isin(examples.labels, known)))
    codes = np.unique(kept.labels, return_inverse=True)[1]
    fewer = model.head.with_examples(replace(kept, labels=codes, classes=len(known)))
    for mix, head, pool in [*cases, ("other classes too", fewer, blocks[rest])]:
        classes = np.sort(known) if head is fewer else np.unique(labels)
        rows = np.flatnonzero(tested & np.isin(labels, classes))
        used = like_the_examples(head, pool[:UNLABELLED])
        heads = head, self_trained(head, used) if len(used) >= LEAST_CLIPS else head
        before, after = (
            pd.Series(classes[each.score(blocks[rows])[0].argmax(1)] == labels[rows])
            .groupby(labels[rows])
            .mean()
            .mean()
            for each in heads
        )
        yield {"corpus": name, "mix": mix, "labelled alone": before, "gain": after - before}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.draws)
    rows = pd.DataFrame(
        [row for name in options.only for seed in seeds for row in draw(name, options.shots, seed)]
    )
    alone = rows[rows["mix"] == "as they come"].groupby("corpus", sort=False)["labelled alone"].mean()
    print(f"UAR on new speakers with the labelled clips alone\n{alone.round(3).to_string()}")
    for title, statistic in ("Mean gain", "mean"), ("Its standard error", "sem"):
        gains = rows.pivot_table("gain", "mix", "corpus", statistic, sort=False)
        print(f"\n{title}\n{gains.round(3).to_string()}")


if __name__ == "__main__":
    main()
