"""Synthesise the speech that `protovox demo` ships. No person was recorded for it.

Needs `pip install piper-tts` and the programs `flite` and `espeak-ng`. Piper draws its own noise, so each run
gives slightly different takes. The voices are credited in the README beside the output.
"""

import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from protovox.audio.clip import RATE
from protovox.audio.measures import speech_span

OUT = Path(__file__).parents[1] / "src/protovox/evaluation/demo_corpus"
WORDS = ["left", "right", "up", "down"]
PHRASES = ["{}.", "Go {}.", "{}, please.", "Now {}!", "Look {}?", "{} again.", "Move {}.", "And {}."]


def piper(model):
    locale, name, quality = model.split("-")
    path = f"en/{locale}/{name}/{quality}/{model}.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json")))

    def speak(text, stretch):
        chunks = voice.synthesize(text, SynthesisConfig(length_scale=stretch))
        return np.concatenate([chunk.audio_float_array for chunk in chunks]), voice.config.sample_rate

    return speak


def flite(voice):
    return lambda text, stretch: run(
        "flite", "-voice", voice, "--setf", f"duration_stretch={stretch}", "-t", text, "-o"
    )


def espeak(voice):
    return lambda text, stretch: run("espeak-ng", "-v", voice, "-s", str(round(165 / stretch)), text, "-w")


def run(*command):
    """The samples and rate from a command that ends by naming its output file."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, f"{folder}/clip.wav"], check=True)
        return soundfile.read(f"{folder}/clip.wav", dtype="float32")


def take(speak, text, generator):
    """One take, with its own pace and pitch, and a faint hiss in place of digital silence."""
    samples, rate = speak(text, generator.uniform(0.9, 1.2))
    samples = soxr.resample(samples, rate * generator.uniform(0.95, 1.05), RATE)
    samples = np.pad(samples[speech_span(samples)], RATE // 20)
    return 0.5 * samples / abs(samples).max() + generator.normal(0, 3e-4, len(samples))


def main():
    voices = {
        "reference": {
            "ljspeech": piper("en_US-ljspeech-medium"),
            "slt": flite("slt"),
            "awb": flite("awb"),
            "kal": flite("kal16"),
            "espeak-m3": espeak("en-us+m3"),
            "espeak-f3": espeak("en-gb+f3"),
        },
        "new": {
            "cori": piper("en_GB-cori-high"),
            "rms": flite("rms"),
            "espeak-f2": espeak("en-gb-scotland+f2"),
            "espeak-m7": espeak("en-029+m7"),
        },
    }
    generator, rows = np.random.default_rng(0), []
    for group, speakers in voices.items():
        for speaker, speak in speakers.items():
            takes, start = [], 0
            for word, phrase in product(WORDS, PHRASES):
                takes.append(take(speak, text := phrase.format(word).capitalize(), generator))
                rows.append((group, speaker, word, start, start := start + len(takes[-1]), text))
            options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.87}
            soundfile.write(OUT / f"{speaker}.opus", np.concatenate(takes), RATE, **options)
    columns = ["group", "speaker", "label", "first_sample", "end_sample", "text"]
    pd.DataFrame(rows, columns=columns).to_csv(OUT / "clips.csv", index=False)


if __name__ == "__main__":
    main()
