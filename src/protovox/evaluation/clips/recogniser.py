"""The speech recogniser at work on a corpus: in batches on all cores, and through the cache."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import Waveform
from protovox.encoders.executor import Batch, run_cached
from protovox.encoders.hardware import Device, choose_device, frozen_dtype
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pretrained.checkpoint import read_config, weights_digest
from protovox.encoders.pretrained.transcription import Transcriber
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.encoders.pretrained.whisper_decoder import decoder_weights
from protovox.encoders.pretrained.whisper_vocabulary import Vocabulary
from protovox.errors import InputError
from protovox.text import printable

Numbers = NDArray[np.float32]
Work = Callable[[Transcriber, Sequence[Waveform], Sequence[str]], Sequence[Numbers]]

_BATCH_SCALE = 2  # a step of the decoder costs nearly as much for one clip as for several
_MOST_CLIPS, _MOST_PADDED_CLIPS = 32, 2  # at once, however short they are

_loaded: WeakKeyDictionary[WhisperEncoder, Transcriber] = WeakKeyDictionary()
_loading = Lock()


class SpeechRecogniser:
    """A Whisper checkpoint, by name or folder. Its weights are loaded when they are first needed."""

    def __init__(self, model: str | None = None, device: Device = "auto") -> None:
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
    def encoder(self) -> WhisperEncoder:
        """The whole encoder, which gives the frames of a middle layer and of its last."""
        depth = read_config(self.vocabulary.model)["encoder_layers"]
        return WhisperEncoder(self.model, self._device, [depth // 2, depth], frozen_dtype(self._device))

    @cached_property
    def _settings(self) -> dict[str, Any]:
        digest = weights_digest(
            decoder_weights(self.model), json.dumps(self.vocabulary.config, sort_keys=True)
        )
        return self.encoder.settings | {"decoder": digest}

    def language_code(self, name: str) -> str:
        """Return Whisper's code for a language that the user named, or raise an `InputError`."""
        return self.vocabulary.language_code(name)

    def run(
        self,
        work: Work,
        recipe: str,
        clips: Iterable[tuple[int, Waveform, str]],
        store: Callable[[int, Numbers], None],
    ) -> None:
        """Call `store` with the numbers that `work` makes of each numbered clip and its text, in any order.

        They are cached under `recipe`, which must name all else that they depend on.
        """
        requests = ((samples, {row: text}) for row, samples, text in clips)
        settings = self._settings | {"recipe": recipe}
        run_cached(self.encoder, partial(_work, work), requests, settings, store, batch_scale=_BATCH_SCALE)


def transcriber_of(encoder: WhisperEncoder) -> Transcriber:
    """Load an encoder's decoder, once. A run that finds everything in the cache never does."""
    with _loading:
        if encoder not in _loaded:
            _loaded[encoder] = Transcriber(encoder, Vocabulary(str(encoder.settings["encoder"])))
        return _loaded[encoder]


def _work(work: Work, encoder: WhisperEncoder, batch: Batch) -> list[Numbers]:
    pairs = [(samples, text) for samples, texts in batch for text in texts]
    transcriber = transcriber_of(encoder)
    size = _MOST_PADDED_CLIPS if transcriber.always_pads else _MOST_CLIPS
    groups = (zip(*pairs[n : n + size], strict=True) for n in range(0, len(pairs), size))
    return [numbers for clips, texts in groups for numbers in work(transcriber, clips, texts)]
