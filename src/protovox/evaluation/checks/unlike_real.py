"""`unlike_real`: the set lies further from real speech than new speakers do, whatever its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from protovox.audio.measures import SPECTRUM_BANDS
from protovox.audio.spectra import mel_filters
from protovox.evaluation.clipset import LEAST_SPEAKERS
from protovox.evaluation.findings import Check, Evidence, deviation, gap_error, weigh
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.scores import Floats

_HERTZ = np.fft.rfftfreq(512, 1 / 16_000)[mel_filters(SPECTRUM_BANDS, 512).argmax(axis=0)]
_INAUDIBLE_DB = -38  # a noise floor below this counts as none
_LEAST_CLIPS = 5  # of a class, to judge it alone
_ONE_CLASS = 2  # times the tolerance, for a fault that only one class has

# Tolerances: the smallest excess over real speech that matters.
_DULL_DB, _DULL_NARROWBAND_DB = 15, 9  # of the high frequencies; voices differ most above 4 kHz
_FEW_VOICES = 2  # times those, where either side has too few voices to average over
_NOISE_DB, _NOISE_FEW_VOICES_DB = 12, 18  # of the noise floor
_CLIPPED_SHARE = 0.003  # of the samples
_LOG_DISTANCE = 0.12  # to the nearest real clip: about 13% further
_DOUBTFUL_LOG_DISTANCE = 0.3  # beyond this, a check that cannot fail is undecided
_REALISM = 0.15  # below 1: about two standard deviations of real speakers, in the corpus where they vary most
_DOUBTFUL_REALISM = 0.1  # below 1: from here on, the clips are also tried backwards
_BACKWARD_GAIN = 0.05  # of realism; real speech loses about a quarter


@dataclass(frozen=True)
class _Measure:
    """A direct measure of the signal, for the set and the real corpus. Shapes: (clips, variants)."""

    own: Floats
    real: Floats
    least: float  # the excess that matters
    describe: Callable[[float, float], str]
    quantiles: tuple[float, float] = (0.5, 0.5)  # the set's and the real one that are compared
    error_weight: float = 1


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare bandwidth, noise floor, clipping, realism and distance with those of real speech."""
    if scored.clips.spectra is None or scored.real.spectra is None:
        doubt = "Noise, clipping and a narrow bandwidth can only be measured in audio, not in embeddings."
        return [_distance(scored), Evidence("signal", 0, cannot_pass=doubt)]
    own, real = scored.clips.spectra, scored.real.spectra
    found = [_bandwidth(scored, own, real), _noise(scored, own, real), _clipping(scored)]
    found += [*_realism(scored), _distance(scored)]
    remark = bandwidth_note(scored)
    return [replace(evidence, remark=remark) for evidence in found]


def bandwidth_hz(spectra: Floats) -> float:
    """Return the frequency above which the typical clip is empty."""
    spectrum = np.median(spectra[:, 0], axis=0)
    top = np.flatnonzero(spectrum >= spectrum.max() - 60)[-1]
    return 8000.0 if top >= SPECTRUM_BANDS - 3 else float(round(_HERTZ[top], -2))


def bandwidth_note(scored: ScoredSet) -> str:
    """Return a sentence on the two bandwidths, if they differ."""
    if scored.clips.spectra is None or scored.real.spectra is None:
        return ""
    own, real = bandwidth_hz(scored.clips.spectra), bandwidth_hz(scored.real.spectra)
    if min(own, real) > 0.8 * max(own, real):
        return ""
    return (
        f"The bandwidths differ: the set reaches about {own / 1000:.1f} kHz and the real corpus "
        f"{real / 1000:.1f} kHz, which is itself a cause of distance. Resample both to the lower rate."
    )


