"""`protovox.select`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.cluster import on_ray
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_sets
from protovox.corpus.write import write_manifest
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource
from protovox.errors import InputError
from protovox.evaluation.encoding import encode_all
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.loading import inputs_of, parse_trained_on, screen_all
from protovox.evaluation.results import Plausibility
from protovox.evaluation.review import SpeechOptions
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.selection import find_rejections, measure_selection
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath, check_outputs, together, with_companion
from protovox.terminal import Printable, interval, number, paragraph, table

_NO_AUDIO = (
    "Only embeddings were judged, so altered copies and damaged clips may be among the kept ones. To find "
    "them, give both corpora with their audio."
)


@dataclass(frozen=True, repr=False)
class Selection(Printable):
    """The candidates worth keeping, the rest with reasons, and the gain from training on the kept ones."""

    corpus: Corpus
    reasons: Texts  # for each clip, why it is dropped; "" if it is kept
    details: Texts
    notes: list[str]  # on what could not be checked
    plausibility: Plausibility | None = None  # of the kept clips; this and the next need labels
    gain_of_all: Estimate | None = None

    @property
    def kept(self) -> pd.DataFrame:
        """The rows of the set that are worth keeping."""
        return self.corpus.table[self.reasons == ""]

    @property
    def dropped(self) -> pd.DataFrame:
        """The other rows, each with its `reason` and `detail`."""
        return self.corpus.table.assign(reason=self.reasons, detail=self.details)[self.reasons != ""]

    def save(self, out: StrPath) -> None:
        """Write the kept clips as a manifest and, for `kept.csv`, the rest as `kept.dropped.csv`."""
        kept, dropped = self.files(out)
        check_outputs([kept, dropped])
        rest = replace(self.corpus.take(self.dropped.index.to_numpy()), table=self.dropped, embedding=None)
        with together(kept.parent):
            write_manifest(rest, dropped)
            write_manifest(self.corpus.take(self.kept.index.to_numpy()), kept)

    @staticmethod
    def files(out: StrPath) -> tuple[Path, Path]:
        """Return the two files that `save` writes."""
        return with_companion(out, "dropped")

    def __repr__(self) -> str:
        counts, kept = Counter(self.reasons), self.plausibility
        lines = [f"Kept {counts.pop('', 0):,} of {len(self.reasons):,} clips."]
        lines += [f"  {count:>6,} dropped: {reason}" for reason, count in counts.most_common()]
        lines += [line for note in self.notes for line in paragraph(note, "  ! ")]
        if kept is None or self.gain_of_all is None:
            return "\n".join(lines)
        gains = [("kept clips", kept.gain), ("all clips", self.gain_of_all)]
        gains += [(f"kept, {at.real_per_class} real clips a class", at.gain) for at in kept.by_size[:-1]]
        rows = [[name, number(gain.value, signed=True), interval(gain, signed=True)] for name, gain in gains]
        lines += ["", *table([["Training with", "F1 gain", "95% interval"], *rows]), ""]
        fair = "In each fold the selection was made again, without the tested clips."
        lines += paragraph(f"Effect: {kept.effect}. {kept.reason} {kept.protocol_description} {fair}")
        return "\n".join(lines)


def select(
    real: Source,
    candidate: Source,
    *,
    out: StrPath | None = None,
    language: str | None = None,
    recogniser: str | None = None,
    speaker_encoder: str | None = None,
    skip: str | Sequence[str] = (),
    trained_on: str | Sequence[str] | None = None,
    encoder: EncoderSource | None = None,
    device: Device = "auto",
    ray: str | None = None,
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Selection:
    """Drop a set's copies, duplicates, faulty clips and wrong labels, each with its reason.

    The arguments are those of `evaluate`, except that `out` is the manifest of the kept clips.
    """
    if out is not None:
        check_outputs(Selection.files(out), inputs=inputs_of(real, candidate))
    corpus, sets = load_sets(real, candidate, ReadOptions(label, pattern, label_map, classes), labelled=None)
    options = SpeechOptions.of(language, recogniser, speaker_encoder, skip, device)
    seen = parse_trained_on(trained_on, corpus)
    if len(sets) != 1:
        raise InputError(f"`select` takes one candidate set, not {len(sets)}. Call it once for each.")
    with on_ray(ray, device):
        corpora = screen_all(corpus, sets, skip_bad)
        real_set, (encoded,), embedder = encode_all(
            corpora, encoder, device, seed, realism="realism" not in options.skip
        )
        evaluator = Evaluator(real_set, embedder=embedder, trained_on=seen, options=options)
        scored = evaluator.score(encoded)
    plain, by_classifier = find_rejections(scored)
    rejected, *texts = zip(*plain, *by_classifier, strict=True)
    reasons, details = (np.select(rejected, each, "").astype(object) for each in texts)
    gains = measure_selection(scored, evaluator, plain) if scored.clips.labelled else ()
    selection = Selection(encoded.corpus, reasons, details, _notes(scored), *gains)
    if out is not None:
        selection.save(out)
    return selection


def _notes(scored: ScoredSet) -> list[str]:
    review, has_audio = (
        scored.review,
        all(each.corpus.clips is not None for each in (scored.real, scored.clips)),
    )
    notes = ["" if has_audio else _NO_AUDIO, review.words.failure if review.words else ""]
    return [note for note in [*notes, review.voice.undecided if review.voice else ""] if note]
