"""Realism against listeners, and on real speech that must not move it.

python benchmarks/realism.py listeners    # every score's rank correlation with ratings; about six CPU minutes
python benchmarks/realism.py controls     # false alarms, reversed speech and invariance; about ten

Settings were chosen on sc09 and on every other voice of yourtts. The other voices and matcha only report.
"""

import argparse
import hashlib

import numpy as np
import pandas as pd
from planted import CORPORA, WITH_TEXT, altered, embedder, of_speakers, whole, with_columns
from scipy.stats import spearmanr
from tiny import DATA, sized

import protovox
from protovox.evaluation.checks import unlike_real
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.findings import conclude
from protovox.evaluation.review import SpeechOptions
from protovox.evaluation.scores import realism_frames

TINY_RUNS = ["listeners --rated sc09", "controls --splits 1 --corpora fsdd"]
DRAWS = sized(2000, 20)
SET_CLIPS = sized(40, 10)  # at most, in a set of real speech
REAL_MOS = 5  # only the order counts, and real speech comes first


def manifest(name):
    rows = pd.read_csv(DATA / name / "metadata.csv", dtype={"speaker": str})
    for column in {"path", "reference"} & set(rows):
        rows[column] = [path and str(DATA / name / path) for path in rows[column].fillna("")]
    return rows


def rated_sets(name):
    """Return the real corpus, and the rated clips with their `mos`."""
    rows = manifest(name)
    if name == "matcha":
        return manifest("excerpts").query("speaker == 'LJ'"), rows.assign(mos=rows.system_mos)
    if name == "yourtts":
        return rows.query("system == 'real'"), rows.query("system not in ('real', 'reference')")
    rows = rows.groupby(["system", "label"]).head(sized(99, 3))
    rows = rows[rows.label.isin(rows.label.unique()[: sized(10, 2)])]
    rows = rows.assign(mos=rows.system_mos.fillna(REAL_MOS))
    return rows.query("system == 'real-a'"), rows.query("system != 'real-a'")


def correlation(scores, ratings, systems=None):
    """Spearman's correlation, with a bootstrap interval over clips, which are drawn within any systems."""
    scores, ratings, rng = np.asarray(scores), np.asarray(ratings), np.random.default_rng(0)
    if systems is None:
        draws = [
            (scores[rows], ratings[rows]) for rows in rng.integers(len(scores), size=(DRAWS, len(scores)))
        ]
    else:
        groups = [np.flatnonzero((systems == name) & np.isfinite(scores)) for name in np.unique(systems)]
        ratings = [ratings[rows].mean() for rows in groups]
        means = np.array([rng.choice(scores[rows], (DRAWS, len(rows))).mean(axis=1) for rows in groups])
        draws, scores = [(each, ratings) for each in means.T], [scores[rows].mean() for rows in groups]
    low, high = np.nanquantile([spearmanr(*draw)[0] for draw in draws], [0.025, 0.975])
    return f"{spearmanr(scores, ratings)[0]:.2f} [{low:.2f}, {high:.2f}]"


def listeners(name):
    real, rated = rated_sets(name)
    result = protovox.evaluate(real, dict(iter(rated.groupby("system"))), skip="prosody")
    clips = result.clips.query("role == 'candidate'").merge(rated[["path", "mos"]], on="path")
    systems = pd.DataFrame(
        {
            "mos": clips.mos[clips.set == each.name].mean(),
            "realism": each.realism.score.value,
            "low": each.realism.score.low,
            "high": each.realism.score.high,
            "novelty": each.diversity.novelty.value,
            "frechet": each.distribution["frechet"].value,
            "wer": each.words and each.words.wer.value,
            "speaker_similarity": each.voice and each.voice.similarity.value,
            "unlike_real": any(finding.code == "unlike_real" for finding in each.findings),
        }
        for each in result.candidates
    ).set_index(pd.Index([each.name for each in result.candidates]))
    print(f"\n{name}", systems.sort_values("mos").round(3).to_string(), sep="\n")
    signs = {"realism": 1, "novelty": -1, "frechet": -1, "wer": -1, "speaker_similarity": 1}
    for score, sign in signs.items():
        if systems[score].notna().all():
            print(f"over systems, {score}: {spearmanr(sign * systems[score], systems.mos)[0]:.2f}")
    print("over systems, realism:", correlation(clips.realism, clips.mos, clips.set.to_numpy()))
    if name == "yourtts":
        chosen = clips.speaker.isin(sorted(set(clips.speaker))[::2])
        for title, part in (("all", clips), ("chosen on", clips[chosen]), ("held out", clips[~chosen])):
            for score, sign in (("realism", 1), ("nearest_real_distance", -1), ("speaker_similarity", 1)):
                print(f"by clip, {title}, {score}:", correlation(sign * part[score], part.mos))


