"""`protovox.suggest`: the clips most worth labelling next, as a manifest to fill in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from protovox.clinical.conditions import measure_conditions
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings, Rows
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.corpus.write import write_manifest
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource, is_trainable
from protovox.errors import InputError
from protovox.fewshot.active import most_informative
from protovox.fewshot.features import extract_features
from protovox.fewshot.head import feature_scale
from protovox.recognition.answers import ROW, Answers
from protovox.recognition.model import Model, ModelSource, load_clip_model
from protovox.splits.copies import link_duplicates, match_embeddings
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable, note_lines, paragraph
from protovox.text import counted, printable, quoted

MOST_SUGGESTED = 1000
_MOST_CLIPS = 3000  # of the unlabelled clips and of the labelled ones; more are sampled
_MOST_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Suggestions(Printable):
    """The clips to label, the most useful first."""

    corpus: Corpus
    rows: Rows  # their places among the clips that were given
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """Return the clips' columns, with an empty `label` to fill in."""
        return self.corpus.table

    def save(self, out: StrPath) -> None:
        """Write the manifest, as CSV or, if its name says so, Parquet."""
        write_manifest(self.corpus, out)

    def __repr__(self) -> str:
        starts = self.table.get("start", [np.nan] * len(self.table))
        names = [
            f"  {printable(path)}" + ("" if pd.isna(start) else f" at {start:g} s")
            for path, start in zip(self.table["path"], starts, strict=True)
        ]
        more = [f"  and {len(names) - _MOST_SHOWN:,} more"] * (len(names) > _MOST_SHOWN)
        heading = paragraph(f"{counted(len(names), 'clip')} to label, the most useful first:")
        return "\n".join([*heading, *names[:_MOST_SHOWN], *more, *note_lines(self.notes)])


def suggest(
    clips: Source,
    count: int = 20,
    *,
    model: ModelSource | None = None,
    out: StrPath | None = None,
    encoder: EncoderSource | None = None,
    device: Device = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
) -> Suggestions:
    """Choose the clips whose labels would teach a model most. Without a model, they are a varied first batch.

    It passes over the model's own examples, duplicates, clips without speech, the dev and test splits, and
    the labelled rows of a partly labelled table. What a label says never affects the choice.

    Args:
        clips: Any corpus. It needs no labels.
        count: How many to choose, up to 1,000.
        model: What `fit` made of the labels so far, or its folder.
        out: The manifest to write. Fill in its `label` column, and give it to `fit` or `add`.
        encoder: Without a model, a frozen encoder as for `fit`. With one, as for `load_model`.
        seed: It decides which 3,000 clips are considered, where there are more.
        device, label, pattern, label_map, skip_bad: As for `fit`.
    """
    check_count(count)
    if out is not None:
        check_outputs([out], inputs=[clips])
    if is_trainable(encoder):
        raise InputError(
            f"The {encoder} encoder knows nothing until it is trained. Use a pretrained --encoder."
        )
    corpus = load_corpus(clips, ReadOptions(label, pattern, label_map), labelled=False)
    loaded = None if model is None else load_clip_model(model, encoder)  # type: ignore[arg-type]
    result = choose(corpus, count, loaded, device, skip_bad, seed, encoder)
    if out is not None:
        result.save(out)
    return result


def check_count(count: int) -> None:
    """Refuse a number of clips to suggest that is out of range."""
    if not 1 <= count <= MOST_SUGGESTED:
        raise InputError(f"The number of clips to suggest must be from 1 to {MOST_SUGGESTED:,}, not {count}.")


def choose(
    corpus: Corpus,
    count: int,
    model: Model | None,
    device: Device,
    skip_bad: bool = False,
    seed: int = 0,
    encoder: EncoderSource | None = None,
) -> Suggestions:
    """Choose among a corpus's clips, as `suggest` does."""
    random, is_labelled = np.random.default_rng(seed), (corpus.labels != "") & ("" in corpus.labels)
    is_open = ~is_labelled & ~np.isin(corpus.column("split"), ["dev", "test"])
    nothing = InputError(
        f"{quoted(corpus.name)} has no clip left to label: each is labelled already, a copy of one that is, "
        "without speech, or in a dev or test split. Give other clips."
    )
    if not is_open.any():
        raise nothing
    samples = [random.permutation(np.flatnonzero(each))[:_MOST_CLIPS] for each in (is_open, is_labelled)]
    numbered = replace(corpus, table=corpus.table.assign(label="", **{ROW: np.arange(len(corpus))}))
    (clips,) = screen([numbered.take(np.sort(np.concatenate(samples)))], skip_bad=skip_bad)
    rows = clips.table[ROW].to_numpy(dtype=np.intp)
    embeddings, examples, is_speech, logits = _embed(clips, model, encoder, device, random)
    labelled = torch.cat([examples, embeddings[is_labelled[rows]]])
    pool = np.flatnonzero(is_open[rows] & is_speech)
    pool = pool[_are_new(embeddings[pool], labelled)] if len(pool) else pool
    if not len(pool):
        raise nothing
    sizes = None if model is None else model.head.examples.members.sum(0).numpy()
    order = most_informative(
        embeddings[pool], labelled, count, None if logits is None else logits[pool], sizes
    )
    chosen = corpus.take(best := rows[pool[order]])
    notes = [f"Only {counted(len(best), 'clip')} could be suggested."] * (len(best) < count)
    notes += [f"They were chosen among a sample of {_MOST_CLIPS:,} clips."] * int(is_open.sum() > _MOST_CLIPS)
    table = chosen.table.drop(columns="label", errors="ignore")
    table.insert(1, "label", "")
    return Suggestions(replace(chosen, table=table), best, tuple(notes))


def _embed(
    clips: Corpus,
    model: Model | None,
    encoder: EncoderSource | None,
    device: Device,
    random: np.random.Generator,
) -> tuple[Tensor, Tensor, np.ndarray, np.ndarray | None]:
    """The embeddings of the clips and of the model's examples, which clips are speech, and their logits."""
    if model is not None:
        answers = Answers.of(model, [(np.arange(len(clips)), clips)], len(clips), device)
        blocks = torch.from_numpy(model.embeddings(clips, device).values)
        examples = model.head.embeddings(model.head.examples.sample(_MOST_CLIPS, random).blocks)
        return model.head.embeddings(blocks), examples, answers.has_speech, answers.logits
    features = extract_features(clips, "content", encoder, device, augment=False)
    embeddings = features.examples.embeddings
    if features.recipe.encoder is None:  # features of unknown scales
        embeddings = embeddings / feature_scale(features.examples).flatten()
    is_speech = ~(measure_conditions(clips).reindex(columns=["sound"])["sound"] > 0).to_numpy()
    return embeddings, embeddings[:0], is_speech | (is_speech.mean() < 0.5), None


def _are_new(pool: Tensor, labelled: Tensor) -> np.ndarray:
    """Which clips are no copy of a labelled clip, or of an earlier one."""
    everything = Embeddings(torch.cat([labelled, pool]).numpy()[:, None])
    if len(everything) < 3:
        return np.array([not any(map(each.equal, labelled)) for each in pool])
    copies = link_duplicates(match_embeddings(everything, everything))
    return ~pd.Series(copies).duplicated().to_numpy()[len(labelled) :]
