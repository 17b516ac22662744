"""From users' sources to corpora whose audio is sound, with every cheap refusal first."""

from collections import Counter
from collections.abc import Mapping, Sequence

from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source
from protovox.corpus.parts import parts_by
from protovox.corpus.screen import screen
from protovox.errors import InputError
from protovox.evaluation.scores.protocol import NOBODY
from protovox.text import counted, listed, quoted

_MOST_CLASSES = 500
_LEAST_REAL_CLIPS = 3  # of a class: one to hold out, and two to measure its spread


def inputs_of(real: Source, candidates: Source) -> list[object]:
    """List the sources one by one, so that no output replaces them."""
    if isinstance(candidates, Mapping):
        return [real, *candidates.values()]
    sources = list(candidates) if isinstance(candidates, list | tuple) else [candidates]
    return [real, *sources, *(each.partition("=")[2] or each for each in sources if isinstance(each, str))]


def parse_trained_on(trained_on: str | Sequence[str] | None, real: Corpus) -> list[str] | None:
    """Return the speakers that --trained-on names, or raise an `InputError` if one is not a real speaker."""
    if trained_on is None:
        return None
    names = [name.strip() for name in trained_on.split(",")] if isinstance(trained_on, str) else [*trained_on]
    if names != [NOBODY] and (unknown := sorted(set(names) - set(speakers := real.distinct("speaker")))):
        raise InputError(
            f"--trained-on names {quoted(unknown[0])}, who is not a speaker of the real corpus "
            f"({listed(speakers, 30) or 'it has no speaker column'}). "
            f"Name its speakers, or give {NOBODY} alone."
        )
    return names


def check_columns(sets: Sequence[Corpus], by: Sequence[str]) -> None:
    """Raise an `InputError` unless the sets have the columns that --by names."""
    for corpus in sets:
        parts_by(corpus, by)


def screen_all(real: Corpus, sets: Sequence[Corpus], skip_bad: bool) -> list[Corpus]:
    """Decode every clip once, to refuse bad files and unusable classes before any long work."""
    if len(real.classes) > _MOST_CLASSES:
        raise InputError(
            f"The real corpus has {len(real.classes):,} classes, but sets are judged on at most "
            f"{_MOST_CLASSES}. Check --label, or name some with --classes."
        )
    corpora = screen([real, *sets], skip_bad=skip_bad)
    check_classes(corpora[0])
    return corpora


def check_classes(real: Corpus) -> None:
    """Raise an `InputError` unless the real corpus has enough clips, and enough of each class."""
    if len(real) < _LEAST_REAL_CLIPS:
        raise InputError(
            f"The real corpus {quoted(real.name)} has {counted(len(real), 'clip')}, but needs "
            f"{_LEAST_REAL_CLIPS}, and a few dozen for a useful baseline. Add clips."
        )
    counts = Counter(real.labels)
    if small := [
        f"{quoted(name)} has {counted(n, 'clip')}" for name, n in counts.items() if n < _LEAST_REAL_CLIPS
    ]:
        raise InputError(
            f"In the real corpus {quoted(real.name)}, class {', '.join(small[:10])}, but each needs "
            f"{_LEAST_REAL_CLIPS}. Add clips, or name the other classes with --classes."
        )
