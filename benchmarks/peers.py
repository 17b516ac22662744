"""Protovox against fadtk and easy-few-shot-learning on EmoDB, in one run.

fadtk needs NumPy 1, and fails with the newest tqdm, so the peers have an environment of their own:

    python3 -m venv PEERS
    PEERS/bin/pip install fadtk==1.1.0 easyfsl==1.5.0 torch==2.7.1 torchaudio==2.7.1 tqdm==4.67.1
    python benchmarks/peers.py PEERS

Judging a set: `fadtk whisper-base` and `protovox evaluate`, from start-up to exit, on six speakers against
four. Both have the checkpoint on disk and no cached embeddings.

Few-shot episodes: easyfsl's `evaluate` of `PrototypicalNetworks`, and `protovox.benchmark` with Euclidean
prototypes, on the same embeddings. Imports and encoding are not timed. Drawing the episodes is, and so is
what only Protovox does: it reads the embeddings from Parquet, and searches their audio for duplicates.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import emodb_sides, timed_command, timed_python
from tiny import sized

import protovox

TINY_RUNS = ["PEERS --episodes 2"]
SHOTS = QUERIES = sized(5, 1)
LAYERS = (2, 3, 4)

EASYFSL = """
import sys, time
import numpy as np, torch
from easyfsl.datasets import FeaturesDataset
from easyfsl.methods import PrototypicalNetworks
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate

stored = np.load(sys.argv[1])
shots, queries, episodes = map(int, sys.argv[2:])
start = time.perf_counter()
classes, labels = np.unique(stored["labels"], return_inverse=True)
clips = FeaturesDataset(labels.tolist(), torch.from_numpy(stored["vectors"]), classes.tolist())
sampler = TaskSampler(clips, len(classes), shots, queries, episodes)
loader = torch.utils.data.DataLoader(clips, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)
evaluate(PrototypicalNetworks(), loader, device="cpu", use_tqdm=False)
print(time.perf_counter() - start)
"""


def judging(rows, folder, peers, workers):
    """Seconds of fadtk and of Protovox. fadtk writes into its inputs, so both read a copy."""
    for name, part in rows.groupby("side"):
        (folder / name).mkdir()
        copies = [shutil.copy(path, folder / name) for path in part.path]
        part.assign(path=copies).to_csv(folder / f"{name}.csv", index=False)
    fadtk, python = peers / "fadtk", peers / "python"
    timed_python(
        [fadtk, "--help"], folder, python=python
    )  # its first start downloads models, and cannot score
    ours, _ = timed_command(["evaluate", "real.csv", "new.csv", "--out", "report"], folder, "cache")
    theirs, _, _ = timed_python(
        [fadtk, "whisper-base", "real", "new", "--workers", workers], folder, python=python
    )
    return theirs, ours


def episodes(rows, folder, peers, count):
    """Seconds of easyfsl and of Protovox."""
    stored, benchmark = folder / "vectors.parquet", protovox.benchmark
    vectors = protovox.embed(rows, out=stored, layers=LAYERS).vectors
    np.savez(folder / "vectors.npz", vectors=vectors, labels=rows.label.to_numpy(str))
    start = time.perf_counter()
    benchmark(
        stored, method="prototypical:euclidean", layers=LAYERS, shots=SHOTS, queries=QUERIES, episodes=count
    )
    ours = time.perf_counter() - start
    _, _, theirs = timed_python(
        ["-c", EASYFSL, "vectors.npz", SHOTS, QUERIES, count], folder, python=peers / "python"
    )
    return float(theirs), ours


def show(task, peer, theirs, ours):
    print(f"{task}: {peer} {theirs:.2f} s, Protovox {ours:.2f} s, {theirs / ours:.1f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", type=Path, help="the environment with fadtk and easyfsl")
    parser.add_argument("--clips", type=int, help="judge a sample of about this many, for a quick trial")
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--workers", type=int, default=1, help="fadtk's processes; each uses every core")
    arguments = parser.parse_args()
    peers = arguments.peers.absolute() / "bin"
    real, new = emodb_sides()
    rows = pd.concat([real.assign(side="real"), new.assign(side="new")], ignore_index=True)
    judged = rows
    if arguments.clips:
        groups = rows.groupby(["side", "label"])
        judged = groups.sample(max(3, arguments.clips // groups.ngroups), random_state=0)
    with tempfile.TemporaryDirectory() as name:
        # The episodes come first: their encoding downloads the checkpoint.
        seconds = episodes(rows, Path(name), peers, arguments.episodes)
        show(f"{arguments.episodes:,} episodes", "easyfsl", *seconds)
        show(f"Judging {len(judged)} clips", "fadtk", *judging(judged, Path(name), peers, arguments.workers))
