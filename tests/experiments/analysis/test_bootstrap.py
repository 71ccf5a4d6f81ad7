import tracemalloc

import numpy as np
import pytest

from experiments.analysis.bootstrap import (
    compute_confidence_band,
    compute_difference,
    compute_estimate,
    iqm,
    lower_quartile_mean,
    standard_deviation,
)


def test_statistics_match_hand_computed_values():
    values = [1, 2, 3, 4, 5, 6, 7, 1000]
    assert iqm(values) == 4.5
    assert lower_quartile_mean(values) == 1.5
    assert standard_deviation([1, 3]) == 1
    assert standard_deviation([1, -np.inf]) == np.inf


def test_interval_covers_true_value_at_about_its_nominal_rate():
    rng = np.random.default_rng(0)
    estimates = [compute_estimate(rng.normal(3, 1, 10)) for _ in range(200)]
    assert 0.88 < np.mean([estimate.low < 3 < estimate.high for estimate in estimates]) < 0.99


def test_difference_of_means_matches_normal_approximation():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 1, 200), rng.normal(0, 2, 120)
    value, low, high, seed_count = compute_difference(first, second, np.mean)
    half_width = 1.96 * np.sqrt(first.var() / 200 + second.var() / 120)
    assert (value, seed_count) == (pytest.approx(first.mean() - second.mean()), 120)
    assert (low, high) == pytest.approx((value - half_width, value + half_width), abs=0.04)


def test_fewer_than_five_seeds_give_a_range_that_is_named_as_one():
    assert f"{compute_estimate([1, 2, 9]):.0f}" == "4 (range 1 to 9)"
    assert f"{compute_difference([5, 7], [1, 1, 2, 3, 3]):.0f}" == "4 (range 2 to 6)"
    assert f"{compute_estimate([2] * 5):.0f}" == "2 [2, 2]"
    assert f"{compute_estimate([]):.0f}" == "no result"
    np.testing.assert_array_equal(compute_confidence_band([[1, 5], [3, 2]]), [[1, 2], [3, 5]])


def test_infinite_samples_rank_last_and_tie_with_each_other():
    diverged, finite = [-np.inf] * 5, [-1003, -1002, -1001, -1000, -999]
    assert compute_difference(diverged, finite)[:3] == (-np.inf,) * 3
    assert compute_difference(diverged, diverged)[:3] == (0, 0, 0)
    value, low, high, _ = compute_estimate([-np.inf, 1, 2, 3, 4])
    assert (value, low) == (2, -np.inf) and 3 < high <= 4


def test_band_memory_is_bounded_at_the_seed_limit():
    curves = np.random.default_rng(0).normal(np.arange(20), 1, (1000, 20))
    tracemalloc.start()
    low, high = compute_confidence_band(curves)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100e6  # all resamples at once would take 320 MB
    assert (low < iqm(curves)).all() and (iqm(curves) < high).all()
    assert high - low == pytest.approx(0.136, abs=0.03)  # 2 × 1.96 × sqrt(1.195 / 1000)
