"""Polyak averaging of the weights that a policy deploys."""

import numpy as np

from learning.state import Stateful


class PolyakAverage(Stateful):
    """An exponential moving average of an array, sampled once in `update_interval` calls."""

    STATE = {"mean": "mean", "updates": "update_count"}

    def __init__(self, weights: np.ndarray, update_interval: int = 100, horizon: int = 100) -> None:
        """Start at `weights`. `horizon` is the time constant, in samples."""
        self.mean, self.update_count = weights.copy(), 0
        self.update_interval, self.horizon = update_interval, horizon

    def update(self, weights: np.ndarray) -> None:
        """Count one update of `weights`."""
        self.update_count += 1
        if self.update_count % self.update_interval == 0:
            # Early in a run, the average spans its later half, not the untrained start.
            sample_count = self.update_count // self.update_interval
            step_size = max(2 / (1 + sample_count), 1 / self.horizon)
            self.mean += step_size * (weights - self.mean)
