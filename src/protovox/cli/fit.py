"""`protovox fit`, `predict` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.few_shot_options import (
    Adversarial,
    AlsoPredict,
    Augment,
    AugmentWith,
    Balance,
    FineTune,
    Layers,
    Numeric,
    Ordered,
    Steps,
    Task,
    TopLayers,
    numbers,
    words,
)
from protovox.cli.options import (
    By,
    Classes,
    CorpusPath,
    Device,
    Encoder,
    Group,
    Label,
    LabelMap,
    Pattern,
    Ray,
    Seed,
    SkipBad,
    read_options,
)
from protovox.cluster import on_ray
from protovox.errors import InputError
from protovox.text import printable


def fit(
    context: typer.Context,
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A folder for the model.")],
    method: Annotated[
        str,
        typer.Option(
            help="prototypical, siamese, matching, meta-lstm or gnn, or a variant such as gnn:global."
        ),
    ] = "prototypical",
    add_to: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Add the clips to this model instead, without training."),
    ] = None,
    adapt_speaker: Annotated[
        bool,
        typer.Option("--adapt-speaker", help="Have predict adapt to each speaker, and measure the gain."),
    ] = False,
    task: Task = "auto",
    ordered: Ordered = None,
    numeric: Numeric = False,
    group: Group = None,
    by: By = None,
    encoder: Encoder = None,
    layers: Layers = None,
    shrinkage: Annotated[
        float | None, typer.Option(help="Of the covariance.", show_default="by cross-validation")
    ] = None,
    augment: Augment = None,
    balance: Balance = None,
    steps: Steps = None,
    fine_tune: FineTune = False,
    top_layers: TopLayers = None,
    also_predict: AlsoPredict = None,
    adversarial: Adversarial = None,
    augment_with: AugmentWith = None,
    device: Device = "auto",
    ray: Ray = None,
    seed: Seed = 0,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Learn emotions, words, speakers or phones from a few examples."""
    reading = vars(read_options(label, pattern, label_map, classes))
    context.with_resource(on_ray(ray, device))
    if add_to is None:
        model = protovox.fit(
            corpus,
            out=out,
            method=method,
            task=task,
            ordered=words(ordered),
            numeric=numeric,
            group=group,
            by=by or (),
            adapt_speaker=adapt_speaker,
            encoder=encoder,
            layers=numbers(layers, "--layers"),
            shrinkage=shrinkage,
            augment=augment,
            balance=words(balance),
            steps=steps,
            fine_tune=fine_tune,
            top_layers=top_layers,
            also_predict=words(also_predict),
            adversarial=words(adversarial),
            augment_with=words(augment_with),
            device=device,
            seed=seed,
            skip_bad=skip_bad,
            **reading,
        )
    elif (method, task, augment, ordered, numeric, group, by) != (
        "prototypical",
        "auto",
        None,
        None,
        False,
        None,
        None,
    ) or any(
        [
            adapt_speaker,
            encoder,
            layers,
            shrinkage,
            balance,
            steps,
            seed,
            fine_tune,
            top_layers,
            also_predict,
            adversarial,
            augment_with,
        ]
    ):
        raise InputError("--add-to keeps the model's method, encoder and settings. Leave those options out.")
    else:
        model = protovox.add(add_to, corpus, out=out, device=device, skip_bad=skip_bad, **reading)
    print(f"{model}\n\nModel: {printable(out)}")


def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that fit made.")],
    clips: Annotated[
        list[str], typer.Argument(metavar="AUDIO_OR_CORPUS...", help="Files, folders or manifests.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file, with every class's probability.")
    ] = None,
    adapt_speaker: Annotated[
        bool | None,
        typer.Option(
            help="Take each speaker's bias out, using all of that speaker's clips.", show_default="as fitted"
        ),
    ] = None,
    none_below: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help='Answer "none of these" for clips less typical than this share of known ones.',
        ),
    ] = 0.0,
    by: By = None,
    device: Device = "auto",
    ray: Ray = None,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    skip_bad: SkipBad = False,
) -> None:
    """Classify clips with a fitted model."""
    renames = read_options(label_map=label_map).label_map
    context.with_resource(on_ray(ray, device))
    result = protovox.predict(
        model,
        clips,
        out=out,
        adapt_speaker=adapt_speaker,
        none_below=none_below,
        by=by or (),
        device=device,
        label=label,
        pattern=pattern,
        label_map=renames,
        skip_bad=skip_bad,
    )
    print(result.summary(most_rows=None) if out is None else f"{result}\n\nPredictions: {printable(out)}")
    if out is not None and hasattr(result, "files"):
        print(f"Each speaker's answer: {printable(result.files(out)[1])}")


def verify(
    first: Annotated[str, typer.Argument(metavar="A", help="An audio file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="From fit --label speaker, on speech like this."),
    ] = None,
    device: Device = "auto",
) -> None:
    """Say whether two clips have the same speaker."""
    print(protovox.verify(first, second, model=model, device=device))
