"""Finds labels, speakers and texts that no manifest states."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from protovox.corpus.aliases import find_column
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import match_names, renamed, synonym
from protovox.corpus.layouts.recognise import recognise
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.names import SEXES, STANDARD, key
from protovox.corpus.provenance import INHERITED, RealNames, find_namesakes, resolve_links
from protovox.corpus.times import read_times
from protovox.corpus.tree import class_levels, empty_classes, levels, split_level
from protovox.errors import InputError
from protovox.text import counted, listed, quoted

_LJSPEECH = re.compile(r"[\\/]LJ0\d\d-\d{4}\.\w+$")
_LANGUAGE = re.compile(r"english|chinese|mandarin|(\b|_)(en|eng|zh|cn)(\b|_)", re.IGNORECASE)  # ESD's folders


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that every public function passes on to the reader."""

    label: str | None = None  # the column that holds the classes
    pattern: str | None = None  # such as "{speaker}_{label}_*": columns to read from file names
    label_map: Mapping[str, str] | None = None  # labels to rename
    classes: Sequence[str] | None = None  # the classes to keep, after renaming


def label_corpus(listing: Listing, options: ReadOptions, *, labelled: bool | None) -> None:
    """Give a corpus its labels: those that are stated, or its class folders, or a well-known corpus's.

    `labelled` is True if the command needs labels, None if it uses any that there are, and otherwise False.
    """
    if listing.is_tree:
        _label_tree(listing, options, labelled=labelled)
    if "speaker" not in listing.columns and all(map(_LJSPEECH.search, listing.columns["path"])):
        listing.columns["speaker"] = ["LJ"] * len(listing)
        listing.notes.append("Recognised LJSpeech by its file names. It has one speaker.")
    if not _choose_label(listing, options.label) and labelled is not False:
        raise InputError(
            f"{listing.origin} has no column {quoted(options.label)} for --label. "
            f"It has {listed(listing.columns, 40)}."
        )
    listing.replace("label", renamed(listing.column("label"), options.label_map))
    resolve_links(listing)
    _name_sentences(listing)


def _label_tree(listing: Listing, options: ReadOptions, *, labelled: bool | None) -> None:
    stated = [values for name, values in listing.columns.items() if name != "path"]
    known = None if stated else _recognised(listing, options)
    if known:
        listing.columns, listing.notes = known.columns, listing.notes + known.notes
    if not {"official_split", "split"} & listing.columns.keys() and (splits := split_level(listing)):
        listing.fill("split", splits)
    if "label" not in listing.columns or known:
        found = list(_free_levels(listing, known) if known else class_levels(listing, stated))
        level = next(
            (level for level in found if len(set(level)) > 1), None if known else next(iter(found), None)
        )
        if level and "start" not in listing.columns:
            _from_folders(listing, level, options, check=labelled is not False and not options.label)
    if known and labelled and not options.label and "label" not in listing.columns:
        speakers = listing.column("speaker")
        if speakers in levels(listing):  # as in VCTK, which has no other classes
            _from_folders(listing, speakers, options, check=False)
    _add_texts(listing)


def _free_levels(listing: Listing, known: Listing) -> Iterator[list[str]]:
    """The levels of folders that are no part of a well-known corpus's own layout."""
    for level in class_levels(listing, [known.column(name) for name in ("speaker", "video", "chapter")]):
        if "language" not in known.columns or not all(_LANGUAGE.search(name) for name in set(level)):
            yield level


def _add_texts(listing: Listing) -> None:
    if listing.said and "start" not in listing.columns:
        records = [listing.said.get(path, {}) for path in listing.columns["path"]]
        for column, values in columns_of(records).items():
            listing.fill(column, values)


