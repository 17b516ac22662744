"""How new clips differ from a model's training clips, as far as their recording conditions tell.

Both tables of conditions come from `measure_conditions`. Nothing is concluded from a measure that is unknown.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.audio.non_speech import SOUNDS
from protovox.corpus.corpus import Texts
from protovox.text import counted, joined

Flags = NDArray[np.bool_]

NONE = "none of these"
NO_SPEECH, LONG = "no_speech", "long"
CHANNELS = {  # the warnings that point to another channel, and what each says of the clips
    "bandwidth": "have another bandwidth (as over a telephone)",
    "noise": "have more background noise",
    "reverberation": "have more echo",
    "channel": "sound as if recorded in another way",
}
UNFAMILIAR = "unfamiliar"
_MEANINGS = CHANNELS | {UNFAMILIAR: "lie far from every class"}
_TAUGHT_SHARE = 0.2  # of a class's clips, which shows that such a sound is meant to have a class
_LONGER, _LONGER_BY_S = 2.0, 0.5  # than nearly all training clips
_USUAL = 0.15  # the share of training clips that may be as poor as a clip that is marked
_LEAST_KNOWN = 3


def untaught_sounds(known: pd.DataFrame, labels: np.ndarray, new: pd.DataFrame) -> Flags:
    """Tell which new clips are silence, noise or tones of a kind that no class was made of."""
    sounds, taught = _column(new, "sound"), [0]
    for sound in range(1, len(SOUNDS)):
        shares = (_column(known, "sound") == sound).groupby(labels[: len(known)]).mean()
        taught += [sound] * bool((shares >= _TAUGHT_SHARE).any())
    return (sounds.notna() & ~sounds.isin(taught)).to_numpy()


def far_longer(known: pd.DataFrame, new: pd.DataFrame) -> Flags:
    """Tell which new clips hold far more speech than the training clips did."""
    seconds = _column(known, "seconds")
    if seconds.isna().any():
        return np.zeros(len(new), bool)
    longest = seconds.quantile(0.99)
    return (_column(new, "seconds") > max(_LONGER * longest, longest + _LONGER_BY_S)).to_numpy()


def other_channels(known: pd.DataFrame, new: pd.DataFrame) -> dict[str, Flags]:
    """Tell which new clips have another bandwidth, more noise or more echo than the training clips."""

    def below(name: str, onset: float, gap: float, sign: int = 1) -> Flags:
        """Below what clean speech reaches, below most training clips, and well below the usual one."""
        usual = sign * _column(known, name).dropna()
        if len(usual) < max(_LEAST_KNOWN, len(known) / 2):
            return np.zeros(len(new), bool)
        limit = min(sign * onset, usual.quantile(_USUAL), usual.median() - gap)
        return (sign * _column(new, name) < limit).to_numpy()

    is_word = (_column(new, "seconds") < 0.8).to_numpy()  # one word has a smaller range, and decays less
    echo = np.where(is_word, below("decay_db", 12, 3), below("decay_db", 18, 7))
    noise = np.where(is_word, below("range_db", 22, 6), below("range_db", 45, 12))
    is_noise = noise & ~(echo & (_column(new, "decay_db") < 0.45 * _column(new, "range_db")).to_numpy())
    narrow = below("treble_loss_db", 18, 14, -1) | (below("band_loss_db", 55, 20, -1) & ~is_word)
    wide = below("treble_loss_db", 18, 20) & (_column(known, "treble_loss_db").median() > 18)
    return {
        "bandwidth": narrow | (wide & ~noise & ~echo),
        "noise": is_noise,
        "reverberation": echo & ~is_noise,
    }


def warning_column(flags: Mapping[str, Flags]) -> Texts:
    """Join the codes of each clip's warnings with ";". A clip without speech gets no other."""
    codes = np.array(list(flags))
    rows = (codes[own].tolist() for own in np.column_stack(list(flags.values())))
    return np.array([NO_SPEECH if NO_SPEECH in row else ";".join(row) for row in rows], dtype=object)


def mismatch_notes(flags: Mapping[str, Flags], judged: Flags, remedy: str) -> list[str]:
    """Say so if most of the `judged` clips are far longer than the training clips, or are unlike them."""
    clips, notes = int(judged.sum()), []
    is_long = flags[LONG] & judged
    counts = {code: int((flags[code] & judged & ~is_long).sum()) for code in _MEANINGS if code in flags}
    unlike = int((np.any([flags[code] for code in counts], axis=0) & judged & ~is_long).sum())

    def some(count: int) -> str:
        return "The clip is" if clips == 1 else f"{count:,} of {counted(clips, 'clip')} are"

    if 2 * is_long.sum() > clips:
        notes.append(
            f"{some(int(is_long.sum()))} far longer than the training clips, and a clip gets only "
            "one answer. Cut long recordings into segments, or find words in them with `protovox search`."
        )
    elif 2 * (unlike + is_long.sum()) > clips:
        common = [code for code in counts if 2 * counts[code] > unlike] or [
            max(counts, key=counts.__getitem__)
        ]
        causes = [code for code in common if code not in ("channel", UNFAMILIAR)] or common[:1]
        notes.append(
            f"{some(unlike + int(is_long.sum()))} unlike the training clips. Such clips "
            f"{joined([_MEANINGS[code] for code in causes])}. The answers may be worse than `fit` expected, "
            f"and too confident. {remedy}"
        )
    return notes


def _column(conditions: pd.DataFrame, name: str) -> pd.Series:
    return conditions[name] if name in conditions else pd.Series(np.nan, conditions.index)