def _excess(scored: ScoredSet, check: str, measure: _Measure, advice: str) -> Evidence:
    """Whether a measure is too high in the whole set or, by twice as much, in one class."""
    clips, labels, voices = scored.clips, scored.real.labels, scored.clips.voice_count

    def judge(rows: np.ndarray, peers: np.ndarray, least: float) -> tuple[float, int, float, float]:
        own = np.quantile(measure.own[rows], measure.quantiles[0], axis=0)
        real = np.quantile(measure.real[peers], measure.quantiles[1], axis=0)
        error = gap_error(measure.real[peers], scored.real.speakers[peers], voices, rows.sum())
        strengths = weigh(own - real, least, error * measure.error_weight)
        column = int(strengths.argmax())
        return float(strengths[column]), column, float(own[column]), float(real[column])

    whole = judge(np.ones(len(clips), dtype=bool), np.isin(labels, clips.present), measure.least)
    each = {
        label: judge(clips.labels == label, labels == label, _ONE_CLASS * measure.least)
        for label in clips.present
        if np.sum(clips.labels == label) >= _LEAST_CLIPS
    }
    concerned = clips.present if whole[0] >= 1 else [label for label in each if each[label][0] >= 1]
    strongest = max([whole, *each.values()])
    _, column, own, real = whole if whole[0] >= 1 else strongest
    rows = np.flatnonzero(np.isin(clips.labels, concerned))
    rows = rows[np.argsort(-measure.own[rows, column], kind="stable")]
    names = [clips.classes[label] for label in concerned]
    return Evidence(check, strongest[0], measure.describe(own, real), advice, names, rows)


def _bandwidth(scored: ScoredSet, own: Floats, real: Floats) -> Evidence:
    """How far each band from 2 kHz lies below the half octave or so beneath it.

    Some voices and microphones are dull, but a filter dulls every clip, so the brightest clips are compared.
    """
    reach = bandwidth_hz(real)
    upper = np.flatnonzero(_HERTZ.clip(2000, max(2200, min(7000, 0.96 * reach))) == _HERTZ)

    def falls(spectra: Floats) -> Floats:
        loud = spectra[:, 0]
        return np.stack(
            [loud[:, b - 16 : b - 6].mean(1) - loud[:, b - 1 : b + 1].mean(1) for b in upper], axis=1
        )

    def describe(mine: float, theirs: float) -> str:
        return (
            f"The bandwidth is too narrow: high frequencies are {mine - theirs:.0f} dB weaker than real ones."
        )

    few_voices = min(each.voice_count for each in (scored.clips, scored.real)) < LEAST_SPEAKERS
    least = (_DULL_DB if reach > 4500 else _DULL_NARROWBAND_DB) * (_FEW_VOICES if few_voices else 1)
    measure = _Measure(falls(own), falls(real), least, describe, quantiles=(0.15, 0.25), error_weight=0)
    return _excess(scored, "bandwidth", measure, "Check the sample rate, codec and filters of the output.")


def _noise(scored: ScoredSet, own: Floats, real: Floats) -> Evidence:
    """The level of the quietest frames, in the bands that both corpora have."""
    top = 0.9 * max(1000, min(bandwidth_hz(own), bandwidth_hz(real)))

    def floor(spectra: Floats) -> Floats:
        quiet = spectra[:, 1, _HERTZ.clip(300, top) == _HERTZ]
        return np.percentile(quiet, 25, axis=1).clip(_INAUDIBLE_DB)[:, None]

    def describe(mine: float, theirs: float) -> str:
        return f"The clips are noisy: their noise floor is {mine - theirs:.0f} dB above the real clips'."

    least = _NOISE_DB if scored.real.voice_count >= LEAST_SPEAKERS else _NOISE_FEW_VOICES_DB
    measure = _Measure(floor(own), floor(real), least, describe)
    return _excess(scored, "noise", measure, "Denoise them, or add less noise.")


def _clipping(scored: ScoredSet) -> Evidence:
    def describe(mine: float, theirs: float) -> str:
        return (
            f"Many waveforms are clipped, in {mine:.1%} of their samples or more (real clips: {theirs:.1%})."
        )

    own, real = (each.signal_stat("clipped")[:, None] for each in (scored.clips, scored.real))
    measure = _Measure(own, real, _CLIPPED_SHARE, describe, quantiles=(0.75, 0.75))
    return _excess(scored, "clipping", measure, "Lower the gain before writing the audio.")


