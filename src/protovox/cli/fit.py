"""`protovox fit`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import (
    Augment,
    CorpusPath,
    Encoder,
    Ray,
    Reading,
    Running,
    Scale,
    Training,
    option,
    training,
)
from protovox.errors import InputError
from protovox.text import printable


def fit(
    corpus: CorpusPath,
    *,
    out: Annotated[Path, option("A folder for the model.", "MODEL")],
    method: Annotated[
        str, option("prototypical, siamese, matching, meta-lstm or gnn, or a variant such as gnn:global.")
    ] = "prototypical",
    add_to: Annotated[
        Path | None, option("Add the clips to this model instead, without training.", "MODEL")
    ] = None,
    adapt_speaker: Annotated[
        bool, option("Have predict adapt to each speaker, and measure the gain.", "--adapt-speaker")
    ] = False,
    target: Annotated[
        Path | None, option("Adapt to this unlabelled audio, from where the model will be used.", "AUDIO")
    ] = None,
    transposition: Annotated[
        str | None, training("How to adapt to --target: ridge, shift or cycle-gan.", shown="ridge")
    ] = None,
    encoder: Encoder = None,
    shrinkage: Annotated[
        float | None, training("Of the within-class covariance.", shown="by cross-validation")
    ] = None,
    augment: Augment = None,
    learning: Training,
    scale: Scale,
    reading: Reading,
    running: Running,
    ray: Ray = None,
) -> None:
    """Learn emotions, words, speakers or phones from a few examples, and estimate the UAR."""
    settings = method, adapt_speaker, encoder, shrinkage, augment, learning, scale, running.seed
    if add_to is not None and settings != ("prototypical", False, None, None, None, Training(), Scale(), 0):
        raise InputError("--add-to keeps the model's method, encoder and settings. Leave those options out.")
    if add_to is not None and (target, transposition) != (None, None):
        raise InputError(
            "--target needs the audio of all training clips, which a model does not hold. Put all their rows "
            "in one table, and fit that without --add-to."
        )
    shared = learning.keywords() | scale.keywords() | reading.keywords() | running.keywords()
    with protovox.on_ray(ray, running.device):
        if add_to is None:
            model = protovox.fit(
                corpus,
                out=out,
                method=method,
                adapt_speaker=adapt_speaker,
                target=target,
                transposition=transposition,
                encoder=encoder,
                shrinkage=shrinkage,
                augment=augment,
                **shared,
            )
        else:
            model = protovox.add(add_to, corpus, out=out, device=running.device, **reading.keywords())
    print(f"{model}\n\nModel: {printable(out)}")
