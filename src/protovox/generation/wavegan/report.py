"""How far a WaveGAN has come: its losses and some samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from protovox.audio.clip import Clip
from protovox.audio.files import wav_bytes
from protovox.corpus.corpus import Corpus
from protovox.encoders.images import spectrogram_levels
from protovox.generation.wavegan.folder import ModelFolder
from protovox.html import charts
from protovox.html.page import image_uri, render
from protovox.html.playlist import Playlist
from protovox.stats.scores import Floats
from protovox.storage.atomic import atomic_folder
from protovox.text import counted, listed, printable

PAGE, PLOT = "training.html", "losses.svg"
OUTPUTS = (PAGE, PLOT, "samples/class-*.wav")
_SAMPLES = 4  # of each class, always from the same latents
_POINTS = 200  # of a curve


def summary(folder: ModelFolder) -> str:
    """Describe the model in one line, and name its page in a second."""
    about, steps = folder.description, folder.steps()
    kind = "One generator for" if about.settings.conditional else "A generator for each of"
    speakers = f"speakers {listed(about.speakers)}" if about.speakers else "unnamed speakers"
    return (
        f"{kind} {counted(len(about.classes), 'class')}, trained for {counted(min(steps), 'step')} on "
        f"{counted(sum(about.clips), 'clip')} of {speakers}.\n"
        f"Losses and samples: {printable(folder.path / PAGE)}"
    )


def loss_plot(folder: ModelFolder) -> str:
    """Draw each generator's two losses, averaged over stretches of steps, as an SVG."""
    about = folder.description
    losses = [folder.losses(group) for group in range(len(about.groups))][: charts.MOST_CLASSES]
    names = ["all classes"] if about.settings.conditional else about.classes
    panels = []
    for column, title in enumerate(("Wasserstein distance", "Gradient penalty")):
        curves = [_thinned(each[:, column]) for each in losses]
        values = [value for curve in curves for _, value in curve]
        panels.append((title, charts.axis(values, 0, 0.01), curves))
    steps = charts.axis([], 0, max(5, *map(len, losses)))
    return render("generation/wavegan/losses.svg", panels=panels, steps=steps, names=names[: len(losses)])


def write_progress(folder: ModelFolder, device: torch.device) -> None:
    """Write the plot, the samples and the page that shows both."""
    about, steps = folder.description, folder.steps()
    ready = [number for group, done in zip(about.groups, steps, strict=True) if done for number in group]
    samples = list(folder.sample(dict.fromkeys(ready[: charts.MOST_CLASSES], _SAMPLES), about.seed, device))
    paths = [f"samples/class-{label + 1}-{row % _SAMPLES + 1}.wav" for row, (label, _) in enumerate(samples)]
    table = pd.DataFrame({"path": paths, "label": [about.classes[number] for number, _ in samples]})
    corpus = Corpus("samples", table, tuple(Clip(folder.path / path) for path in paths))
    plot = loss_plot(folder)
    page = render(
        "generation/wavegan/page.html",
        summary=summary(folder).splitlines()[0],
        settings=vars(about.settings) | {"seed": about.seed},
        plot=plot,
        corpus=corpus,
        images=[image_uri(spectrogram_levels(audio, 256)) for _, audio in samples],
        playlist=Playlist(folder.path),
    )
    with atomic_folder(folder.path) as stage:
        (stage / "samples").mkdir()
        for path, (_, audio) in zip(paths, samples, strict=True):
            (stage / path).write_bytes(wav_bytes(audio / max(1, np.abs(audio).max())))
        (stage / PLOT).write_bytes(plot.encode())
        (stage / PAGE).write_bytes(page.encode())


def _thinned(values: Floats) -> Sequence[tuple[float, float]]:
    stretches = np.array_split(np.arange(len(values)), min(_POINTS, len(values))) if len(values) else []
    return [(float(steps.mean() + 1), float(values[steps].mean())) for steps in stretches]
