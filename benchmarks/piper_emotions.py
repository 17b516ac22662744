"""Piper with one delivery for every label, and with pitch and tempo varied by label, against RAVDESS.

    pip install piper-tts
    python benchmarks/piper_emotions.py PATH/TO/ravdess --out protovox-report

Piper has no pitch control, so a clip is synthesised slower and played faster, which also moves its formants.
The speech goes to OUT/piper and is reused if it is there, since Piper gives new takes on every run.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from piper_digits import load_voice
from tiny import sized

import protovox
from protovox.corpus.write import write_manifest
from protovox.storage.atomic import atomic_folder

TINY_RUNS = ["{data}/ravdess --classes anger,calm,neutral"]
VOICES = ["en_US/ljspeech/medium", "en_US/john/medium"]
SENTENCES = [
    "Kids are talking by the door.",
    "Dogs are sitting by the door.",
    "The train leaves at seven tomorrow.",
    "She put the letter on the table.",
    "Nobody told me about the meeting.",
    "We have to paint the kitchen again.",
    "He is waiting in the garden.",
    "I found your keys under the sofa.",
]
# The pitch in semitones and the tempo of the varied set.
DELIVERIES = {"anger": (4, 1.15), "happiness": (2, 1.05), "neutral": (0, 1), "sadness": (-2, 0.8)}


def speak(folder, classes):
    from piper import SynthesisConfig

    rows = []
    for name in VOICES[: sized(None, 1)]:
        voice, speaker = load_voice(name), name.split("/")[1]
        for system, label, (number, text) in product(("plain", "varied"), classes, enumerate(SENTENCES)):
            semitones, tempo = DELIVERIES.get(label, (0, 1)) if system == "varied" else (0, 1)
            speed = 2 ** (semitones / 12)
            chunks = voice.synthesize(text, SynthesisConfig(length_scale=speed / tempo))
            samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
            rows.append((system, f"{system}-{label}-{speaker}-{number}.wav", label, speaker))
            soundfile.write(folder / rows[-1][1], 0.5 * samples, round(voice.config.sample_rate * speed))
    for system, table in pd.DataFrame(rows, columns=["system", "path", "label", "speaker"]).groupby("system"):
        write_manifest(table, folder / f"{system}.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ravdess", type=Path)
    parser.add_argument("--classes", type=lambda text: text.split(","), default=list(DELIVERIES))
    parser.add_argument("--out", type=Path, default=Path("protovox-report"))
    arguments = parser.parse_args()
    speech = arguments.out / "piper"
    if not speech.exists():
        with atomic_folder(speech) as stage:
            speak(stage, arguments.classes)
    sets = {system: speech / f"{system}.csv" for system in ("plain", "varied")}
    print(protovox.evaluate(arguments.ravdess, sets, out=arguments.out, classes=arguments.classes))


if __name__ == "__main__":
    main()
