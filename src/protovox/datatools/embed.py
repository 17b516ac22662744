"""`protovox.embed`: a corpus's embeddings, to keep or to use elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from protovox.cluster import on_ray
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import EmbeddingMatrix, Embeddings
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.corpus.write import write_embeddings
from protovox.encoders.base import ClipEncoder
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource, lasting_name, load_encoder
from protovox.encoders.recipe import Recipe
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable, layer_names, note_lines, paragraph
from protovox.text import counted, printable, quoted


@dataclass(frozen=True, repr=False, eq=False)
class Embedded(Printable):
    """A corpus's embeddings. `embedding.values` has them by layer, with shape (clips, layers, width)."""

    corpus: Corpus
    embedding: Embeddings

    @property
    def table(self) -> pd.DataFrame:
        """Return the corpus's columns, with one row for each embedding."""
        return self.corpus.table

    @property
    def vectors(self) -> EmbeddingMatrix:
        """Return the embeddings with their layers side by side. Shape: (clips, layers * width)."""
        return self.embedding.values.reshape(len(self.embedding), -1)

    def save(self, out: StrPath) -> None:
        """Write a Parquet file, which every command reads as a corpus."""
        write_embeddings(self.corpus, self.embedding, out)

    def __repr__(self) -> str:
        clips, layers, width = self.embedding.shape
        origin = f"{self.embedding.settings['encoder']}, {layer_names(self.embedding.layers)}"
        lines = paragraph(f"{counted(clips, 'embedding')} of {layers * width:,} numbers: {origin}.")
        return "\n".join(lines + note_lines(self.corpus.notes))


def embed(
    corpus: Source,
    *,
    out: StrPath | None = None,
    encoder: EncoderSource | None = None,
    layers: Sequence[int] | None = None,
    device: Device = "auto",
    ray: str | None = None,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Embedded:
    """Compute an embedding of each clip: for each layer, the mean and standard deviation of its frames.

    Segments that are mostly under a second long, such as phones, are encoded in their recordings' context.

    Args:
        corpus: A manifest, a folder, a list of audio files, or a data frame or mapping of columns.
        out: The Parquet file to write. Without it, nothing is written.
        encoder: A pretrained model's name or folder, a model that `fit` made, or your own function or module.
        layers: Use these instead of the default ones. Layer 0 is the input of the first transformer layer.
        device: Where to encode: "auto", or a torch device such as "cpu".
        ray: "local", or the address of a Ray cluster, to decode and encode on its workers.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    if out is not None:
        if Path(out).suffix.lower() != ".parquet":
            raise InputError(f"Embeddings are written as Parquet. End the name {printable(out)} in .parquet.")
        check_outputs([out], inputs=[corpus])
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=False)
    if loaded.clips is None:
        raise InputError(f"{quoted(loaded.name)} has embeddings but no audio to encode. Give the audio.")
    with on_ray(ray, device):
        (screened,) = screen([loaded], skip_bad=skip_bad)
        model = load_encoder(lasting_name(encoder) if encoder else None, device, layers)
        in_context = not isinstance(model, ClipEncoder) and are_short_segments(loaded.clips)
        result = Embedded(screened, Recipe(None, None, model.layers, in_context).embedding(model, screened))
    if out is not None:
        result.save(out)
    return result
