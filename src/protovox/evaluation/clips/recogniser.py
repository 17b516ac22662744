"""The speech recogniser at work on a corpus: in batches on all cores, and through the cache."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.encoders.cache import VectorCache
from protovox.encoders.executor import Job, executor_for
from protovox.encoders.hardware import choose_device
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.encoders.pretrained.transcription import Transcriber
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.encoders.pretrained.whisper_vocabulary import Vocabulary
from protovox.errors import InputError
from protovox.text import printable

Numbers = NDArray[np.float32]
Work = Callable[[Transcriber, Sequence[Waveform], Sequence[str]], Sequence[Numbers]]

_BATCHES_AS_ONE = 2  # a step of the decoder costs nearly as much for one clip as for several
_CLIP_COST = 2 * RATE  # what a clip costs beyond its own samples


class SpeechRecogniser:
    """A Whisper checkpoint, by name or folder. Its weights are loaded when they are first needed."""

    def __init__(self, model: str | None = None, device: str = "auto") -> None:
        self.model, self._device = str(model or DEFAULT_ENCODER), choose_device(device)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The checkpoint's tokens and languages."""
        if (kind := read_config(self.model).get("model_type")) != "whisper":
            raise InputError(
                f'{printable(self.model)} is a "{printable(kind)}" model, and only Whisper '
                f"transcribes. Use a checkpoint such as {DEFAULT_ENCODER}."
            )
        return Vocabulary(self.model)

    @cached_property
    def transcriber(self) -> Transcriber:
        """The encoder, with a middle layer and its last, and the decoder."""
        vocabulary, depth = self.vocabulary, read_config(self.model)["encoder_layers"]
        return Transcriber(WhisperEncoder(self.model, self._device, [depth // 2, depth]), vocabulary)

    def language_code(self, name: str) -> str:
        """Return Whisper's code for a language that the user named, or raise an `InputError`."""
        return self.vocabulary.language_code(name)

    def run(
        self, work: Work, recipe: str, clips: Iterable[tuple[int, Waveform, str]]
    ) -> Iterator[tuple[int, Numbers]]:
        """Yield the numbers that `work` makes of each numbered clip and its text, in any order.

        They are cached under `recipe`, which must name all else that they depend on.
        """
        encoder = self.transcriber.encoder
        _loaded[encoder] = proxy(self.transcriber)
        settings = encoder.settings | {"decoder": self.transcriber.decoder.digest, "recipe": recipe}
        waiting: dict[bytes, list[int]] = {}
        batch: dict[bytes, tuple[Waveform, str]] = {}
        running: deque[tuple[list[bytes], Job]] = deque()
        with closing(VectorCache(settings)) as cache, executor_for(encoder) as executor:

            def submit(unfinished: int) -> Iterator[tuple[int, Numbers]]:
                if batch:
                    running.append(
                        (list(batch), executor.submit(_work, work, *zip(*batch.values(), strict=True)))
                    )
                    batch.clear()
                while len(running) > unfinished:
                    keys, job = running.popleft()
                    results = dict(zip(keys, job.result(), strict=True))
                    cache.put(results)
                    yield from ((row, results[key]) for key in keys for row in waiting.pop(key))

            for row, samples, text in clips:
                key = sha256(cache.key(samples) + text.encode(errors="replace")).digest()
                if key in waiting:
                    waiting[key].append(row)
                elif (numbers := cache.get(key)) is not None:
                    yield row, numbers
                else:
                    waiting[key], batch[key] = [row], (samples, text)
                    if (
                        sum(len(x) + _CLIP_COST for x, _ in batch.values())
                        >= _BATCHES_AS_ONE * executor.batch_samples
                    ):
                        yield from submit(unfinished=2 * executor.size)
            yield from submit(unfinished=0)


_loaded: WeakKeyDictionary[WhisperEncoder, Transcriber] = WeakKeyDictionary()


def _work(encoder: WhisperEncoder, work: Work, clips: Sequence[Waveform], texts: Sequence[str]) -> Any:
    """An executor hands over only the encoder, so a worker on another machine loads the decoder itself."""
    if encoder not in _loaded:
        _loaded[encoder] = Transcriber(encoder, Vocabulary(encoder.settings["encoder"]))
    return work(_loaded[encoder], clips, texts)
