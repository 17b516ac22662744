"""How often a copy at another speed, tempo or pitch is matched to its original, and a new clip is not.

    python benchmarks/copies.py PATH/TO/data [--piper FOLDER]

It needs the ffmpeg program, built with rubberband. FOLDER holds a corpus for each Piper voice that read the
sentences of `excerpts`. The thresholds were chosen on EmoDB, RAVDESS's actors 1 to 12 and the other digits.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from tiny import sized

from protovox.audio.fingerprint import fingerprint
from protovox.audio.transforms.waveform import change_speed, shift_pitch
from protovox.corpus.load import load_corpus
from protovox.splits.copies import match_audio
from protovox.splits.fingerprints import Fingerprints

TINY_RUNS = ["{data}"]
COPIES = sized(100, 2)  # of each kind and corpus
parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("--piper", type=Path)
options = parser.parse_args()
rng = np.random.default_rng(0)


def read(folder, query="path != ''"):
    corpus = load_corpus(options.data / folder / "metadata.csv", labelled=False)
    return corpus.take(corpus.table.query(query).index.to_numpy())


def copies_of(samples, factor):
    """The clip with each kind of change, by `factor`; `augment`'s pitch goes up to two semitones."""
    copies = {
        "augment speed": change_speed(samples, factor),
        "augment pitch": shift_pitch(samples, 20 * (factor - 1)),
    }
    faster = f"asetrate={round(16000 * factor)},aresample=16000"
    filters = {
        "asetrate": faster,
        "atempo": f"atempo={factor}",
        "asetrate and atempo (pitch)": f"{faster},atempo={1 / factor}",
        "rubberband tempo": f"rubberband=tempo={factor}",
        "rubberband pitch": f"rubberband=pitch={factor}",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = ["ffmpeg", "-v", "error", "-f", "f32le", "-ar", "16000", "-i", "-"]
        for name, chain in filters.items():
            command += ["-af", chain, "-f", "f32le", str(Path(folder, name))]
        subprocess.run(command, input=samples.tobytes(), check=True)
        return copies | {name: np.fromfile(Path(folder, name), np.float32) for name in filters}


def found_copies(name, corpus):
    originals, rows = Fingerprints(corpus), rng.choice(len(corpus), COPIES, replace=False)
    found: dict[str, list] = {}
    for position, samples in corpus.take(rows).waveforms():
        factor = 1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.1)
        for kind, copy in copies_of(samples, factor).items():
            matches = (originals.original_of(fingerprint(copy), hints) for hints in ([], [rows[position]]))
            found.setdefault(kind, []).append([(z >= 1) & (row == rows[position]) for z, _, row in matches])
    print(f"{name}, among {len(corpus)} clips: matched by sound alone, and with the source named")
    for kind, hits in found.items():
        print("  {:30} {:4.0%} {:4.0%}".format(kind, *np.mean(hits, axis=0)))


def false_matches(name, clips, real):
    clips, real = Fingerprints(clips), Fingerprints(real)
    real.original_of(dict(clips.numbered())[0])  # which makes all the fingerprints
    start = time.process_time()
    matches = match_audio(clips, real)
    milliseconds = 1000 * (time.process_time() - start) / len(clips)
    print(f"{name}: {(matches.originals >= 0).sum()} of {len(clips)} matched, in {milliseconds:.1f} ms each")
    for row in np.flatnonzero(matches.originals >= 0):
        pair = clips.corpus.column("path")[row], real.corpus.column("path")[matches.rows[row]]
        print("  {} and {}, at {:.3f}".format(*(Path(each).name for each in pair), matches.correlation[row]))


def other_takes(name, corpus):
    """Alternate rows, which in RAVDESS and the digits are takes of the same words by the same speaker."""
    false_matches(name, *(corpus.take(np.arange(first, len(corpus), 2)) for first in (1, 0)))


corpora = {"RAVDESS": read("ravdess", "speaker > '12'"), "digits": read("fsdd", "speaker > 'm'")}
for name, corpus in corpora.items():
    other_takes(f"Second takes of {name}", corpus)
if sized(True, False):  # these corpora have no tiny version
    corpora["excerpts"] = excerpts = read("excerpts")
    other_takes("Sustained vowels", read("als").take(np.argsort(read("als").column("vowel"), stable=True)))
    other_takes("EmoDB", read("emodb"))
    false_matches("Other readers", read("excerpts", "speaker != 'LJ'"), read("excerpts", "speaker == 'LJ'"))
    false_matches(
        "Emotional TTS", read("esd", "system not in ['real', 'bigvgan']"), read("esd", "system == 'real'")
    )
    for folder in sorted(options.piper.iterdir()) if options.piper else ():
        false_matches(f"Piper {folder.name}", read(folder.resolve()), excerpts)
for name, corpus in corpora.items():
    found_copies(name, corpus)
