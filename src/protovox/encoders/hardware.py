"""Where encoders run, and in which precision."""

import ctypes
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import torch

from protovox.encoders.int8 import has_int8
from protovox.errors import InputError
from protovox.progress import notice
from protovox.text import printable, quoted

T = TypeVar("T")
Device = str | torch.device  # what `device=` takes

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}
_coarsest = ContextVar("coarsest", default=torch.int8)


def choose_device(device: Device = "auto") -> torch.device:
    """Return the named device. "auto" is a GPU on which torch works, and otherwise the CPU.

    A CUDA device always gets its index, because a new thread starts on device 0.
    """
    name, cards = str(device), torch.cuda.device_count()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name in ("cpu", "cpu:0"):
        return torch.device("cpu")
    if kind == "cuda" and (number or "0") in map(str, range(cards)):
        return _or_cpu(torch.device("cuda", int(number or torch.cuda.current_device())))
    if name in ("mps", "mps:0") and torch.backends.mps.is_available():
        return _or_cpu(torch.device("mps"))
    usable = ["cpu", *(f"cuda:{n}" for n in range(cards)), *["mps"] * torch.backends.mps.is_available()]
    raise InputError(f"torch has no device {quoted(name)} here. Use --device {' or '.join(usable)}.")


@cache
def _or_cpu(gpu: torch.device) -> torch.device:
    """torch lists a card even if it was built without kernels for it, so one is tried."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, 2, device=gpu).softmax(0).cpu()
    except RuntimeError as error:
        reason = printable(str(error).partition("\n")[0])
        notice(f"Using the CPU, as this torch cannot run on {gpu} ({reason}). See pytorch.org for a build.")
        return torch.device("cpu")
    return gpu


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Choose bf16 where the hardware multiplies it natively. Emulated, it is slower than fp32."""
    if torch.float32 in (_asked_dtype(), _coarsest.get()) or device.type == "mps":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float32
    if hasattr(torch.cpu, "get_capabilities"):
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    else:  # older versions of torch have only a private function for this
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and _may_use_bf16() else torch.float32


def frozen_dtype(device: torch.device, bears_int8: bool = True) -> torch.dtype:
    """Choose the precision of a frozen Whisper: native bf16, or else int8 on an x86 CPU, or else fp32.

    Unless the model `bears_int8`, it gets that only if the user asks.
    """
    floats, asked = fastest_dtype(device), _asked_dtype()
    wanted = asked == torch.int8 or (asked is None and floats == torch.float32 and bears_int8)
    possible = device.type == "cpu" and _coarsest.get() == torch.int8
    return torch.int8 if wanted and possible and has_int8() else floats


def ranking_dtype(device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """Choose the precision of products whose results are ranked, beside an encoder that runs in `dtype`.

    bf16 would round the results themselves, while int8 gives them in fp32 and is faster.
    """
    return torch.int8 if dtype != torch.float32 and device.type == "cpu" and has_int8() else torch.float32


@contextmanager
def no_coarser_than(dtype: torch.dtype) -> Iterator[None]:
    """Keep the encoders that are loaded within this block to `dtype` or a finer precision."""
    token = _coarsest.set(dtype)
    try:
        yield
    finally:
        _coarsest.reset(token)


def _asked_dtype() -> torch.dtype | None:
    name = os.environ.get("PROTOVOX_PRECISION", "").strip().lower() or "auto"
    name = name.replace("bfloat", "bf").replace("float", "fp")  # as reports spell them
    if name not in ("auto", *_PRECISIONS):
        raise InputError(f"PROTOVOX_PRECISION is {quoted(name)}. Set it to auto, fp32, bf16 or int8.")
    return _PRECISIONS.get(name)


def _may_use_bf16() -> bool:
    """The CPU's own flags do not show that the libraries were capped at an older instruction set."""
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "").upper()
    capped = cap.startswith(("SSE", "AVX2")) or cap in ("AVX", "AVX512_CORE", "AVX512_CORE_VNNI")
    capped |= os.environ.get("ATEN_CPU_CAPABILITY") in ("avx2", "default")
    return torch.backends.mkldnn.is_available() and not capped


def reuse_memory() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of asking the kernel anew."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


def release_memory() -> None:
    """Return freed blocks to the system, where glibc would keep them for the thread that used them."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


@contextmanager
def one_core_each(device: torch.device) -> Iterator[int]:
    """Yield how many batches to run at once. On a CPU, a batch a core beats all cores on one batch."""
    threads = torch.get_num_threads()
    if device.type != "cpu":
        # One batch is prepared while the other runs, but torch's MPS backend is not safe in two threads.
        yield 1 if device.type == "mps" else 2
        return
    reuse_memory()
    torch.set_num_threads(1)
    try:
        yield min(threads, 16)
    finally:
        torch.set_num_threads(threads)


def side_by_side(work: Callable[..., T], jobs: Sequence[tuple[Any, ...]], small: bool = True) -> list[T]:
    """Run the jobs: small ones on a core each, and large ones on all cores in turn."""
    if not small:
        return [work(*job) for job in jobs]
    with one_core_each(torch.device("cpu")) as cores, ThreadPoolExecutor(cores) as threads:
        return list(threads.map(lambda job: work(*job), jobs))
