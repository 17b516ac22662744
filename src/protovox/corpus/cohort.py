"""Whether a corpus's labels describe its speakers rather than its clips."""

from collections import Counter

from protovox.corpus.corpus import Corpus

LEAST_SPEAKERS_A_CLASS = 3
_MOST_CLASSES = 10


def has_one_label_a_speaker(corpus: Corpus) -> bool:
    """True of a diagnosis or of sex; false of emotions, and where the speakers are the classes."""
    speakers = corpus.column("speaker")
    pairs = set(zip(speakers, corpus.labels, strict=True))
    return all(speakers) and len(corpus.classes) < len(pairs) == len(set(speakers))


def is_cohort(corpus: Corpus) -> bool:
    """One label a speaker, and enough speakers to count them. Lone clips of many classes are just clips."""
    if not has_one_label_a_speaker(corpus):
        return False
    labels = dict(zip(corpus.column("speaker"), corpus.labels, strict=True))
    sizes = Counter(labels.values())
    plausible = len(sizes) == 2 or (len(corpus) >= 2 * len(labels) and len(sizes) <= _MOST_CLASSES)
    return plausible and min(sizes.values()) >= LEAST_SPEAKERS_A_CLASS