def label_candidates(
    listing: Listing, real: Corpus, names: RealNames, options: ReadOptions, *, optional: bool = False
) -> None:
    """Label a candidate set like a corpus, except that the real clips it names outrank a well-known corpus.

    With `optional`, a set of which only some clips would inherit a label is left unlabelled.
    """
    _choose_label(listing, options.label)
    known = _recognised(listing, options) if listing.is_tree and len(listing.columns) == 1 else None
    if known and known.columns["path"] != listing.columns["path"]:  # it has audio to pass over, or segments
        listing.columns = {
            name: known.columns[name] for name in ("path", "start", "end") if name in known.columns
        }
    if listing.is_tree and "label" not in listing.columns and real.classes:
        _from_candidate_folders(listing, real, known, options)
    _add_texts(listing)
    listing.replace("label", renamed(listing.column("label"), options.label_map))
    _respell(listing, real, "label")
    has_own_labels = any(listing.column("label"))
    resolve_links(listing, names)
    _name_sentences(listing, real)
    namesakes = find_namesakes(listing, names)
    _match_speakers(listing, real, names, namesakes)
    if any(namesakes):
        _inherit(listing, names, namesakes)
    listing.fill("label", [names.value(path, "label") for path in listing.column("source")])
    if known and not all(namesakes):
        listing.notes += known.notes
        _choose_label(known, options.label)
        known.replace("label", renamed(known.column("label"), options.label_map))
        _respell(known, real, "label")
        _respell(known, real, "speaker")
        for column in known.columns.keys() & {*INHERITED, "sex"}:
            listing.fill(column, known.columns[column])
        _name_sentences(listing, real)
    if optional and not has_own_labels and 0 < (lacking := listing.column("label").count("")) < len(listing):
        del listing.columns["label"]
        listing.notes.append(
            f"The set counts as unlabelled: {counted(lacking, 'clip')} would inherit no label."
        )


def _inherit(listing: Listing, names: RealNames, namesakes: list[str]) -> None:
    listing.columns["named_after"] = namesakes
    before = dict(listing.columns)
    # A clip that is named after its prompt has that voice, but says something else.
    prompts = listing.column("reference")
    said = ["" if path == prompt else path for path, prompt in zip(namesakes, prompts, strict=True)]
    for column in INHERITED:
        paths = said if column in ("sentence", "text") else namesakes
        listing.fill(column, [names.value(path, column) for path in paths])
    taken = [column for column in INHERITED if listing.columns.get(column) != before.get(column)]
    row = next(row for row, path in enumerate(namesakes) if path)
    own, theirs = (quoted(PurePath(path).name) for path in (listing.columns["path"][row], namesakes[row]))
    note = f"Found a real clip's name in {counted(sum(map(bool, namesakes)), 'clip')}"
    note += f", and took its {', '.join(taken)}" if taken else ""
    listing.notes.append(f"{note}." + f" For example, {own} is named after {theirs}." * (own != theirs))


def _match_speakers(listing: Listing, real: Corpus, names: RealNames, namesakes: list[str]) -> None:
    """Give speakers the real spelling, unless the set merely counts its own voices from 0 or 1."""
    speakers = listing.column("speaker")
    spellings = match_names(speakers, real.column("speaker"))
    changed = {own: theirs for own, theirs in sorted(spellings.items()) if own != theirs}
    if not changed:
        return
    pairs = ", ".join(f"{quoted(own)} as {quoted(theirs)}" for own, theirs in list(changed.items())[:4])
    digits = "".join(sorted(set(speakers) - {""}))
    is_counter = all(len(own) < 2 for own in set(speakers)) and "0123456789".find(digits) in (0, 1)
    is_borne_out = any(
        names.value(path, "speaker") == changed.get(own)
        for paths in (namesakes, listing.column("source"), listing.column("reference"))
        for path, own in zip(paths, speakers, strict=True)
    )
    if is_counter and not is_borne_out:
        listing.notes.append(
            f"The set's numbered voices count as its own, so speakers were not matched ({pairs}). "
            "If they do imitate those real speakers, spell them alike."
        )
    else:
        _respell(listing, real, "speaker")
        listing.notes.append(
            f"Matched {counted(len(changed), 'speaker')} to real ones of another spelling: {pairs}."
        )


