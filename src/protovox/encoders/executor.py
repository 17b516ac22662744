"""Where an encoder's batches run (on each core, a GPU or a Ray cluster), and the loop that caches them."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from protovox import cluster
from protovox.audio.clip import RATE, Waveform
from protovox.corpus.embeddings import Values
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.cache import EmbeddingCache
from protovox.encoders.custom import CustomEncoder
from protovox.encoders.hardware import no_coarser_than, one_core_each
from protovox.encoders.load import lasting_name, load_encoder
from protovox.encoders.pooling import BATCH_SAMPLES
from protovox.errors import InputError
from protovox.text import printable

Job = Future[Values] | cluster.Task[Values]

# Some audio, and the rows that want a result from it. Each row has a detail that its result also depends on,
# such as a span or a text, or None.
Request = tuple[Waveform, Mapping[int, Any]]
Put = Callable[[Waveform, Mapping[int, Any]], None]
Batch = list[tuple[Waveform, list[Any]]]  # audio, and the details of the results to compute from it

_GPU_BATCH_SAMPLES = 120 * RATE


@dataclass(frozen=True)
class Executor:
    """An executor runs an encoder's batches in the background."""

    submit: Callable[..., Job]  # of a function and its inputs; the function gets the encoder first
    size: int  # batches that run at once
    batch_samples: int


def in_this_thread(model: object) -> Executor:
    """Return an executor that runs each batch as soon as it is submitted, on all of torch's threads."""
    return Executor(partial(_run_now, model), 1, BATCH_SAMPLES)


@contextmanager
def executor_for(encoder: FrameEncoder) -> Iterator[Executor]:
    """Open an executor. Meanwhile the caller's thread decodes, so NumPy is held to one core."""
    if isinstance(encoder, CustomEncoder):  # it need not be thread-safe
        yield in_this_thread(encoder)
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


def run_cached(
    encoder: FrameEncoder,
    work: Callable[[Any, Batch], Iterable[Values]],
    requests: Iterable[Request],
    settings: Mapping[str, Any],
    store: Callable[[int, Values], None],
    keep: bool = True,
    batch_scale: int = 1,
) -> None:
    """Put all the requests into a `cached_queue`."""
    with (
        executor_for(encoder) as executor,
        cached_queue(executor, work, settings, store, keep, batch_scale) as put,
    ):
        for samples, rows in requests:
            put(samples, rows)


@contextmanager
def cached_queue(
    executor: Executor,
    work: Callable[[Any, Batch], Iterable[Values]],
    settings: Mapping[str, Any],
    store: Callable[[int, Values], None],
    keep: bool = True,
    batch_scale: int = 1,
) -> Iterator[Put]:
    """Yield the function that takes a request. By the block's end, `store` has had each row's flat result.

    What the cache lacks under `settings` is computed once, by `work(encoder, batch)`, which returns one
    array for each detail of the batch. Without `keep`, new results stay out of the cache. A batch holds
    `batch_scale` times the usual amount of audio.
    """
    waiting: dict[bytes, list[int]] = {}  # the rows of each key that is not yet computed
    running: deque[tuple[list[bytes], Job]] = deque()
    batch: Batch = []
    keys: list[bytes] = []
    with closing(EmbeddingCache(settings)) as cache:

        def submit(most_running: int) -> None:
            if batch:
                running.append((keys.copy(), executor.submit(work, batch.copy())))
                del batch[:], keys[:]
            while len(running) > most_running:
                done, job = running.popleft()
                results = {key: result.ravel() for key, result in zip(done, job.result(), strict=True)}
                if keep:
                    cache.put(results)
                for key, result in results.items():
                    for row in waiting.pop(key):
                        store(row, result)

        def put(samples: Waveform, rows: Mapping[int, Any]) -> None:
            audio, missing = cache.key(samples), {}
            for row, detail in rows.items():
                key = audio if detail is None else hashlib.sha256(audio + repr(detail).encode()).digest()
                if key in waiting:
                    waiting[key].append(row)
                elif (result := cache.get(key)) is not None:
                    store(row, result)
                else:
                    waiting[key], missing[key] = [row], detail
            if missing:
                batch.append((samples, list(missing.values())))
                keys.extend(missing)
                if sum(len(each) for each, _ in batch) >= batch_scale * executor.batch_samples:
                    submit(most_running=2 * executor.size)

        yield put
        submit(most_running=0)


def _run_now(model: object, work: Callable[..., Values], *inputs: object) -> Job:
    job: Future[Values] = Future()
    job.set_result(work(model, *inputs))
    return job


def _on_cluster(encoder: FrameEncoder, ray: cluster.Cluster) -> Executor:
    """The cluster's GPUs if it has any, else its cores."""
    gpus, settings = ray.gpu_slots, encoder.settings
    design = lasting_name(settings["encoder"]), "cuda" if gpus else "cpu", encoder.layers, settings["weights"]
    submit = partial(ray.submit, _work_there, (*design, settings["precision"]), on_gpu=bool(gpus))
    return Executor(submit, gpus or ray.cores, _GPU_BATCH_SAMPLES if gpus else BATCH_SAMPLES)


def _work_there(design: tuple[Any, ...], work: Callable[..., Values], *inputs: object) -> Values:
    return work(_encoder_there(*design), *inputs)


@lru_cache(1)
def _encoder_there(
    model: str, device: str, layers: tuple[int, ...], weights: str, precision: str
) -> FrameEncoder:
    torch.set_num_threads(1)
    with no_coarser_than(getattr(torch, precision)):  # the results are cached under that precision
        encoder = load_encoder(model, device, layers)
    if encoder.settings["weights"] != weights:
        raise InputError(f"{printable(model)} has other weights than here. Give each node the same model.")
    return encoder
