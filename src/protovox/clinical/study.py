"""Fit and test a model of labels that belong to the speakers."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from protovox.clinical.class_confounds import class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.confounds import find_confounds
from protovox.clinical.model import CohortModel
from protovox.clinical.predictor import Predictor
from protovox.clinical.report import Findings
from protovox.clinical.targets import Scale, Speakers
from protovox.clinical.validation import Validation
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import LEAST_SPEAKERS_A_CLASS, has_one_label_a_speaker
from protovox.corpus.parts import Parts, site_column
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource
from protovox.errors import InputError
from protovox.fewshot.features import extract_features
from protovox.splits.leakage import keep_together
from protovox.splits.units import Groups
from protovox.stats.scores import Codes, Floats, encode, mean_by
from protovox.text import counted, listed, quoted

_LEAST_SPEAKERS, _MOST_SPEAKERS = 6, 5000


def study(
    corpus: Corpus,
    scale: Scale,
    *,
    group: str | None,
    parts: Parts,
    encoder: EncoderSource | None,
    layers: Sequence[int] | None,
    device: Device,
    seed: int,
) -> CohortModel:
    """Check that the speakers allow a fair test, cross-validate over them, then fit on all of them."""
    names, targets = corpus.column("speaker"), scale.values(corpus.labels)
    _check_speakers(corpus, scale, targets)
    groups = keep_together(corpus, names, site_column(corpus, group))
    _check_groups(corpus, scale, groups, group)
    # No speed augmentation: the speaking rate may be the symptom.
    features = extract_features(corpus, "content", encoder, device, layers, augment=False)
    if features.encoder_trainer is not None or (features.trained and not features.trained.heard):
        raise InputError("So few speakers cannot train or test an encoder. Use a pretrained --encoder.")
    embeddings, rng = features.examples.blocks.numpy(), np.random.default_rng(seed)
    _, first, who = np.unique(names, return_index=True, return_inverse=True)
    speakers = Speakers.of(names, embeddings, targets, groups)

    validation = Validation.run(scale, speakers, speakers.groups if group else None, rng)
    figures, rated, notes = validation.figures(speakers), speakers.targets[:, 0], list(corpus.notes)
    heard = Groups("speaker", groups).under(features.settings, corpus, "cohort")
    notes += heard.notes
    figures = {name: heard.qualified(figure, "cohort") for name, figure in figures.items()}
    if not np.allclose(speakers.targets[who], targets):
        notes.append("Some speakers' clips have different ratings; each speaker's mean was used.")
    conditions = measure_conditions(corpus)
    if scale.classes and not conditions.empty:
        by_class = class_confounds(conditions.groupby(who).median(), corpus.labels[first])
        notes += [f"Confound: {each.text}" for each in by_class]
    rivalled = figures["rank_correlation" if scale.is_graded else "auc"].value
    by = {
        part: Speakers.of(names[rows], embeddings[rows], speakers.targets[who[rows]], groups[rows])
        for part, rows in parts.items()
    }
    findings = Findings(
        speakers=len(speakers),
        clips=len(corpus),
        held_out=group or "speaker",
        figures=figures,
        per_class=validation.per_class(),
        class_sizes={} if scale.is_graded else dict(sorted(Counter(corpus.labels[first]).items())),
        p_value=validation.p_value,
        guess_error=float(abs(rated - np.median(rated)).mean()) if scale.is_graded else None,
        shortcuts=find_confounds(corpus, scale, groups, True, rng, rivalled),
        by={part: validation.figures(each) for part, each in by.items()},
        notes=notes,
    )
    known = {"speaker": speakers.names, "clips": speakers.clips, "label": corpus.labels[first]}
    known |= {"rated": rated} if scale.is_graded else {}
    table = pd.DataFrame(known).join(validation.answers(speakers))
    predictor = Predictor.fit(scale, speakers, embeddings, who)
    return CohortModel(features.recipe, predictor, findings, table, corpus.name, conditions)


def _check_speakers(corpus: Corpus, scale: Scale, targets: Floats) -> None:
    speakers, name = corpus.column("speaker"), quoted(corpus.name)
    if "" in speakers:
        raise InputError(f"Speakers' labels need a speaker for every clip of {name}. Add a speaker column.")
    count = len(set(speakers))
    if not _LEAST_SPEAKERS <= count <= _MOST_SPEAKERS:
        raise InputError(
            f"{name} has {counted(count, 'speaker')}, but labels that belong to speakers need "
            f"{_LEAST_SPEAKERS} to {_MOST_SPEAKERS:,}."
        )
    values = mean_by(encode(speakers), targets)
    if scale.is_graded:
        if np.ptp(values) < 1e-9:
            raise InputError(f"All speakers of {name} have the same mean rating, so none can be told apart.")
    elif not has_one_label_a_speaker(corpus):
        raise InputError(f"Some speakers of {name} have several classes. Leave out --task cohort.")
    elif small := list(compress(scale.classes, values.sum(0) < LEAST_SPEAKERS_A_CLASS)):
        raise InputError(f"Class {listed(small)} needs {LEAST_SPEAKERS_A_CLASS} speakers. Add some.")


def _check_groups(corpus: Corpus, scale: Scale, groups: Codes, column: str | None) -> None:
    """Whichever group is held out, the rest must be enough to learn from."""
    unit = column or "set of speakers who share a recording"
    speakers = pd.Series(corpus.column("speaker"))
    if speakers.nunique() - speakers.groupby(groups).nunique().max() < 4:
        raise InputError(f"Holding out the largest {unit} leaves fewer than 4 speakers to learn from.")
    spread = pd.Series(groups).groupby(corpus.labels).nunique()
    if not scale.is_graded and len(alone := spread.index[spread == 1]):
        raise InputError(
            f"All of class {listed(alone)} is from one {unit}, so no test can tell the two apart. "
            "Record that class elsewhere too."
        )
