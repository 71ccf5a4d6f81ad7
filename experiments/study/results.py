"""The finished runs of a study, and the verdicts that follow from them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from experiments.analysis import plots
from experiments.analysis.bootstrap import (
    CONFIDENCE_LEVEL,
    Estimate,
    Statistic,
    compute_difference,
    compute_estimate,
    iqm,
)
from experiments.analysis.tables import Table
from experiments.study.definition import Claim, Result

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
NO_GAIN, NO_VERDICT = "no gain", "no verdict"
SPEED_MARGIN = 0.05  # m/s: the smallest difference in the crawler's speed that matters
VERDICT_PHRASES = {
    SUPPORTED: ("The runs show", "that", "and"),
    CONTRADICTED: ("The runs contradict the claim", "that", "and"),
    NO_GAIN: ("The runs find no gain beyond the stated margin for the claim", "that", "or"),
    INCONCLUSIVE: ("The runs leave open", "whether", "and"),
    NO_VERDICT: ("The runs are too few or too short to decide", "whether", "or"),
}


def describe_verdicts(propositions: Mapping[str, Claim]) -> str:
    """Return a sentence for each verdict, from claims by the clause that states each."""
    sentences = []
    for verdict, (opening, conjunction, separator) in VERDICT_PHRASES.items():
        clauses = [f"{conjunction} {p}" for p, c in propositions.items() if c.verdict == verdict]
        if len(clauses) > 1:
            clauses[-1] = f"{separator} {clauses[-1]}"
        if clauses:
            sentences.append(f"{opening} {', '.join(clauses)}.")
    return " ".join(sentences)


def get_score(run: Result) -> float:
    """Return the score of a run: -inf if it diverged, so that it ranks below every other."""
    return -math.inf if run.get("diverged") else run["score"]


class Results(dict[str, list[Result]]):
    """The finished runs of each condition, by label and in order of seed.

    A diverged run is finished, and has no measurement but its score of -inf. A failed run raised
    an exception, and is only counted.

    Attributes:
        quick: Whether the runs were shortened, in which case no claim gets a verdict.
    """

    def __init__(
        self,
        runs: Mapping[str, list[Result]],
        failed_counts: Mapping[str, int] | None = None,
        quick: bool = False,
    ) -> None:
        super().__init__(runs)
        self.failed_counts = dict.fromkeys(runs, 0) | dict(failed_counts or {})
        self.quick = quick

    def with_measures(self, measure: Callable[[Result], Result]) -> Results:
        """Return a copy in which each stable run also has the entries of `measure(run)`."""
        runs = {
            label: [run if run.get("diverged") else run | measure(run) for run in self[label]]
            for label in self
        }
        return Results(runs, self.failed_counts, self.quick)

    def get_stable_runs(self, label: str) -> list[Result]:
        """Return the runs of a condition that did not diverge."""
        return [run for run in self[label] if not run.get("diverged")]

    def count_diverged(self, label: str) -> int:
        """Return the number of diverged runs of a condition."""
        return len(self[label]) - len(self.get_stable_runs(label))

    def get_values(self, label: str, key: str = "score") -> np.ndarray:
        """Return the score of each finished run, or another entry of each stable run."""
        if key == "score":
            return np.array([get_score(run) for run in self[label]], float)
        return np.array([run[key] for run in self.get_stable_runs(label)], float)

    def get_pairs(self, first: str, second: str, key: str = "score") -> np.ndarray:
        """Return `get_values` of two conditions on the seeds that both have: shape (2, seeds)."""

        def get_values_by_seed(label: str) -> dict[int, float]:
            runs = self[label] if key == "score" else self.get_stable_runs(label)
            seeds = [run.get("seed", index) for index, run in enumerate(runs)]
            return dict(zip(seeds, self.get_values(label, key), strict=True))

        values, others = get_values_by_seed(first), get_values_by_seed(second)
        pairs = [(value, others[seed]) for seed, value in values.items() if seed in others]
        return np.reshape(pairs, (-1, 2)).T

    def compute_paired_difference(
        self,
        first: str,
        second: str,
        key: str = "score",
        statistic: Statistic = iqm,
        level: float = CONFIDENCE_LEVEL,
    ) -> Estimate:
        """Estimate a statistic in `first` minus that in `second`, pairing their runs by seed."""
        values, others = self.get_pairs(first, second, key)
        return compute_difference(values, others, statistic, paired=True, level=level)

    def get_timings(self, label: str, key: str) -> np.ndarray:
        """Return one entry of `timings` for each stable run."""
        return np.array([run["timings"][key] for run in self.get_stable_runs(label)], float)

    def format_estimate(self, label: str, key: str = "score", spec: str = ".3f") -> str:
        """Return the IQM of an entry with its interval, as text."""
        if self[label] and not self.get_stable_runs(label):
            return "diverged"
        return format(compute_estimate(self.get_values(label, key)), spec)

    def create_table(
        self, title: str, labels: Sequence[str], columns: Mapping[str, tuple[str, str]]
    ) -> Table:
        """Return a row of estimates for each label.

        Args:
            title: The header of the labels' column.
            columns: The `key` and the format `spec` of `format_estimate`, by header.
        """
        rows = [
            [label, *(self.format_estimate(label, *column) for column in columns.values())]
            for label in labels
        ]
        return [[title, *columns], *rows]

    def plot_curves(self, axes: Axes, labels: Sequence[str], metric: str = "speed") -> None:
        """Plot a training metric of each condition's stable runs against decisions."""
        for index, label in enumerate(labels):
            decisions, curves = self.get_values(label, "decisions"), self.get_values(label, metric)
            if diverged_count := self.count_diverged(label):
                label = f"{label} ({diverged_count} diverged)"
            plots.plot_band(axes, decisions[0] if len(decisions) else [], curves, label, index)

    def claim_greater(
        self,
        statement: str,
        first: str,
        second: str,
        unit: str = "m/s",
        key: str = "score",
        statistic: Statistic = iqm,
        margin: float = 0,
        spec: str = ".3f",
    ) -> Claim:
        """Test the claim that a statistic is greater in condition `first` than in `second`.

        Args:
            margin: The smallest gain that matters. An interval that contains 0 and ends below it
                gives the verdict "no gain".
            spec: The format of the difference.
        """
        difference = self.compute_paired_difference(first, second, key, statistic)
        name = statistic.__name__.replace("_", " ").replace("iqm", "IQM")
        measurement = f"{name}, “{first}” minus “{second}”: {difference:+{spec}}"
        if difference.seed_count and unit:
            measurement += f" {unit}"
        if margin:
            measurement += f"; margin {margin:,}"
        for label in (first, second):
            if diverged_count := self.count_diverged(label):
                measurement += f"; {diverged_count} of {len(self[label])} diverged in “{label}”"
        claim = self.claim_within(statement, measurement, difference)
        is_within_margin = claim.verdict == INCONCLUSIVE and difference.high < margin
        return claim._replace(verdict=NO_GAIN) if is_within_margin else claim

    def claim_within(
        self,
        statement: str,
        measurement: str,
        estimate: Estimate,
        low: float = 0,
        high: float = math.inf,
    ) -> Claim:
        """Test the claim that a value lies in (`low`, `high`], by the whole of its interval."""
        if self.quick or estimate.is_range:
            verdict = NO_VERDICT
        elif low < estimate.low and estimate.high <= high:
            verdict = SUPPORTED
        elif estimate.high < low or estimate.low > high:
            verdict = CONTRADICTED
        else:
            verdict = INCONCLUSIVE
        return Claim(statement, measurement, verdict)
