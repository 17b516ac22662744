"""The record of which speakers and clips a pre-trained encoder has heard.

It is a buffer of the network, so it stays with the weights in every model that is made from them.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from protovox.audio.clip import Waveform
from protovox.corpus.corpus import Corpus
from protovox.text import counted

BUFFER = "heard"


def audio_digest(samples: Waveform) -> int:
    """Return a 64-bit digest of the samples, by which a training clip is known again."""
    return shortened(hashlib.sha256(np.ascontiguousarray(samples).data).digest())


def shortened(digest: bytes) -> int:
    """Return the first 64 bits of a digest, which a tensor can hold."""
    return int.from_bytes(digest[:8], signed=True)


def _name_digest(kind: str, name: object) -> int:
    return shortened(hashlib.sha256(f"{kind} {name}".encode(errors="replace")).digest())


def _speaker_digest(name: str) -> int:
    """Spellings such as "Ann" and "ann", or "03" and "3", count as one speaker."""
    return _name_digest("speaker", name.casefold().lstrip("0") or name)


@dataclass(frozen=True)
class Heard:
    """Digests of speakers' names, of whole files' paths and of clips' samples. "" is an unnamed speaker."""

    digests: frozenset[int] = frozenset([_speaker_digest("")])  # by default, it could have been anyone

    @classmethod
    def of(cls, corpus: Corpus, audio: Iterable[int]) -> "Heard":
        """Record a corpus, given its clips' `audio_digest`. A whole file stands for all its segments."""
        whole = (clip for clip in corpus.clips or () if not clip.start_s and clip.end_s is None)
        files = (_name_digest("file", clip.audio) for clip in whole if isinstance(clip.audio, Path))
        return cls(frozenset([*map(_speaker_digest, set(corpus.column("speaker"))), *files, *audio]))

    @classmethod
    def by(cls, network: nn.Module) -> "Heard | None":
        """Return the network's record, which it has only if it was pre-trained."""
        return cls(frozenset(network.get_buffer(BUFFER).tolist())) if hasattr(network, BUFFER) else None

    def add_to(self, network: nn.Module) -> None:
        """Add this to the network's record."""
        earlier = Heard.by(network) or Heard(frozenset())
        network.register_buffer(BUFFER, torch.tensor(sorted(self.digests | earlier.digests)))

    def overlap(self, corpus: Corpus) -> str | None:
        """Say what the encoder heard of the corpus, or return None if all its speakers are new to it."""
        speakers = corpus.column("speaker")
        is_known = {name: _speaker_digest(name) in self.digests for name in {"", *speakers}}
        heard = np.array([bool(name) and is_known[name] for name in speakers])
        heard |= [_name_digest("file", path) in self.digests for path in corpus.column("path")]
        rest = np.flatnonzero(~heard)
        for row, digest in corpus.take(rest).map_audio(audio_digest):
            heard[rest[row]] = digest in self.digests
        if heard.any():
            clips, people = f"{heard.sum():,} of the {counted(len(corpus), 'clip')}", len(set(speakers))
            named = f"{len(set(speakers[heard])):,} of the {counted(people, 'speaker')}"
            part = named if all(speakers) else f"the speakers of at least {clips}"
            return f"was trained on {part}, going by their names and audio"
        if is_known[""]:
            return "was trained on audio without speakers' names, and so may have heard these speakers"
        return None if all(speakers) else "may have heard the speakers whom this corpus does not name"
