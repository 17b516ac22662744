"""How often a class from another channel is named, and how often a class of a clean corpus is.

Each class in turn goes through a test channel, while the others stay clean. Clean corpora are tried whole, as
each pair of classes, and as draws of five clips a class.
"""

import argparse
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
from channels import CORPORA, clean_clips, through
from tiny import sized

from protovox.clinical.class_confounds import class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.corpus.load import load_corpus

TINY_RUNS = ["emodb"]
CLIPS_A_CLASS, DRAWS = 30, sized(50, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    for name in parser.parse_args().corpora:
        clips = clean_clips(name).sample(frac=1, random_state=0).groupby("label").head(CLIPS_A_CLASS)
        labels, clean = clips["label"].to_numpy(), measure_conditions(load_corpus(clips))
        classes, rows = sorted(set(labels)), pd.Series(range(len(labels)))
        parts = [rows, *(rows[np.isin(labels, pair)] for pair in combinations(classes, 2))]
        parts += [
            rows.sample(frac=1, random_state=n).groupby(pd.Series(labels)).head(5) for n in range(DRAWS)
        ]
        alarms = sum(bool(class_confounds(clean.iloc[each].reset_index(), labels[each])) for each in parts)
        print(f"{name}: a class is named in {alarms} of {len(parts)} clean corpora.")
        for channel in ("telephone", "room", "babble"):
            heard, causes = measure_conditions(load_corpus(through(clips, channel))), Counter[str]()
            for label in classes:
                found = class_confounds(clean.mask(pd.Series(labels == label), heard, axis=0), labels)
                causes.update(
                    [each.cause if each.label == label else "wrong class" for each in found] or ["missed"]
                )
            print(f"  {channel}: {dict(causes)}")


if __name__ == "__main__":
    main()
