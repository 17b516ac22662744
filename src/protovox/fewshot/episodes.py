"""N-way K-shot episodes in which no group of clips, such as a speaker, is in both support and query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.text import counted, quoted

ABSENT = -1  # in place of a query that a small class could not supply
_CELLS = 4_000_000  # episodes times clips that are drawn at once
_LARGE_CLASS = 1000  # clips, beyond which a few are drawn without putting all in order
_ATTEMPTS = 30  # at an order of the groups that leaves every class a query


@dataclass(frozen=True)
class Shape:
    """The size of an episode. `ways` is None for all classes; the other counts are for each class."""

    ways: int | None = None
    shots: int = 5
    queries: int = 5


@dataclass(frozen=True)
class Episodes:
    """Rows of a corpus, drawn for several few-shot tasks."""

    classes: Rows  # (episodes, ways): indices into `Sampler.classes`
    support: Rows  # (episodes, ways, shots)
    query: Rows  # (episodes, ways, queries); the last ones of a small class may be ABSENT

    def __len__(self) -> int:
        return len(self.classes)

    def chunks(self, size: int) -> Iterator["Episodes"]:
        """Yield the episodes, so many at a time."""
        for start in range(0, len(self), size):
            part = slice(start, start + size)
            yield Episodes(self.classes[part], self.support[part], self.query[part])


class Sampler:
    """Draws episodes from labelled rows.

    Each episode puts the `groups` (speakers, or recordings) in a random order. The first few supply the
    queries and the others the support, in which every class has equally many clips. Each side is spread
    evenly over the values of the `balance` columns, as far as its clips allow.

    With `among`, only those rows are drawn. With `queried`, a mask, the sides are fixed instead: queries come
    from the masked rows, and the support from the other rows of other groups.
    """

    def __init__(
        self,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        balance: Sequence[ArrayLike] = (),
        among: Rows | None = None,
        queried: NDArray[np.bool_] | None = None,
    ) -> None:
        count = len(np.asarray(labels))
        rows = np.arange(count) if among is None else np.asarray(among)
        self.classes, codes = np.unique(np.asarray(labels)[rows], return_inverse=True)
        self._groups = _codes(np.arange(count) if groups is None else groups, rows)
        self._strata = np.zeros(len(rows), dtype=np.intp)
        for column in balance:
            self._strata = _codes(self._strata * len(rows) + _codes(column, rows), slice(None))
        order = np.lexsort((self._strata, codes))
        self._members = np.split(order, np.cumsum(np.bincount(codes))[:-1])  # positions in `rows`
        self._rows, self._codes = rows, codes
        self._queried = None if queried is None else queried[rows]
        self._supporting = None if queried is None else ~np.isin(self._groups, self._groups[self._queried])
        self._islands = _islands(codes, self._groups)

    @cached_property
    def most_shots(self) -> Rows:
        """For each class, the largest support that still leaves a query."""
        if self._supporting is not None:
            return np.bincount(self._codes, self._supporting, len(self.classes)).astype(np.intp)
        sizes = (np.unique(self._groups[members], return_counts=True)[1] for members in self._members)
        return np.array([size.sum() - size.min() for size in sizes])

    def fitted(self, shape: Shape) -> Shape:
        """Return the largest shape, up to the given one, that the smallest class can usually fill."""
        smallest = min(map(len, self._members))
        share = smallest * shape.shots // (shape.shots + shape.queries)
        shots = max(1, int(min(shape.shots, self.most_shots.min(), share)))
        ways = shape.ways and min(shape.ways, len(self.classes))
        return replace(shape, ways=ways, shots=shots, queries=max(1, min(shape.queries, smallest - shots)))

    def draw(self, shape: Shape, count: int, random: np.random.Generator, repeat: bool = False) -> Episodes:
        """Draw episodes. With `repeat`, a class too small for the support repeats its clips."""
        ways = shape.ways or len(self.classes)
        self._check(shape, ways, repeat)
        needed = np.array([len(members) for members in self._members]) // 2 if repeat else self.most_shots
        needed = np.minimum(needed, self.most_shots).clip(1, shape.shots)
        size = max(1, _CELLS // len(self._rows))
        parts = [self._draw(shape, ways, needed, min(size, left), random) for left in range(count, 0, -size)]
        return Episodes(*map(np.concatenate, zip(*parts, strict=True)))

    def _check(self, shape: Shape, ways: int, repeat: bool) -> None:
        most = self.most_shots
        if not 2 <= ways <= len(self.classes):
            raise InputError(
                f"{ways}-way episodes cannot be drawn from {counted(len(self.classes), 'class')}. "
                "Use at least 2 ways, and no more than there are classes."
            )
        if min(shape.shots, shape.queries) < 1:
            raise InputError("An episode needs at least 1 shot and 1 query.")
        if most.min() < shape.shots and not repeat:
            worst = most.argmin()
            fix = f"use --shots {most[worst]}" if most[worst] else "leave it out with --classes"
            raise InputError(
                f"Class {quoted(self.classes[worst])} has {counted(len(self._members[worst]), 'clip')}, "
                f"too few for {counted(shape.shots, 'shot')} and a query from another speaker or recording. "
                f"Add clips, or {fix}."
            )

    def _draw(
        self, shape: Shape, ways: int, needed: Rows, count: int, random: np.random.Generator
    ) -> tuple[Rows, Rows, Rows]:
        classes = random.random((count, len(self.classes))).argsort(1)[:, :ways]
        support = np.empty((count, ways, shape.shots), dtype=np.intp)
        query = np.empty((count, ways, shape.queries), dtype=np.intp)
        if self._queried is None:
            places, cuts = self._divide(classes, shape.queries, needed, random)
        for code in np.unique(classes):
            members, (episodes, way) = self._members[code], np.nonzero(classes == code)
            rows, strata = self._rows[members], self._strata[members]
            if self._queried is None or self._supporting is None:
                asked = places[episodes][:, self._groups[members]] < cuts[episodes, way, None]
                kept = ~asked
            else:
                sides = rows[self._queried[members]], rows[self._supporting[members]]
                if len(rows) > _LARGE_CLASS and strata[0] == strata[-1] and len(sides[1]) >= shape.shots:
                    query[episodes, way] = _few_of(sides[0], len(episodes), shape.queries, random)
                    support[episodes, way] = _few_of(sides[1], len(episodes), shape.shots, random)
                    continue
                asked = np.tile(self._queried[members], (len(episodes), 1))
                kept = np.tile(self._supporting[members], (len(episodes), 1))
            query[episodes, way] = _pick(rows, strata, asked, shape.queries, random)
            picked = _pick(rows, strata, kept, shape.shots, random)
            again = np.arange(shape.shots) % kept.sum(1, keepdims=True)
            support[episodes, way] = np.take_along_axis(picked, again, 1)
        return classes, support, query

    def _divide(
        self, classes: Rows, queries: int, needed: Rows, random: np.random.Generator
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each group's place in each episode, and for each way the place below which groups are queried.

        Orders that leave a class without a query are drawn again, and the best one is kept.
        """
        places = np.empty((len(classes), self._groups.max() + 1), dtype=np.float32)
        cuts = np.empty(classes.shape, dtype=np.float32)
        lacking = np.full(len(classes), classes.shape[1] + 1)
        for _ in range(_ATTEMPTS):
            if not len(todo := np.flatnonzero(lacking)):
                break
            order, in_rounds = self._order(len(todo), random)
            first, enough, limit = np.empty((3, len(todo), classes.shape[1]), dtype=np.float32)
            for code in np.unique(classes[todo]):
                episodes, way = np.nonzero(classes[todo] == code)
                ranked = np.sort(order[episodes][:, self._groups[self._members[code]]])
                first[episodes, way], limit[episodes, way] = ranked[:, 0], ranked[:, -needed[code]]
                enough[episodes, way] = ranked[:, min(queries, ranked.shape[1]) - 1]
            enough = np.floor(enough) + 1 if in_rounds else np.nextafter(enough, np.float32(np.inf))
            cut = np.empty_like(enough)
            islands = self._islands[classes[todo]]
            for island in np.unique(islands):
                inside = islands == island
                wanted = enough.max(1, where=inside, initial=0)
                allowed = limit.min(1, where=inside, initial=np.inf)
                np.copyto(cut, np.minimum(wanted, allowed)[:, None], where=inside)
            missing = (first >= cut).sum(1)
            better = missing < lacking[todo]
            places[todo[better]], cuts[todo[better]] = order[better], cut[better]
            lacking[todo[better]] = missing[better]
        return places, cuts

    def _order(self, count: int, random: np.random.Generator) -> tuple[NDArray[np.float32], bool]:
        """Random places for the groups; in rounds of one group for each stratum, if all can spare one."""
        strata = np.empty(self._groups.max() + 1, dtype=np.intp)
        strata[self._groups] = self._strata
        places = random.random((count, len(strata)), dtype=np.float32)
        sizes = np.bincount(strata)
        if len(sizes) < 2 or sizes.min() < 2 or (strata[self._groups] != self._strata).any():
            return places, False
        return _turns(places, strata, random), True


