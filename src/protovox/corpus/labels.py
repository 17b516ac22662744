"""Renames and picks classes, and tells whether labels belong to clips or to speakers."""

import difflib
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from protovox.corpus.corpus import Corpus
from protovox.corpus.names import folded
from protovox.errors import InputError
from protovox.text import listed, printable

LEAST_SPEAKERS_A_CLASS = 3  # with fewer, a class cannot be told from its speakers
_MOST_CLASSES = 10  # of a cohort

# Only ever suggested, never applied.
_EMOTIONS = (
    "anger angry ang wut ärger",
    "happiness happy hap joy joyful freude",
    "sadness sad trauer",
    "neutral neu",
    "fear fearful fea afraid angst",
    "disgust disgusted dis ekel",
    "surprise surprised sur",
    "boredom bored langeweile",
)
_SYNONYMS = (
    *_EMOTIONS,
    *map(
        " ".join,
        zip(
            "0123456789",
            ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
            strict=True,
        ),
    ),
)


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Match each name to the known one that equals it, or else to the only one that differs in spelling.

    Two names never become one, since "E" and "e" may be different phones.
    """
    own, theirs = set(names) - {""}, set(known)
    ours, others = _by_spelling(own), _by_spelling(theirs)
    loose = {ours[key][0]: others[key][0] for key in ours if len(ours[key]) == len(others.get(key, ())) == 1}
    return loose | {name: name for name in own & theirs}


def _by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:  # a spreadsheet makes 3 of 03, and pandas 3.0 where other cells are empty
        groups.setdefault(re.sub(r"^0*(\d+)(\.0)?$", r"\1", folded(name)), []).append(name)
    return groups


def case_note(column: str, names: Collection[str]) -> str | None:
    """Say which labels or speakers differ only in letter case. Short ones, such as phones, may do so."""
    groups = Counter(folded(name) for name in set(names) if len(name) > 2)
    if not (alike := sorted(sorted({name for name in names if groups[folded(name)] > 1}), key=folded)):
        return None
    fix = " If they are one class, join them with --map." * (column == "label")
    return f"Some {column}s differ only in letter case: {listed(alike)}.{fix}"


def renamed(labels: list[str], label_map: Mapping[str, str] | None) -> list[str]:
    """Apply `--map` to the labels."""
    renames = {str(old): str(new) for old, new in (label_map or {}).items()}
    fitting = {label: renames[old] for old, label in match_names(renames, labels).items()}
    return [fitting.get(label, label) for label in labels]


def pick_classes(wanted: Iterable[str] | str, classes: Collection[str], origin: str) -> set[str]:
    """Give the classes that `--classes` names, in the spelling of the corpus."""
    names = [wanted] if isinstance(wanted, str) else list(map(str, wanted))
    found = match_names(names, classes)
    if unknown := [name for name in names if name not in found]:
        raise InputError(
            f"{origin} has no class {listed(unknown)}. Choose --classes from {listed(sorted(classes), 40)}."
        )
    return set(found.values())


def synonym(label: str, classes: Iterable[str]) -> str | None:
    """Find the class that is this label in another letter case or another word."""
    words = next((group.split() for group in _SYNONYMS if folded(label) in group.split()), [folded(label)])
    return next((name for name in classes if folded(name) in words), None)


def is_emotion(word: str) -> bool:
    """Tell whether a word is one of the usual names of an emotion class."""
    return any(folded(word) in group.split() for group in _EMOTIONS)


def unknown_labels(origin: str, unknown: list[str], classes: list[str]) -> InputError:
    """Make the error for labels that the real corpus lacks, with the `--map` that would join them."""
    pairs = []
    for label in unknown[:12]:
        close = difflib.get_close_matches(label, classes, n=1)
        pairs.append(f"{label}={synonym(label, classes) or (close[0] if close else 'CLASS')}")
    return InputError(
        f"{origin} has labels that the real corpus lacks: {listed(unknown)}. "
        f"The real classes are {listed(classes, 40)}. "
        f"Join them with --map {printable(shlex.quote(','.join(pairs)))}, or leave them out with --classes."
    )


def has_one_label_a_speaker(corpus: Corpus) -> bool:
    """Tell whether labels belong to speakers, as a diagnosis does, without being the speakers themselves."""
    speakers = corpus.column("speaker")
    pairs = set(zip(speakers, corpus.labels, strict=True))
    return all(speakers) and len(corpus.classes) < len(pairs) == len(set(speakers))


def is_cohort(corpus: Corpus) -> bool:
    """Tell whether each speaker has one label, and each class has enough speakers to count them.

    Lone clips of many classes are no cohort.
    """
    if not has_one_label_a_speaker(corpus):
        return False
    labels = dict(zip(corpus.column("speaker"), corpus.labels, strict=True))
    sizes = Counter(labels.values())
    plausible = len(sizes) == 2 or (len(corpus) >= 2 * len(labels) and len(sizes) <= _MOST_CLASSES)
    return plausible and min(sizes.values()) >= LEAST_SPEAKERS_A_CLASS
