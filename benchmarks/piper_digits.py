"""Digits spoken by three Piper voices, judged against the Free Spoken Digit Dataset.

    pip install piper-tts
    python benchmarks/piper_digits.py PATH/TO/fsdd --out protovox-report

The speech goes to OUT/piper and is reused if it is there, since Piper gives new takes on every run.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from huggingface_hub import hf_hub_download
from tiny import sized

import protovox
from protovox.corpus.write import write_manifest
from protovox.storage.atomic import atomic_folder
from protovox.terminal import interval, number

TINY_RUNS = ["{data}/fsdd"]
VOICES = ["en_US/ljspeech/medium", "en_US/john/medium", "en_GB/cori/high"]
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
PACES = [0.85, 0.95, 1.0, 1.1, 1.25]


def load_voice(name):
    from piper import PiperVoice

    model = f"en/{name}/{name.replace('/', '-')}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", model + end) for end in ("", ".json")))


def speak(folder):
    from piper import SynthesisConfig

    rows = []
    for name in VOICES[: sized(None, 1)]:
        voice = load_voice(name)
        speaker = name.split("/")[1]
        for (digit, word), (take, pace) in product(enumerate(DIGITS[: sized(None, 6)]), enumerate(PACES)):
            chunks = voice.synthesize(f"{word.capitalize()}.", SynthesisConfig(length_scale=pace))
            samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
            rows.append((f"{word}-{speaker}-{take}.wav", str(digit), speaker))
            soundfile.write(folder / rows[-1][0], 0.5 * samples, voice.config.sample_rate)
    write_manifest(pd.DataFrame(rows, columns=["path", "label", "speaker"]), folder / "metadata.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fsdd", type=Path)
    parser.add_argument("--out", type=Path, default=Path("protovox-report"))
    arguments = parser.parse_args()
    speech = arguments.out / "piper"
    if not speech.exists():
        with atomic_folder(speech) as stage:
            speak(stage)
    result = protovox.evaluate(arguments.fsdd, speech, out=arguments.out, trained_on="none")
    print(f"{result}\n\nGain, by real clips for each class:")
    plausibility = result.candidates[0].plausibility
    assert plausibility
    for size in plausibility.by_size:
        print(
            f"  {size.real_per_class or 'all'}: {number(size.gain.value, True)} ({interval(size.gain, True)})"
        )


if __name__ == "__main__":
    main()
