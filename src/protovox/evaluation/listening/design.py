"""Which clips listeners hear, and what each is compared with."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.errors import InputError
from protovox.evaluation.listening.report_clips import ReportClips
from protovox.stats.scores import Codes, encode
from protovox.text import counted, listed

PLAYS = 100  # clips heard by default, references included; with sentences, about a quarter of an hour
LEAST_CLIPS, MOST_CLIPS = 6, 30  # of each system, by default
MOST_CHOICES = 20  # labels that a listener can keep in view


@dataclass(frozen=True, eq=False)
class Design:
    """The clips of a test. Every listener hears all of them."""

    trials: pd.DataFrame  # rows of `ReportClips.clips`, with `round`: a round has one clip of each system
    references: pd.DataFrame  # for speaker similarity, a row for each trial; otherwise empty
    choices: list[str]  # for the choice of label
    notes: list[str]


def design_test(report: ReportClips, question: str, clips: int | None, rng: np.random.Generator) -> Design:
    """Choose `clips` clips of each system and of real speech, from those that suit the question."""
    suitable, choices = report.clips, []
    if question == "label":
        suitable = suitable[suitable["label"] != ""]
        choices = sorted(set(suitable["label"]))
        if not 2 <= len(choices) <= MOST_CHOICES:
            raise InputError(
                f"Listeners can choose among 2 to {MOST_CHOICES} labels, but the report has {len(choices)}. "
                "Run `protovox evaluate` with --label or --classes, or ask another --question."
            )
    elif question == "similarity":
        suitable = _with_target_voice(report)
    notes = _left_out(report.clips, suitable, question)
    generated = suitable[suitable["role"] != "real"]
    sizes = generated["system"].value_counts()
    clips = min(clips or _default_size(sizes, PLAYS // 2 if question == "similarity" else PLAYS), sizes.max())
    trials = _balanced(
        generated, _anchors(suitable[suitable["role"] == "real"], generated, clips), clips, rng
    )
    counts = trials["system"].value_counts()
    if len(short := counts[counts < clips]):
        notes.append(
            f"Fewer than {clips} clips suit the test in {listed(short.index)}, so all of them are used."
        )
    references = _references(trials, report.clips, rng) if question == "similarity" else trials[:0]
    return Design(trials, references, choices, notes)


def _default_size(sizes: pd.Series, trials: int) -> int:
    """Systems get equally many clips, unless one has very few."""
    return max(LEAST_CLIPS, min(trials // (len(sizes) + 1), MOST_CLIPS, sizes.min()))


def _left_out(clips: pd.DataFrame, suitable: pd.DataFrame, question: str) -> list[str]:
    need = "a label" if question == "label" else "a `reference`, or a `speaker` that the real corpus has"
    if (suitable["role"] == "real").all():
        raise InputError(
            f"No generated clip in the report has {need}. Add that column and run `protovox evaluate` "
            "again, or ask another --question."
        )
    absent = clips[~clips["system"].isin(suitable["system"])].drop_duplicates("system")
    systems, notes = absent.loc[absent["role"] != "real", "system"], []
    if len(systems):
        notes.append(
            f"Left out {counted(len(systems), 'system')} with no clip that has {need}: {listed(systems)}."
        )
    if len(systems) < len(absent):
        notes.append("No real clip suits this question, so the test has no hidden anchors.")
    return notes


def _with_target_voice(report: ReportClips) -> pd.DataFrame:
    """Keep the clips that have a voice to be compared with. `target` is that real speaker, if any."""
    clips = report.clips.assign(target="the real voice" if report.one_voice else report.clips["speaker"])
    is_real, is_named = clips["role"] == "real", clips["target"] != ""
    others = clips["target"].map(clips.loc[is_real & is_named, "target"].value_counts()).fillna(0) - is_real
    clips["reference"] = clips["reference"].where(clips["reference"] != clips["path"], "")
    return clips[(clips["reference"] != "") | (others > 0)]


def _anchors(real: pd.DataFrame, generated: pd.DataFrame, clips: int) -> pd.DataFrame:
    """Real clips stay hidden best if they are no prompts, and have the systems' classes and voices."""
    for wanted in (
        ~real["path"].isin(generated["reference"]),
        real["label"].isin(generated["label"]),
        real["speaker"].isin(generated["speaker"]),
    ):
        if wanted[real.index].sum() >= clips:
            real = real[wanted[real.index]]
    return real


