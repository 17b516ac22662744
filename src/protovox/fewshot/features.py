"""From a user's corpus to examples: the task, and the recipe for its embeddings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import is_cohort
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.custom import PREFIX, ObjectName
from protovox.encoders.embedder import trims_noise
from protovox.encoders.hardware import Device, choose_device, no_coarser_than
from protovox.encoders.load import EncoderSource, is_trainable, lasting_name, load_encoder, trainable
from protovox.encoders.recipe import Recipe, Variation
from protovox.encoders.segments import RECIPE as IN_CONTEXT
from protovox.encoders.segments import are_short_segments
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.fewshot.degradation import degraded_copies
from protovox.fewshot.encoder_options import EncoderOptions
from protovox.fewshot.encoder_trainer import EncoderTrainer
from protovox.fewshot.examples import Examples
from protovox.splits.units import training_split
from protovox.stats.scores import encode
from protovox.text import listed, printable, quoted

OWN_EMBEDDINGS = "your embeddings"  # in place of an encoder's name
_FROZEN = EncoderOptions()


@dataclass(frozen=True)
class Features:
    """A corpus's features. A trainable encoder has an `encoder_trainer` and no embeddings yet."""

    examples: Examples  # each clip in a group of its own
    recipe: Recipe
    default_blocks: tuple[int, ...]
    embeddings: Embeddings | None = None  # to group voices by
    encoder_trainer: EncoderTrainer | None = None
    trained: TrainedEncoder | None = None  # an earlier model's encoder

    @property
    def settings(self) -> Mapping[str, Any]:
        """Those of the trained encoder that was given, or of the stored embeddings."""
        source = self.trained or self.embeddings
        return {} if source is None else source.settings


def read_labelled(
    source: Source,
    options: ReadOptions,
    skip_bad: bool,
    only_train: bool,
    classes: int = 2,
    spectra: bool = False,
) -> Corpus:
    """Load and screen a corpus of at least so many `classes`, perhaps without its dev and test splits."""
    return ready_to_learn(load_corpus(source, options), skip_bad, only_train, classes, spectra)


def ready_to_learn(
    corpus: Corpus, skip_bad: bool, only_train: bool, classes: int = 2, spectra: bool = False
) -> Corpus:
    """Do the same with a corpus that is already loaded."""
    corpus = training_split(corpus) if only_train else corpus
    if len(corpus.classes) < classes:
        raise InputError(
            f"{quoted(corpus.name)} has one class, {listed(corpus.classes)}, but telling classes apart needs "
            "two. Add a class, or choose another column with --label."
        )
    return screen([corpus], skip_bad=skip_bad, spectra=spectra)[0]


def resolve_task(corpus: Corpus, asked: str) -> str:
    """Return "speaker" if the classes are speakers, "cohort" if each speaker has one label, or "content"."""
    if asked not in ("auto", "content", "speaker", "cohort"):
        raise InputError(f"There is no task {quoted(asked)}. Choose auto, content, speaker or cohort.")
    if asked != "auto":
        return asked
    if is_cohort(corpus):
        return "cohort"
    return "speaker" if np.array_equal(corpus.labels, corpus.column("speaker")) else "content"


