"""Audio files: opened by their content whatever their suffix, and written as WAV."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from protovox.audio.clip import RATE, BadAudio, Waveform
from protovox.audio.framing import check_whole, ogg_links
from protovox.audio.stream import CHANGES_MIDWAY, Frames, Stream, stream_of_blocks

SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm", ".mka"}
    | {".aiff", ".aif", ".aifc", ".sph", ".au", ".caf", ".w64", ".wma", ".amr", ".3gp"}
)

_SMALL = 2**22  # samples; up to here a file is decoded in one call
_BLOCK = 2**18  # frames of a chained file that are passed on at once
_UNKNOWN = 2**62  # frames; libsndfile's answer for a FLAC file written to a pipe
_PLACEHOLDER = 10**9  # bytes; a WAV file written to a pipe claims more
_SHORTFALL = re.compile(r"(?:data|SSND|riff|Data Size) +: (\d+) \(should be (\d+)\)")
_CUT_SHORT = "cut short: it holds less audio than its header says"


def is_audio_name(name: str) -> bool:
    """Tell whether a file's name ends in the suffix of an audio format."""
    return name[name.rfind(".") :].lower() in SUFFIXES


@contextmanager
def open_audio(source: Path | bytes) -> Iterator[Stream]:
    """Open a file, or a file's bytes. Any failure, also in reading, is a `BadAudio`."""
    try:
        with ExitStack() as stack:
            yield _open(source, stack)
    except FileNotFoundError:
        raise BadAudio("no such file") from None
    except OSError as error:
        raise BadAudio(f"cannot be read: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        raise BadAudio(f"damaged: {error.error_string.removeprefix('Error : ').rstrip('.')}") from error


def _open(source: Path | bytes, stack: ExitStack) -> Stream:
    if isinstance(source, Path) and not source.is_file() and source.exists():
        raise BadAudio("not a file")
    file: IO[bytes] = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    stack.enter_context(file)
    head = file.read(4096)
    if not head:
        raise BadAudio("empty file")
    if head.startswith(b"version https://git-lfs"):
        raise BadAudio("a Git LFS pointer; fetch the audio with `git lfs pull`")
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    if head.startswith(b"RIFF") and 1024 < int.from_bytes(head[4:8], "little") < size - 1024:
        file.seek(8 + int.from_bytes(head[4:8], "little"))
        if b"RIFF" in file.read(5):
            raise BadAudio(
                "several WAV files joined byte by byte, with a header for each; join their samples"
            )
    if head.startswith(b"OggS") and len(links := ogg_links(file, head, size)) > 1:
        return _chained(file, links)
    check_whole(file, head, size)
    file.seek(0)
    unsure = _is_mp3_of_unknown_length(head, size)
    stream = None if unsure else _native(file if isinstance(source, bytes) else source, stack)
    if stream is None:
        from protovox.audio.containers import open_container

        file.seek(0)
        return stack.enter_context(open_container(file))
    return stream


def _chained(file: IO[bytes], links: list[tuple[int, int]]) -> Stream:
    """Decoders stop after the first recording of a chained Ogg file, so each one is opened alone."""

    def content(start: int, stop: int) -> bytes:
        file.seek(start)
        return file.read(stop - start)

    with open_audio(content(*links[0])) as first:
        form = first.rate, first.channels

    def blocks() -> Iterator[Frames]:
        for link in links:
            with open_audio(content(*link)) as stream:
                if (stream.rate, stream.channels) != form:
                    raise BadAudio(CHANGES_MIDWAY)
                yield from takewhile(len, (stream.read(at, at + _BLOCK) for at in count(0, _BLOCK)))

    return stream_of_blocks(blocks(), *form, None)


def count_channels(source: Path | bytes) -> int:
    """Count a file's channels, from its header alone where that is possible."""
    with suppress(soundfile.LibsndfileError, TypeError, OSError):
        if isinstance(source, bytes) or source.is_file():
            with soundfile.SoundFile(io.BytesIO(source) if isinstance(source, bytes) else source) as sound:
                return int(sound.channels)
    with open_audio(source) as stream:
        return stream.channels


def _is_mp3_of_unknown_length(head: bytes, size: int) -> bool:
    """libsndfile stops where a tag says, which is too early in joined files, or else where it guesses."""
    if not head.startswith((b"ID3", b"\xff")):
        return False
    tag = re.search(rb"(?:Xing|Info).{8}(.{4})", head, re.DOTALL)  # flags, frames, bytes
    return tag is None or int.from_bytes(tag[1]) < size - 2048


def _native(source: Path | IO[bytes], stack: ExitStack) -> Stream | None:
    """The file through libsndfile, which is much faster than FFmpeg, if it can be trusted with it."""
    try:
        sound = stack.enter_context(soundfile.SoundFile(source))
    except (soundfile.LibsndfileError, TypeError):
        return None
    if not 0 < sound.frames < _UNKNOWN:
        return None
    shortfall = _SHORTFALL.search(sound.extra_info)
    if shortfall and 1.01 * int(shortfall[2]) + 64 < int(shortfall[1]) < _PLACEHOLDER:
        raise BadAudio(_CUT_SHORT)

    def read(start: int, stop: int) -> Frames:
        start, stop = min(start, sound.frames), min(stop, sound.frames)
        if start or sound.seekable():
            sound.seek(start)
        frames: Frames = sound.read(stop - start, dtype="float32", always_2d=True)
        if len(frames) < 0.99 * (stop - start):
            raise BadAudio(_CUT_SHORT)
        return frames

    if sound.frames * sound.channels <= _SMALL:
        whole = read(0, sound.frames)
        return Stream(sound.samplerate, sound.channels, len(whole), lambda start, stop: whole[start:stop])
    if sound.format in ("MP3", "OGG") or not sound.seekable():  # seeking in these is not exact
        return None
    return Stream(sound.samplerate, sound.channels, sound.frames, read)


def wav_bytes(samples: Waveform) -> bytes:
    """Encode samples between -1 and 1 as a mono, 16-bit WAV file."""
    buffer = io.BytesIO()  # given a path, soundfile would wait for the disk after each file
    soundfile.write(
        buffer, (samples * 32768).round().clip(-32768, 32767).astype(np.int16), RATE, format="WAV"
    )
    return buffer.getvalue()
