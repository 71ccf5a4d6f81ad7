"""Split the variance of a crossed design between its two factors."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from experiments.analysis.bootstrap import CONFIDENCE_LEVEL, Estimate


class FactorShares(NamedTuple):
    """For each factor, its variance over the sum of its variance and the residual variance."""

    rows: Estimate
    columns: Estimate


def compute_factor_shares(values: np.ndarray) -> FactorShares:
    """Return each factor's intraclass correlation, with its exact interval under normality.

    Args:
        values: One measurement for each pair of levels of two random factors. Both dimensions
            must be at least 2.
    """
    return FactorShares(_compute_row_share(values), _compute_row_share(values.T))


def _compute_row_share(values: np.ndarray) -> Estimate:
    row_count, column_count = values.shape
    row_effects = values.mean(axis=1, keepdims=True) - values.mean()
    residuals = values - row_effects - values.mean(axis=0)
    degrees_of_freedom = row_count - 1, (row_count - 1) * (column_count - 1)
    row_square = column_count * np.sum(row_effects**2) / degrees_of_freedom[0]
    residual_square = np.sum(residuals**2) / degrees_of_freedom[1]
    quantiles = stats.f.ppf(
        [(1 + CONFIDENCE_LEVEL) / 2, (1 - CONFIDENCE_LEVEL) / 2], *degrees_of_freedom
    )
    errors = residual_square * np.array([1, *quantiles])
    with np.errstate(invalid="ignore"):
        shares = (row_square - errors) / (row_square + (column_count - 1) * errors)
    value, low, high = np.maximum(shares, 0).tolist()
    return Estimate(value, low, high, values.size)