def remember_frames():
    """Encode each clip once for all splits. That changes no score, and saves most of the time."""
    encode, known = realism_frames.encode_frames, {}

    def remembered(encoder, clips):
        keys = [hashlib.sha256(np.ascontiguousarray(clip).data).digest() for clip in clips]
        new = {key: clip for key, clip in zip(keys, clips, strict=True) if key not in known}
        found = list(encode(encoder, list(new.values())))
        known.update({key: [window for n, window in found if n == at] for at, key in enumerate(new)})
        return [(number, window) for number, key in enumerate(keys) for window in known[key]]

    realism_frames.encode_frames = remembered


def judge(evaluator, clips, **about):
    scored = evaluator.score(clips)
    evidence = unlike_real.measure(scored)
    diagnosis = conclude(scored, {"unlike_real": evidence})
    own = [each for each in evidence if each.name in ("realism", "direction") and not each.cannot_fail]
    strength = max((each.strength for each in own), default=0)
    outcome: dict = {"by_realism": strength >= 1, "unlike_real": bool(diagnosis.findings)}
    outcome |= {"doubted": bool(scored.realism.doubt), "strength": strength}
    return about | outcome | {"realism": scored.realism.values.mean()}


def controls(name, splits, rng):
    """Yield a record for each set of real speech. Every other split by speaker also divides the sentences."""
    clean = whole(name)
    if len(clean) > 400:
        clean = clean.subset(np.sort(rng.permutation(len(clean))[:360]))
    said = clean.corpus.labels if name == "fsdd" else clean.corpus.column("sentence")
    if name == "emodb":  # its manifest names no sentences, but its files do
        said = np.array([path[-9:-6] for path in clean.corpus.column("path")])
    options = SpeechOptions(skip=frozenset(["words", "prosody"]))

    def some(rows):
        return clean.take(np.sort(rng.permutation(np.flatnonzero(rows))[:SET_CLIPS]))

    for split in range(splits):
        order = rng.permutation(clean.named_speakers)
        cut = rng.integers(3, min(12, len(order) - 3) + 1) if len(order) >= 6 else rng.integers(1, len(order))
        old, new = (
            np.isin(clean.speakers, side) for side in (order[:cut], order[cut:][: rng.integers(3, 13)])
        )
        known = np.isin(said, rng.permutation(np.unique(said))[::2]) | (split % 2 == 0)
        real = clean.subset(np.flatnonzero(old & known))
        if split % 2 or np.bincount(real.labels, minlength=len(real.classes)).min() < 3:
            real = real.without_labels()
        evaluator = Evaluator(real, embedder=embedder(), options=options)
        if split % 2:
            unnamed = with_columns(some(new & ~known), sentence=None, text=None)
            sets = {"new voices, new sentences": unnamed, "own voices, new sentences": some(old & ~known)}
        else:
            sets = {"new voices": some(new)}
        if split < 2:
            backwards = altered(
                of_speakers(clean, order[cut:]).take(rng.permutation(sum(new))[:20]), "reversed"
            )
            sets["reversed"] = with_columns(backwards, sentence=None, text=None)
        for case, clips in sets.items():
            if len(clips) >= 3:
                yield judge(evaluator, clips, corpus=name, case=case)


def report(records):
    groups = pd.DataFrame(records).groupby(["case", "corpus"])
    table = groups[["by_realism", "unlike_real", "doubted"]].sum().assign(sets=groups.size())
    table = table.join(groups.realism.agg(["mean", "std", "min"])).assign(strongest=groups.strength.max())
    print(table.round(2).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["listeners", "controls"])
    parser.add_argument("--rated", nargs="+", default=["sc09", "matcha", "yourtts"])
    parser.add_argument("--corpora", nargs="+", default=[*CORPORA, *WITH_TEXT])
    parser.add_argument("--splits", type=int, default=20, help="of each corpus")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.action == "listeners":
        for rated_name in arguments.rated:
            listeners(rated_name)
    else:
        remember_frames()
        for corpus in arguments.corpora:
            report(list(controls(corpus, arguments.splits, np.random.default_rng(arguments.seed))))
