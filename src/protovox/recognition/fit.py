"""`protovox.fit` and `protovox.add`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from protovox.clinical.model import CohortModel
from protovox.clinical.study import study
from protovox.clinical.targets import Scale
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.corpus.parts import parts_by
from protovox.encoders.model_files import DESCRIPTION, TENSORS
from protovox.errors import InputError
from protovox.fewshot.encoder_options import EncoderOptions
from protovox.fewshot.features import counts_speakers, read_labelled
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.recognition.enrolment import grow
from protovox.recognition.learning import FitOptions, learn
from protovox.recognition.model import Model
from protovox.recognition.store import load_clip_model
from protovox.storage.atomic import StrPath, check_outputs


def fit(
    corpus: Source,
    *,
    out: StrPath | None = None,
    method: str = "prototypical",
    task: str = "auto",
    ordered: Sequence[str] | None = None,
    numeric: bool = False,
    group: str | None = None,
    by: Sequence[str] = (),
    adapt_speaker: bool = False,
    encoder: str | None = None,
    layers: Sequence[int] | None = None,
    shrinkage: float | None = None,
    augment: bool | None = None,
    balance: Sequence[str] = (),
    steps: int | None = None,
    fine_tune: bool = False,
    top_layers: int | None = None,
    also_predict: str | Sequence[str] = (),
    adversarial: str | Sequence[str] = (),
    augment_with: str | Sequence[str] = (),
    device: str = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model | CohortModel:
    """Learn a corpus's classes, and measure how well that holds for new speakers.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
            Rows whose `split` is dev or test are left out.
        out: A folder for the model. Without it, nothing is written.
        method: prototypical (also with :euclidean, :cosine or :trained), siamese, matching, meta-lstm, or gnn
            (also with :class or :global attention).
        task: "speaker" if the classes are speakers, "cohort" if each speaker has one label, else "content".
            "auto" tells from the two columns.
        ordered, numeric: The labels are these grades of a speaker, from the lowest up, or are numbers.
        group: A column, such as site, whose values are held out whole.
        by: Columns to break the score down by.
        adapt_speaker: Have `predict` use each speaker's unlabelled clips, and measure what that gains.
        encoder: A pretrained model's name or folder, a trainable encoder such as "gru", or a fitted model.
        layers, shrinkage: Chosen by cross-validation where not given and there are enough clips.
        augment: Learn what to disregard from altered copies of the clips. On by default up to 2,000 clips.
        balance: Columns, such as sex, that training episodes are balanced by.
        steps: Training episodes, for a method or an encoder that is trained. It ends early stopping.
        fine_tune: Train the encoder further: Whisper's `top_layers` (1), or all of a fitted model's.
        also_predict, adversarial: Columns that an encoder in training should keep, or should forget.
        augment_with: What alters half of the clips in each of its episodes, as for `augment`.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    encoder_options = EncoderOptions.of(fine_tune, top_layers, also_predict, adversarial, augment_with)
    fit_options = FitOptions(
        MethodSpec.parse(method),
        TrainingOptions(seed, steps),
        encoder_options,
        shrinkage,
        augment,
        balance,
        adapt_speaker,
    )
    _check_out(out, corpus)
    options = ReadOptions(label, pattern, label_map, classes)
    loaded = read_labelled(corpus, options, skip_bad, only_train=True, spectra=True)  # for the shortcuts
    parts, graded = parts_by(loaded, by), bool(ordered or numeric)
    if adapt_speaker and (graded or has_one_label_a_speaker(loaded)):
        raise InputError(
            "The labels belong to the speakers, so --adapt-speaker would subtract the label along with the "
            "voice. Leave it out."
        )
    model: Model | CohortModel
    if graded or counts_speakers(loaded, task):
        fit_options.refuse_for_speakers()
        scale = Scale.of(loaded.labels, ordered.split(",") if isinstance(ordered, str) else ordered, numeric)
        model = study(
            loaded, scale, group=group, parts=parts, encoder=encoder, layers=layers, device=device, seed=seed
        )
    else:
        model = learn(
            loaded,
            fit_options,
            task=task,
            group=group,
            parts=parts,
            encoder=encoder,
            layers=layers,
            device=device,
            out=out,
        )
    if out is not None:
        model.save(out)
    return model


def add(
    model: StrPath | Model | CohortModel,
    corpus: Source,
    *,
    out: StrPath | None = None,
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model:
    """The model with a corpus's clips as further examples, of known classes or new ones. Nothing is trained.

    `out` may be the model's own folder. The other arguments are those of `fit`.
    """
    _check_out(out, corpus)
    model = load_clip_model(model)
    options = ReadOptions(label, pattern, label_map, classes)
    loaded = read_labelled(corpus, options, skip_bad, only_train=True, classes=1)
    if model.task == "speaker" and label is None and all(loaded.column("speaker")):
        loaded = replace(loaded, table=loaded.table.assign(label=loaded.table["speaker"]))
    grown = grow(model, loaded, device)
    if out is not None:
        grown.save(out)
    return grown


def _check_out(out: StrPath | None, corpus: Source) -> None:
    if out is not None:
        check_outputs([Path(out) / name for name in (DESCRIPTION, TENSORS)], inputs=[corpus])
