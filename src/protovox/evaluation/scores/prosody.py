"""A set's prosody beside real speech's, and what the difference means, in plain words."""

from itertools import permutations

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.results import ClassProsody, Prosody, ProsodyLevels, ProsodyOffsets
from protovox.evaluation.scores.delivery import (
    LOUDNESS,
    MEASURES,
    PAUSES,
    PITCH,
    RANGE,
    RATE,
    Delivery,
    measured_classes,
)
from protovox.stats.intervals import Sampled
from protovox.text import counted, joined, quoted

# The least offset that matters, for each measure: semitones, semitones, dB, log ratio and share of time.
_MATTERS = {PITCH: 1.0, RANGE: 2.0, LOUDNESS: 2.0, RATE: 0.08, PAUSES: 0.05}
_MOST_NAMED = 3  # measures in one sentence
_MONOTONE_RATIO, _MONOTONE_ST = 0.4, 2.0  # of the real pitch range, and in semitones: a set is under both
_SHORT_RATIO, _SHORT_MONOTONE_ST = 0.5, 0.75  # clips so much shorter than real ones have less room to vary
_FLAT_RATIO = 0.2  # of the real gap in pitch, which a set that ignores its label stays under
_CHANCE_ERRORS = 2  # standard errors
_WRONG_GAP_DB = 15  # by which the gap between two classes must differ from the real gap, for a warning
_NOTED_GAP_DB = 8  # between two classes, for a note that the other corpus is level-normalised
_NATURAL_GAP_DB = 25  # between two classes; actors' anger and calm are about 17 dB apart
_RAISED_ST = 2  # a class that real speakers say so much higher than another is not the quieter one


def compare_prosody(clips: ClipSet, real: ClipSet, peers: Rows) -> Prosody | None:
    """Describe how a set is spoken, beside the real clips in `peers`. None if prosody was not measured."""
    if clips.prosody is None:
        return None
    measured = measured_classes(clips, real, peers)
    own = Delivery.of(clips, np.arange(len(clips)), measured, "set")
    theirs = Delivery.of(real, peers, measured, "real")
    names = {int(label): clips.classes[label] for label in clips.present} if len(measured) else {}
    remarks = {
        "monotonous": _monotony(own, theirs),
        "ignores_label": _flatness(own, theirs),
        "wrong_loudness": _wrong_loudness(own, theirs, names),
    }
    return Prosody(
        overall=ProsodyLevels(*map(own.level, MEASURES)),
        real_overall=ProsodyLevels(*map(theirs.level, MEASURES)),
        per_class={
            name: _of_class(own, theirs, label, name, int(np.sum(clips.labels == label)))
            for label, name in names.items()
        },
        relative_to="speaker" if own.within_speakers else "set",
        level_normalised=own.normalised,
        real_level_normalised=theirs.normalised,
        warnings={code: sentence for code, sentence in remarks.items() if sentence},
        notes=_level_notes(own, theirs, names) if not remarks["wrong_loudness"] else [],
    )


def _least(difference: Sampled, level: float = 0.99) -> float:
    """The least size that the interval allows, which is 0 if it holds zero or is lacking."""
    return float(
        np.nan_to_num(abs(difference.value) - difference.quantile((1 + level) / 2) * difference.error).clip(0)
    )


def _of_class(own: Delivery, real: Delivery, label: int, name: str, clips: int) -> ClassProsody:
    """Set a class's offsets beside the real ones. The sentence has pitch, and what else differs most."""
    known = [each for each in MEASURES if label in own.offsets[each] and label in real.offsets[each]]
    known = [each for each in known if each != LOUDNESS or not real.normalised]
    gaps = {each: own.offsets[each][label] - real.offsets[each][label] for each in known}
    sizes = {each: abs(gap.value) / _MATTERS[each] for each, gap in gaps.items() if _least(gap, 0.95)}
    differing = sorted((each for each, size in sizes.items() if size >= 1), key=lambda each: -sizes[each])
    offsets, explanation = [[side.offset(each, label) for each in MEASURES] for side in (own, real)], ""
    if named := sorted([*dict.fromkeys([*known[:1], *differing])][:_MOST_NAMED]):
        ours, theirs = (
            joined([_phrase(each, side[each].value or 0, offsets[1][each].value or 0) for each in named])
            for side in offsets
        )
        average = "its speakers' average" if real.within_speakers else "the average of the classes"
        ending = "" if differing else ", and no difference in prosody is clear"
        explanation = f"Real {quoted(name)} is {theirs} than {average}; yours is {ours}{ending}."
    return ClassProsody(
        clips, ProsodyOffsets(*offsets[0]), ProsodyOffsets(*offsets[1]), bool(differing), explanation
    )


def _phrase(measure: int, value: float, real: float) -> str:
    """Put an offset into words. One that rounds to zero takes the direction of the real one."""
    size = round(abs(value) * (100 if measure == PAUSES else 1))
    amount, more, less = {
        PITCH: (counted(size, "semitone"), "higher", "lower"),
        RANGE: (counted(size, "semitone"), "wider in range", "narrower in range"),
        LOUDNESS: (f"{size} dB", "louder", "quieter"),
        RATE: (f"{size}%", "faster", "slower"),
        PAUSES: (counted(size, "point"), "higher in its share of pauses", "lower in its share of pauses"),
    }[measure]
    return f"{amount if size else 'no'} {more if (value if size else real) >= 0 else less}"