def _realism(scored: ScoredSet) -> list[Evidence]:
    """Whether real frames explain the set's worse than they explain held-out real speech.

    Other words or voices can do that too, where the real corpus has few. But they do not make a clip fit
    better backwards than forwards, so that test holds against any corpus.
    """
    if isinstance(realism := scored.realism, str):
        return []
    clips, score = scored.clips, float(realism.values.mean())
    sentences = len(clips.corpus.distinct("sentence")) or len(clips)
    error = max(
        gap_error(
            realism.real_values, scored.real.speakers[realism.real_rows], clips.voice_count, len(clips)
        ),
        gap_error(realism.real_values, realism.real_sentences, sentences, len(clips)),
    )
    message = f"The clips have a realism of {score:.2f}, where held-out real speech has 1."
    evidence = Evidence(
        "realism",
        float(weigh(1 - score, _REALISM, error)),
        message,
        "Listen to the clips listed, at their worst moments, and check that the real corpus has their "
        "language and recording conditions.",
        [clips.classes[label] for label in clips.present],
        np.argsort(realism.values, kind="stable"),
        cannot_fail=realism.doubt and f"{message} {realism.doubt}",
    )
    if 1 - score < _DOUBTFUL_REALISM or (evidence.strength >= 1 and not realism.doubt):
        return [evidence]
    gains = realism.backward_gain()
    strength = float(weigh(gains.mean(), _BACKWARD_GAIN, deviation(gains) / np.sqrt(len(gains))))
    message += " They are more like real speech when they are played backwards."
    return [evidence, replace(evidence, name="direction", strength=strength, message=message, cannot_fail="")]


def _distance(scored: ScoredSet) -> Evidence:
    """The distance to the nearest real clip of any class, against that of new speakers."""
    clips, real, test = scored.clips, scored.real, scored.baseline.default
    rows, peers = clips.sample, np.flatnonzero(np.isin(real.labels, clips.present))
    if test is scored.held_out:
        found, held_out = scored.distances
    else:
        found, held_out = test.nearest(clips, np.full(len(rows), -1), np.full(len(rows), -1), peers)
    peers = peers[np.isfinite(held_out[peers, 1])]  # a large corpus is sampled
    own, theirs = np.log(found[:, 1] + 1e-9), np.log(held_out[peers, 1] + 1e-9)
    error = gap_error(theirs, real.speakers[peers], clips.voice_count, len(rows))
    excess = float(own.mean() - theirs.mean())
    whose = "new real speakers" if test.kind == "speaker" else "held-out real clips"
    message = f"The clips lie {np.expm1(excess):.0%} further from real speech than {whose} do."
    doubt = f"{message} The real corpus has too few speakers to tell whether new voices would. Add speakers."
    # Held-out clips are fair to the real corpus's own voices, but for what another day's recording adds.
    is_fair = test.by_speaker or scored.imitates
    # New sentences alone lie up to 30% further. Realism allows for them, so it judges the smaller gaps.
    same_sentences = clips.shares_sentences(real)
    has_realism = not isinstance(scored.realism, str)
    is_lenient = (has_realism and not same_sentences) if test.by_speaker else is_fair
    return Evidence(
        "distance",
        float(weigh(excess, _DOUBTFUL_LOG_DISTANCE if is_lenient else _LOG_DISTANCE, error)),
        message,
        "Listen to the clips listed for artefacts, and compare their recording conditions and words.",
        [clips.classes[label] for label in clips.present],
        rows[np.argsort(-own, kind="stable")],
        cannot_pass=doubt if excess > _DOUBTFUL_LOG_DISTANCE else "",
        cannot_fail="" if is_fair else doubt,
    )


CHECK = Check(
    "unlike_real", order=20, title="Unlike real speech", fault="is unlike real speech", measure=measure
)
