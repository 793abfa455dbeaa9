"""The interface of a family: from the data and the leaders so far, to cheap starts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate

Start = tuple[Candidate, ...]  # alternatives, such as ridges, of which only the best is refined


class Leader(NamedTuple):
    candidate: Candidate
    score: float
    short: float  # its error over the shortest horizon


class Task(NamedTuple):
    record: Record
    size: int | None  # if it is given
    largest: int
    seed: int
    leaders: tuple[Leader, ...] = ()  # of the earlier families, best first

    def sizes(self, ladder: tuple[int, ...], rank: int) -> list[int]:
        """Those of the ladder that are allowed, with the rank itself, which exact data needs."""
        if self.size:
            return [min(self.size, rank)]
        return sorted({size for size in (*ladder, rank) if size <= min(rank, self.largest, ladder[-1])})


class Family(NamedTuple):
    """`rounds` are the steps on each length of window, in each round of the race.

    It is not tried once the error is under `reach`, which it would hardly beat. If its starts `grow` in
    size, they are screened only for as long as that pays.
    """

    name: str
    description: str
    propose: Callable[[Task], Iterator[Start]]
    rounds: tuple[int, ...]
    reach: float = 0.0
    grows: bool = False
    is_regressed: bool = True  # so that a start's own score says something, and may be perfect
