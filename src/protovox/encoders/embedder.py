"""Audio to embeddings: from the cache where possible, and otherwise in batches on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import without_pauses
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import BLOCK, HELD_BYTES, Embeddings, OnDisk, Values
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.cache import cache_file
from protovox.encoders.executor import Batch, Put, cached_queue, executor_for
from protovox.encoders.hardware import Device, release_memory
from protovox.encoders.load import EncoderSource, load_encoder
from protovox.encoders.pooling import RECIPES, fine_spectrum, pool
from protovox.errors import InputError
from protovox.progress import notice, progress
from protovox.storage.spill import SpillFile
from protovox.text import quoted

SPECTRUM = -1  # stands for the long-term spectrum among the layers, where speakers are to be told apart
_HARDWARE = ("encoder", "device", "precision")  # settings that leave an embedding the same


@dataclass(frozen=True)
class ClipQueue:
    """Takes numbered clips in any order, and encodes them while the caller reads the next ones."""

    put: Callable[[int, Waveform], None]
    embeddings: Embeddings  # complete once the queue's block has ended


def embed(
    encoder: FrameEncoder,
    waveforms: Iterable[tuple[int, Waveform]],
    count: int,
    name: str = "clips",
    keep: bool = True,
    trims_noise: bool = True,
) -> Embeddings:
    """Embed rows 0 to `count` - 1, whose audio may arrive in any order. For `keep`, see `cached_queue`."""
    return _fill(_clip_queue(encoder, count, name, keep, trims_noise), waveforms)


def trims_noise(stored: Embeddings) -> bool:
    """Tell whether more clips should lose their noisy pauses, to be comparable with these embeddings."""
    return not str(stored.settings.get("recipe")).startswith(RECIPES[False])


def _fill(
    opening: AbstractContextManager[ClipQueue], waveforms: Iterable[tuple[int, Waveform]]
) -> Embeddings:
    with opening as queue:
        for row, samples in waveforms:
            queue.put(row, samples)
    return queue.embeddings


@contextmanager
def _clip_queue(
    encoder: FrameEncoder, count: int, name: str, keep: bool, trims_noise: bool, spectrum: bool = False
) -> Iterator[ClipQueue]:
    whole = encoder if isinstance(encoder, ClipEncoder) else None
    width, recipe = (encoder.width, "as trained") if whole else (2 * encoder.width, RECIPES[trims_noise])
    work, more = (_embed_with_spectrum, (SPECTRUM,)) if spectrum and not whole else (_embed_clips, ())
    recipe += ", and the spectrum" * len(more)
    with embedding_queue(encoder, work, count, width, recipe, name, keep, more) as (put, embeddings):

        def put_clip(row: int, clip: Waveform) -> None:
            clip = whole.checked(clip) if whole else clip
            put(without_pauses(clip) if trims_noise else clip, {row: None})

        yield ClipQueue(put_clip, embeddings)


def _embed_clips(encoder: FrameEncoder, batch: Batch) -> Values:
    clips = [samples for samples, _ in batch]
    return encoder.embed(clips) if isinstance(encoder, ClipEncoder) else pool(encoder, clips)


def _embed_with_spectrum(encoder: FrameEncoder, batch: Batch) -> Values:
    spectra = np.stack([fine_spectrum(samples, encoder.width) for samples, _ in batch])
    return np.concatenate([_embed_clips(encoder, batch), spectra[:, None]], axis=1)


@contextmanager
def embedding_queue(
    encoder: FrameEncoder,
    work: Callable[[Any, Batch], Values],
    count: int,
    width: int,
    recipe: str,
    name: str,
    keep: bool = True,
    more_layers: tuple[int, ...] = (),
) -> Iterator[tuple[Put, Embeddings]]:
    """Yield a `cached_queue`, and the `count` embeddings that it fills. A large corpus spills to disk."""
    layers = encoder.layers + more_layers
    settings, shape = encoder.settings | {"recipe": recipe}, (len(layers), width)
    file = SpillFile(cache_file().parent) if 4 * count * shape[0] * width > HELD_BYTES else None
    held = np.empty((0 if file else count, *shape), np.float32)

    def store(row: int, embedding: Values) -> None:
        if file:
            file.write(embedding, row * embedding.nbytes)
        else:
            held[row] = embedding.reshape(shape)
        advance(1)

    stored = OnDisk(partial(file.read_rows, shape, BLOCK), np.arange(count), *shape) if file else held
    with (
        progress(f"Encoding {name}", count) as advance,
        executor_for(encoder) as executor,
        cached_queue(executor, work, settings, store, keep) as put,
    ):
        yield put, Embeddings(stored, layers, encoder.content_layers, encoder.voice_layers, settings)


class Embedder:
    """This gives several corpora comparable embeddings, and loads the encoder only if it is needed.

    Stored embeddings are used if every corpus has them and no encoder is named. Otherwise audio is encoded,
    and a corpus without audio must come from that same encoder.
    """

    def __init__(self, corpora: Sequence[Corpus], encoder: EncoderSource | None, device: Device) -> None:
        stored = [corpus.embedding for corpus in corpora if corpus.embedding is not None]
        self.uses_stored = encoder is None and len(stored) == len(corpora)
        self._model = stored[0].settings.get("encoder") if encoder is None and stored else encoder
        self._device = device
        used = [each.embedding for each in corpora if self.uses_stored or each.clips is None]
        self._trims_noise = all(map(trims_noise, filter(None, used)))
        self.keeps = True  # whether new embeddings go into the cache
        self.for_speakers = False  # whether the classes are speakers, so that only the voice must count
        self._all_have_audio = all(corpus.clips is not None for corpus in corpora)
        self._first: tuple[str, Embeddings] | None = None

    @cached_property
    def encoder(self) -> FrameEncoder:
        """Load the encoder on first use."""
        return load_encoder(self._model, self._device)

    @cached_property
    def top_encoder(self) -> FrameEncoder:
        """The encoder of the frames that tell most about the speech sounds, as its last layer.

        For Whisper, that is the model's last layer, and loading it before the embeddings are made lets it
        continue their work. The last layers of other models serve only their training, and stay left out.
        """
        from protovox.encoders.pretrained.whisper_top import WhisperEncoder, WhisperTop

        return WhisperTop(self.encoder) if isinstance(self.encoder, WhisperEncoder) else self.encoder

    def release(self) -> None:
        """Free what was kept for the `top_encoder`, once no more of its frames are needed."""
        if forget := getattr(vars(self).get("top_encoder"), "forget", None):
            forget()
        release_memory()

    def __call__(self, corpus: Corpus) -> Embeddings:
        """Return the corpus's stored embeddings if they will do, and otherwise encode its audio."""
        return self._stored(corpus) or self.of_audio(corpus.waveforms(), len(corpus), corpus.name)

    @contextmanager
    def queue(self, corpus: Corpus, name: str | None = None) -> Iterator[ClipQueue]:
        """Do the same for a caller who reads the audio anyway, and puts each clip into the queue."""
        if stored := self._stored(corpus):
            yield ClipQueue(lambda *_: None, stored)
            return
        with self._queue(len(corpus), name or corpus.name) as queue:
            yield queue

    def of_audio(self, waveforms: Iterable[tuple[int, Waveform]], count: int, name: str) -> Embeddings:
        """Embed numbered waveforms that need not belong to a corpus."""
        return _fill(self._queue(count, name), waveforms)

    @contextmanager
    def _queue(self, count: int, name: str) -> Iterator[ClipQueue]:
        spectrum = self.for_speakers and self._all_have_audio
        with _clip_queue(self.encoder, count, name, self.keeps, self._trims_noise, spectrum) as queue:
            yield replace(queue, embeddings=self._checked(name, queue.embeddings))

    def _stored(self, corpus: Corpus) -> Embeddings | None:
        if corpus.embedding is not None and (self.uses_stored or corpus.clips is None):
            return self._checked(corpus.name, corpus.embedding)
        return None

    def _checked(self, name: str, embedding: Embeddings) -> Embeddings:
        self._first = self._first or (name, embedding)
        if _design(embedding) != _design(self._first[1]):
            raise InputError(
                f'The embeddings of "{name}" and "{self._first[0]}" come from different encoders or '
                "settings. Give the audio of both, or embed both in the same way."
            )
        if trims_noise(embedding) != trims_noise(self._first[1]):
            older = self._first[0] if trims_noise(embedding) else name
            notice(
                f"An earlier version embedded {quoted(older)}, and kept any noisy pauses at the ends of its "
                "clips. If they have such pauses, embed it again."
            )
        voice = tuple(layer for layer in embedding.layers if layer in (*embedding.voice_layers, SPECTRUM))
        return replace(embedding, content_layers=voice) if self.for_speakers else embedding


def _design(embeddings: Embeddings) -> tuple[object, ...]:
    """What two corpora's embeddings must share to be compared."""
    settings = {key: value for key, value in embeddings.settings.items() if key not in _HARDWARE}
    settings["recipe"] = str(settings.get("recipe")).replace(RECIPES[False], RECIPES[True])
    return embeddings.shape[1:], settings
