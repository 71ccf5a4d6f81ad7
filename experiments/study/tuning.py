"""Choose among the candidates of a tuned condition."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.study.definition import Result, Tuned
from experiments.study.plan import CandidateScore


class Search:
    """The state of one search: exhaustive, or by hill climbing if the condition has a `start`.

    With `quick`, nothing runs, and the result is `start` or the first candidate.
    """

    def __init__(self, condition: Tuned, quick: bool = False) -> None:
        if not condition.candidates:
            raise ValueError("A tuned condition needs at least one candidate.")
        self.condition = condition
        self.seeds = condition.tuning_seeds
        self.candidates = [] if quick else list(condition.candidates)
        self.scores: dict[int, CandidateScore] = {}

    def get_pending_indices(self) -> list[int]:
        """Return the candidates to run next. The search is finished when there are none."""
        indices = [index for index in range(len(self.candidates)) if index not in self.scores]
        if self.condition.start is None:
            return indices
        center = self.get_best_candidate()
        return [i for i in indices if self._count_grid_steps(center, self.candidates[i]) <= 1]

    def record_results(self, index: int, results: Sequence[Result | None]) -> None:
        """Score a candidate from one result per seed, where None is a failed run."""
        finished = [result for result in results if result]
        scores = [result["score"] for result in finished if not result.get("diverged")]
        self.scores[index] = CandidateScore(
            arguments=dict(self.candidates[index]),
            score=float(np.mean(scores)) if scores else None,
            diverged_count=len(finished) - len(scores),
            failed_count=len(results) - len(finished),
        )

    def get_best_candidate(self) -> dict[str, Any]:
        """Return the candidate with the fewest diverged or failed runs, then the best score."""

        def get_rank(candidate: CandidateScore) -> tuple[int, float]:
            score = -math.inf if candidate.score is None else candidate.score
            return -candidate.diverged_count - candidate.failed_count, score

        if not self.scores:
            return dict(self.condition.start or self.condition.candidates[0])
        return max(self.scores.values(), key=get_rank).arguments

    def get_edge_arguments(self) -> list[str]:
        """Return the numeric arguments whose best value is the lowest or highest of several."""
        names = []
        for name, value in self.get_best_candidate().items():
            tried = [score.arguments.get(name) for score in self.scores.values()]
            numbers = {item for item in tried if type(item) in (int, float)}
            if len(numbers) > 1 and value in (min(numbers), max(numbers)):  # type: ignore[type-var]
                names.append(name)
        return names

    def _count_grid_steps(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> int:
        axes = {name: sorted({item[name] for item in self.candidates}) for name in first}
        return sum(abs(axis.index(first[k]) - axis.index(second[k])) for k, axis in axes.items())