def _monotony(own: Delivery, real: Delivery) -> str:
    ours, theirs = own.levels[RANGE], real.levels[RANGE]
    most = _SHORT_MONOTONE_ST if own.seconds < _SHORT_RATIO * real.seconds else _MONOTONE_ST
    gap = ours - theirs
    if not (ours.value < np.log(most) and gap.value < np.log(_MONOTONE_RATIO) and _least(gap)):
        return ""
    return (
        f"The set is monotonous: a typical clip's pitch spans {np.exp(ours.value):.1f} semitones, "
        f"and a real clip's {np.exp(theirs.value):.1f}."
    )


def _extremes(offsets: dict[int, Sampled]) -> tuple[int, int, Sampled]:
    """The lowest class, the highest, and the gap between them."""
    low, high = (pick(offsets, key=lambda label: offsets[label].value) for pick in (min, max))
    return low, high, offsets[high] - offsets[low]


def _flatness(own: Delivery, real: Delivery) -> str:
    """Speak up if the real classes clearly differ in pitch, and the set's differ in nothing."""
    ours, theirs = own.offsets[PITCH], real.offsets[PITCH]
    if not all(own.offsets) or ours.keys() != theirs.keys():
        return ""
    low, high, real_gap = _extremes(theirs)
    gap, spans = (
        ours[high] - ours[low],
        {each: _extremes(own.offsets[each])[2] for each in (PITCH, LOUDNESS, RATE)},
    )
    # The extremes of several classes lie some way apart by chance alone.
    flat = all(span.value - _CHANCE_ERRORS * span.error < _MATTERS[each] for each, span in spans.items())
    lost = (
        abs(gap.value) < _FLAT_RATIO * real_gap.value
        and spans[PITCH].value < 2 * _FLAT_RATIO * real_gap.value
    )
    if not (flat and lost and _least(real_gap) > 2 * _MATTERS[PITCH] and _least(real_gap - gap)):
        return ""
    return (
        "The delivery seems to ignore the label: pitch, loudness and speaking rate hardly change with it. "
        f"The set's classes lie within {spans[PITCH].value:.1f} semitones of each other, where the real ones "
        f"span {real_gap.value:.1f}."
    )


def _wrong_loudness(own: Delivery, real: Delivery, names: dict[int, str]) -> str:
    """Find the two classes whose levels are most at odds with real speech. A shared gain cancels."""
    ours, theirs, pitch = own.offsets[LOUDNESS], real.offsets[LOUDNESS], real.offsets[PITCH]
    worst, sentence = 0.0, ""
    for quiet, loud in permutations(ours.keys() & theirs.keys(), 2):
        gap, real_gap = ours[loud] - ours[quiet], theirs[loud] - theirs[quiet]
        excess = gap - real_gap
        if gap.value < 2 * _MATTERS[LOUDNESS] or excess.value < max(worst, _WRONG_GAP_DB):
            continue
        raised = pitch[quiet].value - pitch[loud].value if {quiet, loud} <= pitch.keys() else 0.0
        # Speakers differ widely in how far they raise their voices, but not in which way.
        backwards = raised > _RAISED_ST if real.normalised else real_gap.value < 0
        if own.normalised and gap.value < _NOTED_GAP_DB:
            continue  # bringing every peak to one level leaves shouts a little the quietest
        allowed = _NATURAL_GAP_DB if real.normalised else max(_NATURAL_GAP_DB, 2 * real_gap.value)
        if _least(gap, 0.95) and _least(excess, 0.95) and (backwards or gap.value > allowed):
            worst, sentence = excess.value, _loudness_gap(names[quiet], names[loud], gap.value)
            if not real.normalised:
                side = "quieter" if real_gap.value > 0 else "louder"
                sentence += f"; in real speech it is {abs(real_gap.value):.0f} dB {side}."
            elif backwards:
                sentence += f", although real speakers raise their voices for it by {raised:.0f} semitones."
            else:
                sentence += ", which is more than speakers vary."
    return sentence


def _loudness_gap(quiet: str, loud: str, decibels: float) -> str:
    return f"The set's {quoted(quiet)} is {decibels:.0f} dB quieter than its {quoted(loud)}"


def _level_notes(own: Delivery, real: Delivery, names: dict[int, str]) -> list[str]:
    """Say where only one of the two corpora has classes that differ in level, which need not be a fault."""
    if own.normalised == real.normalised or not own.offsets[LOUDNESS] or not real.offsets[LOUDNESS]:
        return []
    quiet, loud, gap = _extremes((own if real.normalised else real).offsets[LOUDNESS])
    if gap.value < _NOTED_GAP_DB or not _least(gap):
        return []
    if real.normalised:
        opening = _loudness_gap(names[quiet], names[loud], gap.value)
        return [f"{opening}. The real clips are level-normalised, so they cannot show whether that is right."]
    return [
        f"The set's clips are level-normalised, whereas real {quoted(names[loud])} is {gap.value:.0f} dB "
        f"louder than {quoted(names[quiet])}."
    ]
