"""How each clip was recorded, in measures that depend little on what is said, or how."""

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE, Waveform
from protovox.audio.non_speech import SHORTEST_S, SOUNDS, other_sound
from protovox.audio.spectra import power_spectrogram
from protovox.corpus.corpus import Corpus
from protovox.corpus.screen import screen

_COLUMNS = ["sound", "treble_loss_db", "band_loss_db", "floor_db", "range_db", "decay_db"]
_SIZE, _HOP = 512, 256
_EDGES = np.round(np.array([30, 130, 300, 700, 1400, 2200, 3200, 5200, 7000]) * _SIZE / RATE).astype(int)
_BASS, _LOW, _PRESENCE, _TREBLE, _SPEECH = 0, 2, 5, 7, slice(2, 6)  # among the bands between those edges
_DECAY_FRAMES = 4  # 64 ms


def measure_conditions(corpus: Corpus) -> pd.DataFrame:
    """Measure each clip. A corpus without audio gets no columns, and what cannot be measured is NaN.

    `seconds` is the length of the speech, and `sound` the clip's place in `SOUNDS`. `treble_loss_db` and
    `band_loss_db` grow as the top of the spectrum, or both of its ends, are missing. `floor_db` is the level
    of the pauses, `range_db` that of the speech above them, and `decay_db` the steepest fall within 64 ms.
    """
    if corpus.clips is None:
        return pd.DataFrame(index=range(len(corpus)))
    (corpus,) = screen([corpus])
    found = dict(corpus.map_audio(_conditions))
    table = pd.DataFrame([found[row] for row in range(len(corpus))], columns=_COLUMNS)
    return table.assign(seconds=pd.DataFrame(corpus.signal_stats)["speech_seconds"]).astype(np.float32)


def _conditions(samples: Waveform) -> dict[str, float]:
    found: dict[str, float] = {"sound": SOUNDS.index(other_sound(samples))}
    if found["sound"] or len(samples) < SHORTEST_S * RATE:
        return found
    power = power_spectrogram(samples - samples.mean(), _SIZE, _HOP).astype(float)
    energy = power.sum(1)
    bands = np.add.reduceat(power[energy >= energy.max() * 1e-10], _EDGES, 1)[:, :-1]  # without any padding
    bands += energy.max() * 1e-12 + 1e-30
    levels, total = 10 * np.log10(bands / np.diff(_EDGES)), 10 * np.log10(bands[:, _SPEECH].sum(1))
    floor, peak = np.percentile(total, 3), total.max()
    speech = levels[total >= max(peak - 35, min(floor + 6, peak - 10))]
    mean = 10 * np.log10(bands.mean(0) / np.diff(_EDGES))
    found |= {
        # A tenth of the frames are fricatives or the like, which have treble if the channel passes it.
        "treble_loss_db": np.percentile(speech[:, _PRESENCE] - speech[:, _TREBLE], 10),
        "band_loss_db": min(mean[_PRESENCE] - mean[_TREBLE], 30) + min(mean[_LOW] - mean[_BASS], 40),
        "floor_db": floor,
        "range_db": peak - floor,
    }
    if len(levels) > _DECAY_FRAMES:
        falls = (levels[:-_DECAY_FRAMES] - levels[_DECAY_FRAMES:])[:, _SPEECH]
        found["decay_db"] = np.sort(falls, 0)[-2:].mean()
    return found
