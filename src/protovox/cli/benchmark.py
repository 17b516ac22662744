"""`protovox benchmark` and `protovox embed`."""

import os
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
from protovox.text import printable


def benchmark(
    context: typer.Context,
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report.")] = Path("protovox-benchmark"),
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="As for fit. May be repeated.", show_default="all five"),
    ] = None,
    encoder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="May be repeated.", show_default="openai/whisper-base"),
    ] = None,
    shots: Annotated[
        str | None, typer.Option(metavar="N,...", help="Examples of each class.", show_default="1,5,20")
    ] = None,
    ways: Annotated[
        int | None, typer.Option(metavar="N", help="Classes in an episode.", show_default="all")
    ] = None,
    queries: Annotated[int, typer.Option(metavar="N", help="Of each class in an episode.")] = 5,
    episodes: Annotated[int, typer.Option(metavar="N", help="For each number of shots.")] = 200,
    folds: Annotated[int, typer.Option(metavar="N", help="Of speakers, each held out in turn.")] = 5,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Test on classes never trained on.")
    ] = False,
    balance: Balance = None,
    unlabelled: Annotated[
        int, typer.Option(metavar="N", help="Unlabelled clips of each class, for gnn.")
    ] = 0,
    task: Task = "auto",
    group: Group = None,
    by: By = None,
    layers: Layers = None,
    augment: Augment = True,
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
    """Compare few-shot methods and encoders on identical episodes."""
    encoders = [name for each in encoder or () for name in ([each] if os.path.isdir(each) else words([each]))]  # noqa: PTH112 (never raises)
    context.with_resource(on_ray(ray, device))
    result = protovox.benchmark(
        corpus,
        out=out,
        method=words(method),
        encoder=encoders,
        shots=numbers(shots, "--shots"),
        ways=ways,
        queries=queries,
        episodes=episodes,
        folds=folds,
        new_classes=new_classes,
        balance=words(balance),
        unlabelled=unlabelled,
        task=task,
        group=group,
        by=by or (),
        layers=numbers(layers, "--layers"),
        augment=bool(augment),
        steps=steps,
        fine_tune=fine_tune,
        top_layers=top_layers,
        also_predict=words(also_predict),
        adversarial=words(adversarial),
        augment_with=words(augment_with),
        device=device,
        seed=seed,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    print(f"{result}\n\nReport: {printable(out / 'report.html')}")


def embed(
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A Parquet file, which is again a corpus.")],
    encoder: Encoder = None,
    layers: Layers = None,
    device: Device = "auto",
    ray: Ray = None,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Export a vector for each clip."""
    reading = vars(read_options(label, pattern, label_map, classes))
    chosen = numbers(layers, "--layers")
    result = protovox.embed(
        corpus, out=out, encoder=encoder, layers=chosen, device=device, ray=ray, skip_bad=skip_bad, **reading
    )
    print(f"{result}\n\nVectors: {printable(out)}")
