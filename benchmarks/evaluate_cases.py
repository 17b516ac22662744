"""`evaluate` and `select` on real speech: scores, leakage, second takes, selection, ratings."""

import numpy as np
from planted import altered, joined, of_speakers, whole, with_columns
from tiny import sized

import protovox
from protovox.evaluation.clip_table import real_rows
from protovox.evaluation.findings import diagnose
from protovox.evaluation.judge import Judge
from protovox.evaluation.scores.plausibility import Extra
from protovox.evaluation.scores.ratings import measure_ratings
from protovox.evaluation.selection import choose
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
        show(f"{each.name}: F1", each.similarity.f1)
        show(f"{each.name}: novelty", each.diversity.novelty)
        show(f"{each.name}: spread", each.diversity.spread)


def leakage():
    print("RAVDESS: actors 01 to 04 as real; gain with all real clips")
    ravdess = whole("ravdess")
    real, unmarked = of_speakers(ravdess, ravdess.named_speakers[:4]), {"speaker": None, "sentence": None}
    shifted = altered(real, "time-shifted")
    second = is_second_take(real)
    first, takes = real.take(np.flatnonzero(~second)), altered(real.take(np.flatnonzero(second)), "clean")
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
        judge = Judge(reference)
        trial, extra, _ = judge.trial(judge.score(clips))
        for size in trial.sizes if name == "exact copies" else [None]:
            show(f"{name}{f', {size} a class' if size else ''}", trial.gain(extra, size).estimate())
    everything = [np.arange(len(real))] * len(trial.protocol.splits)
    leaky = Extra(shifted.content, shifted.labels, shifted.cases, extra.made_from, everything)
    show("time-shifted copies, all kept in training", trial.gain(leaky, None).estimate())


def is_second_take(clips):
    return clips.corpus.table.path.str[-10:-8].to_numpy() == "02"


def second_takes():
    print("RAVDESS: all second takes against all first takes")
    ravdess = whole("ravdess")
    first, second = (
        ravdess.take(np.flatnonzero(is_second_take(ravdess) == which)) for which in (False, True)
    )
    diagnosis = diagnose(Judge(first).score(second))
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
        wrong = new.take(rows[GOOD : GOOD + bad])
        classes = len(digits.classes)
        wrong = with_columns(
            wrong, label=((wrong.labels + rng.integers(1, classes, bad)) % classes).astype(str)
        )
        copies = altered(real.take(rng.permutation(len(real))[:bad]), "disguised")
        kept = choose(Judge(real), joined(new.take(rows[:GOOD]), wrong, copies)).reasons == ""
        precision, recall = kept[:GOOD].sum() / kept.sum(), kept[:GOOD].mean()
        print(f"  {', '.join(order[:3]):28} precision {precision:.3f}, recall {recall:.3f}")


def ratings():
    print("EmoDB: rank correlation of held-out clip scores with the listening test")
    emodb = whole("emodb")
    scores = real_rows(Judge(emodb).reference)["score"].to_numpy()
    for column in ("listeners_recognised", "listeners_natural"):
        found = measure_ratings(emodb, scores, column)
        assert found
        show(column, found.spearman)


if __name__ == "__main__":
    for case in (emodb_scores, leakage, second_takes, selection, ratings):
        case()
