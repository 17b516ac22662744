"""`protovox augment`."""

from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, NewCorpus, Reading, Seed, option

_TRANSFORMS = (
    "time-shift (s), noise (SNR in dB), specaugment, speed (factor), pitch (semitones), reverb (RT60 in s), "
    "low-pass (Hz), telephone, codec (kbit/s) or babble (SNR in dB). noise=20 fixes it and noise=10:30 draws "
    "it. noise=PATH and reverb=PATH use your own noises or impulse responses. May be chained."
)


def augment(
    corpus: CorpusPath,
    transforms: Annotated[list[str], option(_TRANSFORMS, "--with NAME[=VALUE]")],
    out: NewCorpus,
    reading: Reading,
    copies: Annotated[int, option("Altered copies of each clip.", "N", min=1)] = 1,
    seed: Seed = 0,
) -> None:
    """Write altered copies of a corpus, each marked with the clip that it came from."""
    print(
        protovox.augment_corpus(corpus, transforms, out=out, copies=copies, seed=seed, **reading.keywords())
    )
