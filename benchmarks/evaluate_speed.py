"""The whole `protovox evaluate` command on EmoDB, against the stock Whisper-base encoder alone.

Six speakers are the real corpus and four the candidate set. The command is timed from start-up to the written
report, with an empty vector cache. The stock encoder pads every clip to 30 s, so its cost is the same for
each: it is timed on `--stock-clips` of them, already loaded and featurised, and scaled to all.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pandas as pd

DATA = Path(os.environ.get("PROTOVOX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")) / "emodb"


def timed_command(folder, cache):
    """Seconds, and peak memory in GB."""
    command = [
        sys.executable,
        "-m",
        "protovox",
        "evaluate",
        "real.csv",
        "new.csv",
        "--out",
        tempfile.mkdtemp(dir=folder),
    ]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=os.environ | {"PROTOVOX_CACHE": cache}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def stock_seconds_a_clip(paths):
    import soundfile
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-base").encoder.float().eval()
    audio = [soundfile.read(path)[0] for path in paths]
    features = WhisperFeatureExtractor()(audio, sampling_rate=16000, return_tensors="pt").input_features
    seconds = []
    with torch.inference_mode():
        for clip in features:
            start = time.perf_counter()
            encoder(clip[None])
            seconds.append(time.perf_counter() - start)
    return median(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-clips", type=int, default=30)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    rows = pd.read_csv(DATA / "metadata.csv", dtype=str)
    rows["path"] = [str(DATA.resolve() / path) for path in rows.path]
    real = rows.speaker.isin(["03", "08", "09", "10", "11", "13"])
    with tempfile.TemporaryDirectory() as folder:
        rows[real].to_csv(Path(folder, "real.csv"), index=False)
        rows[~real].to_csv(Path(folder, "new.csv"), index=False)
        cold = [timed_command(folder, f"cache-{run}") for run in range(arguments.runs)]
        warm = timed_command(folder, "cache-0")[0]
    stock = stock_seconds_a_clip(rows.path[: arguments.stock_clips]) * len(rows)
    seconds, peak = median(each[0] for each in cold), max(each[1] for each in cold)
    print(f"stock encoder alone   {stock:6.1f} s")
    print(f"evaluate, empty cache {seconds:6.1f} s   {stock / seconds:.1f} times faster, peak {peak:.2f} GB")
    print(f"evaluate, again       {warm:6.1f} s   {stock / warm:.1f} times faster")
