"""Training in several processes, as started by `torchrun`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, distributed


def rank() -> int:
    """Return this process's number, from 0."""
    return distributed.get_rank() if _joined() else 0


def count() -> int:
    """Return how many processes train together."""
    return distributed.get_world_size() if _joined() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join the other processes if `torchrun` started this one; yields this process's own device."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or _joined():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the processes."""
    if count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, part in zip(tensors, flat.div_(count()).split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))


def wait() -> None:
    """Return once every process has come this far."""
    if count() > 1:
        distributed.barrier()


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
