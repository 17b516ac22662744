"""What the page and the figures both draw, worked out once."""

from dataclasses import dataclass
from functools import cached_property

from protovox.evaluation.report.clip_map import ClipMap, clip_map
from protovox.evaluation.report.examples import Row, ScoredCorpus, scored_corpora
from protovox.evaluation.report.folds import numbered_name
from protovox.evaluation.report.score_table import Column, score_table
from protovox.evaluation.results import Assessment, SetResult
from protovox.html import charts
from protovox.stats.intervals import Estimate
from protovox.terminal import known


@dataclass(frozen=True)
class ShownSet:
    """A candidate set, with its clips."""

    number: int  # from 1, in the order in which the sets were given
    result: SetResult
    clips: ScoredCorpus

    @property
    def name(self) -> str:
        """The set's name."""
        return self.result.name

    @property
    def file_name(self) -> str:
        """The set's part of the names of its files."""
        return numbered_name(self.number, self.clips.corpus.name)


@dataclass(frozen=True, eq=False)
class View:
    """An evaluation, arranged for showing."""

    assessment: Assessment

    @cached_property
    def corpora(self) -> list[ScoredCorpus]:
        """The real corpus, then the sets in the order in which they were given."""
        return scored_corpora(self.assessment)

    @cached_property
    def sets(self) -> list[ShownSet]:
        """The sets, the best first."""
        sets = [ShownSet(n, each, self.corpora[n]) for n, each in enumerate(self.assessment.candidates, 1)]
        return sorted(sets, key=lambda each: self.assessment.ranking.index(each.name))

    @cached_property
    def columns(self) -> list[Column]:
        """The scores that apply."""
        return score_table(self.assessment)

    @cached_property
    def map(self) -> ClipMap:
        """The places of a sample of the clips."""
        return clip_map(self.assessment, self.corpora)

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each class's colour."""
        return {name: charts.colour(index) for index, name in enumerate(self.assessment.classes)}

    @property
    def legend(self) -> dict[str, str]:
        """The colours of the map, by what they mean. Without classes, they show which clips are faulty."""
        if self.colours:
            unlabelled = any(each.result.similarity is None for each in self.sets)
            return dict(list(self.colours.items())[: charts.MOST_CLASSES]) | (
                {"no label": charts.GREY} if unlabelled else {}
            )
        return {"real": charts.GREY, "the set": charts.colour(0), "the set, with a fault": charts.RED}

    def colour(self, clip: Row) -> str:
        """Return a clip's colour on the map."""
        if self.colours or clip["role"] == "real":
            return self.colours.get(clip["label"], charts.GREY)
        return charts.RED if clip["faults"] else charts.colour(0)

    @cached_property
    def gain_axis(self) -> charts.Axis:
        """One axis for every set's training gains."""
        tests = [each.result.plausibility for each in self.sets if each.result.plausibility]
        gains = [gain for test in tests for size in test.by_size for gain in (size.gain, size.noise_gain)]
        return charts.axis(gains, -0.05, 0.05)

    @cached_property
    def unusual_classes(self) -> list[str]:
        """The classes of the heat maps: all, or those whose novelty or spread lies furthest from 1."""
        oddness = dict.fromkeys(self.assessment.classes, 0.0)
        for result in self.assessment.candidates:
            for name, scores in result.diversity.per_class.items():
                values = filter(known, (scores.novelty.value, scores.spread.value))
                if name in oddness:
                    oddness[name] = max([oddness[name], *(abs(value - 1) for value in values)])
        kept = set(sorted(oddness, key=lambda name: -oddness[name])[: charts.MOST_CLASSES])
        return [name for name in self.assessment.classes if name in kept]

    def by_class(self, field: str) -> dict[str, list[Estimate | None]]:
        """Return each labelled set's "novelty" or "spread" in each of the `unusual_classes`."""
        return {
            each.name: [
                getattr(each.result.diversity.per_class.get(name), field, None)
                for name in self.unusual_classes
            ]
            for each in self.sets
            if each.result.similarity
        }
