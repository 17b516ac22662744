"""Pitch against Praat, the warnings on real and on altered speech, and predicted ratings on YourTTS.

pip install praat-parselmouth
python benchmarks/prosody.py [pitch] [alarms] [planted] [ratings]
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
from tiny import DATA, sized

from protovox.audio.clip import RATE
from protovox.audio.measures import long_term_spectrum
from protovox.audio.prosody import measure_prosody
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.evaluation.clipset import UNLABELLED, ClipSet, Encoded
from protovox.evaluation.scores.prosody import compare_prosody
from protovox.evaluation.scores.ratings import rate_sets

TINY_RUNS = ["pitch alarms planted ratings"]
ENCODER = sized(None, lambda samples: long_term_spectrum(np.asarray(samples)).ravel())
WARNINGS = ["monotonous", "ignores_label", "wrong_loudness"]


@cache
def corpus(name):
    whole = load_corpus(DATA / name / "metadata.csv", labelled=None)
    if name == "esd":
        whole = whole.take(np.flatnonzero(whole.column("system") == "real"))
    return screen([whole])[0]


def pitch():
    import parselmouth

    print("| corpus | clips | within a semitone of Praat | median error | of the range | ms/s | Praat's |")
    for name in sized(["emodb", "speechocean", "ravdess", "esd"], ["emodb"]):
        errors, seconds = [], np.zeros(3)
        for _, samples in corpus(name).waveforms():
            start, ours, middle = time.process_time(), measure_prosody(samples), time.process_time()
            hertz = parselmouth.Sound(samples, RATE).to_pitch().selected_array["frequency"]
            seconds += middle - start, time.process_time() - middle, len(samples) / RATE
            low, median, high = 12 * np.log2(np.quantile(hertz[hertz > 0], [0.1, 0.5, 0.9]))
            errors.append(np.abs([12 * np.log2(ours.f0_hz) - median, ours.f0_range_st - (high - low)]))
        typical, cost = np.nanmedian(errors, axis=0), 1000 * seconds[:2] / seconds[2]
        figures = " | ".join(f"{figure:.2f}" for figure in (*typical, *cost))
        print(f"| {name} | {len(errors)} | {np.mean(np.array(errors)[:, 0] < 1):.1%} | {figures} |")


@cache
def measured(name):
    """The corpus with its prosody. Its speakers are named, so it needs no embeddings."""
    clips = dict(corpus(name).map_audio(measure_prosody))
    prosody = np.array([clips[row] for row in range(len(clips))])
    return Encoded(corpus(name), Embeddings(np.zeros((len(clips), 1, 1), np.float32)), prosody=prosody)


def warnings(own, real, classes):
    own, real = (ClipSet(each, classes, 0, False) for each in (own, real))
    found = compare_prosody(own, real, np.flatnonzero(np.isin(real.labels, own.present)))
    assert found
    return found.warnings


def alarms():
    """Real speakers as the candidates, against the rest of their corpus or against another corpus."""
    rng, counts = np.random.default_rng(0), defaultdict[str, Counter](Counter)
    for name in sized(["ravdess", "emodb", "esd", "fsdd", "speechocean", "excerpts"], ["emodb"]):
        whole = measured(name)
        speakers, classes = whole.corpus.distinct("speaker"), whole.corpus.classes or UNLABELLED
        groups = [[each] for each in speakers]
        groups += [
            rng.choice(speakers, 3, replace=False).tolist() for _ in range(sized(20, 1) * (len(speakers) > 5))
        ]
        for group in groups:
            own = np.isin(whole.corpus.column("speaker"), group)
            choices = [own]
            if len(classes) > 2:  # a system may make only some of the classes
                choices.append(own & np.isin(whole.corpus.labels, rng.choice(classes, 2, replace=False)))
            for rows in map(np.flatnonzero, choices):
                if len(rows):
                    found = warnings(whole.take(rows), whole.take(np.flatnonzero(~own)), classes)
                    counts[name].update(["sets", *found])
    for name, other in permutations(sized(["ravdess", "emodb", "fsdd", "speechocean", "excerpts"], []), 2):
        own, real = measured(name), measured(other)
        shared = sorted(set(own.corpus.classes) & set(real.corpus.classes)) or UNLABELLED
        own, real = (
            each.take(np.flatnonzero(np.isin(each.corpus.labels, shared) | (shared == UNLABELLED)))
            for each in (own, real)
        )
        for speaker in own.corpus.distinct("speaker")[:10]:
            rows = np.flatnonzero(own.corpus.column("speaker") == speaker)
            counts["against another corpus"].update(["sets", *warnings(own.take(rows), real, shared)])
    show(counts)


def monotone(samples):
    """Resynthesise a clip with Praat's PSOLA, at its own median pitch throughout."""
    from parselmouth import Sound, praat

    flat = praat.call(Sound(samples, RATE), "Change gender", 75, 600, 1, 0, 0, 1)
    return measure_prosody(flat.values[0].astype(np.float32))


