"""From a user's source to examples: the task, and the recipe for its vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.labels import is_cohort
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.screen import screen
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.hardware import choose_device
from protovox.encoders.load import is_trainable, lasting_name, load_encoder, trainable
from protovox.encoders.recipe import Recipe, Variation
from protovox.encoders.segments import RECIPE as IN_CONTEXT
from protovox.encoders.segments import are_short_segments
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.fewshot.encoder_options import EncoderOptions
from protovox.fewshot.encoder_trainer import EncoderTrainer
from protovox.fewshot.examples import Examples
from protovox.stats.scores import encode
from protovox.text import counted, listed, printable, quoted

Task = Literal["content", "speaker"]
MOST_CLIPS_TO_AUGMENT = 2000  # more clips show by themselves how a class varies
_FROZEN = EncoderOptions()


@dataclass(frozen=True)
class Features:
    """A corpus's features. A trainable encoder has an `encoder_trainer` and no embeddings yet."""

    examples: Examples  # each clip in a group of its own
    recipe: Recipe
    default_blocks: tuple[int, ...]
    embedding: Embeddings | None = None  # to group voices by
    encoder_trainer: EncoderTrainer | None = None
    trained: TrainedEncoder | None = None  # an earlier model's encoder


def read_labelled(
    source: Source,
    options: ReadOptions,
    skip_bad: bool,
    only_train: bool,
    classes: int = 2,
    spectra: bool = False,
) -> Corpus:
    corpus = load_corpus(source, options)
    kept_out = np.isin(corpus.column("split"), ["dev", "test"])
    if only_train and kept_out.any():
        if kept_out.all():
            raise InputError(
                f"{quoted(corpus.name)} has only dev and test clips. Give clips with split=train."
            )
        note = f"Left out {counted(int(kept_out.sum()), 'clip')} of the dev and test splits."
        corpus = replace(corpus.take(np.flatnonzero(~kept_out)), notes=(*corpus.notes, note))
    if len(corpus.classes) < classes:
        raise InputError(
            f"{quoted(corpus.name)} has one class, {listed(corpus.classes)}, but telling classes apart needs "
            "two. Add a class, or choose another column with --label."
        )
    return screen([corpus], skip_bad=skip_bad, spectra=spectra)[0]


def counts_speakers(corpus: Corpus, asked: str) -> bool:
    """Whether the labels are taken to belong to the speakers."""
    return asked == "cohort" or (asked == "auto" and is_cohort(corpus))


def task_of(corpus: Corpus, asked: str) -> Task:
    """Speaker recognition if the speakers are the classes."""
    if asked not in ("auto", "content", "speaker", "cohort"):
        raise InputError(f"There is no task {quoted(asked)}. Choose auto, content, speaker or cohort.")
    same = np.array_equal(corpus.labels, corpus.column("speaker"))
    return "speaker" if asked == "speaker" or (asked == "auto" and same) else "content"


def extract_features(
    corpus: Corpus,
    task: Task,
    encoder: str | None,
    device: str,
    layers: Sequence[int] | None = None,
    augment: bool = True,
    balance: Sequence[Texts] = (),
    encoder_options: EncoderOptions = _FROZEN,
) -> Features:
    """Stored vectors are used as they are, unless an encoder is named."""
    strata = encode(np.array(list(map(repr, zip(*balance, strict=True))) or [""] * len(corpus)))
    empty = torch.empty(len(corpus), 0, 1, 0)
    examples = Examples(
        empty.sum(1), empty, encode(corpus.labels), np.arange(len(corpus)), len(corpus.classes), strata
    )
    if not (encoder_options.fine_tune or is_trainable(encoder)):
        encoder_options.refuse_frozen()
    if corpus.embedding is not None and encoder is None and not encoder_options.fine_tune:
        return _of_stored(corpus.embedding, task, layers, examples)
    if corpus.clips is None:
        option = "--fine-tune" if encoder is None else "--encoder"
        raise InputError(f"{quoted(corpus.name)} has vectors but no audio. Leave out {option} to use them.")
    if is_trainable(encoder):
        if layers is not None:
            raise InputError(f"The {encoder} encoder has no layers to choose from. Leave out --layers.")
        if encoder_options.fine_tune:
            raise InputError(f"The {encoder} encoder starts from nothing. Leave out --fine-tune.")
        encoder_trainer = encoder_options.encoder_trainer(trainable(encoder), corpus, choose_device(device))
        return Features(examples, Recipe(encoder, None, (0,)), (0,), encoder_trainer=encoder_trainer)
    model = load_encoder(encoder, device, layers)
    trained = model if isinstance(model, TrainedEncoder) else None
    name = trained.network.name if trained else lasting_name(model.settings["encoder"])
    if encoder_options.fine_tune:
        encoder_trainer = encoder_options.encoder_trainer(
            encoder_options.continued(model, corpus, layers), corpus, model.device
        )
        return Features(
            examples, Recipe(name, None, (0,)), (0,), encoder_trainer=encoder_trainer, trained=trained
        )
    as_is = isinstance(model, ClipEncoder)
    in_context = not as_is and are_short_segments(corpus.clips)
    of_voices = task == "speaker" and not (as_is or in_context)
    variation: Variation = "none" if as_is or in_context or not augment else "parts" if of_voices else "speed"
    recipe = Recipe(name, model.settings["weights"], model.layers, in_context, of_voices, variation)
    blocks = recipe.blocks(model, corpus)
    examples = replace(examples, blocks=blocks, changes=recipe.changes(model, corpus, blocks))
    embedding = Embeddings(
        blocks[:, : len(model.layers)].numpy(), model.layers, model.content_layers, model.voice_layers
    )
    return Features(examples, recipe, _default_blocks(embedding, task, recipe), embedding, trained=trained)


def _of_stored(
    embedding: Embeddings, task: Task, layers: Sequence[int] | None, examples: Examples
) -> Features:
    settings = embedding.settings
    in_context = settings.get("recipe") == IN_CONTEXT
    recipe = Recipe(settings.get("encoder"), settings.get("weights"), embedding.layers, in_context)
    default = _default_blocks(embedding, task, recipe)
    if layers is not None:
        if not layers or not set(layers) <= set(embedding.layers):
            raise InputError(f"The stored vectors have layers {list(embedding.layers)}, not {list(layers)}.")
        default = tuple(map(embedding.layers.index, sorted(set(layers))))
    blocks = torch.from_numpy(embedding.values)
    return Features(
        replace(examples, blocks=blocks, changes=blocks.unsqueeze(1)[:, :0]), recipe, default, embedding
    )


def _default_blocks(embedding: Embeddings, task: Task, recipe: Recipe) -> tuple[int, ...]:
    """All layers for content; for speakers, the voice layer and the next."""
    count = len(embedding.layers)
    used = count if task == "content" else min(count, len(embedding.voice_layers) + 1)
    return (*range(used), *range(count, count + recipe.spectrum))


def vectors_of(
    corpus: Corpus, recipe: Recipe, shape: tuple[int, ...], encoder: Callable[[], FrameEncoder]
) -> Embeddings:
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
        return Embeddings(recipe.blocks(encoder(), corpus).numpy())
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
