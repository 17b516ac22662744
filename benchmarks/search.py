"""How well `search` finds words, and what an hour costs. search_cases.py makes the recordings.

Usage: python benchmarks/search.py [held-out] [development] [hour]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import search_cases
import soundfile
import timing
from tiny import sized

from protovox.audio.clip import RATE
from protovox.audio.windows import FRAME, windows_of
from protovox.recognition.spotting.frames import search_encoder
from protovox.recognition.spotting.inputs import speech_of
from protovox.recognition.spotting.scan import scan, without_overlaps
from protovox.recognition.spotting.search import THRESHOLD

TINY_RUNS = ["held-out hour"]
DRAWS, SHOTS = sized(3, 1), sized((5, 1), (1,))
# Each is timed in a process of its own, after its imports, and with the cache that is named beside it.
PROGRAM = """import time, protovox
from pathlib import Path
from protovox.audio.windows import Clip, blocks_of, windows_of
from protovox.encoders.hardware import reuse_memory
from protovox.encoders.pooling import in_batches
from protovox.recognition.spotting.frames import search_encoder
protovox.search, protovox.embed
start = time.process_time()
{}
print(time.process_time() - start)"""
ENCODING = """encoder = search_encoder(None, "auto")
reuse_memory()
for _ in in_batches(encoder, list(windows_of(blocks_of(Clip(Path("hour.flac")))))): pass"""
RUNS = {
    "decoding and encoding alone": (ENCODING, "unused"),
    "`embed`, in segments of 20 s": ("protovox.embed('segments.csv', out='hour.parquet')", "embed"),
    "`search`, ten words": ("protovox.search('examples', 'hour.flac', out='hits.csv')", "search"),
    "a second search, one word": ("protovox.search('examples/two', 'hour.flac', out='hits.csv')", "search"),
}


def drawn(examples, shots, seed):
    """So many examples of each word, by as many speakers as possible."""
    rows = examples.sample(frac=1, random_state=seed)
    turns = rows.groupby(["label", "speaker"]).cumcount().to_numpy()
    return rows.iloc[turns.argsort(kind="stable")].groupby("label").head(shots)


def judged(hits, truth):
    """The hits from the best down. One is right if its middle lies in an occurrence not yet found."""
    hits, right = hits.sort_values("score", ascending=False), []
    free = np.ones(len(truth), bool)
    for middle in (hits.start + hits.end) / 2:
        inside = free & (truth.start.to_numpy() <= middle) & (middle <= truth.end.to_numpy())
        free[np.flatnonzero(inside)[:1]] = False
        right.append(inside.any())
    return hits.assign(right=np.array(right, bool))


def searches(case, encoder, shots):
    """Yields the judged hits of each word and draw. Each is searched for alone, without rival classes."""
    examples = {
        f"{word} {count} {seed}": [speech_of(audio) for audio in own.audio]
        for count in shots
        for seed in range(DRAWS)
        for word, own in drawn(case.examples, count, seed).groupby("label")
    }
    found = scan(encoder, examples, ((0, window) for window in windows_of([case.recording])), 0.15)
    for name in examples:
        word, count, _ = name.split()
        hits, truth = without_overlaps(found[found.label == name]), case.truth[case.truth.label == word]
        yield (
            int(count),
            len(truth),
            judged(hits.assign(start=hits.start * FRAME / RATE, end=hits.end * FRAME / RATE), truth),
        )


def figures(results, minutes, threshold=THRESHOLD):
    """Average precision is the mean over the searches. The other figures pool their hits."""
    precisions = [
        (hits.right * hits.right.cumsum() / np.arange(1, len(hits) + 1)).sum() / spoken
        for spoken, hits in results
        if spoken
    ]
    right = pd.concat([hits.right[hits.score >= threshold] for _, hits in results])
    alarms = f"{(~right).sum() / len(results) * 5 / minutes:.2f}"
    if not precisions:
        return f"| | | {alarms}"
    recall = right.sum() / sum(spoken for spoken, _ in results)
    return f"{np.mean(precisions):.2f} | {right.mean():.2f} | {recall:.2f} | {alarms}"


def table(cases):
    encoder = search_encoder(None, "auto")
    print("| case | minutes | examples | AP | precision | recall | false alarms in 5 minutes |")
    for case in cases:
        results, minutes = list(searches(case, encoder, SHOTS)), len(case.recording) / RATE / 60
        for shots in SHOTS:
            own = [(spoken, hits) for count, spoken, hits in results if count == shots]
            print(f"| {case.name} | {minutes:.0f} | {shots} | {figures(own, minutes)} |", flush=True)


def write_hour(folder):
    """Digits among acted sentences, and five examples of each digit by other speakers."""
    rows = pd.concat([search_cases.fsdd(["george", "jackson", "lucas"], 20), search_cases.corpus("ravdess")])
    recording = search_cases.spliced(search_cases.some(rows, sized(1200, 4)))[0][: 3600 * RATE]
    soundfile.write(folder / "hour.flac", recording / abs(recording).max(), RATE)
    starts = np.arange(0, len(recording) / RATE, 20)
    ends = np.minimum(starts + 20, len(recording) / RATE)
    pd.DataFrame({"path": "hour.flac", "start": starts, "end": ends}).to_csv(
        folder / "segments.csv", index=False
    )
    examples = drawn(search_cases.fsdd(["nicolas", "theo", "yweweler"], 2), SHOTS[0], 0)
    for row in search_cases.with_audio(examples).itertuples():
        (folder / "examples" / row.label).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / "examples" / row.label / f"take{row.Index}.wav", row.audio, RATE)
    return len(recording) / RATE / 60


def hour():
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), []
        print(f"| {timing.in_new_process(write_hour, folder):.0f} minutes | CPU seconds | ratio | peak GB |")
        for run, (code, cache) in RUNS.items():
            _, peak_gb, output = timing.timed_python(["-c", PROGRAM.format(code)], folder, folder / cache)
            seconds.append(float(output))
            print(f"| {run} | {seconds[-1]:.1f} | {seconds[-1] / seconds[0]:.2f} | {peak_gb:.2f} |")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["hour", "held-out"]
    if "hour" in parts:  # first, as a process's peak memory counts its parent's
        hour()
    if "development" in parts:
        table(search_cases.development())
    if "held-out" in parts:
        table(search_cases.held_out())
