"""How often the findings are right: on honest speaker splits, and on planted faults.

python benchmarks/findings.py measure records.jsonl    # about twenty minutes on one core
python benchmarks/findings.py report records.jsonl
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from planted import CORPORA, WITH_TEXT, altered, embedder, joined, of_speakers, whole, with_columns

from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.findings import all_checks, conclude
from protovox.evaluation.review import SpeechOptions
from protovox.evaluation.scores.distribution import frechet_distance
from protovox.evaluation.scores.similarity import Tally, tally

TINY_RUNS = ["measure records.jsonl --honest 1 --faulty 1"]
SIGNAL_FAULTS = (
    "noise at 10 dB",
    "noise at 20 dB",
    "low-pass at 3 kHz",
    "low-pass at 5 kHz",
    "hard clipping",
    "mild clipping",
)
HONEST = ("new speakers", "12 dB quieter")
UNNAMED = "new speakers, unnamed"
EXPECTED = {
    "labels shuffled": "off_label",
    "two classes swapped": "off_label",
    "all copied": "copied",
    "10% copied": "copied",
    "one take a class": "collapsed",
    "a missing class": "missing_class",
    "30% of labels shuffled": "off_label",
    "one class replaced by another": "off_label",
    "one voice": "collapsed",
    "resynthesised": "copied",
} | dict.fromkeys(SIGNAL_FAULTS, "unlike_real")
HARDER = (
    "30% of labels shuffled",
    "one class replaced by another",
    "one voice",
    "noise at 20 dB",
    "low-pass at 5 kHz",
    "mild clipping",
)
HARDER_ON_DIGITS = ("noise at 10 dB", "resynthesised")


def evaluator_of(real):
    """Realism encodes every clip again for each split, so `realism.py` counts its false alarms on fewer."""
    return Evaluator(real, embedder=embedder(), options=SpeechOptions(skip=frozenset(["realism", "prosody"])))


def record(evaluator, clips, rivals=False, **about):
    scored = evaluator.score(clips)
    evidence = {code: check.measure(scored) for code, check in all_checks().items()}
    diagnosis = conclude(scored, evidence)
    about |= {
        "strengths": {
            f"{code}: {e.name}": e.strength * (not e.cannot_fail) for code in evidence for e in evidence[code]
        },
        "findings": [finding.code for finding in diagnosis.findings],
        "undecided": list(diagnosis.undecided),
        "held_out_unit": scored.held_out.kind,
    }
    if rivals:
        standardise = scored.baseline.standardise
        about["frechet"] = frechet_distance(
            standardise(scored.clips.sampled), standardise(scored.real.content)
        )
        real_f1, f1 = Tally.held_out(scored.held_out, scored.peers).f1().value, tally(scored).f1().value
        assert real_f1 is not None and f1 is not None
        about["f1_drop"] = real_f1 - f1
    return about


def honest_splits(speakers, count, rng):
    """Distinct splits with 3 to 12 speakers a side; all of them if there are no more, and of three 1 or 2."""
    if len(speakers) <= 6:
        sides = [
            real for size in ([3] if len(speakers) == 6 else [1, 2]) for real in combinations(speakers, size)
        ]
        return [(real, sorted(set(speakers) - set(real))) for real in sides][:count]
    splits: set[tuple] = set()
    while len(splits) < count:
        order = rng.permutation(speakers)
        cut = rng.integers(3, min(12, len(order) - 3) + 1)
        others = rng.integers(3, min(12, len(order) - cut) + 1)
        splits.add((tuple(sorted(order[:cut])), tuple(sorted(order[cut : cut + others]))))
    return sorted(splits)


def honest_records(name, count, rng):
    clean = whole(name)
    for split, (real, new) in enumerate(honest_splits(clean.named_speakers, count, rng)):
        known = of_speakers(clean, real)
        if np.bincount(known.labels, minlength=len(known.classes)).min() < 3:
            continue  # `evaluate` refuses a class so small
        evaluator, clips = evaluator_of(known), of_speakers(clean, new)
        if len(clips.present) < len(clean.classes):
            continue  # `missing_class` would be no false alarm
        yield record(evaluator, clips, corpus=name, case=HONEST[0], split=split)
        if split % 10 == 0 and name in CORPORA:
            yield record(evaluator, altered(clips, HONEST[1]), corpus=name, case=HONEST[1], split=split)
        if split % 2 == 0 and len(real) > 1:  # against one voice, a set without names claims to have it
            unnamed = with_columns(of_speakers(clean, new), speaker=None, sentence=None)
            yield record(evaluator, unnamed, corpus=name, case=UNNAMED, split=split)


def label_faults(new, rng):
    labels = new.corpus.labels
    a, b = rng.choice(new.classes, 2, replace=False)
    some = np.where(rng.random(len(new)) < 0.3, rng.permutation(labels), labels)
    yield "labels shuffled", with_columns(new, label=rng.permutation(labels))
    yield "30% of labels shuffled", with_columns(new, label=some)
    yield (
        "two classes swapped",
        with_columns(new, label=np.where(labels == a, b, np.where(labels == b, a, labels))),
    )
    without = new.take(np.flatnonzero(labels != a))
    yield "a missing class", without
    rest = without.corpus.labels
    yield (
        "one class replaced by another",
        with_columns(without, label=np.where((rest == b) & (rng.random(len(rest)) < 0.5), a, rest)),
    )


def fault_records(name, count, rng):
    """At most ten speakers of a corpus are altered, which bounds the encoding."""
    clean = of_speakers(whole(name), whole(name).named_speakers[:10])
    if name == "fsdd":
        clean = clean.subset(np.arange(0, len(clean), 2))
    versions = {fault: altered(clean, fault) for fault in (*SIGNAL_FAULTS, "disguised", "resynthesised")}
    for split in range(count):
        order = rng.permutation(clean.named_speakers)
        cut = rng.integers(3, len(order) - 2)
        real, others = order[:cut], order[cut:][:4]
        evaluator, new = evaluator_of(of_speakers(clean, real)), of_speakers(clean, others)
        copies = with_columns(of_speakers(versions["disguised"], real), speaker=None, sentence=None)
        few = with_columns(copies.take(rng.permutation(len(copies))[: len(new) // 9]), speaker=others[0])
        takes = [rng.choice(np.flatnonzero(new.labels == label)) for label in new.present]
        repeated = altered(new.take(np.repeat(takes, 8)), "jittered")
        alone = of_speakers(new, others[:1])
        cases = {
            "no fault": new,
            **dict(label_faults(new, rng)),
            **{fault: of_speakers(versions[fault], others) for fault in SIGNAL_FAULTS},
            "all copied": copies,
            "10% copied": joined(new, few),
            "resynthesised": of_speakers(versions["resynthesised"], real),
            "one take a class": with_columns(repeated, speaker=None),
            "one voice": with_columns(alone, speaker=rng.choice(others, len(alone))),
        }
        if name == "fsdd":
            del cases["low-pass at 5 kHz"]  # it reaches only 4 kHz
        for case, clips in cases.items():
            yield record(evaluator, clips, rivals=True, corpus=name, case=case, split=split)


def held_out_findings(records, strengths):
    """Each corpus's findings under tolerances refitted on the others.

    Each check's tolerance is scaled by the factor, from 1/2 to 2, that finds the most faults of its kind less
    five times its false alarms; among equals, the middle one. A check without planted faults keeps its own.
    """
    found = pd.DataFrame(False, index=records.index, columns=list(all_checks()))
    factors = 2.0 ** np.linspace(-1, 1, 17)
    for name in set(records.corpus):
        known = records.corpus != name
        for check, values in strengths.items():
            code = check.split(":")[0]
            faulty = values[known & (records.case.map(EXPECTED) == code) & ~records.harder].to_numpy()
            honest = values[known & records.case.isin(HONEST)].to_numpy()
            factor = 1
            if code != "missing_class" and len(faulty):
                merit = np.array([np.mean(faulty >= f) - 5 * np.mean(honest >= f) for f in factors])
                factor = np.median(factors[merit == merit.max()])
            found.loc[~known, code] |= values[~known] >= factor
    return found.apply(lambda row: list(row.index[row]), axis=1)


def report(path):
    pd.set_option("display.width", 120, "display.max_columns", None)
    records = pd.read_json(path, lines=True)
    records["harder"] = records.case.isin(HARDER) | (
        records.case.isin(HARDER_ON_DIGITS) & (records.corpus == "fsdd")
    )
    records["held_out"] = held_out_findings(records, pd.DataFrame(list(records.strengths)).fillna(0))
    honest, quiet = (records[records.case == case].set_index(["corpus", "split"]) for case in HONEST)
    honest = honest.loc[quiet.index]
    groups = records[records.case.isin([HONEST[0], UNNAMED])].groupby(["case", "corpus"])
    alarms = groups[["findings", "held_out", "undecided"]].agg(lambda codes: sum(map(bool, codes)))
    print(
        "Honest splits with a finding or an undecided check:", alarms.assign(splits=groups.size()), sep="\n"
    )
    changed = (honest.findings != quiet.findings) | (honest.undecided != quiet.undecided)
    print(f"Verdicts changed by 12 dB less: {changed.sum()} of {len(honest)}\n")

    if "frechet" not in records:
        return
    worst = records[records.case == "no fault"].groupby("corpus")[["frechet", "f1_drop"]].max()
    faults = records[records.case.isin(list(EXPECTED))].copy()
    for column in ("findings", "held_out"):
        faults[column] = [
            EXPECTED[case] in codes for case, codes in zip(faults.case, faults[column], strict=True)
        ]
    for column in worst:  # a rival objects if the set scores worse than every faultless set of its corpus
        faults[column] = faults[column] > faults.corpus.map(worst[column])
    columns = ["findings", "held_out", "frechet", "f1_drop"]
    for grouping in (["harder", "case"], ["harder", "corpus"], ["harder"]):
        print(
            faults.groupby(grouping)[columns].sum().assign(cases=faults.groupby(grouping).size()), end="\n\n"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["measure", "report"])
    parser.add_argument("records", type=Path)
    parser.add_argument("--honest", type=int, default=100, help="honest splits of each corpus")
    parser.add_argument("--faulty", type=int, default=10, help="splits of each corpus for each fault")
    parser.add_argument("--corpora", nargs="+", default=[*CORPORA, *WITH_TEXT])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.action == "measure":
        with arguments.records.open("w") as file:
            for corpus in arguments.corpora:
                faulty = arguments.faulty * (corpus in CORPORA)
                for make, count in ((honest_records, arguments.honest), (fault_records, faulty))[
                    : 1 + bool(faulty)
                ]:
                    for each in make(corpus, count, np.random.default_rng(arguments.seed)):
                        print(json.dumps(each), file=file, flush=True)
    report(arguments.records)
