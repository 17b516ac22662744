"""The whole `protovox evaluate` command on EmoDB, against the stock Whisper-base encoder alone.

Six speakers are the real corpus and four the candidate set. The command is timed from start-up to the written
report, with an empty embedding cache. The stock encoder pads every clip to 30 s, so its cost is the same for
each: it is timed on `--stock-clips` of them, already loaded and featurised, and scaled to all. The two take
turns, so that a machine's changing load meets both, and the medians are printed.

With `--avx2`, every library is capped at AVX2, which gives the figures of a laptop on a newer CPU.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from timing import emodb_sides, in_new_process, parse_with_cap, stock_seconds_a_clip, timed_command

TINY_RUNS = ["--stock-clips 1 --rounds 1"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-clips", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", help="passed on to evaluate")
    arguments = parse_with_cap(parser)
    real, new = emodb_sides()
    command, rounds = ["evaluate", "real.csv", "new.csv", "--out", "report"], []
    command += ["--skip", arguments.skip] if arguments.skip else []
    with tempfile.TemporaryDirectory() as folder:
        real.to_csv(Path(folder, "real.csv"), index=False)
        new.to_csv(Path(folder, "new.csv"), index=False)
        for number in range(arguments.rounds):
            (cold, peak), (warm, _) = (timed_command(command, folder, f"cache-{number}") for _ in range(2))
            each = in_new_process(stock_seconds_a_clip, list(real.path[: arguments.stock_clips]))
            stock = each * (len(real) + len(new))
            rounds.append((stock, cold, stock / cold, peak, warm, stock / warm))
        precision = json.loads(Path(folder, "report", "report.json").read_bytes())["settings"]["precision"]
    stock, cold, ratio, peak, warm, warm_ratio = map(median, zip(*rounds, strict=True))
    print(f"stock encoder alone   {stock:6.1f} s")
    print(f"evaluate, empty cache {cold:6.1f} s   {ratio:.1f} times faster, peak {peak:.2f} GB, {precision}")
    print(f"evaluate, again       {warm:6.1f} s   {warm_ratio:.1f} times faster")
    print("each round:", ", ".join(f"{each[0]:.0f} s / {each[1]:.1f} s = {each[2]:.1f}" for each in rounds))
