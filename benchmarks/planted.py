"""Real speech with faults planted in it, for the benchmarks of `evaluate` and `select`.

The faults are made with scipy, torch and libsndfile, not with Protovox's own augmentations.
"""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import scipy.signal
import soundfile
import torch
from tiny import DATA, sized

from protovox.audio.clip import RATE, Clip
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.evaluation.clipset import Encoded, RealSet
from protovox.evaluation.encoding import as_real_set, encode_corpus
from protovox.splits.fingerprints import Fingerprints, Kept

CORPORA = sized(("emodb", "fsdd", "ravdess"), ("emodb", "fsdd"))
WITH_TEXT = sized(("speechocean", "excerpts", "esd"), ())


def noise(x, snr_db, rng):
    return x + rng.normal(0, x.std() * 10 ** (-snr_db / 20), len(x))


def low_pass(x, hertz):
    return scipy.signal.sosfilt(scipy.signal.butter(8, hertz, fs=RATE, output="sos"), x)


def clip(x, share_of_peak):
    return x.clip(-abs(x).max() * share_of_peak, abs(x).max() * share_of_peak)


def mp3(x):
    file = io.BytesIO()
    soundfile.write(file, 0.9 * x / abs(x).max(), RATE, format="MP3", compression_level=0.8)
    return soundfile.read(io.BytesIO(file.getvalue()))[0]


def griffin_lim(x, rng):
    options: dict = {"n_fft": 512, "hop_length": 128, "window": torch.hann_window(512)}
    magnitude = torch.stft(torch.tensor(x), **options, return_complex=True).abs()
    phase = torch.tensor(rng.uniform(0, 2 * np.pi, magnitude.shape), dtype=torch.float32)
    for _ in range(sized(16, 1)):
        y = torch.istft(torch.polar(magnitude, phase), **options, length=len(x))
        phase = torch.stft(y, **options, return_complex=True).angle()
    return y.numpy()


def disguise(x, rng):
    """A gain and a delay, then MP3 or noise at 20 dB."""
    x = np.pad(x * rng.uniform(0.3, 1), (rng.integers(4000), 0))
    return mp3(x) if rng.random() < 0.5 else noise(x, 20, rng)


ALTERATIONS = {
    "clean": lambda x, rng: x,
    "12 dB quieter": lambda x, rng: x / 4,
    "noise at 10 dB": lambda x, rng: noise(x, 10, rng),
    "noise at 20 dB": lambda x, rng: noise(x, 20, rng),
    "low-pass at 3 kHz": lambda x, rng: low_pass(x, 3000),
    "low-pass at 5 kHz": lambda x, rng: low_pass(x, 5000),
    "hard clipping": lambda x, rng: clip(x, 0.1),
    "mild clipping": lambda x, rng: clip(x, 0.5),
    "disguised": disguise,
    "resynthesised": griffin_lim,
    "jittered": lambda x, rng: np.pad(noise(x, 35, rng) * rng.uniform(0.5, 1), (rng.integers(1600), 0)),
    "time-shifted": lambda x, rng: np.roll(x, rng.integers(RATE // 2)),
    "reversed": lambda x, rng: x[::-1],
}


@cache
def embedder():
    return Embedder([], DEFAULT_ENCODER, "auto")


def encoded(corpus):
    return encode_corpus(screen([corpus])[0], embedder())


@cache
def whole(name):
    """All of a corpus's real speech."""
    corpus = load_corpus(DATA / name, labelled=None)
    return as_real_set(
        encoded(corpus.take(np.flatnonzero(np.isin(corpus.column("system"), ["", "real"])))), seed=0
    )


def altered(clips, alteration):
    """The clips altered and rounded to 16 bits, under names that tell nothing."""
    audio = {}
    for row, samples in clips.corpus.waveforms():
        changed = ALTERATIONS[alteration](samples, np.random.default_rng([row, len(samples)]))
        audio[row] = Clip((changed * 32768).round().clip(-32768, 32767).astype(np.float32) / 32768)
    table = clips.corpus.table.assign(path=[f"{alteration} {row}" for row in range(len(clips))])
    return encoded(Corpus(alteration, table, tuple(audio[row] for row in range(len(clips)))))


def of_speakers(clips, speakers):
    rows = np.flatnonzero(np.isin(clips.corpus.column("speaker"), list(speakers)))
    return clips.subset(rows) if isinstance(clips, RealSet) else clips.take(rows)


def with_columns(clips, **columns):
    """The same clips with columns replaced; None removes one."""
    table = clips.corpus.table.assign(**{name: "" if new is None else new for name, new in columns.items()})
    return replace(clips.take(np.arange(len(clips))), corpus=replace(clips.corpus, table=table))


def joined(*parts):
    table = pd.concat([part.corpus.table for part in parts], ignore_index=True)
    signal_stats = pd.concat([part.corpus.signal_stats for part in parts], ignore_index=True)
    corpus = Corpus(
        "joined", table, sum((part.corpus.clips for part in parts), ()), signal_stats=signal_stats
    )
    embedding = replace(
        parts[0].embeddings, stored=np.concatenate([part.embeddings.values for part in parts])
    )
    spectra = np.concatenate([part.spectra for part in parts])
    kept = {clip: each for part in parts for clip, each in part.fingerprints.kept.prints.items()}
    prints = Fingerprints(corpus, Kept(kept))
    return Encoded(corpus, embedding, spectra, prints, np.concatenate([part.signals for part in parts]))
