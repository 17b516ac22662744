"""Who runs an encoder's batches: a thread on each core, a GPU, or the workers of a Ray cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from protovox import cluster
from protovox.audio.clip import RATE
from protovox.corpus.embeddings import Values
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.custom import CustomEncoder
from protovox.encoders.hardware import one_core_each
from protovox.encoders.load import lasting_name, load_encoder
from protovox.encoders.pooling import BATCH_SAMPLES
from protovox.errors import InputError
from protovox.text import printable

Job = Future[Values] | cluster.Task[Values]

_GPU_BATCH_SAMPLES = 120 * RATE


@dataclass(frozen=True)
class Executor:
    submit: Callable[..., Job]  # of a function and its inputs; the function gets the encoder first
    size: int  # batches that run at once
    batch_samples: int


@contextmanager
def executor_for(encoder: FrameEncoder) -> Iterator[Executor]:
    """Meanwhile the caller's thread decodes, so numpy is kept from spreading over the cores."""
    if isinstance(encoder, CustomEncoder):  # it need not be thread-safe
        yield Executor(partial(_run_now, encoder), 1, BATCH_SAMPLES)
        return
    ray = cluster.current.get()
    with threadpool_limits(1, "blas"):
        if ray is not None and not isinstance(encoder, ClipEncoder):
            yield _on_cluster(encoder, ray)
            return
        with one_core_each(encoder.device) as size:
            threads = ThreadPoolExecutor(size)
            try:
                samples = BATCH_SAMPLES if encoder.device.type == "cpu" else _GPU_BATCH_SAMPLES
                yield Executor(lambda work, *inputs: threads.submit(work, encoder, *inputs), size, samples)
            finally:
                threads.shutdown(cancel_futures=True)


def _run_now(encoder: FrameEncoder, work: Callable[..., Values], *inputs: object) -> Job:
    job: Future[Values] = Future()
    job.set_result(work(encoder, *inputs))
    return job


def _on_cluster(encoder: FrameEncoder, ray: cluster.Cluster) -> Executor:
    """The cluster's GPUs if it has any, else its cores."""
    gpus, settings = ray.gpu_slots, encoder.settings
    design = lasting_name(settings["encoder"]), "cuda" if gpus else "cpu", encoder.layers, settings["weights"]
    submit = partial(ray.submit, _work_there, design, on_gpu=bool(gpus))
    return Executor(submit, gpus or ray.cores, _GPU_BATCH_SAMPLES if gpus else BATCH_SAMPLES)


def _work_there(design: tuple[Any, ...], work: Callable[..., Values], *inputs: object) -> Values:
    return work(_encoder_there(*design), *inputs)


@lru_cache(1)
def _encoder_there(model: str, device: str, layers: tuple[int, ...], weights: str) -> FrameEncoder:
    torch.set_num_threads(1)
    encoder = load_encoder(model, device, layers)
    if encoder.settings["weights"] != weights:
        raise InputError(f"{printable(model)} has other weights than here. Give each node the same model.")
    return encoder
