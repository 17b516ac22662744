"""The whole `protovox evaluate` command on EmoDB, against the stock Whisper-base encoder alone.

Six speakers are the real corpus and four the candidate set. The command is timed from start-up to the written
report, with an empty vector cache. The stock encoder pads every clip to 30 s, so its cost is the same for
each: it is timed on `--stock-clips` of them, already loaded and featurised, and scaled to all.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from timing import DATA, stock_seconds_a_clip, timed_command

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-clips", type=int, default=30)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    rows = pd.read_csv(DATA / "emodb" / "metadata.csv", dtype=str)
    rows["path"] = [str(DATA / "emodb" / path) for path in rows.path]
    real = rows.speaker.isin(["03", "08", "09", "10", "11", "13"])
    with tempfile.TemporaryDirectory() as folder:
        rows[real].to_csv(Path(folder, "real.csv"), index=False)
        rows[~real].to_csv(Path(folder, "new.csv"), index=False)
        command = ["evaluate", "real.csv", "new.csv", "--out"]
        cold = [timed_command([*command, run], folder, f"cache-{run}") for run in range(arguments.runs)]
        warm = timed_command([*command, "again"], folder, "cache-0")[0]
    stock = stock_seconds_a_clip(rows.path[: arguments.stock_clips]) * len(rows)
    seconds, peak = median(each[0] for each in cold), max(each[1] for each in cold)
    print(f"stock encoder alone   {stock:6.1f} s")
    print(f"evaluate, empty cache {seconds:6.1f} s   {stock / seconds:.1f} times faster, peak {peak:.2f} GB")
    print(f"evaluate, again       {warm:6.1f} s   {stock / warm:.1f} times faster")
