"""What the speed benchmarks share: a timed process, the stock encoder, and the machine's ceiling."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

DATA = Path(os.environ.get("PROTOVOX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()


def emodb_sides():
    """The rows of six of EmoDB's speakers, and those of the other four."""
    import pandas as pd

    rows = pd.read_csv(DATA / "emodb" / "metadata.csv", dtype=str)
    rows["path"] = [str(DATA / "emodb" / path) for path in rows.path]
    real = rows.speaker.isin(["03", "08", "09", "10", "11", "13"])
    return rows[real], rows[~real]


def timed_python(arguments, folder, cache):
    """Seconds from start-up to exit, and peak memory in GB, of `python ARGUMENTS` run in `folder`."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PROTOVOX_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed_command(arguments, folder, cache):
    """The same of `protovox ARGUMENTS`."""
    return timed_python(["-m", "protovox", *arguments], folder, cache)


def stock_seconds_a_clip(paths):
    """Of the stock Whisper-base encoder alone. It pads every clip to 30 s, so each costs the same."""
    import soundfile
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-base").encoder.float().eval()
    audio = [soundfile.read(path, always_2d=True)[0][:, 0] for path in paths]
    features = WhisperFeatureExtractor()(audio, sampling_rate=16000, return_tensors="pt").input_features
    seconds = []
    with torch.inference_mode():
        for clip in features:
            start = time.perf_counter()
            encoder(clip[None])
            seconds.append(time.perf_counter() - start)
    return median(seconds)


def matrix_ceiling(dtype):
    """Operations a second on all cores: the best of several large products, in either layout."""
    import torch

    best = 0
    for size in (1024, 2048, 3072):
        a, b = torch.randn(2, size, size).to(dtype)
        for second in (b, b.T):
            for _ in range(5):
                start = time.perf_counter()
                a @ second
                best = max(best, 2 * size**3 / (time.perf_counter() - start))
    return best
