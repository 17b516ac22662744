"""From users' sources to a judge and measured candidate sets, with every cheap refusal first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source, load_sets
from protovox.corpus.options import ReadOptions
from protovox.corpus.parts import parts_by
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.encoders.load import is_trainable
from protovox.errors import InputError
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.judge import Judge
from protovox.evaluation.measuring import measure_real, measure_set
from protovox.evaluation.own_encoder import train_on_half
from protovox.evaluation.scores.protocol import check_trained_on
from protovox.evaluation.scores.ratings import read_ratings
from protovox.fewshot.prototypes import Distance
from protovox.text import counted, listed, quoted

_DISTANCES = ("mahalanobis", "euclidean")
_MOST_CLASSES = 500
_LEAST_REAL_CLIPS = 3  # of a class: one to hold out, and two to measure its spread


def inputs_of(real: Source, candidates: Source) -> list[object]:
    """The sources one by one, so that no output replaces them."""
    if isinstance(candidates, Mapping):
        return [real, *candidates.values()]
    sources = list(candidates) if isinstance(candidates, list | tuple) else [candidates]
    return [real, *sources, *(each.partition("=")[2] or each for each in sources if isinstance(each, str))]


def prepare(
    real: Source,
    candidates: Source,
    options: ReadOptions,
    *,
    encoder: str | None,
    device: str,
    distance: str,
    trained_on: str | Sequence[str] | None,
    seed: int,
    skip_bad: bool,
    ratings: str | None = None,
    by: Sequence[str] = (),
    one_set: bool = False,
) -> tuple[Judge, list[ClipSet]]:
    if distance not in _DISTANCES:
        raise InputError(f"There is no distance {quoted(distance)}. Choose from {listed(_DISTANCES)}.")
    real_corpus, sets = load_sets(real, candidates, options)
    if isinstance(trained_on, str):
        trained_on = [name.strip() for name in trained_on.split(",")]
    if trained_on is not None:
        check_trained_on(trained_on, real_corpus.distinct("speaker"))
    if ratings is not None and all([read_ratings(corpus, ratings) is None for corpus in sets]):  # noqa: C419
        raise InputError(
            f"No candidate set has the column {quoted(ratings)}; the first has {listed(sets[0].table)}."
        )
    for corpus in sets:
        parts_by(corpus, by)
    check_class_count(real_corpus)
    if one_set and len(sets) != 1:
        raise InputError(f"`select` takes one candidate set, not {len(sets)}. Call it once for each.")
    corpora = screen([real_corpus, *sets], skip_bad=skip_bad)
    check_classes(corpora[0])
    embedder = Embedder(corpora, encoder, device)
    if is_trainable(encoder):
        embedder.encoder, corpora = train_on_half(encoder, corpora, device, seed)
        check_classes(corpora[0])  # again, as half the speakers are gone
    judge = fit_judge(corpora[0], embedder, cast(Distance, distance), trained_on, seed)
    with ThreadPoolExecutor(1) as thread:  # the search for duplicates keeps only one core busy
        thread.submit(lambda: judge.reference.real.duplicates)
        return judge, [measure_set(each, embedder, judge.reference.real) for each in corpora[1:]]


def fit_judge(
    real: Corpus, embedder: Embedder, distance: Distance, trained_on: Sequence[str] | None, seed: int
) -> Judge:
    measured = measure_real(real, embedder, seed)
    return Judge(measured, distance, None if embedder.uses_stored else embedder.of_audio, trained_on)


def check_class_count(real: Corpus) -> None:
    if len(real.classes) > _MOST_CLASSES:
        raise InputError(
            f"The real corpus has {len(real.classes):,} classes, but sets are judged on at most "
            f"{_MOST_CLASSES}. Check --label, or name some with --classes."
        )


def check_classes(real: Corpus) -> None:
    counts = Counter(real.labels)
    if len(counts) < 2:
        raise InputError(
            f"The real corpus {quoted(real.name)} has one class, {listed(counts)}, but telling classes apart "
            "needs two. Add a class, or choose another column with --label."
        )
    if small := [
        f"{quoted(name)} has {counted(n, 'clip')}" for name, n in counts.items() if n < _LEAST_REAL_CLIPS
    ]:
        raise InputError(
            f"In the real corpus {quoted(real.name)}, class {', '.join(small[:10])}, but each needs "
            f"{_LEAST_REAL_CLIPS}. Add clips, or name the other classes with --classes."
        )
