"""`protovox.evaluate`."""

from collections.abc import Mapping, Sequence

import protovox
from protovox.cluster import on_ray
from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.evaluation.assess import assess
from protovox.evaluation.loading import inputs_of, prepare
from protovox.evaluation.report.result import Evaluation
from protovox.storage.atomic import StrPath


def evaluate(
    real: Source,
    candidates: Source,
    *,
    out: StrPath | None = None,
    trained_on: str | Sequence[str] | None = None,
    ratings: str | None = None,
    by: Sequence[str] = (),
    distance: str = "mahalanobis",
    encoder: str | None = None,
    device: str = "auto",
    ray: str | None = None,
    seed: int = 0,
    embed_audio: bool = False,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Evaluation:
    """Judge generated or augmented speech against a real labelled corpus.

    Args:
        real: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        candidates: One such source, a list of them, or a mapping from names to them.
        out: A folder for the report. Without it, nothing is written.
        trained_on: The real speakers that the generator saw, or "none".
        ratings: A column of the candidates with listeners' ratings, to correlate with the clips' scores.
        by: Columns of the candidates to break F1 down by.
        distance: To the prototypes: "mahalanobis" or "euclidean".
        encoder: A pretrained model's name or folder.
        ray: "local", or the address of a Ray cluster, to decode and encode on its workers.
        embed_audio: Put the playable clips inside the page instead of linking to them.
        label, pattern, label_map, classes, skip_bad: How to read the corpora.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    if out is not None:
        Evaluation.check_out(out, inputs_of(real, candidates))
    with on_ray(ray, device):
        judge, sets = prepare(
            real,
            candidates,
            ReadOptions(label, pattern, label_map, classes),
            encoder=encoder,
            device=device,
            distance=distance,
            trained_on=trained_on,
            seed=seed,
            skip_bad=skip_bad,
            ratings=ratings,
            by=by,
        )
        embedding = judge.reference.real.embedding
        settings = {
            "version": protovox.__version__,
            **embedding.settings,
            "content_layers": list(embedding.content_layers),
            "distance": distance,
            "seed": seed,
            "trained_on": trained_on,
        }
        result = Evaluation(assess(judge, sets, ratings, by, settings))
    if out is not None:
        result.save(out, embed_audio)
    return result
