"""`protovox.select`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from protovox.cluster import on_ray
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.corpus.write import write_manifest
from protovox.evaluation.loading import inputs_of, prepare
from protovox.evaluation.selection import Choice, choose
from protovox.storage.atomic import StrPath, check_outputs, with_companion
from protovox.terminal import Printable, interval, number, paragraph, table


@dataclass(frozen=True, repr=False)
class Selection(Printable):
    """The candidates worth keeping, the rest with reasons, and the gain from training on the kept ones."""

    corpus: Corpus
    choice: Choice

    @property
    def kept(self) -> pd.DataFrame:
        return self.corpus.table[self.choice.reasons == ""]

    @property
    def dropped(self) -> pd.DataFrame:
        table = self.corpus.table.assign(reason=self.choice.reasons, detail=self.choice.details)
        return table[self.choice.reasons != ""]

    def __repr__(self) -> str:
        return selection_summary(self.choice)

    def save(self, out: StrPath) -> None:
        """Write the kept clips as a manifest and, for `kept.csv`, the rest as `kept.dropped.csv`."""
        kept, dropped = self.files(out)
        check_outputs([kept, dropped])
        write_manifest(
            replace(self.corpus.take(self.dropped.index.to_numpy()), table=self.dropped, embedding=None),
            dropped,
        )
        # Last, so that it implies the other.
        write_manifest(self.corpus.take(self.kept.index.to_numpy()), kept)

    @staticmethod
    def files(out: StrPath) -> tuple[Path, Path]:
        return with_companion(out, "dropped")


def select(
    real: Source,
    candidate: Source,
    *,
    out: StrPath | None = None,
    trained_on: str | Sequence[str] | None = None,
    encoder: str | None = None,
    device: str = "auto",
    ray: str | None = None,
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Selection:
    """Drop a set's copies, duplicates, damaged clips and wrong labels. The arguments are `evaluate`'s."""
    if out is not None:
        check_outputs(Selection.files(out), inputs=inputs_of(real, candidate))
    with on_ray(ray, device):
        judge, sets = prepare(
            real,
            candidate,
            ReadOptions(label, pattern, label_map, classes),
            encoder=encoder,
            device=device,
            distance="mahalanobis",
            trained_on=trained_on,
            seed=seed,
            skip_bad=skip_bad,
            one_set=True,
        )
        selection = Selection(sets[0].corpus, choose(judge, sets[0]))
    if out is not None:
        selection.save(out)
    return selection


_UNHEARD = (
    "Only vectors were judged, so altered copies and damaged clips may be among the kept ones. To find "
    "them, give both corpora with their audio."
)


def selection_summary(choice: Choice) -> str:
    counts, kept = Counter(choice.reasons), choice.kept
    lines = [f"Kept {counts.pop('', 0):,} of {len(choice.reasons):,} clips."]
    lines += [f"  {count:>6,} dropped: {reason}" for reason, count in counts.most_common()]
    if not choice.heard:
        lines += paragraph(_UNHEARD, "  ! ")
    gains = [("kept clips", kept.gain), ("all clips", choice.gain_of_all)]
    gains += [(f"kept, {at.real_per_class} real clips a class", at.gain) for at in kept.by_size[:-1]]
    rows = [[name, number(gain.value, signed=True), interval(gain, signed=True)] for name, gain in gains]
    lines += ["", *table([["Training with", "F1 gain", "95% interval"], *rows]), ""]
    fair = "In each fold the selection was made again, without the tested clips."
    return "\n".join(
        lines + paragraph(f"Effect: {kept.effect}. {kept.reason} {kept.protocol_description} {fair}")
    )
