"""A schedule that does not depend on the length of the run, so that a run can be extended."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """Decays from `start` to `end` as 1 / (1 + (decisions / half_life)²)."""

    start: float
    end: float
    half_life: float = 1.0

    def __call__(self, decisions: int) -> float:
        start, end, half_life = self
        if start == end:
            return end
        return end + (start - end) / (1 + (decisions / half_life) ** 2)
