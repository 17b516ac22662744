"""`protovox.evaluate`: load, encode, measure, check and report."""

from collections.abc import Mapping, Sequence
from typing import cast

import pandas as pd

import protovox
from protovox.cluster import on_ray
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_sets
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource
from protovox.errors import InputError
from protovox.evaluation.assess import AssessedSet, assess_real, assess_set
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clip_table import faulty_rows, map_coordinates, real_rows
from protovox.evaluation.encoding import encode_all
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.loading import check_columns, inputs_of, parse_trained_on, screen_all
from protovox.evaluation.report.result import Evaluation
from protovox.evaluation.review import SpeechOptions
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.columns import ScoreColumn
from protovox.evaluation.scores.comparisons import compare
from protovox.evaluation.user_columns import UserColumns
from protovox.evaluation.verdict import NOT_CHECKED, rank
from protovox.fewshot.prototypes import Distance
from protovox.storage.atomic import StrPath
from protovox.text import listed, quoted

_DISTANCES = ("mahalanobis", "euclidean")


def evaluate(
    real: Source,
    candidates: Source,
    *,
    out: StrPath | None = None,
    language: str | None = None,
    recogniser: str | None = None,
    speaker_encoder: str | None = None,
    skip: str | Sequence[str] = (),
    trained_on: str | Sequence[str] | None = None,
    ratings: str | None = None,
    scores: str | Sequence[str] = (),
    lower_is_better: str | Sequence[str] = (),
    by: Sequence[str] = (),
    distance: str = "mahalanobis",
    encoder: EncoderSource | None = None,
    device: Device = "auto",
    ray: str | None = None,
    seed: int = 0,
    embed_audio: bool = False,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Evaluation:
    """Judge generated or augmented speech against a real corpus.

    The columns decide what is measured: `text` gives the words, `speaker` or `reference` the voice, and
    `label` class similarity and training gain. Audio alone gives realism, broken clips, copies and diversity.

    Args:
        real: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        candidates: One such source, a list of them, or a mapping from names to them.
        out: A folder for the report. Without it, nothing is written.
        language: The code of the spoken language, such as "de". By default it is detected for each corpus.
        recogniser: The Whisper checkpoint that transcribes. By default it is the `encoder`, or Whisper-base.
        speaker_encoder: A trained x-vector model, for speaker similarities that compare with published ones.
        skip: Any of "words", "voices", "realism" and "prosody", to leave out.
        trained_on: The real speakers that the generator saw, or "none".
        ratings: A column of the candidates with listeners' ratings. Those that are missing are predicted.
        scores: Numeric columns from other tools, such as UTMOS, to estimate and to compare the sets on.
        lower_is_better: More such columns, in which a lower value is the better one.
        by: Columns of the candidates to break F1 down by.
        distance: To the prototypes: "mahalanobis" or "euclidean".
        encoder: A pretrained model's name or folder, or your own function or module from audio to embeddings.
        device: Where the encoder runs. "auto" is a GPU where there is one, and otherwise the CPU.
        ray: "local", or the address of a Ray cluster, to decode and encode on its workers.
        seed: For every random draw, such as the folds.
        embed_audio: Put the playable clips inside the page instead of linking to them.
        label, pattern, label_map, classes, skip_bad: How to read the corpora.

    Returns:
        The scores, findings and verdict of each set, which `save` writes as a report.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """

    if out is not None:
        Evaluation.check_out(out, inputs_of(real, candidates))
    if distance not in _DISTANCES:
        raise InputError(f"There is no distance {quoted(distance)}. Choose from {listed(_DISTANCES)}.")
    corpus, sets = load_sets(real, candidates, ReadOptions(label, pattern, label_map, classes), labelled=None)
    options = SpeechOptions.of(language, recogniser, speaker_encoder, skip, device)
    seen = parse_trained_on(trained_on, corpus)
    check_columns(sets, by)
    columns = UserColumns(ratings, ScoreColumn.parse(scores, lower_is_better))
    columns.check(corpus, sets)
    with on_ray(ray, device):
        corpora = screen_all(corpus, sets, skip_bad)
        real_set, encoded, embedder = encode_all(
            corpora,
            encoder,
            device,
            seed,
            "prosody" not in options.skip,
            realism="realism" not in options.skip,
        )
        evaluator = Evaluator(real_set, cast(Distance, distance), embedder, seen, options)
        scored = [evaluator.score(each) for each in encoded]
        embedder.release()
        assessed = [assess_set(each, evaluator, by) for each in scored]
    result = columns.add_to(_report(evaluator.baseline, scored, assessed, trained_on), scored)
    if out is not None:
        result.save(out, embed_audio)
    return result


def _report(
    baseline: Baseline,
    scored: list[ScoredSet],
    assessed: list[AssessedSet],
    trained_on: str | Sequence[str] | None,
) -> Evaluation:
    real = baseline.real
    faults, differences = faulty_rows(scored)
    coordinates, prototypes = map_coordinates(baseline, scored)
    settings = {
        "version": protovox.__version__,
        **real.embeddings.settings,
        "content_layers": list(real.embeddings.content_layers),
        "distance": baseline.distance,
        "seed": real.seed,
        "trained_on": trained_on,
    }
    return Evaluation(
        settings=settings,
        classes=real.classes if real.labelled else [],
        real=assess_real(baseline),
        candidates=(results := [each.result for each in assessed]),
        ranking=rank(results),
        comparisons=compare([contender for each in assessed for contender in each.contenders]),
        rating_model=None,
        not_checked=NOT_CHECKED,
        clips=pd.concat([real_rows(baseline, scored), *(each.rows for each in assessed)], ignore_index=True),
        faults=faults,
        differences=differences,
        corpora=[real.corpus, *(each.clips.corpus for each in scored)],
        coordinates=coordinates,
        prototypes=prototypes,
        folds=[each.folds for each in assessed],
    )
