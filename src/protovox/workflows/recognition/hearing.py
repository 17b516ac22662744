"""New clips, as a fitted model reads them."""

from collections.abc import Callable

from protovox.corpus.corpus import Corpus
from protovox.corpus.vectors import Embedding
from protovox.encoders.base import FrameEncoder
from protovox.encoders.load import load_encoder
from protovox.encoders.recipe import Recipe
from protovox.encoders.segments import RECIPE as IN_CONTEXT
from protovox.errors import InputError
from protovox.storage.text import printable, quoted


def vectors_of(
    corpus: Corpus, recipe: Recipe, shape: tuple[int, ...], encoder: Callable[[], FrameEncoder]
) -> Embedding:
    """The corpus's vectors, each of this shape: stored ones if they fit, else from the audio."""
    stored = corpus.embedding
    if (
        stored is not None
        and stored.shape[1:] == shape
        and (stored.settings.get("weights"), stored.layers) == (recipe.weights, recipe.layers)
        and (stored.settings.get("recipe") == IN_CONTEXT) == recipe.in_context
    ):
        return stored
    if recipe.encoder is None:
        raise InputError(
            f"The model was fitted on your own vectors of {shape[0] * shape[1]:,} numbers. "
            f"Give such vectors for {quoted(corpus.name)} too."
        )
    if corpus.clips is None:
        raise InputError(
            f"The vectors of {quoted(corpus.name)} are not those that the model reads. Give the audio."
        )
    if recipe.spectrum:
        return Embedding(recipe.blocks(encoder(), corpus).numpy())
    return recipe.embedding(encoder(), corpus)


def named_encoder(recipe: Recipe, device: str) -> FrameEncoder:
    """The encoder that a model names rather than holds."""
    encoder = load_encoder(recipe.encoder, device, recipe.layers)
    if encoder.settings["weights"] != recipe.weights:
        raise InputError(
            f"The weights of {printable(recipe.encoder)} are not those that the model was fitted with. "
            "Restore them, or fit the model again."
        )
    return encoder
