"""The control for any gain: as many real clips with noise added, under the same rules against leakage."""

from collections.abc import Iterator

import numpy as np
import torch

from protovox.audio.clip import Waveform
from protovox.audio.measures import speech_span
from protovox.augment.waveform import add_noise
from protovox.evaluation.clipset import Encode
from protovox.evaluation.plausibility import Extra, Trial
from protovox.stats.estimate import Estimate

SNR_DB = 20


def noise_gains(trial: Trial, count: int, encode: Encode | None) -> dict[int | None, Estimate]:
    """The gain at each size from `count` noisy clips, spread evenly over the real training clips."""
    real, splits = trial.reference.real, trial.protocol.splits
    if encode is None or real.corpus.clips is None:
        return dict.fromkeys(trial.sizes, Estimate(None, reason="The control needs audio, not vectors."))
    sources = np.resize(
        real.rng().permutation(np.unique(np.concatenate([train for train, _ in splits]))), count
    )

    def noisy() -> Iterator[tuple[int, Waveform]]:
        for row, samples in real.corpus.take(sources).waveforms():
            yield (
                row,
                add_noise(samples[speech_span(samples)], SNR_DB, np.random.default_rng([real.seed, row])),
            )

    vectors = torch.from_numpy(encode(noisy(), count, "the noise control").content)
    allowed = [np.flatnonzero(np.isin(sources, train)) for train, _ in splits]
    cases = real.cases[sources] if real.cohort else np.arange(count)
    extra = Extra(vectors, real.labels[sources], cases, sources[None], allowed)
    # At the smaller sizes it draws real clips that have a noisy copy, or there would be next to none to add.
    return {size: trial.gain(extra, size, favoured=sources).estimate(limit=1) for size in trial.sizes}
