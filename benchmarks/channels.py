"""Test channels for recognition. None shares its rooms, noises or codec with the copies that `fit` makes.

Usage: python benchmarks/channels.py OUT

It writes OUT/CORPUS/CHANNEL/metadata.csv for the digits, EmoDB and four emotions of RAVDESS. Other scripts
call `clean_clips` and `through` instead.
"""

import argparse
import io
from functools import cache
from pathlib import Path

import av
import numpy as np
import pandas as pd
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt
from tiny import DATA, sized

from protovox.audio.clip import RATE
from protovox.corpus.load import load_corpus

TINY_RUNS = ["channels"]
CORPORA = ("fsdd", "emodb", "ravdess")
FOUR_EMOTIONS = ("anger", "happiness", "neutral", "sadness")


def clean_clips(name):
    """The clips as a data frame with `audio` at 16 kHz: ten takes of each digit, or four emotions."""
    corpus = load_corpus(DATA / name)
    table = corpus.table
    if name == "fsdd":
        corpus = corpus.take(np.flatnonzero(table["path"].str.contains(r"_\d\.wav$")))
    elif name == "ravdess":
        corpus = corpus.take(np.flatnonzero(table["label"].isin(FOUR_EMOTIONS)))
    corpus = corpus.take(np.arange(len(corpus))[:: sized(1, len(corpus) // 3)])
    audio = dict(corpus.waveforms())
    columns = [column for column in ("label", "speaker", "sentence", "fold") if column in table]
    frame = corpus.table[columns].reset_index(drop=True)
    return frame.assign(audio=[audio[row] for row in range(len(frame))], sample_rate=RATE)


def through(clips, channel, seed=0):
    """The data frame with its audio passed through one of `CHANNELS`."""
    random = np.random.default_rng(seed)
    return clips.assign(audio=[CHANNELS[channel](each, random).astype(np.float32) for each in clips["audio"]])


def telephone(samples, random):
    """A call: 300 to 3,400 Hz, coded as G.723.1 at 6.3 kbit/s."""
    band = sosfilt(butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), samples)
    narrow = soxr.resample(0.5 * band / np.abs(band).max(), RATE, 8000)
    file = io.BytesIO()
    with av.open(file, "w", format="g723_1") as container:
        stream = container.add_stream("g723_1", rate=8000, layout="mono", bit_rate=6300)
        frame = av.AudioFrame.from_ndarray((narrow[None] * 32767).astype(np.int16), "s16", "mono")
        frame.rate = 8000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue()), format="g723_1") as container:
        decoded = np.concatenate([each.to_ndarray()[0] for each in container.decode(audio=0)]) / 32768
    return soxr.resample(decoded, 8000, RATE)


def room(samples, random):
    """One of 16 box-shaped rooms with an RT60 of 0.5 to 0.8 s, heard from 2 m or more."""
    wet = fftconvolve(samples, _impulse_response(int(random.integers(16))))[: len(samples) + RATE // 4]
    return wet * (np.abs(samples).max() / np.abs(wet).max())


@cache
def _impulse_response(seed):
    """The image-source method of Allen and Berkley (1979), with Eyring's formula for the walls."""
    random = np.random.default_rng(seed)
    size, rt60 = random.uniform((5, 4, 2.6), (9, 6, 3.4)), random.uniform(0.5, 0.8)
    source, microphone = size * random.uniform(0.15, 0.3, 3), size * random.uniform(0.6, 0.85, 3)
    surface = 2 * (size * np.roll(size, 1)).sum()
    reflection = np.exp(-0.161 * size.prod() / (2 * surface * rt60))
    squares, bounces = np.zeros(()), np.zeros(())
    for length, here, there in zip(size, source, microphone, strict=True):
        images = np.arange(-(reach := int(343 * rt60 / length)), reach + 1)
        places = images * length + np.where(images % 2, length - here, here)
        squares, bounces = np.add.outer(squares, (places - there) ** 2), np.add.outer(bounces, np.abs(images))
    distances = np.sqrt(squares).ravel()
    delays = ((distances - distances.min()) / 343 * RATE).astype(int)
    response = np.bincount(delays, reflection ** bounces.ravel() / distances)[: int(rt60 * RATE)]
    return sosfilt(butter(2, 100, "highpass", fs=RATE, output="sos"), response)


def babble(samples, random):
    """Six talkers of speechocean762, together 10 dB below the speech."""
    talkers = _talkers()
    chosen = (talkers[each] for each in random.choice(len(talkers), 6, replace=False))
    noise = sum(np.resize(np.roll(each, random.integers(len(each))), len(samples)) for each in chosen)
    return samples + _below(noise, samples, 10)


@cache
def _talkers():
    corpus = load_corpus(DATA / "speechocean", labelled=False)
    spoken = (_loud_part(each) for _, each in corpus.take(np.arange(0, len(corpus), 3)).waveforms())
    return [each / each.std() for each in spoken]


def pauses(samples, random, longest_s=3.0):
    """Up to 3 s of pause on each side, and room noise of some colour throughout, at 20 dB SNR."""
    padded = np.pad(samples, (random.uniform(longest_s / 6, longest_s, 2) * RATE).astype(int))
    frequencies = np.fft.rfftfreq(len(padded), 1 / RATE).clip(min=80)
    spectrum = np.fft.rfft(random.standard_normal(len(padded))) / frequencies ** random.uniform(0, 1)
    swell = 1 + 0.15 * np.sin(2 * np.pi * (np.arange(len(padded)) / RATE / 2.3 + random.random()))
    return padded + _below(np.fft.irfft(spectrum, len(padded)) * swell, samples, 20)


def _below(noise, samples, snr_db):
    return noise * (_loud_part(samples).std() / noise.std() * 10 ** (-snr_db / 20))


def _loud_part(samples):
    loud = np.flatnonzero(np.abs(samples) >= 0.05 * np.abs(samples).max())
    return samples[loud[0] : loud[-1] + 1]


CHANNELS = {
    "clean": lambda samples, _: samples,
    "telephone": telephone,
    "room": room,
    "babble": babble,
    "pauses": pauses,
    "noise": lambda samples, random: pauses(samples, random, 0),  # the same noise without the pauses
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for name in CORPORA:
        clips = clean_clips(name)
        paths = pd.Series([f"{row:04}.wav" for row in range(len(clips))])
        for channel in CHANNELS:
            (folder := out / name / channel).mkdir(parents=True, exist_ok=True)
            for path, samples in zip(paths, through(clips, channel)["audio"], strict=True):
                soundfile.write(folder / path, samples, RATE, "FLOAT")
            table = clips.drop(columns=["audio", "sample_rate"]).assign(path=paths)
            table.to_csv(folder / "metadata.csv", index=False)
        print(f"Wrote {len(clips)} clips of {name} for each channel.")


if __name__ == "__main__":
    main()
