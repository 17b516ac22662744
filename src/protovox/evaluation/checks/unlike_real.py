"""`unlike_real`: the set lies further from real speech than new speakers do, whatever its labels."""

from collections.abc import Callable

import numpy as np

from protovox.audio.measures import TIMBRE_BANDS
from protovox.audio.spectra import mel_filters
from protovox.evaluation.checks.evidence import Evidence, gap_error, weigh
from protovox.evaluation.scored import Scored
from protovox.stats.scores import Floats

_HERTZ = np.fft.rfftfreq(512, 1 / 16_000)[mel_filters(TIMBRE_BANDS, 512).argmax(axis=0)]
_INAUDIBLE_DB = -38  # a noise floor below this counts as none
_LEAST_CLIPS = 5


def check_realism(scored: Scored) -> list[Evidence]:
    if scored.clips.timbres is None or scored.real.timbres is None:
        return [_distance(scored)]
    own, real = scored.clips.timbres, scored.real.timbres
    return [_bandwidth(scored, own, real), _noise(scored, own, real), _clipping(scored), _distance(scored)]


def bandwidth_hz(timbres: Floats) -> float:
    """The frequency above which the typical clip is empty."""
    spectrum = np.median(timbres[:, 0], axis=0)
    top = np.flatnonzero(spectrum >= spectrum.max() - 60)[-1]
    return 8000.0 if top >= TIMBRE_BANDS - 3 else float(round(_HERTZ[top], -2))


def bandwidth_note(scored: Scored) -> str:
    """A sentence on the two bandwidths, if they differ."""
    if scored.clips.timbres is None or scored.real.timbres is None:
        return ""
    own, real = bandwidth_hz(scored.clips.timbres), bandwidth_hz(scored.real.timbres)
    if min(own, real) > 0.8 * max(own, real):
        return ""
    return (
        f"The bandwidths differ: the set reaches about {own / 1000:.1f} kHz and the real corpus "
        f"{real / 1000:.1f} kHz, which is itself a cause of distance. Resample both to the lower rate."
    )


def _excess(
    scored: Scored,
    check: str,
    own: Floats,
    real: Floats,
    least: float,
    describe: Callable[[float, float], str],
    advice: str,
) -> Evidence:
    """Whether a measure's median is too high, in the set or in one class. Each column is one measure."""
    clips, labels, voices = scored.clips, scored.real.labels, len(set(scored.clips.speakers))

    def judge(rows: np.ndarray, peers: np.ndarray, least: float) -> tuple[float, int, float, float]:
        mine, theirs = np.median(own[rows], axis=0), np.median(real[peers], axis=0)
        error = gap_error(real[peers], scored.real.speakers[peers], voices, rows.sum())
        strengths = weigh(mine - theirs, least, error)
        column = int(strengths.argmax())
        return float(strengths[column]), column, float(mine[column]), float(theirs[column])

    whole = judge(np.ones(len(clips), dtype=bool), np.isin(labels, clips.present), least)
    each = {
        label: judge(clips.labels == label, labels == label, 1.5 * least)
        for label in clips.present
        if np.sum(clips.labels == label) >= _LEAST_CLIPS
    }
    concerned = clips.present if whole[0] >= 1 else [label for label in each if each[label][0] >= 1]
    strongest = max([whole, *each.values()])
    _, column, mine, theirs = whole if whole[0] >= 1 else strongest
    rows = np.flatnonzero(np.isin(clips.labels, concerned))
    rows = rows[np.argsort(-own[rows, column], kind="stable")]
    names = [clips.classes[label] for label in concerned]
    return Evidence(check, strongest[0], describe(mine, theirs), advice, names, rows)


def _bandwidth(scored: Scored, own: Floats, real: Floats) -> Evidence:
    """How steeply the spectrum falls, over a half and a whole octave, at each frequency from 2 kHz."""
    upper = np.flatnonzero(_HERTZ >= 2000)

    def falls(timbres: Floats) -> Floats:
        return np.hstack([timbres[:, 0, upper - step] - timbres[:, 0, upper] for step in (4, 8, 16)])

    def describe(mine: float, theirs: float) -> str:
        cut = f"High frequencies are missing: the spectrum falls by {mine:.0f} dB where real speech falls by"
        return f"{cut} {theirs:.0f} dB, so the bandwidth is narrower."

    advice = "Check the sample rate, codec and filters on the generator's output."
    return _excess(scored, "bandwidth", falls(own), falls(real), 12, describe, advice)


def _noise(scored: Scored, own: Floats, real: Floats) -> Evidence:
    """The level of the quietest frames, in the bands that both corpora have."""
    bands = (_HERTZ > 300) & (0.9 * max(1000, min(bandwidth_hz(own), bandwidth_hz(real))) > _HERTZ)

    def floor(timbres: Floats) -> Floats:
        return np.percentile(timbres[:, 1, bands], 25, axis=1).clip(_INAUDIBLE_DB)[:, None]

    def describe(mine: float, theirs: float) -> str:
        return f"The clips are noisy: their noise floor is {mine - theirs:.0f} dB above the real clips'."

    advice = "Denoise them, or add less noise."
    return _excess(scored, "noise", floor(own), floor(real), 12, describe, advice)


def _clipping(scored: Scored) -> Evidence:
    own, real = (each.fact("clipped")[:, None] for each in (scored.clips, scored.real))

    def describe(mine: float, theirs: float) -> str:
        return (
            f"The waveforms are clipped: {mine:.1%} of a typical clip's samples (real clips: {theirs:.1%})."
        )

    return _excess(scored, "clipping", own, real, 0.002, describe, "Lower the gain before writing the audio.")


def _distance(scored: Scored) -> Evidence:
    """The distance to the nearest real clip of any class, against that of new speakers."""
    clips, real, yardstick = scored.clips, scored.real, scored.reference.default
    rows, peers = clips.sample, np.flatnonzero(np.isin(real.labels, clips.present))
    if yardstick is scored.yardstick:
        found, held_out = scored.distances
    else:
        found, held_out = yardstick.nearest(clips.take(rows), np.full(len(rows), -1), np.full(len(rows), -1))
    own, theirs = np.log(found[:, 1] + 1e-9), np.log(held_out[peers, 1] + 1e-9)
    error = gap_error(theirs, real.speakers[peers], len(set(clips.speakers)), len(rows))
    excess = float(own.mean() - theirs.mean())
    whose = "new real speakers" if yardstick.by_speaker else "held-out real clips"
    message = f"The clips lie {np.expm1(excess):.0%} further from real speech than {whose} do."
    doubt = f"{message} The real corpus has too few speakers to tell whether new voices would. Add speakers."
    return Evidence(
        "distance",
        float(weigh(excess, 0.15, error)),
        message,
        "Listen to the clips listed for artefacts, and compare their recording conditions and words.",
        [clips.classes[label] for label in clips.present],
        rows[np.argsort(-own, kind="stable")],
        cannot_pass=doubt if excess > 0.3 else "",
        cannot_fail="" if yardstick.by_speaker else doubt,
    )
