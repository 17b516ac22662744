"""The framing of Ogg, WebM, MP4 and CAF files, which shows what their decoders pass over in silence.

Only the headers of pages and elements are read, so this costs little beside decoding.
"""

import re
from typing import IO

from protovox.audio.clip import BadAudio

_CUT_SHORT = "cut short: it ends in the middle of its audio"

_PAGE_HEADER = 27  # bytes of an Ogg page before its table of sizes (RFC 3533)
_FIRST_PAGE, _LAST_PAGE = 2, 4  # flags
# These writers always flag the last page. Android's recorder does not, so elsewhere no flag is needed.
_FLAGS_LAST_PAGE = re.compile(rb"Lavf|libVorbis|opusenc")

_SEGMENT = b"\x18\x53\x80\x67"  # the Matroska element that holds all the others


def ogg_links(file: IO[bytes], head: bytes, size: int) -> list[tuple[int, int]]:
    """Find the byte range of each recording that is chained in an Ogg file, and check that each is whole."""
    starts: list[int] = []
    at, previous, needs_flag = 0, 0, bool(_FLAGS_LAST_PAGE.search(head))
    while True:
        file.seek(at)
        page = file.read(_PAGE_HEADER + 255)
        if len(page) < _PAGE_HEADER or not page.startswith(b"OggS"):
            break
        if not starts or (page[5] & _FIRST_PAGE and not previous & _FIRST_PAGE):
            starts.append(at)
        previous, table = page[5], page[26]
        at += _PAGE_HEADER + table + sum(page[_PAGE_HEADER : _PAGE_HEADER + table])
    rest = page + file.read(2**17)  # a tag may follow the last page, but no further page may
    if b"OggS" in rest[1:]:
        raise BadAudio("damaged: a part in the middle is missing or overwritten")
    is_flagged = previous & _LAST_PAGE and not rest.startswith(b"OggS")
    if at > size or (not is_flagged and (needs_flag or at < size)):
        raise BadAudio(_CUT_SHORT)
    return list(zip(starts, [*starts[1:], at], strict=True))


def check_whole(file: IO[bytes], head: bytes, size: int) -> None:
    """Raise `BadAudio` if a WebM, Matroska, MP4 or CAF file ends before a part that it has begun."""
    end = 0
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        end = _matroska_end(file, size)
    elif head[4:8] == b"ftyp":
        end = _mp4_end(file, size)
    elif head.startswith(b"caff"):
        end = _caf_end(file, size)
    if end > size:
        raise BadAudio(_CUT_SHORT)


def _matroska_end(file: IO[bytes], size: int) -> int:
    """A browser records without knowing lengths, so elements of unknown length are entered, not skipped."""
    at = 0
    while at < size:
        file.seek(at)
        header = file.read(12).ljust(12, b"\x80")
        name = 9 - header[0].bit_length()
        width = 9 - header[name].bit_length()
        if name > 4 or width > 8:  # no element, which is for the decoder to judge
            break
        unknown = 2 ** (7 * width) - 1
        length = int.from_bytes(header[name : name + width]) & unknown
        at += name + width + (0 if length == unknown else length)
        if header.startswith(_SEGMENT) and length != unknown:
            break
    return at


def _mp4_end(file: IO[bytes], size: int) -> int:
    """Phones append data of their own after the boxes, so only the boxes of audio count."""
    at = end = 0
    while at < size:
        file.seek(at)
        header = file.read(16)
        length = int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8:  # 0 stands for the rest of the file
            break
        at += length
        end = at if header[4:8] in (b"mdat", b"moof") else end
    return end


def _caf_end(file: IO[bytes], size: int) -> int:
    at = 8
    while at < size:
        file.seek(at)
        header = file.read(12)
        at += 12 + max(int.from_bytes(header[4:], signed=True), 0)  # -1 stands for the rest of the file
        if header.startswith(b"data"):
            break
    return at