def _codes(values: ArrayLike, rows: Rows | slice) -> Rows:
    return np.unique(np.asarray(values)[rows], return_inverse=True)[1]


def _islands(codes: Rows, groups: Rows) -> Rows:
    """For each class, the lowest class that shared groups link it to. Each island divides its own groups."""
    islands = np.arange(codes.max() + 1)
    while True:
        lowest = np.full(groups.max() + 1, len(islands))
        np.minimum.at(lowest, groups, islands[codes])
        before = islands.copy()
        np.minimum.at(islands, codes, lowest[groups])
        if (islands == before).all():
            return islands


def _turns(keys: NDArray[np.float32], strata: Rows, random: np.random.Generator) -> NDArray[np.float32]:
    """Keys under which the strata take turns: an item's rank in its stratum, plus a fraction."""
    turns = np.empty_like(keys)
    for stratum in np.unique(strata):
        inside = strata == stratum
        turns[:, inside] = keys[:, inside].argsort(1).argsort(1) + 0.99 * random.random((len(keys), 1))
    return turns


def _few_of(rows: Rows, count: int, size: int, random: np.random.Generator) -> Rows:
    """For each of `count` episodes, `size` distinct rows in a random order; ABSENT where they run out."""
    places = np.empty((count, min(size, len(rows))), np.intp)
    for n in range(places.shape[1]):
        place = random.integers(len(rows) - n, size=count)  # among the rows that are left
        for taken in np.sort(places[:, :n]).T:
            place += place >= taken
        places[:, n] = place
    return np.pad(rows[places], ((0, 0), (0, size - places.shape[1])), constant_values=ABSENT)


def _pick(
    rows: Rows, strata: Rows, allowed: NDArray[np.bool_], size: int, random: np.random.Generator
) -> Rows:
    """For each episode, `size` distinct allowed rows, spread over the strata; ABSENT where they run out."""
    keys = random.random(allowed.shape, dtype=np.float32) + ~allowed
    if strata[0] != strata[-1]:
        keys = np.where(allowed, _turns(keys, strata, random), np.inf)
    chosen = keys.argsort(1)[:, :size]
    picked = np.where(np.take_along_axis(allowed, chosen, 1), rows[chosen], ABSENT)
    return np.pad(picked, ((0, 0), (0, size - picked.shape[1])), constant_values=ABSENT)
