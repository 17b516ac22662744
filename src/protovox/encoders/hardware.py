"""Where encoders run, and in which precision."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from protovox.errors import InputError

Device = str | torch.device  # what `device=` takes


def choose_device(device: Device = "auto") -> torch.device:
    """Return the named device. "auto" is CUDA where there is one."""
    if (name := str(device)) == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.partition(":")
    if name in ("cpu", "cpu:0"):
        return torch.device("cpu")
    if kind == "cuda" and (number or "0") in map(str, range(torch.cuda.device_count())):
        return torch.device(name)
    raise InputError(
        f"Protovox runs on cpu or cuda, and torch sees {torch.cuda.device_count()} CUDA devices, so it "
        f'cannot use "{name}". Use --device cpu.'
    )


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Choose bf16 where the hardware multiplies it natively. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float32
    if hasattr(torch.cpu, "get_capabilities"):
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    else:  # older versions of torch have only a private function for this
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else torch.float32


def reuse_memory() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of asking the kernel anew."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def one_core_each(device: torch.device) -> Iterator[int]:
    """Yield how many batches to run at once. On a CPU, a batch a core beats all cores on one batch."""
    threads = torch.get_num_threads()
    if device.type != "cpu":
        yield 2  # one is prepared while the other runs
        return
    reuse_memory()
    torch.set_num_threads(1)
    try:
        yield min(threads, 16)
    finally:
        torch.set_num_threads(threads)


def side_by_side(work: Callable[..., None], jobs: Sequence[tuple[Any, ...]], small: bool) -> None:
    """Run the jobs: small ones on a core each, and large ones on all cores in turn."""
    if not small:
        for job in jobs:
            work(*job)
        return
    with one_core_each(torch.device("cpu")) as cores, ThreadPoolExecutor(cores) as threads:
        list(threads.map(lambda job: work(*job), jobs))
