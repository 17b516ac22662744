"""When `predict` warns, what it takes for speech, and what --adapt-speaker does in babble.

Models are fitted on clean clips of some speakers. A batch is one other speaker's clips through one of the
test channels, and its fall is the UAR of the same clips when clean, less its own.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from channels import CORPORA, clean_clips, through
from tiny import TINY, sized

import protovox

TINY_RUNS = ["fsdd"]
CHANNELS = sized(("clean", "telephone", "room", "babble"), ("clean", "babble"))
FITTINGS = sized({"default": None, "--no-augment": False}, {"--no-augment": False})
FOLDS = {"fsdd": 3, "emodb": 2, "ravdess": 2}


def uar(labels, predicted):
    return (labels == predicted).groupby(labels).mean().mean()


def batches(model, clips):
    """A row for each speaker: the UAR, whether there was a warning, and the shares of clips marked."""
    for speaker, own in clips.groupby("speaker"):
        result = protovox.predict(model, own)
        yield {
            "speaker": speaker,
            "uar": uar(own["label"], result.predicted),
            "warned": bool(result.notes),
            "marked": (result.table["warning"] != "").mean(),
            "no speech": (result.predicted == "none of these").mean(),
        }


def adapting(model, clips):
    """Accuracy with and without adapting, for each speaker's whole mix and for each class of eight clips."""
    singles = [own for _, own in clips.groupby(["speaker", "label"]) if len(own) >= 8]
    for mix, groups in {
        "all classes": [own for _, own in clips.groupby("speaker")],
        "one class": singles,
    }.items():
        if not groups:
            continue
        together = pd.concat([own.assign(speaker=str(number)) for number, own in enumerate(groups)])
        plain, adapted = (protovox.predict(model, together, adapt_speaker=each) for each in (False, True))
        rows = together.assign(
            plain=plain.predicted == together["label"],
            adapted=adapted.predicted == together["label"],
            declined=np.isclose(plain.probabilities, adapted.probabilities).all(1),
        )
        yield rows.groupby("speaker")[["plain", "adapted", "declined"]].mean().assign(mix=mix)


def show_warnings(table):
    when_clean = table.groupby(["fitting", "corpus", "speaker"])["uar"].transform("first")
    kinds = [table["channel"] == "clean", when_clean - table["uar"] >= 0.1]
    table["batches"] = np.select(kinds, ["clean", "fell by 0.10"], "fell less")
    figures = {"count": ("warned", "size"), "warned": ("warned", "sum"), "marked": ("marked", "mean")}
    print(table.groupby(["fitting", "batches", "corpus"]).agg(**figures).round(3).to_string())
    most = table.groupby(["corpus", "channel"])["no speech"].mean().max()
    print(f"Most taken for no speech, in any corpus and channel: {most:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    parser.add_argument("--only-adapting", action="store_true")
    options, found, adaptations = parser.parse_args(), [], []
    channels = [] if options.only_adapting else CHANNELS
    for name in options.corpora:
        clean = clean_clips(name)
        if TINY:  # its three clips become those of three speakers
            clean = pd.concat(
                [clean.assign(speaker=each, label=(clean.index % 2).astype(str)) for each in "abc"],
                ignore_index=True,
            )
        heard = {channel: through(clean, channel) for channel in {*channels, "babble"}}
        folds = pd.factorize(clean["speaker"], sort=True)[0] % FOLDS[name]
        for fold, (fitting, augment) in product(range(sized(FOLDS[name], 1)), FITTINGS.items()):
            model, is_new = protovox.fit(clean[folds != fold], augment=augment), folds == fold
            keys = {"fitting": fitting, "corpus": name}
            for channel in channels:
                found += [keys | {"channel": channel} | row for row in batches(model, heard[channel][is_new])]
            adaptations += [each.assign(**keys) for each in adapting(model, heard["babble"][is_new])]
    if found:
        show_warnings(pd.DataFrame(found))
    print(pd.concat(adaptations).groupby(["fitting", "mix", "corpus"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
