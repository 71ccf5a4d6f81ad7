import numpy as np
import pytest

from experiments.analysis.variance import compute_factor_shares


def test_interval_covers_the_true_share_in_95_percent_of_simulated_designs():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        values = 2 * rng.normal(size=(6, 1)) + rng.normal(size=3) + rng.normal(size=(6, 3))
        rows, columns = compute_factor_shares(values)
        covered.append((rows.low <= 0.8 <= rows.high, columns.low <= 0.5 <= columns.high))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)
