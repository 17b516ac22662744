"""Audio files: opened by their content whatever their suffix, and written as WAV."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import soundfile
from numpy.typing import NDArray

from protovox.audio.clip import RATE, BadAudio, Waveform

SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm", ".mka"}
    | {".aiff", ".aif", ".aifc", ".sph", ".au", ".caf", ".w64", ".wma", ".amr", ".3gp"}
)

Frames = NDArray[np.float32]  # (frames, channels)

_SMALL = 2**22  # samples; up to here a file is decoded in one call
_UNKNOWN = 2**62  # frames; libsndfile's answer for a FLAC file written to a pipe
_PLACEHOLDER = 10**9  # bytes; a WAV file written to a pipe claims more
_SHORTFALL = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")
_CUT_SHORT = "cut short: it holds less audio than its header says"


@dataclass(frozen=True)
class Stream:
    """Open audio. `read(start, stop)` gives the frames that exist in that range; `start` must not go back."""

    rate: int
    channels: int
    frames: int | None  # by the header, if it says
    read: Callable[[int, int], Frames]


def is_audio_name(name: str) -> bool:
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
    file.seek(0)
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    if head.startswith(b"RIFF") and 1024 < int.from_bytes(head[4:8], "little") < size - 1024:
        file.seek(8 + int.from_bytes(head[4:8], "little"))
        if b"RIFF" in file.read(5):
            raise BadAudio(
                "several WAV files joined byte by byte, with a header for each; join their samples"
            )
        file.seek(0)
    unsure = _is_mp3_of_unknown_length(head, size)
    stream = None if unsure else _native(file if isinstance(source, bytes) else source, stack)
    if stream is None:
        from protovox.audio.containers import open_container

        file.seek(0)
        return Stream(*stack.enter_context(open_container(file)))
    return stream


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