def planted():
    """How often a warning is given where it is due, for three speakers against the rest of their corpus."""
    rng, counts = np.random.default_rng(0), defaultdict[str, Counter](Counter)
    for name in sized(["emodb", "ravdess"], ["emodb"]):
        whole = measured(name)
        speakers, classes = whole.corpus.column("speaker"), whole.corpus.classes
        for group in rng.permutation(np.unique(speakers))[: sized(9, 3)].reshape(-1, 3):
            own, real = (
                whole.take(np.flatnonzero(np.isin(speakers, group) == side)) for side in (True, False)
            )
            flat = dict(own.corpus.map_audio(monotone))
            quiet = own.prosody - 25 * np.outer(own.corpus.labels == "anger", [0, 0, 1, 0, 0])
            calm = np.flatnonzero(np.isin(own.corpus.labels, ["neutral", "calm"]))
            one_delivery = own.take(calm)
            one_delivery.corpus.table["label"] = rng.permutation(np.resize(classes, len(calm)))
            cases = {
                "monotonous": replace(own, prosody=np.array([flat[row] for row in range(len(own))])),
                "ignores_label": one_delivery,
                "wrong_loudness": replace(own, prosody=quiet),
            }
            counts[name].update(
                ["sets", *(code for code, case in cases.items() if code in warnings(case, real, classes))]
            )
    show(counts)


def show(counts):
    print(pd.DataFrame(counts).T.reindex(columns=["sets", *WARNINGS]).fillna(0).astype(int))


def ratings():
    """Hide most of the listeners' ratings of the cloned clips, and compare the predictions with them."""
    rng, whole = np.random.default_rng(0), load_corpus(DATA / "yourtts/metadata.csv", labelled=None)
    cloned = ~np.isin(whole.column("system"), ["real", "reference"])
    for kind, wanted in (("cloned", cloned), ("cloned and real", whole.column("mos") != ""))[: sized(2, 1)]:
        part = whole.take(np.flatnonzero(wanted)[:: sized(1, 5)])
        encoded, systems = Encoded(part, Embedder([part], ENCODER, "cpu")(part)), part.column("system")
        truth, rows = (
            part.column("mos").astype(float),
            [np.flatnonzero(systems == each) for each in sorted(set(systems))],
        )
        for share in sized([0.25, 0.5, 0.99], [0.9]):
            results = defaultdict[str, list](list)
            for _ in range(sized(20, 1) if share < 0.99 else 1):
                hidden = rng.permutation(len(part)) >= share * len(part)
                sets = [ClipSet(encoded.take(own), UNLABELLED, 0, False) for own in rows]
                for clips, own in zip(sets, rows, strict=True):
                    clips.corpus.table.loc[hidden[own], "mos"] = ""
                rated = rate_sets("mos", sets, [pd.DataFrame(index=own) for own in rows])
                assert rated.model
                results["used"].append(rated.model.used)
                results["cross-validated"].append(rated.model.spearman.value)
                if rated.model.used and share < 0.99:
                    order, predicted = np.concatenate(rows), np.concatenate(rated.predicted)
                    pairs = pd.DataFrame({"a": predicted, "b": truth[order]})[hidden[order]]
                    results["on the hidden clips"].append(pairs.corr("spearman").a.b)
                    for result, own in zip(rated.results, rows, strict=True):
                        assert result
                        mean, actual = result.partly_predicted_mean, truth[own].mean()
                        results["covered"].append(mean.low is not None and mean.low <= actual <= mean.high)
                        results["error of the mean"].append(abs(mean.value - actual))
                        results["of the rated mean"].append(abs(result.rated_mean.value - actual))
            print(
                f"{kind}, {share:.0%} rated:",
                *(f"{key} {np.mean(each):.3f};" for key, each in results.items()),
            )
        print(rated.model and rated.model.summary)


if __name__ == "__main__":
    for part in (pitch, alarms, planted, ratings):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
