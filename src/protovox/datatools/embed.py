"""`protovox.embed`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from protovox.cluster import on_ray
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings, Vectors
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.screen import screen
from protovox.corpus.write import write_vectors
from protovox.datatools.text import vectors_summary
from protovox.encoders.base import ClipEncoder
from protovox.encoders.load import EncoderSource, lasting_name, load_encoder
from protovox.encoders.recipe import Recipe
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable
from protovox.text import printable, quoted


@dataclass(frozen=True, repr=False, eq=False)
class Embedded(Printable):
    """A corpus's vectors. `embedding.values` has them by layer, and `vectors` has the layers side by side."""

    corpus: Corpus
    embedding: Embeddings

    @property
    def table(self) -> pd.DataFrame:
        return self.corpus.table

    @property
    def vectors(self) -> Vectors:
        return self.embedding.values.reshape(len(self.embedding), -1)

    def save(self, out: StrPath) -> None:
        """Write Parquet, which every command reads as a corpus."""
        write_vectors(self.corpus, self.embedding, out)

    def __repr__(self) -> str:
        return vectors_summary(self.corpus, self.embedding)


def embed(
    corpus: Source,
    *,
    out: StrPath | None = None,
    encoder: EncoderSource | None = None,
    layers: Sequence[int] | None = None,
    device: str = "auto",
    ray: str | None = None,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Embedded:
    """One vector for each clip and layer: the mean of its frames, then their standard deviation.

    Segments that are mostly under a second long, such as phones, are heard in their recordings' context.

    Args:
        corpus: A manifest, a folder, a list of audio files, or a data frame or mapping of columns.
        out: A Parquet file to write. Without it, nothing is written.
        encoder: A pretrained model's name or folder, or a model that `fit` made.
        layers: Instead of the encoder's default ones. Layer 0 is the input of its first transformer layer.
        ray: "local", or the address of a Ray cluster, to decode and encode on its workers.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    if out is not None:
        if Path(out).suffix.lower() != ".parquet":
            raise InputError(f"Vectors are written as Parquet. End the name {printable(out)} in .parquet.")
        check_outputs([out], inputs=[corpus])
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=False)
    if loaded.clips is None:
        raise InputError(f"{quoted(loaded.name)} has vectors but no audio to encode. Give the audio.")
    with on_ray(ray, device):
        (screened,) = screen([loaded], skip_bad=skip_bad)
        model = load_encoder(lasting_name(encoder) if encoder else None, device, layers)
        in_context = not isinstance(model, ClipEncoder) and are_short_segments(loaded.clips)
        result = Embedded(screened, Recipe(None, None, model.layers, in_context).embedding(model, screened))
    if out is not None:
        result.save(out)
    return result
