"""Where labels and speakers come from when no manifest states them."""

from collections.abc import Sequence
from dataclasses import replace

from protovox.corpus.columns import find_column
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import match_names, renamed, synonym
from protovox.corpus.layouts.recognise import recognise
from protovox.corpus.listing import Listing
from protovox.corpus.names import SEXES, STANDARD, key
from protovox.corpus.options import ReadOptions
from protovox.corpus.provenance import INHERITED, RealNames, find_namesakes, resolve_links
from protovox.corpus.times import read_times
from protovox.corpus.tree import class_levels, empty_classes, levels, split_level
from protovox.errors import InputError
from protovox.text import counted, listed, quoted


def label_corpus(listing: Listing, options: ReadOptions, *, labelled: bool) -> None:
    """What is stated comes first, then class folders, then the names of a well-known corpus."""
    if listing.is_tree:
        stated = [values for name, values in listing.columns.items() if name != "path"]
        known = None if stated else _recognised(listing, options)
        if known:
            listing.columns, listing.notes = known.columns, listing.notes + known.notes
        elif splits := split_level(listing):
            listing.fill("split", splits)
        if "label" not in listing.columns or known:
            repeated = [listing.column(name) for name in ("speaker", "video")] if known else stated
            found = list(class_levels(listing, repeated))
            level = next(
                (level for level in found if len(set(level)) > 1), None if known else next(iter(found), None)
            )
            if level and "start" not in listing.columns:
                _from_folders(listing, level, options, check=labelled and not options.label)
    if not _choose_label(listing, options.label) and labelled:
        raise InputError(
            f"{listing.origin} has no column {quoted(options.label)} for --label. "
            f"It has {listed(listing.columns, 40)}."
        )
    listing.replace("label", renamed(listing.column("label"), options.label_map))
    resolve_links(listing)
    _name_sentences(listing)


def label_candidates(
    listing: Listing, real: Corpus, names: RealNames, options: ReadOptions, *, optional: bool = False
) -> None:
    """As `label_corpus`, but the real clip that a candidate names comes before a well-known corpus."""
    _choose_label(listing, options.label)
    known = _recognised(listing, options) if listing.is_tree and len(listing.columns) == 1 else None
    if known and known.columns["path"] != listing.columns["path"]:  # it has audio to pass over, or segments
        listing.columns = {
            name: known.columns[name] for name in ("path", "start", "end") if name in known.columns
        }
    if listing.is_tree and "label" not in listing.columns and real.classes:
        _from_candidate_folders(listing, real, known, options)
    listing.replace("label", renamed(listing.column("label"), options.label_map))
    _respell(listing, real)
    has_own_labels = any(listing.column("label"))
    resolve_links(listing, names)
    _name_sentences(listing, real)
    namesakes = find_namesakes(listing, names)
    if any(namesakes):
        listing.columns["named_after"] = namesakes
        before = dict(listing.columns)
        # A clip that is named after its prompt has that voice, but says something else.
        prompts = listing.column("reference")
        said = ["" if path == prompt else path for path, prompt in zip(namesakes, prompts, strict=True)]
        for column in INHERITED:
            paths = said if column in ("sentence", "text") else namesakes
            listing.fill(column, [names.value(path, column) for path in paths])
        taken = [column for column in INHERITED if listing.columns.get(column) != before.get(column)]
        note = f"Found a real clip's name in {counted(sum(map(bool, namesakes)), 'clip')}"
        listing.notes.append(f"{note}, and took its {', '.join(taken)}." if taken else f"{note}.")
    listing.fill("label", [names.value(path, "label") for path in listing.column("source")])
    if known and not all(namesakes):
        listing.notes += known.notes
        _choose_label(known, options.label)
        known.replace("label", renamed(known.column("label"), options.label_map))
        _respell(known, real)
        for column in known.columns.keys() & {*INHERITED, "sex"}:
            listing.fill(column, known.columns[column])
    if optional and not has_own_labels and 0 < (lacking := listing.column("label").count("")) < len(listing):
        del listing.columns["label"]
        listing.notes.append(
            f"The set counts as unlabelled: {counted(lacking, 'clip')} would inherit no label."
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
        wordy = (
            level
            for level in class_levels(listing, [(known or listing).column("speaker")])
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


def _respell(listing: Listing, real: Corpus) -> None:
    for column in ("label", "speaker"):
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
