"""Corpora to vectors, loading the encoder only if some corpus needs it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from protovox.audio.clip import Waveform
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.encoders.base import FrameEncoder
from protovox.encoders.embed import embed
from protovox.encoders.load import EncoderSource, load_encoder
from protovox.errors import InputError

_HARDWARE = ("encoder", "device", "precision")  # settings that leave a vector the same


class Embedder:
    """Gives several corpora vectors that can be compared.

    Stored vectors are used if every corpus has them and no encoder is named. Otherwise audio is encoded, and
    a corpus without audio must come from that same encoder.
    """

    def __init__(self, corpora: Sequence[Corpus], encoder: EncoderSource | None, device: str) -> None:
        stored = [corpus.embedding for corpus in corpora if corpus.embedding is not None]
        self.uses_stored = encoder is None and len(stored) == len(corpora)
        self._model = stored[0].settings.get("encoder") if encoder is None and stored else encoder
        self._device = device
        self.keeps = True  # whether new vectors go into the cache
        self._first: tuple[str, Embeddings] | None = None

    @cached_property
    def encoder(self) -> FrameEncoder:
        return load_encoder(self._model, self._device)

    def __call__(self, corpus: Corpus, audio: Iterable[tuple[int, Waveform]] | None = None) -> Embeddings:
        """`audio` is the corpus's own, if the caller reads it anyway."""
        if corpus.embedding is not None and (self.uses_stored or corpus.clips is None):
            return self._checked(corpus.name, corpus.embedding)
        return self.of_audio(corpus.waveforms() if audio is None else audio, len(corpus), corpus.name)

    def of_audio(self, waveforms: Iterable[tuple[int, Waveform]], count: int, name: str) -> Embeddings:
        return self._checked(name, embed(self.encoder, waveforms, count, name, self.keeps))

    def _checked(self, name: str, embedding: Embeddings) -> Embeddings:
        self._first = self._first or (name, embedding)
        if _identity(embedding) != _identity(self._first[1]):
            raise InputError(
                f'The vectors of "{name}" and "{self._first[0]}" come from different encoders or settings. '
                "Give the audio of both, or embed both in the same way."
            )
        return embedding


def _identity(embedding: Embeddings) -> object:
    settings = {key: value for key, value in embedding.settings.items() if key not in _HARDWARE}
    return settings, embedding.shape[1:]
