"""Synthesise the general speech that `protovox search` ships. No person was recorded for it.

Needs `pip install piper-tts`. The voices are the demo's two Piper voices, and its README credits them. Piper
draws its own noise, so each run gives slightly different takes: run benchmarks/search.py afterwards.
"""

from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from make_demo_corpus import piper, take

from protovox.audio.clip import RATE
from protovox.audio.transforms.waveform import change_speed

OUT = Path(__file__).parents[1] / "src/protovox/recognition/spotting/background.opus"
VOICES = ["en_US-ljspeech-medium", "en_GB-cori-high"]
SPEEDS = [1, 0.9, 0.8]  # both voices are female, and the slower takes stand in for male ones
SENTENCES = [
    "My brother usually cooks fish on Thursday.",
    "Should we measure the room again?",
    "A young judge bought cheap yellow shoes.",
    "Please put the heavy box under your chair.",
    "Well, how loud was that noise?",
    "They sang along all evening, but nobody came.",
    "Good morning!",
    "Her village lies just beyond the dark hill.",
    "Give each child a piece of warm bread.",
    "I hope it rains.",
    "Both drivers stopped near an old garage.",
    "Thank you, maybe later.",
]


def main():
    generator, parts = np.random.default_rng(0), list[np.ndarray]()
    for sentence, speak, speed in zip(SENTENCES, cycle([piper(voice) for voice in VOICES]), cycle(SPEEDS)):
        samples = change_speed(take(speak, sentence, generator), speed)
        parts += [samples, generator.normal(0, 3e-4, RATE // 5)]
    soundfile.write(OUT, np.concatenate(parts), RATE, format="OGG", subtype="OPUS", compression_level=0.87)


if __name__ == "__main__":
    main()
