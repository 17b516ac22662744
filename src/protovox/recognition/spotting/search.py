"""`protovox.search`."""

from collections.abc import Mapping, Sequence

import numpy as np

from protovox.audio.clip import RATE
from protovox.corpus.load import ReadOptions, Source
from protovox.encoders.hardware import Device
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pretrained.whisper import FRAME
from protovox.errors import InputError
from protovox.progress import progress
from protovox.recognition.spotting.frames import search_encoder
from protovox.recognition.spotting.hits import Hits
from protovox.recognition.spotting.inputs import Recordings, load_examples, prepared
from protovox.recognition.spotting.scan import scan, without_overlaps
from protovox.storage.atomic import StrPath, check_outputs

THRESHOLD = 0.38  # chosen on the development cases of benchmarks/search.py
_NEAR_MISS = 0.15  # below the threshold


def search(
    examples: Source,
    recordings: Source,
    *,
    out: StrPath | None = None,
    name: str | None = None,
    threshold: float | None = None,
    audacity: bool = False,
    textgrid: bool = False,
    embed_audio: bool = False,
    encoder: StrPath | None = None,
    device: Device = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Hits:
    """Find words or phrases in recordings of any length, from a few spoken examples of each.

    Args:
        examples: An audio file or any corpus, or a list of those. Each label is a class to find. Examples
            without labels are all of one class, which is named after the first file or folder.
        recordings: An audio file or any corpus, or a list of those.
        out: A CSV file for the hits. A page on which to hear them is written beside it.
        name: Take all examples as one class with this name, whatever their labels.
        threshold: The least score of a hit, from 0 to 1. The default suits any word.
        audacity, textgrid: Also write each recording's hits as Audacity's labels, or as Praat's TextGrid.
        embed_audio: Put the hits' audio into the page, so that it plays anywhere.
        encoder: A Whisper checkpoint's name or folder. The default threshold is that of Whisper-base.
        device, label, pattern, label_map, classes, skip_bad: As for `fit`. The middle four read the examples.
    """
    least = THRESHOLD if threshold is None else threshold
    if not 0 <= least <= 1:
        raise InputError(f"--threshold is a score from 0 to 1, such as {THRESHOLD}, not {threshold}.")
    examples, recordings = _as_list(examples, "example"), _as_list(recordings, "recording")
    if out is not None:
        check_outputs(Hits.files(out)[:2], inputs=[*examples, *recordings])
    elif audacity or textgrid:
        raise InputError("--audacity and --textgrid write files beside the table of hits. Add --out.")
    wanted = load_examples(examples, ReadOptions(label, pattern, label_map, classes), name, skip_bad)
    reader = Recordings(recordings, skip_bad)
    clips, seconds = prepared(wanted), reader.expected_seconds()
    model = search_encoder(encoder, device)

    with progress("Searching, in seconds of audio", round(seconds)) as advance:
        matches = without_overlaps(scan(model, clips, reader.windows(advance), least - _NEAR_MISS))
    origins = np.array([clip.start_s or 0 for clip in reader.clips])[matches.row]
    times = {edge: (origins + matches[edge] * FRAME / RATE).round(6) for edge in ("start", "end")}
    matches = matches.assign(**times, score=matches.score.round(4))

    notes = [*wanted.notes, *reader.notes()]
    longest = max(len(clip) for own in clips.values() for clip in own) / RATE
    if len(wanted) == 1 and (reader.seconds < 3 * longest).any():
        notes.append(
            "There is one example, and some recordings are about as short. If those are examples too, give "
            "their folder instead, or each one with --example."
        )
    if threshold is None and str(encoder or DEFAULT_ENCODER) != DEFAULT_ENCODER:
        notes.append(f"The threshold was chosen for {DEFAULT_ENCODER}. Listen to the weakest hits.")
    hits = Hits(wanted, reader.corpus, reader.seconds, matches, least, tuple(notes))
    if out is not None:
        hits.save(out, audacity=audacity, textgrid=textgrid, embed_audio=embed_audio)
    return hits


def _as_list(sources: Source, kind: str) -> list[Source]:
    if isinstance(sources, list | tuple) and not sources:
        raise InputError(f"Give at least one {kind}.")
    return list(sources) if isinstance(sources, list | tuple) else [sources]