def extract_features(
    corpus: Corpus,
    task: str,
    encoder: EncoderSource | None,
    device: Device,
    layers: Sequence[int] | None = None,
    augment: bool = True,
    balance: Sequence[Texts] = (),
    options: EncoderOptions = _FROZEN,
    degrade: bool = False,
) -> Features:
    """Encode the corpus, or prepare to train its encoder. Stored embeddings serve unless one is named.

    With `degrade`, a frozen encoder also encodes degraded copies, unless the classes are voices or phones.
    """
    strata = encode(np.array(list(map(repr, zip(*balance, strict=True))) or [""] * len(corpus)))
    empty = torch.empty(len(corpus), 0, 1, 0)
    labels, groups = encode(corpus.labels), np.arange(len(corpus))
    examples = Examples(empty.sum(1), empty, labels, groups, len(corpus.classes), strata)
    options.check(encoder)
    if corpus.embedding is not None and encoder is None and not (options.fine_tune or options.augment_with):
        return _of_stored(corpus.embedding, task, layers, examples)
    if corpus.clips is None:
        option = "--encoder" if encoder else "--fine-tune" if options.fine_tune else "--augment-with"
        raise InputError(f"{quoted(corpus.name)} has embeddings but no audio. Leave out {option}.")
    if is_trainable(encoder):
        if layers is not None:
            raise InputError(f"The {encoder} encoder has no layers to choose from. Leave out --layers.")
        if options.fine_tune:
            raise InputError(f"The {encoder} encoder is trained from scratch. Leave out --fine-tune.")
        trainer = options.encoder_trainer(trainable(encoder), corpus, choose_device(device))
        return Features(examples, Recipe(encoder, None, (0,)), (0,), encoder_trainer=trainer)
    model = load_encoder(encoder, device, layers)
    trained = model if isinstance(model, TrainedEncoder) else None
    name = trained.network.name if trained and not trained.heard else lasting_name(model.settings["encoder"])
    if options.fine_tune:
        trainer = options.encoder_trainer(options.continued(model, corpus, layers), corpus, model.device)
        return Features(examples, Recipe(name, None, (0,)), (0,), encoder_trainer=trainer, trained=trained)
    as_is = isinstance(model, ClipEncoder)
    in_context = not as_is and are_short_segments(corpus.clips)
    of_voices = task == "speaker" and not (as_is or in_context)
    variation: Variation = "none" if as_is or in_context or not augment else "parts" if of_voices else "speed"
    recipe = Recipe(name, model.settings["weights"], model.layers, in_context, of_voices, variation)
    recipe = replace(recipe, augment_with=tuple(map(str, options.augmentation())))
    if in_context and recipe.augment_with:
        raise InputError(
            "--augment-with would alter each short segment alone, while the frozen encoder sees it in its "
            "recording. Leave it out."
        )
    blocks = recipe.blocks(model, corpus)
    examples = replace(examples, blocks=blocks, changes=recipe.changes(model, corpus, blocks))
    if degrade and task == "content" and not (as_is or in_context):
        examples = replace(examples, degraded=degraded_copies(recipe, model, corpus, blocks))
    values = blocks[:, : len(model.layers)].numpy()
    embeddings = Embeddings(values, model.layers, model.content_layers, model.voice_layers)
    return Features(examples, recipe, _default_blocks(embeddings, task, recipe), embeddings, trained=trained)


def _of_stored(stored: Embeddings, task: str, layers: Sequence[int] | None, examples: Examples) -> Features:
    settings = stored.settings
    in_context = settings.get("recipe") == IN_CONTEXT
    recipe = Recipe(settings.get("encoder"), settings.get("weights"), stored.layers, in_context)
    recipe = replace(recipe, trims_noise=trims_noise(stored))
    default = _default_blocks(stored, task, recipe)
    if layers is not None:
        if not layers or not set(layers) <= set(stored.layers):
            raise InputError(f"The embeddings have layers {list(stored.layers)}, not {list(layers)}.")
        default = tuple(map(stored.layers.index, sorted(set(layers))))
    return Features(examples.with_blocks(torch.from_numpy(stored.values)), recipe, default, stored)


def _default_blocks(embeddings: Embeddings, task: str, recipe: Recipe) -> tuple[int, ...]:
    """All layers for content; for speakers, the voice layer and the next."""
    count = len(embeddings.layers)
    used = min(count, len(embeddings.voice_layers) + 1) if task == "speaker" else count
    return (*range(used), *range(count, count + recipe.spectrum))


def embeddings_of(
    corpus: Corpus, recipe: Recipe, shape: tuple[int, ...], encoder: Callable[[], FrameEncoder]
) -> Embeddings:
    """Return the corpus's embeddings, each of this shape: stored ones if they fit, else from the audio."""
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
            f"The model was fitted on your own embeddings of {shape[0] * shape[1]:,} numbers. "
            f"Give such embeddings for {quoted(corpus.name)} too."
        )
    if corpus.clips is None:
        raise InputError(f"The model reads other embeddings than {quoted(corpus.name)} has. Give the audio.")
    if recipe.spectrum:
        return Embeddings(recipe.blocks(encoder(), corpus).numpy())
    return recipe.embedding(encoder(), corpus)


def named_encoder(recipe: Recipe, device: Device) -> FrameEncoder:
    """Load the encoder that a model names but does not hold, and check that it is unchanged."""
    name, is_object = printable(recipe.encoder), isinstance(recipe.encoder, ObjectName)
    if name.startswith(PREFIX) and not is_object:
        raise InputError(
            f"The model was fitted with the Python object {name}, which its files do not hold. Give it "
            "again in Python: `protovox.load_model(folder, encoder=that_object)`."
        )
    # A model of format version 1 keeps the floating-point encoder with which it has always answered.
    with no_coarser_than(torch.int8 if recipe.trims_noise else torch.bfloat16):
        encoder = load_encoder(recipe.encoder, device, recipe.layers)
    if encoder.settings["weights"] != recipe.weights:
        differs = "gives other output on a test sound" if is_object else "has other weights"
        raise InputError(f"{name} {differs} than the model was fitted with. Restore it, or fit again.")
    return encoder