def _balanced(
    generated: pd.DataFrame, real: pd.DataFrame, clips: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Let the systems take turns to pick a clip.

    Each evens out its own classes, speakers and sentences, in that order. Among equals it takes what the
    other systems have picked or can pick, so that comparisons are paired.
    """
    pool = pd.concat([generated, real])
    label, speaker, sentence, voice_and_class, item = (
        pool.groupby(names).ngroup().to_numpy()
        for names in ("label", "speaker", "sentence", ["speaker", "label"], ["sentence", "speaker", "label"])
    )
    system = encode(pool["system"].to_numpy())
    sentence_offered, item_offered = (
        _systems_with(codes, system, len(generated)) for codes in (sentence, item)
    )
    left = {code: rng.permutation(np.flatnonzero(system == code)) for code in pd.unique(system)}
    picks: dict[int, list[int]] = {code: [] for code in left}
    for _ in range(clips):
        for code, own in picks.items():
            if len(rows := left[code]):
                everyones = [row for rows_of_one in picks.values() for row in rows_of_one]
                for codes, counted_rows, sign in (
                    (label, own, 1),
                    (speaker, own, 1),
                    (sentence, own, 1),
                    (sentence, everyones, -1),
                    (sentence_offered, None, -1),
                    (item, everyones, -1),
                    (item_offered, None, -1),
                    (voice_and_class, own, 1),
                ):
                    cost = sign * (
                        codes[rows] if counted_rows is None else _times(codes, counted_rows)[codes[rows]]
                    )
                    rows = rows[cost == cost.min()]
                own.append(rows[0])
                left[code] = left[code][left[code] != rows[0]]
    return pd.concat(
        pool.iloc[own].assign(round=rounds) for own, rounds in _rounds(picks.values(), clips, rng)
    )


def _times(codes: Codes, rows: list[int]) -> Codes:
    return np.bincount(codes[rows], minlength=codes.max() + 1)


def _systems_with(codes: Codes, system: Codes, generated: int) -> Codes:
    """Count, for each row, the systems that have its code among the first `generated` rows."""
    pairs = np.unique(np.stack([codes, system])[:, :generated], axis=1)
    return np.bincount(pairs[0], minlength=codes.max() + 1)[codes]


def _rounds(
    picks: Iterable[list[int]], clips: int, rng: np.random.Generator
) -> list[tuple[list[int], Codes]]:
    """Shift each system's picks by its own amount, as in a Latin square, so that a round's sentences vary."""
    picks = list(picks)
    shifts = rng.permutation(len(picks))
    return [(own, (np.arange(len(own)) + shift) % clips) for own, shift in zip(picks, shifts, strict=True)]


def _references(trials: pd.DataFrame, clips: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Give each trial its own prompt, or else a real clip of its speaker that is the same for all systems.

    The index is the reference's row in the report, or -1 for a prompt that is not in it.
    """
    real = clips[clips["role"] == "real"].sample(frac=1, random_state=rng)
    real = real.assign(rated=real.index.isin(trials.index), said=real["sentence"].isin(trials["sentence"]))
    whole = clips[(clips["start"] == "") & (clips["end"] == "")].drop_duplicates("path")
    row_of_path = pd.Series(whole.index, whole["path"])
    prompts = trials[(trials["reference"] != "") & (trials["target"] != "")].groupby("target")["reference"]
    prompts_of = prompts.agg(lambda paths: list(dict.fromkeys(paths)))
    references = []
    for row, trial in trials.iterrows():
        path = trial["reference"]
        if not path and trial["role"] == "real":  # with a reference of its own, an anchor would stand out
            shared = [each for each in prompts_of.get(trial["target"], []) if each != trial["path"]]
            path = shared[rng.integers(len(shared))] if shared else ""
        if path:
            references.append(pd.Series({"path": path}, name=row_of_path.get(path, -1)))
            continue
        own = real[real["speaker"] == trial["target"]] if trial["target"] in set(real["speaker"]) else real
        own = own.drop(row, errors="ignore").assign(
            other_class=lambda rows, t=trial: rows["label"] != t["label"]
        )
        references.append(own.sort_values(["rated", "other_class", "said"], kind="stable").iloc[0])
    return pd.DataFrame(references).reindex(columns=clips.columns).astype(object).fillna("")
