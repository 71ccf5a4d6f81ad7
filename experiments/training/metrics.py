"""Named training metrics, averaged into one row per 1,000 decisions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from learning.state import add_prefix, strip_prefix

ROW_DECISIONS = 1000
BASE_COLUMNS = (
    *("decisions", "sim_seconds", "mean_reward", "speed", "temperature", "mean_return"),
    "td_error",
)
SUMMED_COLUMNS = ("falls",)


class MetricLog:
    """The finished rows, and a sum and a count for each metric of the row in progress."""

    def __init__(self) -> None:
        self.columns: dict[str, list[float]] = {name: [] for name in BASE_COLUMNS}
        self._totals: dict[str, tuple[float, float]] = {}
        self._finished_seconds = 0.0

    @property
    def sim_seconds(self) -> float:
        """Simulated time so far, the row in progress included."""
        return self._finished_seconds + self._totals.get("duration", (0.0, 0))[0]

    def record(self, name: str, values: Sequence[float]) -> None:
        """Add samples of a metric to the row in progress."""
        total, count = self._totals.get(name, (0.0, 0))
        # A sequential sum does not depend on where a checkpoint splits the samples.
        self._totals[name] = float(np.cumsum([total, *values])[-1]), count + len(values)

    def record_mappings(self, samples: Sequence[Mapping[str, float]], prefix: str = "") -> None:
        """Add samples that each hold several metrics by name."""
        for name in set[str]().union(*samples):
            self.record(prefix + name, [sample[name] for sample in samples if name in sample])

    def finish_row(self, decisions: int) -> dict[str, float]:
        """Append the row in progress and return it. A metric with no sample is NaN."""
        self._finished_seconds = self.sim_seconds
        totals, self._totals = self._totals, {}
        duration, _ = totals.pop("duration")
        row = {
            "decisions": decisions,
            "sim_seconds": self._finished_seconds,
            "speed": totals["mean_reward"][0] / duration,
        }
        row_count = len(self.columns["decisions"])
        for name, (total, count) in sorted(totals.items()):
            self.columns.setdefault(name, [math.nan] * row_count)
            row[name] = total if name in SUMMED_COLUMNS else total / count if count else math.nan
        for name, column in self.columns.items():
            column.append(row.get(name, math.nan))
        return {name: column[-1] for name, column in self.columns.items()}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the finished rows by column."""
        return {name: np.array(column, float) for name, column in self.columns.items()}

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the state as arrays, for a checkpoint."""
        totals = {name: np.array(total, float) for name, total in self._totals.items()}
        state = add_prefix("column", self.to_arrays()) | add_prefix("total", totals)
        return state | {"sim_seconds": np.array(self._finished_seconds)}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore a state from `get_state`."""
        row_count = len(state["column.decisions"])
        self.columns = {name: [math.nan] * row_count for name in BASE_COLUMNS}
        self.columns |= {k: column.tolist() for k, column in strip_prefix("column", state).items()}
        self._totals = {
            k: tuple(total.tolist()) for k, total in strip_prefix("total", state).items()
        }
        self._finished_seconds = float(state["sim_seconds"])
