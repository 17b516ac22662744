"""`evaluate` and `select` on real speech: scores, leakage, second takes, selection, ratings."""

from dataclasses import replace

import numpy as np
from planted import altered, joined, of_speakers, whole, with_columns
from tiny import sized

import protovox
from protovox.evaluation.clip_table import real_rows
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.findings import diagnose
from protovox.evaluation.scores.plausibility import AddedClips
from protovox.evaluation.scores.protocol import candidate_folds
from protovox.evaluation.scores.ratings import measure_ratings
from protovox.evaluation.selection import find_rejections
from protovox.terminal import interval, number

TINY_RUNS = [""]
GOOD = sized(200, 16)  # clips in the pool for `select`, which has half as many of each fault


def show(name, estimate):
    print(f"  {name:48} {number(estimate.value):>5}  ({interval(estimate)})")


def emodb_scores():
    print("EmoDB: six speakers as real, four as the set")
    real, new = (
        of_speakers(whole("emodb"), each.split()).corpus.table
        for each in ("03 08 09 10 11 13", "12 14 15 16")
    )
    shuffled = new.assign(label=np.random.default_rng(0).permutation(new.label))
    for each in protovox.evaluate(real, {"new speakers": new, "labels shuffled": shuffled}).candidates:
        assert each.similarity
        show(f"{each.name}: F1", each.similarity.f1)
        show(f"{each.name}: novelty", each.diversity.novelty)
        show(f"{each.name}: spread", each.diversity.spread)


def leakage():
    print("RAVDESS: actors 01 to 04 as real; gain with all real clips")
    ravdess = whole("ravdess")
    real, unmarked = of_speakers(ravdess, ravdess.named_speakers[:4]), {"speaker": None, "sentence": None}
    shifted = altered(real, "time-shifted")
    second = is_second_take(real)
    first, takes = real.subset(np.flatnonzero(~second)), altered(real.take(np.flatnonzero(second)), "clean")
    cases = {
        "time-shifted copies, speakers given": (real, shifted),
        "time-shifted copies, nothing given": (real, with_columns(shifted, **unmarked)),
        "second takes, speakers given": (first, takes),
        "second takes, nothing given": (first, with_columns(takes, **unmarked)),
        "eight new actors": (real, of_speakers(ravdess, ravdess.named_speakers[4:12])),
        "eight new actors, nothing given": (
            real,
            with_columns(of_speakers(ravdess, ravdess.named_speakers[4:12]), **unmarked),
        ),
        "exact copies": (real, with_columns(altered(real, "clean"), **unmarked)),
    }
    for name, (reference, clips) in cases.items():
        evaluator = Evaluator(reference)
        test = evaluator.training_test(scored := evaluator.score(clips))
        added = AddedClips.of(scored, candidate_folds(test.protocol, scored))
        for size in test.sizes if name == "exact copies" else [None]:
            show(f"{name}{f', {size} a class' if size else ''}", test.gain(added, size).estimate())
    everything = [np.arange(len(real))] * len(test.protocol.splits)
    leaky = replace(AddedClips.of(evaluator.score(shifted), []), allowed=everything)
    show("time-shifted copies, all kept in training", test.gain(leaky, None).estimate())


def is_second_take(clips):
    return clips.corpus.table.path.str[-10:-8].to_numpy() == "02"


def second_takes():
    print("RAVDESS: all second takes against all first takes")
    ravdess = whole("ravdess")
    first, second = (
        ravdess.subset(np.flatnonzero(is_second_take(ravdess) == which)) for which in (False, True)
    )
    diagnosis = diagnose(Evaluator(first).score(second))
    print(
        f"  findings: {[finding.message for finding in diagnosis.findings]}; undecided: {diagnosis.undecided}"
    )


def selection():
    bad = GOOD // 2
    print(f"Digits: three speakers as real; {GOOD} good clips, {bad} wrong labels and {bad} disguised copies")
    digits, rng = whole("fsdd"), np.random.default_rng(1)
    for _ in range(sized(5, 1)):
        order = rng.permutation(digits.named_speakers)
        real, new = of_speakers(digits, order[:3]), of_speakers(digits, order[3:])
        rows = rng.permutation(len(new))
        wrong = new.subset(rows[GOOD : GOOD + bad])
        classes = len(digits.classes)
        wrong = with_columns(
            wrong, label=((wrong.labels + rng.integers(1, classes, bad)) % classes).astype(str)
        )
        copies = altered(real.take(rng.permutation(len(real))[:bad]), "disguised")
        plain, by_classifier = find_rejections(
            Evaluator(real).score(joined(new.take(rows[:GOOD]), wrong, copies))
        )
        kept = ~np.any([rejected for rejected, *_ in plain + by_classifier], axis=0)
        precision, recall = kept[:GOOD].sum() / kept.sum(), kept[:GOOD].mean()
        print(f"  {', '.join(order[:3]):28} precision {precision:.3f}, recall {recall:.3f}")


def ratings():
    print("EmoDB: rank correlation of held-out clip scores with the listening test")
    emodb = whole("emodb")
    table = real_rows(Evaluator(emodb).baseline)
    for column in ("listeners_recognised", "listeners_natural"):
        found = measure_ratings(emodb, table, emodb.corpus.column(column).astype(float), column)
        show(column, found.spearman)


if __name__ == "__main__":
    for case in (emodb_scores, leakage, second_takes, selection, ratings):
        case()
