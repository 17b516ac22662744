"""SpecAugment (Park et al. 2019): a warp of the time axis, two frequency masks and two time masks."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.transforms.waveform import retime

# Their mild Switchboard policy, with the warp also capped by a share of the clip.
_WARP_S, _WARP_SHARE = 0.4, 0.1
_BAND_SHARE = 15 / 80
_GAP_S, _GAP_SHARE = 0.7, 0.2
_FADE_S, _FADE_HZ = 0.005, 30  # at the edges of a mask in audio, against clicks and ringing

Span = tuple[float, float]


@dataclass(frozen=True)
class SpecAugment:
    """One random draw of the warp and masks. Times are shares of the clip, and frequencies of 8 kHz."""

    warp: Span  # a moment, and where it moves to
    bands: tuple[Span, ...]
    gaps: tuple[Span, ...]

    @classmethod
    def draw(cls, seconds: float, rng: np.random.Generator) -> "SpecAugment":
        """Draw the warp and the masks for a clip of this length."""

        def mask(widest: float) -> Span:
            width = rng.uniform(0, widest)
            start = rng.uniform(0, 1 - width)
            return start, start + width

        reach = min(_WARP_S / seconds, _WARP_SHARE)
        moment = rng.uniform(2 * reach, 1 - 2 * reach)
        gap = min(_GAP_S / seconds, _GAP_SHARE)
        warp = moment, moment + rng.uniform(-reach, reach)
        return cls(warp, (mask(_BAND_SHARE), mask(_BAND_SHARE)), (mask(gap), mask(gap)))

    def on_image(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Warp a spectrogram image and set its masked pixels to 0. Shape: (frequencies, times)."""
        heights, times = ((np.arange(size) + 0.5) / size for size in image.shape)
        places = np.interp(times, [0, self.warp[1], 1], [0, self.warp[0], 1])
        warped = np.stack([np.interp(places, times, row) for row in image])
        kept = _outside(heights, self.bands, 1e-9)[:, None] * _outside(times, self.gaps, 1e-9)
        return (warped * kept).round().astype(np.uint8)

    def on_audio(self, samples: Waveform) -> Waveform:
        """Warp and mask a waveform. It keeps the clip's own phases, so nothing else is distorted."""
        count = len(samples)
        before, after = ([0, round(share * count), count] for share in self.warp)
        size = scipy.fft.next_fast_len(count + RATE // 20, real=True)
        spectrum = scipy.fft.rfft(retime(samples, before, after), size)
        spectrum *= _outside(2 * np.fft.rfftfreq(size), self.bands, 2 * _FADE_HZ / RATE)
        audible = _outside(np.arange(count) / count, self.gaps, _FADE_S * RATE / count)
        return scipy.fft.irfft(spectrum, size)[:count] * audible

    def columns(self, seconds: float) -> dict[str, str]:
        """Describe the draw as manifest columns, in seconds and hertz."""
        top = RATE / 2
        return {
            "warp_from_s": f"{self.warp[0] * seconds:.3f}",
            "warp_to_s": f"{self.warp[1] * seconds:.3f}",
            "masked_hz": ";".join(f"{low * top:.0f} to {high * top:.0f}" for low, high in self.bands),
            "masked_s": ";".join(f"{start * seconds:.3f} to {end * seconds:.3f}" for start, end in self.gaps),
        }


def _outside(places: NDArray[np.floating], spans: tuple[Span, ...], fade: float) -> NDArray[np.float32]:
    """0 inside any span, and 1 from `fade` outside all."""
    distance = np.min([np.maximum(start - places, places - end) for start, end in spans], axis=0)
    return (distance / fade).clip(0, 1).astype(np.float32)
