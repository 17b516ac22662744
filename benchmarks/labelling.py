"""The UAR on held-out speakers after labelling suggested clips, beside that after labelling random ones.

Each seed holds out a third of the speakers, and the pool is a random nine tenths of the other clips.
The models are fitted on stored embeddings, so they have no altered copies.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from tiny import DATA, sized

import protovox

TINY_RUNS = ["fsdd --seeds 1"]
BATCHES, RANDOM_SIZES, DRAWS = (
    sized((20, 10, 10, 10, 10, 10), (8, 4)),
    sized((20, 70, 100), (12,)),
    sized(3, 1),
)


def one_seed(corpus, seed):
    random, speakers = np.random.default_rng(seed), corpus.distinct("speaker")
    is_test = np.isin(corpus.column("speaker"), random.permutation(speakers)[: len(speakers) // 3])
    others = random.permutation(np.flatnonzero(~is_test))
    test, pool = corpus.take(np.flatnonzero(is_test)), corpus.take(others[: len(others) * 9 // 10])
    unlabelled = replace(pool, table=pool.table.drop(columns="label"))
    found, labelled, model = {}, [], None
    for count in BATCHES:
        labelled += list(protovox.suggest(unlabelled, count, model=model).rows)
        model = protovox.fit(pool.take(np.array(labelled)))
        found[f"{len(labelled)} suggested"] = uar(model, test)
    for size in RANDOM_SIZES:
        models = (protovox.fit(pool.take(random.permutation(len(pool))[:size])) for _ in range(DRAWS))
        found[f"{size} random"] = np.mean([uar(each, test) for each in models])
    return found


def uar(model, test):
    """A class that the model lacks has a recall of 0."""
    right = pd.Series(protovox.predict(model, test).predicted == test.labels)
    return right.groupby(test.labels).mean().mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["fsdd", "emodb"])
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    for name in options.corpora:
        embedded = protovox.embed(DATA / name)
        table = embedded.table[["path", "label", "speaker"]]
        corpus = replace(
            embedded.corpus, table=table, clips=None, signal_stats=None, embedding=embedded.embedding
        )
        scores = pd.DataFrame(one_seed(corpus, seed) for seed in range(options.seeds))
        last = f"{sum(BATCHES)} suggested", f"{RANDOM_SIZES[-1]} random"
        scores[" less ".join(last)] = scores[last[0]] - scores[last[1]]
        print(f"{name}\n{scores.agg(['mean', 'sem']).T.round(3).to_string()}")


if __name__ == "__main__":
    main()
