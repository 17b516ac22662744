"""Many clips to vectors: from the cache where possible, else in packed batches on all cores."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import Waveform
from protovox.corpus.vectors import Embedding
from protovox.encoders.base import FrameEncoder
from protovox.encoders.cache import VectorCache
from protovox.encoders.hardware import one_core_each
from protovox.encoders.pooling import BATCH_SAMPLES, RECIPE, pool
from protovox.encoders.trained import TrainedEncoder
from protovox.progress import progress


def embed(
    encoder: FrameEncoder, waveforms: Iterable[tuple[int, Waveform]], count: int, name: str = "clips"
) -> Embedding:
    """Vectors for rows 0 to `count` - 1, whose audio may arrive in any order. Equal audio is encoded once."""
    trained = encoder if isinstance(encoder, TrainedEncoder) else None
    encode, width = (
        (trained.vectors, encoder.width) if trained else (partial(pool, encoder), 2 * encoder.width)
    )
    settings = encoder.settings | {"recipe": "as trained" if trained else RECIPE}
    values = np.empty((count, len(encoder.layers), width), dtype=np.float32)
    waiting: dict[bytes, list[int]] = {}  # the rows of each key that is not yet encoded
    batch: dict[bytes, Waveform] = {}
    running: deque[tuple[list[bytes], Future[NDArray[np.float32]]]] = deque()
    with (
        closing(VectorCache(settings)) as cache,
        progress(f"Encoding {name}", count) as advance,
        one_core_each(encoder.device) as workers,
        ThreadPoolExecutor(workers) as threads,
    ):

        def submit(unfinished: int) -> None:
            """Start the batch, and wait until only so many are unfinished."""
            if batch:
                running.append((list(batch), threads.submit(encode, list(batch.values()))))
                batch.clear()
            while len(running) > unfinished:
                keys, future = running.popleft()
                vectors = dict(zip(keys, future.result(), strict=True))
                cache.put(vectors)
                for key, vector in vectors.items():
                    values[waiting[key]] = vector
                    advance(len(waiting.pop(key)))

        for row, samples in waveforms:
            if trained:
                trained.check(samples)
            key = cache.key(samples)
            if (vector := cache.get(key)) is not None:
                values[row] = vector.reshape(values.shape[1:])
                advance(1)
            elif key in waiting:
                waiting[key].append(row)
            else:
                waiting[key], batch[key] = [row], samples
                if sum(map(len, batch.values())) >= BATCH_SAMPLES:
                    submit(unfinished=2 * workers)
        submit(unfinished=0)
    return Embedding(values, encoder.layers, encoder.content_layers, encoder.voice_layers, settings)
