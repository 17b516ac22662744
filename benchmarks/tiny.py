"""Where the benchmarks find real speech, and how they shrink for CI.

`pytest -m benchmarks` runs every script here at a tiny size, to show that it still works. Its figures then
mean nothing. A script lists the command lines to try, in which `{data}` is a folder with a few short clips of
`emodb`, `fsdd` and `ravdess`, and the whole of any other corpus:

    TINY_RUNS = ["{data}/emodb --rounds 1"]

A size that is not an option is written `sized(full, tiny)`.
"""

import os
from pathlib import Path

DATA = Path(os.environ.get("PROTOVOX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
TINY = "PROTOVOX_TINY_BENCHMARKS" in os.environ


def sized(full, tiny):
    """Returns `tiny` under `pytest -m benchmarks`, and otherwise `full`."""
    return tiny if TINY else full
