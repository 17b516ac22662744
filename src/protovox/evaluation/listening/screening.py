"""Which listeners were careless. No rule looks at which system a listener preferred over another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from protovox.terminal import known, number

LEAST_ANSWERS = 10  # from which a listener's pattern can be judged
LEAST_PANEL = 3  # listeners, for one to be compared with the others
STRAIGHT_SHARE = 0.95  # of answers that are the same
HASTY_S = 0.2  # from the end of a clip to the answer, which is about the time of a mere reflex
LOW_AGREEMENT = 0.25  # correlation with the other listeners' mean
CLEAR_LEAD = 0.5  # of real speech over generated speech, in points
CLEAR_ACCURACY = 0.25  # on real speech, above chance
STANDARD_ERRORS = 2.5  # by which a listener must fall short of the others


@dataclass(frozen=True)
class Listener:
    """How one listener answered. `flags` maps a rule's code to its finding, in plain words."""

    name: str
    answers: int
    agreement: float | None  # correlation with the other listeners' mean answers
    reaction_s: float | None  # median time from the end of a clip to the answer
    flags: dict[str, str]
    used: bool

    @property
    def findings(self) -> str:
        """All that the listener was flagged for, as the rest of a sentence."""
        return ", and ".join(self.flags.values())


def screen_listeners(
    responses: pd.DataFrame, names: list[str], trials: int, has_scale: bool
) -> list[Listener]:
    """Flag listeners as `unfinished`, or for `straight_lining`, `anchors`, `disagreement` or `speed`."""
    own = {name: responses[responses["listener"] == name] for name in names}
    flags = {name: _own_flags(rows, trials) for name, rows in own.items()}
    panel = {name: rows for name, rows in own.items() if not flags[name] and len(rows) >= LEAST_ANSWERS}
    agreement = _agreement(panel, has_scale)
    if len(panel) >= LEAST_PANEL:
        chance = None if has_scale else 1 / len({*responses["label"], *responses["answer"]})
        for name, finding in _anchor_flags(panel, chance).items():
            flags[name]["anchors"] = finding
        for name, value in agreement.items():
            typical = _median_of_others(agreement, name)
            shortfall = _fisher(typical) - _fisher(value)
            if value < LOW_AGREEMENT <= typical and shortfall > STANDARD_ERRORS / np.sqrt(
                len(panel[name]) - 3
            ):
                flags[name]["disagreement"] = (
                    f"agreed with the others at r = {number(value)}, where {number(typical)} is typical"
                )
    listeners = []
    for name, rows in own.items():
        reaction, value = float(rows["reaction_s"].median()), agreement.get(name, np.nan)
        listener = Listener(
            name, len(rows), value if known(value) else None, reaction, flags[name], not flags[name]
        )
        if reaction < HASTY_S:  # an attentive listener can decide during the clip, so speed alone is no cause
            haste = {"speed": f"mostly answered within {HASTY_S} s of a clip's end"}
            is_random = len(panel) >= LEAST_PANEL and value < LOW_AGREEMENT
            listener = replace(listener, flags=listener.flags | haste, used=listener.used and not is_random)
        listeners.append(listener)
    return listeners


def _own_flags(rows: pd.DataFrame, trials: int) -> dict[str, str]:
    if 2 * len(rows) < trials:
        return {"unfinished": f"answered only {len(rows)} of {trials} questions"}
    same = rows["answer"].value_counts().max()
    if len(rows) >= LEAST_ANSWERS and same >= STRAIGHT_SHARE * len(rows):
        return {"straight_lining": f"gave the same answer to {same} of {len(rows)} questions"}
    return {}


def _agreement(panel: Mapping[str, pd.DataFrame], has_scale: bool) -> dict[str, float]:
    """Correlate each listener's answers with the others' mean. A choice of label is a one-hot vector."""
    if len(panel) < 2:
        return {}
    rows = pd.concat(panel.values())
    answers = (rows[["score"]] if has_scale else pd.get_dummies(rows["answer"])).astype(float)
    by_clip = answers.groupby(rows["clip"])
    others = (by_clip.transform("sum") - answers) / (by_clip.transform("count") - 1).replace(0, np.nan)
    agreement = {}
    for name, own in panel.items():
        shared = others.loc[own.index].dropna()
        first, second = ((each - each.mean()).to_numpy() for each in (answers.loc[shared.index], shared))
        scale = np.sqrt((first**2).sum() * (second**2).sum())
        agreement[name] = float((first * second).sum() / scale) if scale > 1e-9 else np.nan
    return agreement


def _anchor_flags(panel: Mapping[str, pd.DataFrame], chance: float | None) -> dict[str, str]:
    """Flag those to whom real speech was no better than generated speech, or than guessing.

    Good systems can beat real recordings, so this counts only where the others heard a clear lead.
    """
    leads, errors = {}, {}
    for name, rows in panel.items():
        real, generated = (rows.loc[(rows["role"] == "real") == side, "score"] for side in (True, False))
        if chance is None:
            leads[name], errors[name] = real.mean() - generated.mean(), np.hypot(real.sem(), generated.sem())
        else:
            leads[name], errors[name] = (
                real.mean() - chance,
                np.sqrt(chance * (1 - chance) / max(len(real), 1)),
            )
    flags = {}
    for name, lead in leads.items():
        typical = _median_of_others(leads, name)
        is_clear = typical >= (CLEAR_LEAD if chance is None else CLEAR_ACCURACY)
        if is_clear and lead <= 0 and typical - lead > STANDARD_ERRORS * errors[name]:
            flags[name] = (
                f"rated real speech no higher than the rest, where {number(typical)} higher is typical"
                if chance is None
                else f"labelled real speech at chance, where {number(typical + chance)} right is typical"
            )
    return flags


def _median_of_others(values: Mapping[str, float], name: str) -> float:
    others = [value for other, value in values.items() if other != name and known(value)]
    return float(np.median(others)) if others else np.nan


def _fisher(correlation: float) -> float:
    return float(np.arctanh(np.clip(correlation, -0.999, 0.999)))
