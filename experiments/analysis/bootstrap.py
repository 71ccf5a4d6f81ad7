"""Statistics over seeds, with seeded percentile bootstrap intervals.

Samples may be infinite: a diverged run scores -inf, and a speed that is never reached takes +inf.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

MIN_SEEDS = 5  # with 3 seeds, a "95%" percentile interval covers only about 73%
RESAMPLE_COUNT = 2000
CONFIDENCE_LEVEL = 0.95
MAX_BATCH_ELEMENTS = 2_000_000

type Statistic = Callable[..., np.ndarray]
"""`statistic(values, axis=0)`."""


class Estimate(NamedTuple):
    """A statistic with its confidence interval, or with the samples' range if they are too few.

    Attributes:
        seed_count: The size of the smallest sample, or None if the value is exact.
    """

    value: float
    low: float
    high: float
    seed_count: int | None = None

    @property
    def is_range(self) -> bool:
        """Whether `low` and `high` are a range, and not a confidence interval."""
        return self.seed_count is not None and self.seed_count < MIN_SEEDS

    def __format__(self, spec: str) -> str:
        if self.seed_count == 0:
            return "no result"
        value, low, high = (
            format(number, spec or ".3g").replace("inf", "∞").replace("nan", "undefined")
            for number in self[:3]
        )
        if self.low == self.high == self.value and (self.is_range or self.seed_count is None):
            return value
        return f"{value} (range {low} to {high})" if self.is_range else f"{value} [{low}, {high}]"


def iqm(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the interquartile mean: the mean of the middle half."""
    return stats.trim_mean(values, 0.25, axis=axis)


def mean(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the mean."""
    return np.mean(np.asarray(values), axis=axis)


def median(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the median."""
    return np.median(np.asarray(values), axis=axis)


def standard_deviation(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the standard deviation, which is infinite if a sample is."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.std(np.asarray(values), axis=axis), nan=np.inf, posinf=np.inf)


def lower_quartile_mean(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the mean of the lowest quarter."""
    ordered = np.moveaxis(np.sort(values, axis=axis), axis, 0)
    return ordered[: max(1, len(ordered) // 4)].mean(axis=0)


def compute_estimate(values: ArrayLike, statistic: Statistic = iqm) -> Estimate:
    """Estimate a statistic from one value per seed."""
    return _compute_estimate(statistic, np.asarray(values, float))


def compute_difference(
    first: ArrayLike,
    second: ArrayLike,
    statistic: Statistic = iqm,
    paired: bool = False,
    level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """Estimate `statistic(first) - statistic(second)`.

    Args:
        paired: Entries with the same index share a seed, and are resampled together.
        level: The confidence level of the interval.
    """
    samples = np.asarray(first, float), np.asarray(second, float)
    return _compute_estimate(statistic, *samples, paired=paired, level=level)


def compute_ratio(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Estimate `iqm(first) / iqm(second)` from samples that are paired by seed."""
    samples = np.asarray(first, float), np.asarray(second, float)
    return _compute_estimate(iqm, *samples, paired=True, compare=_divide_samples)


def compute_confidence_band(curves: ArrayLike) -> np.ndarray:
    """Return the interval of the IQM at each point, or the range if the seeds are too few.

    Args:
        curves: Shape (seeds, points).

    Returns:
        The lower and upper bounds, of shape (2, points).
    """
    curves = np.asarray(curves, float)
    if len(curves) < MIN_SEEDS:
        return np.array([curves.min(axis=0), curves.max(axis=0)])
    chunk_count = math.ceil(curves.shape[1] * max(len(curves), RESAMPLE_COUNT) / MAX_BATCH_ELEMENTS)
    chunks = np.array_split(curves, chunk_count, axis=1)
    return np.hstack([_compute_interval(iqm, chunk) for chunk in chunks])


def _subtract_samples(first: Any, second: Any) -> np.ndarray:
    """Subtract, with equal infinities as a tie."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, first - second)


def _divide_samples(first: Any, second: Any) -> np.ndarray:
    """Divide, with equal infinities or zeros as a tie."""
    with np.errstate(all="ignore"):
        return np.where(first == second, 1.0, first / second)


def _compute_estimate(
    statistic: Statistic,
    *samples: np.ndarray,
    paired: bool = False,
    level: float = CONFIDENCE_LEVEL,
    compare: Callable[[Any, Any], np.ndarray] = _subtract_samples,
) -> Estimate:
    """Estimate the statistic of one sample, or `compare` those of two."""
    seed_count = min(map(len, samples))
    if seed_count == 0:
        return Estimate(math.nan, math.nan, math.nan, 0)

    def evaluate(first: np.ndarray, second: np.ndarray | None = None, axis: int = 0) -> np.ndarray:
        value = statistic(first, axis=axis)
        return value if second is None else compare(value, statistic(second, axis=axis))

    value = float(evaluate(*samples[:2]))  # type: ignore[arg-type]
    if seed_count >= MIN_SEEDS:
        low, high = _compute_interval(evaluate, *samples, paired=paired, level=level)
    elif statistic is standard_deviation:
        low = high = value  # the samples' range does not bound their deviation
    elif len(samples) == 1:
        low, high = samples[0].min(), samples[0].max()
    else:
        comparisons = compare(*samples) if paired else compare(samples[0][:, None], samples[1])
        low, high = comparisons.min(), comparisons.max()
    return Estimate(value, float(low), float(high), seed_count)


def _compute_interval(
    statistic: Statistic,
    *samples: np.ndarray,
    paired: bool = False,
    level: float = CONFIDENCE_LEVEL,
) -> np.ndarray:
    batch_size = max(1, MAX_BATCH_ELEMENTS // sum(sample.size for sample in samples))
    with warnings.catch_warnings(action="ignore"):
        distribution = stats.bootstrap(
            samples,
            statistic,
            n_resamples=RESAMPLE_COUNT,
            batch=batch_size,
            vectorized=True,
            paired=paired,
            method="percentile",
            rng=np.random.default_rng(0),
        ).bootstrap_distribution
    # SciPy's own interval interpolates between resamples, which gives NaN next to an infinite one.
    quantiles = (1 - level) / 2, (1 + level) / 2
    return np.quantile(distribution, quantiles, axis=-1, method="nearest")
