"""The functions through which every command reads its corpora."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE, Clip
from protovox.corpus.channels import with_channels
from protovox.corpus.corpus import MAX_CLASSES, Corpus
from protovox.corpus.labelling import ReadOptions, label_candidates, label_corpus
from protovox.corpus.labels import pick_classes, unknown_labels
from protovox.corpus.listing import Listing
from protovox.corpus.pattern import apply_pattern
from protovox.corpus.provenance import RealNames
from protovox.corpus.sets import name_of, named_sets
from protovox.corpus.sources import Source, read_listing
from protovox.corpus.stored import holder_exists, name_parts, split_row_path
from protovox.corpus.times import without_spent_times
from protovox.errors import InputError
from protovox.text import counted, listed, quoted

__all__ = ["ReadOptions", "Source", "load_corpus", "load_partly_labelled", "load_sets"]


def load_corpus(
    source: Source, options: ReadOptions | None = None, *, labelled: bool | None = True
) -> Corpus:
    """Read one corpus. Its audio is opened only where a channel or a time is in doubt.

    `labelled` says whether every clip needs a label; with None, either all do or none does.
    """
    options = options or ReadOptions()
    corpus, listing = _read(source, options, labelled)
    labelled = any(listing.column("label")) if labelled is None else labelled
    return _picked(corpus, listing, options, labelled=labelled)


def load_partly_labelled(source: Source, options: ReadOptions) -> tuple[Corpus, Corpus]:
    """Read a corpus in which some clips have labels. Return those, and the others, which may be none."""
    corpus, listing = _read(source, options, True)
    has_label = corpus.labels != ""
    is_partly = has_label.any() and not has_label.all()
    labelled = corpus.take(np.flatnonzero(has_label)) if is_partly else corpus
    labelled = _picked(labelled, listing, options, labelled=True, has_gaps=is_partly)
    return labelled, corpus.take(np.flatnonzero(~has_label))


def _read(source: Source, options: ReadOptions, labelled: bool | None) -> tuple[Corpus, Listing]:
    name = name_of(source, "corpus")
    listing = read_listing(source, name, options.label)
    _read_names([listing], options.pattern)
    label_corpus(listing, options, labelled=labelled)
    return _corpus(name, listing), listing


def load_sets(
    real: Source, candidates: Source, options: ReadOptions | None = None, labelled: bool | None = True
) -> tuple[Corpus, list[Corpus]]:
    """Read a real corpus and the candidate sets, which take on its labels and get distinct names.

    With `labelled=True` every clip needs a label. With None labels are optional: the real corpus and each
    set have them on all clips or on none, and a set's labels are checked only if the real corpus has some.
    """
    options = options or ReadOptions()
    real_name = name_of(real, "real")
    real_listing = read_listing(real, real_name, options.label)
    listings = {
        name: read_listing(source, name, options.label) for name, source in named_sets(candidates).items()
    }
    _read_names([real_listing, *listings.values()], options.pattern)
    label_corpus(real_listing, options, labelled=labelled or None)
    whole = _corpus(real_name, real_listing)  # a candidate may be named after a clip of a class left out
    has_classes = bool(labelled or whole.classes or options.classes is not None)
    picked = _picked(whole, real_listing, options, labelled=has_classes)
    names, sets = RealNames(whole), []
    for name, listing in listings.items():
        label_candidates(listing, whole, names, options, optional=not labelled)
        if labelled or any(listing.column("label")):
            _require_labels(listing, "class folders, a label column, --pattern, or the names of real clips")
        corpus = _corpus(name, listing)
        if options.classes is not None and corpus.classes:
            corpus = _only(corpus, set(picked.classes))
        if has_classes and (unknown := sorted(set(corpus.classes) - set(picked.classes))):
            raise unknown_labels(listing.origin, unknown, picked.classes)
        sets.append(corpus)
    return picked, sets


def _read_names(listings: list[Listing], pattern: str | None) -> None:
    if pattern and not any([apply_pattern(listing, pattern) for listing in listings]):  # noqa: C419 (to all)
        example = listings[-1].columns["path"][0]
        raise InputError(f"--pattern {quoted(pattern)} fits no file name, such as {quoted(example)}.")


def _picked(
    corpus: Corpus, listing: Listing, options: ReadOptions, *, labelled: bool, has_gaps: bool = False
) -> Corpus:
    if labelled and not has_gaps and (options.classes is None or not corpus.classes):
        _require_labels(
            listing, "class folders, --label COLUMN, or a --pattern such as '{speaker}_{label}_*'"
        )
    if options.classes is not None:
        corpus = _only(corpus, pick_classes(options.classes, corpus.classes, listing.origin))
    if labelled and len(corpus.classes) > MAX_CLASSES:
        raise InputError(
            f"{listing.origin} has {len(corpus.classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check --label, or pick some with --classes."
        )
    return corpus


def _require_labels(listing: Listing, ways: str) -> None:
    rows = [row for row, label in enumerate(listing.column("label")) if not label]
    paths = [listing.columns["path"][row] for row in rows]
    if len(rows) == len(listing) and "label" in listing.columns and not listing.is_tree:
        raise InputError(f"{listing.origin} has no labels: its label column is empty. Fill in some rows.")
    if len(rows) == len(listing):
        has = (
            f"a file such as {quoted(paths[0])}"
            if listing.is_tree
            else f"the columns {listed(listing.columns, 40)}"
        )
        raise InputError(f"{listing.origin} has no labels, only {has}. Labels come from {ways}.")
    if rows:
        where = listing.origin if listing.is_tree else listing.place(rows[0])
        raise InputError(
            f"{where}: no label for {counted(len(rows), 'clip')}: {listed(paths, 5)}. Label or remove them."
        )


def _only(corpus: Corpus, classes: set[str]) -> Corpus:
    rows = np.flatnonzero([label in classes for label in corpus.labels])
    if not len(rows):
        raise InputError(
            f"{quoted(corpus.name)} has no clip of the --classes; its labels are {listed(corpus.classes)}. "
            "Join labels with --map."
        )
    if len(rows) == len(corpus):
        return corpus
    others = listed(sorted(set(corpus.labels) - classes))
    note = f"Left out {counted(len(corpus) - len(rows), 'clip')} of other classes: {others}."
    return replace(corpus.take(rows), notes=(*corpus.notes, note))


def _corpus(name: str, listing: Listing) -> Corpus:
    """No measure of the audio carries over from an earlier `Corpus`, since files may have changed."""
    earlier = listing.corpus
    clips = earlier.clips if earlier is not None else _clips(listing)
    columns = listing.columns
    first = [column for column in ("path", "start", "end", "label") if column in columns]
    try:
        table = pd.DataFrame({column: columns[column] for column in dict.fromkeys([*first, *columns])})
    except UnicodeEncodeError as error:
        raise InputError(
            f"{quoted(error.object)} is not valid Unicode. Rename it, or use a UTF-8 locale."
        ) from error
    nameless = listing.column("speaker").count("")
    if 0 < nameless < len(listing):
        listing.notes.append(f"No speaker is given for {counted(nameless, 'clip')}.")
    return Corpus(
        name,
        table,
        clips,
        listing.embedding,
        notes=tuple(dict.fromkeys(listing.notes)),
        skipped=earlier.skipped if earlier is not None else (),
    )


def _clips(listing: Listing) -> tuple[Clip, ...] | None:
    paths = listing.columns["path"]
    if listing.arrays is None and listing.embedding is not None:
        missing = next((path for path in paths if not holder_exists(path)), None)
        if missing and listing.embedding.settings:
            listing.notes.append(f"Only the embeddings are used, as there is no audio at {quoted(missing)}.")
        if missing is not None:
            return None
    starts, ends = (
        [None if math.isnan(time) else time for time in listing.columns.get(name, [math.nan] * len(paths))]
        for name in ("start", "end")
    )
    recordings = listing.arrays
    if recordings is None:
        inside = _audio_in_parquet(paths, listing.origin)
        found = {path: (inside[path] if path in inside else Path(path), RATE) for path in set(paths)}
        recordings = [found[path] for path in paths]
    spans = zip(recordings, starts, ends, strict=True)
    clips = tuple(Clip(audio, start, end, rate) for (audio, rate), start, end in spans)
    return with_channels(listing, without_spent_times(listing, clips))


def _audio_in_parquet(paths: list[str], origin: str) -> dict[str, bytes]:
    """Fetch the audio of the paths that name a row of a Parquet file."""
    wanted: dict[str, dict[str, tuple[int, str]]] = {}
    for path in paths:
        if (inside := split_row_path(path)) and Path(inside[0]).is_file():
            wanted.setdefault(inside[0], {})[path] = inside[1:]
    contents = {}
    for file, places in wanted.items():
        from protovox.corpus.parquet import read_audio

        stored = read_audio(Path(file), {row for row, _ in places.values()})
        for path, (row, name) in places.items():
            content, own_name = stored.get(row, (None, ""))
            if content is None or (name and name_parts(name) != name_parts(own_name)):
                raise InputError(
                    f"{origin} lists {quoted(path)}, but that row of the Parquet file holds no such clip. "
                    "The file has changed since the manifest was written; write the manifest again."
                )
            contents[path] = content
    return contents
