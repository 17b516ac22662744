"""`protovox search`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import Device, Encoder, Reading, Repeated, option
from protovox.text import printable

_EXAMPLES = "A labelled corpus of the words to find, or a file or folder of one word."


def search(
    examples: Annotated[str, Argument(metavar="EXAMPLES", help=_EXAMPLES)],
    recordings: Annotated[list[str], Argument(metavar="RECORDING...", help="Files, folders or manifests.")],
    reading: Reading,
    out: Annotated[Path | None, option("A CSV file for the hits. Their page goes beside it.", "FILE")] = None,
    example: Annotated[Repeated, option("A further example. May be repeated.", "FILE")] = None,
    name: Annotated[str | None, option("All examples are of this one word or phrase.", "TEXT")] = None,
    threshold: Annotated[
        float | None, option("The least score of a hit, from 0 to 1.", "SCORE", shown="suits any word")
    ] = None,
    audacity: Annotated[bool, option("Also write labels for Audacity.", "--audacity")] = False,
    textgrid: Annotated[bool, option("Also write TextGrids for Praat.", "--textgrid")] = False,
    embed_audio: Annotated[
        bool, option("Put the hits into the page: whoever gets it gets that speech.", "--embed-audio")
    ] = False,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Find words or phrases in long recordings, from a few spoken examples."""
    hits = protovox.search(
        [examples, *(example or ())],
        recordings,
        out=out,
        name=name,
        threshold=threshold,
        audacity=audacity,
        textgrid=textgrid,
        embed_audio=embed_audio,
        encoder=encoder,
        device=device,
        **reading.keywords(),
    )
    print(hits.summary(each_hit=out is None))
    if out is not None:
        table, page, labels = map(printable, hits.files(out))
        print(f"\nHits: {table}\nHear them: {page}" + f"\nLabels: {labels}" * (audacity or textgrid))
