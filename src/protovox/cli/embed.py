"""`protovox embed`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, Device, Encoder, Layers, Ray, Reading, numbers, option
from protovox.text import printable


def embed(
    corpus: CorpusPath,
    out: Annotated[Path, option("A Parquet file, which is again a corpus.", "FILE")],
    reading: Reading,
    encoder: Encoder = None,
    layers: Layers = None,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Export an embedding of each clip."""
    chosen = numbers(layers, "--layers")
    result = protovox.embed(
        corpus, out=out, encoder=encoder, layers=chosen, device=device, ray=ray, **reading.keywords()
    )
    print(f"{result}\n\nEmbeddings: {printable(out)}")
