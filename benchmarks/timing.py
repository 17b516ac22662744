"""What the speed benchmarks share: a timed process, the stock encoder, and the machine's ceiling."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from tiny import DATA, sized

AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}


def parse_with_cap(parser):
    """Parses the command line. Its `--avx2` caps the libraries of each process that is started afterwards."""
    parser.add_argument("--avx2", action="store_true", help="use no later instructions, as on most laptops")
    arguments = parser.parse_args()
    os.environ.update(AVX2 if arguments.avx2 else {})
    return arguments


def emodb_sides():
    """The rows of six of EmoDB's speakers, and those of the other four."""
    import pandas as pd

    rows = pd.read_csv(DATA / "emodb" / "metadata.csv", dtype=str)
    rows["path"] = [str(DATA / "emodb" / path) for path in rows.path]
    real = rows.speaker.isin(["03", "08", "09", "10", "11", "13"])
    return rows[real], rows[~real]


def timed_python(arguments, folder=None, cache=None, python=sys.executable):
    """Runs `python ARGUMENTS` in `folder`. Returns its seconds, its peak memory in GB and its output."""
    start = time.perf_counter()
    environment = os.environ | ({"PROTOVOX_CACHE": str(cache)} if cache else {})
    command = [python, *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read().strip()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - start, peak_gb, output


def timed_command(arguments, folder, cache):
    """Runs `protovox ARGUMENTS`. Returns its seconds and its peak memory in GB."""
    return timed_python(["-m", "protovox", *arguments], folder, cache)[:2]


def in_new_process(function, *arguments):
    """Calls a function apart, to keep this process small: a child's peak memory counts its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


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
    """Operations a second on all cores: the best of several large products, by torch's fastest kernel."""
    import torch

    from protovox.encoders.dense import linear

    best = 0.0
    for size in sized((1024, 2048, 3072), (64,)):
        a, b = torch.randn(2, size, size).to(torch.float32 if dtype == torch.int8 else dtype)
        layer = linear(b, b[0], dtype)
        for product in (layer, b.matmul):
            for _ in range(3):
                start = time.perf_counter()
                product(a)
                best = max(best, 2 * size**3 / (time.perf_counter() - start))
    return best
