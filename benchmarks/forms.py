"""One EmoDB set in many audio forms: do the predictions hold, and how fast is each form read?

python benchmarks/forms.py EMODB   (needs the ffmpeg program, to write the forms)
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from tiny import sized

import protovox
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen

TINY_RUNS = ["{data}/emodb"]
FORMS = {  # suffix, and ffmpeg's options
    "WAV, 24 bit": "wav -c:a pcm_s24le",
    "WAV, float": "wav -c:a pcm_f32le",
    "WAV, stereo": "wav -af pan=stereo|c0=c0|c1=c0",
    "WAV, one silent channel": "wav -af pan=stereo|c1=c0",
    "WAV, no length in its header": "wav -seekable 0",
    "FLAC": "flac",
    "AIFF": "aiff",
    "M4A, ALAC": "m4a -c:a alac",
    "WAV, 22.05 kHz": "wav -ar 22050",
    "WAV, 48 kHz": "wav -ar 48000",
    "WAV, 8 kHz": "wav -ar 8000",
    "WAV, 8 bit": "wav -c:a pcm_u8",
    "WAV, µ-law": "wav -c:a pcm_mulaw",
    "MP3, 64 kbit/s": "mp3 -b:a 64k",
    "Ogg Vorbis, quality 3": "ogg -c:a libvorbis -q:a 3",
    "Opus, 32 kbit/s": "opus -b:a 32k",
    "M4A, AAC 64 kbit/s": "m4a -b:a 64k",
    "WebM, Opus 48 kbit/s": "webm -b:a 48k",
}


def convert(paths, form, folder):
    suffix, *options = form.split()
    targets = [Path(tempfile.mkdtemp(dir=folder), f"clip.{suffix}") for _ in paths]
    inputs = [word for path in paths for word in ("-i", path)]
    outputs = [word for row, target in enumerate(targets) for word in ("-map", f"{row}:a", *options, target)]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *inputs, *outputs], check=True)
    return targets


def main(emodb):
    table = load_corpus(emodb).table
    real, clean = table[table["speaker"] < "13"], table[table["speaker"] >= "13"]
    print("| form | same predictions | F1 | change | time to read |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        forms = list(FORMS.items())[: sized(None, 1)]
        sets = {name: clean.assign(path=convert(clean["path"], form, folder)) for name, form in forms}
        sets = {"WAV, 16 bit, 16 kHz (original)": clean, **sets}
        result = protovox.evaluate(real, sets)
        predicted = [result.clips["predicted"][result.clips["set"] == name].to_numpy() for name in sets]
        scores: list = [each.similarity.f1.value for each in result.candidates if each.similarity]
        seconds = [min(reading_time(source) for _ in range(2)) for source in sets.values()]
    for name, labels, f1, spent in zip(sets, predicted, scores, seconds, strict=True):
        same = f"{(labels == predicted[0]).sum()} of {len(labels)}"
        print(f"| {name} | {same} | {f1:.3f} | {f1 - scores[0]:+.3f} | {spent / seconds[0]:.1f} |")
    print(f"\nReading and screening the original {len(clean)} clips took {seconds[0]:.2f} s.")


def reading_time(source):
    start = perf_counter()
    screen([load_corpus(source)])
    return perf_counter() - start


if __name__ == "__main__":
    main(sys.argv[1])
