"""Many clips to vectors: from the cache where possible, else in packed batches on all cores."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing

from protovox.audio.clip import Waveform
from protovox.corpus.embeddings import Embeddings, Values
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.buffer import EmbeddingBuffer
from protovox.encoders.cache import VectorCache
from protovox.encoders.executor import Job, executor_for
from protovox.encoders.pooling import RECIPE, pool
from protovox.progress import progress


def embed(
    encoder: FrameEncoder,
    waveforms: Iterable[tuple[int, Waveform]],
    count: int,
    name: str = "clips",
    keep: bool = True,
) -> Embeddings:
    """Vectors for rows 0 to `count` - 1, whose audio may arrive in any order. Equal audio is encoded once.

    Without `keep`, new vectors stay out of the cache.
    """
    trained = encoder if isinstance(encoder, ClipEncoder) else None
    encode: Callable[..., Values] = type(trained).embed if trained else pool
    width = encoder.width if trained else 2 * encoder.width
    settings = encoder.settings | {"recipe": "as trained" if trained else RECIPE}
    waiting: dict[bytes, list[int]] = {}  # the rows of each key that is not yet encoded
    batch: dict[bytes, Waveform] = {}
    running: deque[tuple[list[bytes], Job]] = deque()
    with (
        closing(VectorCache(settings)) as cache,
        progress(f"Encoding {name}", count) as advance,
        executor_for(encoder) as executor,
    ):
        buffer = EmbeddingBuffer(count, len(encoder.layers), width, cache.folder)

        def submit(unfinished: int) -> None:
            """Start the batch, and wait until only so many are unfinished."""
            if batch:
                running.append((list(batch), executor.submit(encode, list(batch.values()))))
                batch.clear()
            while len(running) > unfinished:
                keys, job = running.popleft()
                vectors = dict(zip(keys, job.result(), strict=True))
                if keep:
                    cache.put(vectors)
                for key, vector in vectors.items():
                    buffer.put(waiting[key], vector)
                    advance(len(waiting.pop(key)))

        for row, samples in waveforms:
            if trained:
                trained.check(samples)
            key = cache.key(samples)
            if (vector := cache.get(key)) is not None:
                buffer.put([row], vector)
                advance(1)
            elif key in waiting:
                waiting[key].append(row)
            else:
                waiting[key], batch[key] = [row], samples
                if sum(map(len, batch.values())) >= executor.batch_samples:
                    submit(unfinished=2 * executor.size)
        submit(unfinished=0)
    return Embeddings(buffer.vectors, encoder.layers, encoder.content_layers, encoder.voice_layers, settings)
