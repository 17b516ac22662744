"""The clips that a page can play."""

import base64
import io
import os
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import soundfile

from protovox.audio.clip import RATE, Clip
from protovox.audio.decode import decode_all
from protovox.corpus.channels import channel_name
from protovox.corpus.corpus import Corpus

EMBEDDED_BYTES = 64 * 2**20  # the most audio in one page; the clips that were added last stay links
EMBEDDED_SECONDS = 60  # of one clip


class Playlist:
    """Numbers the clips that a page mentions, and tells `base.js` where their audio is."""

    def __init__(self, folder: Path, embed_audio: bool = False) -> None:
        """`folder` is where the page will lie."""
        self.embed_audio = embed_audio
        self._folder = folder.expanduser().resolve()
        self._numbers: dict[tuple[Corpus, int], int] = {}
        self._names = cache(_short_names)
        self._link_to_folder = cache(self._link)

    def add(self, corpus: Corpus, row: int) -> int:
        """Return the clip's number for a `data-clip` attribute, and list the clip if it is new."""
        return self._numbers.setdefault((corpus, int(row)), len(self._numbers))

    def name(self, corpus: Corpus, row: int) -> str:
        """Return the clip's path within its corpus, and its times if it is a segment."""
        name = self._names(corpus)[row]
        clip = corpus.clips[row] if corpus.clips else None
        if clip is not None and clip.channel is not None:
            name = f"{name} [channel {channel_name(clip.channel)}]"
        if clip is None or (clip.start_s is None and clip.end_s is None):
            return name
        end = "end" if clip.end_s is None else f"{clip.end_s:.2f} s"
        return f"{name} [{clip.start_s or 0:.2f} to {end}]"

    def entries(self) -> list[dict[str, Any]]:
        """Describe each clip by `name`, and either `src` with any `start` and `end`, or `why` it is mute."""
        clips = [corpus.clips[row] if corpus.clips else None for corpus, row in self._numbers]
        embedded = _embedded(clips) if self.embed_audio else {}
        return [
            {"name": self.name(corpus, row)} | (embedded.get(number) or self._source(clips[number]))
            for (corpus, row), number in self._numbers.items()
        ]

    def _source(self, clip: Clip | None) -> dict[str, Any]:
        if clip is None:
            return {"why": "Its set was given as embeddings, without audio."}
        if not isinstance(clip.audio, Path) or clip.channel is not None:
            cause = (
                "A link would play all the channels of its file, and it is only one of them."
                if isinstance(clip.audio, Path)
                else "Its audio was in memory or inside a Parquet file, so there is no file to link to."
            )
            fix = (
                "This page had no room for it."
                if self.embed_audio
                else "Save with --embed-audio, or embed_audio=True, to hear it."
            )
            return {"why": f"{cause} {fix}"}
        link = f"{self._link_to_folder(clip.audio.parent)}/{quote(os.fsencode(clip.audio.name))}"
        return {"src": link, "start": clip.start_s, "end": clip.end_s}

    def _link(self, folder: Path) -> str:
        folder = folder.resolve()
        if folder.drive != self._folder.drive:
            return folder.as_uri()
        return quote(os.fsencode(Path(os.path.relpath(folder, self._folder)).as_posix()))


def _short_names(corpus: Corpus) -> list[str]:
    paths = list(corpus.column("path"))
    shared = os.path.commonprefix(paths)  # noqa: RUF071 (cut at a separator below; some are mere names)
    return [path[shared.rfind(os.sep) + 1 :] for path in paths]


def _embedded(clips: list[Clip | None]) -> dict[int, dict[str, Any]]:
    """The clips as they were scored (mono, 16 kHz), in FLAC, which adds no artefacts of its own."""
    numbered = [(number, clip) for number, clip in enumerate(clips) if clip is not None]
    sources: dict[int, dict[str, Any]] = {}
    room = EMBEDDED_BYTES
    for first in range(0, len(numbered), 64):
        numbers, batch = zip(*numbered[first : first + 64], strict=True)
        for position, recording in sorted(decode_all(batch), key=lambda pair: pair[0]):
            samples, file = recording.samples[: EMBEDDED_SECONDS * RATE], io.BytesIO()
            soundfile.write(file, samples / max(1, abs(samples).max()), RATE, format="FLAC")
            encoded = base64.b64encode(file.getvalue()).decode()
            room -= len(encoded)
            if room < 0:
                return sources
            sources[numbers[position]] = {"src": f"data:audio/flac;base64,{encoded}"}
    return sources
