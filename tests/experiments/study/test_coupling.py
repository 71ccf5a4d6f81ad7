import numpy as np
import pytest

from experiments import coupling
from experiments.analysis import bandits
from experiments.study import Results
from learning import Tiling


@pytest.mark.parametrize(
    ("task", "rewarded_count"),
    [(bandits.DEPENDENCE, 64), (bandits.GROUPS, 16), (bandits.TWO_REGIONS, 32)],
)
def test_optimum_equals_the_log_partition_function(task, rewarded_count):
    rewards = bandits.REWARDS[task]
    objective = bandits.compute_objective(bandits.compute_optimal_policy(rewards), rewards)
    assert objective == pytest.approx(0.2 * np.log(rewarded_count * np.e**5 + 256 - rewarded_count))
    assert bandits.compute_score(np.full(rewards.shape, 1 / 256), rewards) == pytest.approx(0)


def test_best_independent_policy_is_optimal_for_an_additive_reward():
    rewards = np.add.outer([0.0, 0.3, 0.1], [0.2, 0.0])
    expected = bandits.compute_optimal_policy(rewards)
    np.testing.assert_allclose(bandits.find_best_independent_policy(rewards), expected)


def test_mutual_information_matches_closed_forms():
    assert bandits.compute_mutual_information(np.eye(4) / 4) == pytest.approx(np.log(4))
    product = np.outer([0.2, 0.8], [0.5, 0.3, 0.2])
    assert bandits.compute_mutual_information(product) == pytest.approx(0, abs=1e-12)


def test_removing_coupling_makes_q_additive():
    rng = np.random.default_rng(0)
    tiles, weights = Tiling.random([5, 5], 50, rng, 0.9), rng.normal(size=50)
    grid = np.moveaxis(np.indices((5, 5)), 0, -1)
    assert np.abs(np.diff(np.diff(tiles.holds(grid) @ weights), axis=0)).max() > 0.1
    coupling.remove_coupling(tiles, rng)
    q_values = tiles.holds(grid) @ weights
    assert np.abs(np.diff(np.diff(q_values), axis=0)).max() < 1e-12 < np.ptp(q_values)


def test_only_coupled_tiles_learn_both_regions():
    conditions = coupling.create_conditions(False)
    coupled, independent = (
        coupling.run_bandit(0, **conditions[f"two regions, {variant}"].arguments)
        for variant in coupling.VARIANTS
    )
    assert coupled["score"] > 0.95 and coupled["region_share"] > 0.45
    # Losing one of two regions costs T ln 2, which is 30% of the optimum's gain over uniform.
    assert independent["score"] == pytest.approx(0.7, abs=0.02)


def test_paired_difference_matches_runs_by_seed():
    first = [{"seed": seed, "score": seed**2 + 1} for seed in range(7)]
    second = [{"seed": seed, "score": seed**2} for seed in range(1, 7)]
    results = Results({"first": first, "second": second})
    assert results.compute_paired_difference("first", "second") == (1, 1, 1, 6)