def _recognised(listing: Listing, options: ReadOptions) -> Listing | None:
    found = recognise(listing.folder, listing.columns["path"], options.label)
    if found is None:
        return None
    known = replace(listing, columns=found[0], notes=[found[1]])
    if not len(known):
        raise InputError(f"{listing.origin} has no clips to use. {found[1]}")
    known.replace("sex", [SEXES.get(key(sex), sex) for sex in known.column("sex")])
    read_times(known)
    return known


def _from_folders(listing: Listing, level: list[str], options: ReadOptions, *, check: bool) -> None:
    empty = empty_classes(listing, level) if check else []
    if options.classes is not None:
        names = renamed([folder.name for folder in empty], options.label_map)
        wanted = match_names(names, map(str, options.classes))
        empty = [folder for folder, name in zip(empty, names, strict=True) if name in wanted]
    if empty:
        raise InputError(
            f"Class {listed(folder.name for folder in empty)} is empty: {listed(empty)} holds no audio. "
            "Add clips, remove the folder, or name the other classes with --classes."
        )
    listing.columns["label"] = [name or own for name, own in zip(level, listing.column("label"), strict=True)]
    listing.notes.append(f"The classes are the subfolders: {listed(sorted(set(level) - {''}), 8)}.")


def _from_candidate_folders(
    listing: Listing, real: Corpus, known: Listing | None, options: ReadOptions
) -> None:
    """Folders that are named like the real classes; failing that, words such as classes would be."""

    def likeness(level: Sequence[str]) -> float:
        found, classes = renamed(sorted(set(level) - {""}), options.label_map), real.classes
        same = match_names(found, classes)
        return sum(name in same or synonym(name, classes) is not None for name in found) / len(found)

    level = max(levels(listing), key=likeness, default=None)
    if level is None or not likeness(level):
        speakers = set(real.column("speaker"))
        free = _free_levels(listing, known) if known else class_levels(listing, [listing.column("speaker")])
        wordy = (
            level
            for level in free
            if len(set(level)) > 1 and all(name.isalpha() and name not in speakers for name in set(level))
        )
        level = None if options.label else next(wordy, None)
    if level:
        _from_folders(listing, level, options, check=True)
    elif likeness([listing.folder.name or "/"]) and not listing.folder.name.isdigit():
        listing.columns["label"] = [listing.folder.name] * len(listing)
        listing.notes.append(f"The class is the folder's name, {quoted(listing.folder.name)}.")


def _choose_label(listing: Listing, label: str | None) -> bool:
    """Make the named column the label. False if there is none of that name."""
    columns = listing.columns
    chosen = label and find_column(columns, label)
    if chosen and chosen not in ("label", "start", "end"):
        if "label" in columns and columns["label"] != columns[chosen]:
            columns["original_label"] = columns["label"]
        columns["label"] = list(columns[chosen])
    return bool(chosen) or label is None or ("label" in columns and STANDARD.get(key(label)) == "label")


def _respell(listing: Listing, real: Corpus, column: str) -> None:
    spellings = match_names(listing.column(column), real.column(column))
    listing.replace(column, [spellings.get(value, value) for value in listing.column(column)])


def _name_sentences(listing: Listing, real: Corpus | None = None) -> None:
    """Without an id, a sentence goes by its words, or by the id of the real sentence with those words."""
    texts = listing.columns.get("text")
    if not texts:
        return
    if "sentence" not in listing.columns:
        listing.replace("sentence", list(texts))
    if real is not None and listing.columns.get("sentence") == texts:
        pairs = dict(zip(real.column("text"), real.column("sentence"), strict=True))
        ids = {key(text): sentence for text, sentence in pairs.items() if key(text)}
        listing.replace("sentence", [ids.get(key(text)) or text for text in texts])
