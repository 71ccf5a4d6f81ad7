"""Single-state tasks that are small enough to enumerate, for the study `coupling`.

A policy π is scored by E[reward] + T × entropy, which the Boltzmann distribution maximizes. Without
the entropy, one fixed action would be optimal, and no task could require a distribution.
"""

import functools

import numpy as np
from scipy.special import entr, softmax

JOINT_COUNT, LEVELS, TEMPERATURE = 4, 4, 0.2
GRID_SHAPE = (LEVELS,) * JOINT_COUNT
RESTART_COUNT, ASCENT_SWEEPS = 8, 50

_JOINTS = np.indices(GRID_SHAPE)
REGIONS = (_JOINTS < LEVELS // 2).all(axis=0), (_JOINTS >= LEVELS // 2).all(axis=0)
DEPENDENCE, GROUPS, TWO_REGIONS = "dependence", "independent groups", "two regions"
REWARDS = {
    DEPENDENCE: 1.0 * (_JOINTS[0] == _JOINTS[1]),
    GROUPS: 1.0 * ((_JOINTS[0] == 1) & (_JOINTS[1] == 2)),
    TWO_REGIONS: 1.0 * (REGIONS[0] | REGIONS[1]),
}
"""The reward of every action, with one axis for each joint. Policies have the same shape."""


def compute_objective(policy: np.ndarray, rewards: np.ndarray) -> float:
    """Return E[reward] + T × entropy."""
    return float((policy * rewards).sum() + TEMPERATURE * entr(policy).sum())


def compute_optimal_policy(rewards: np.ndarray) -> np.ndarray:
    """Return the Boltzmann distribution."""
    return softmax(rewards / TEMPERATURE)


def compute_score(policy: np.ndarray, rewards: np.ndarray) -> float:
    """Return the objective on a scale from 0, for uniform actions, to 1, for the optimum."""
    uniform = compute_objective(np.full(rewards.shape, 1 / rewards.size), rewards)
    optimum = compute_objective(compute_optimal_policy(rewards), rewards)
    return (compute_objective(policy, rewards) - uniform) / (optimum - uniform)


def find_best_independent_policy(rewards: np.ndarray) -> np.ndarray:
    """Maximize the objective over products of marginals, by coordinate ascent with restarts."""
    rng, policies = np.random.default_rng(0), []
    for _ in range(RESTART_COUNT):
        marginals = [rng.dirichlet(np.ones(level_count)) for level_count in rewards.shape]
        for joint in list(range(rewards.ndim)) * ASCENT_SWEEPS:
            marginals[joint] = np.ones(rewards.shape[joint])
            other_joints = tuple(set(range(rewards.ndim)) - {joint})
            expected_rewards = (_multiply_marginals(marginals) * rewards).sum(axis=other_joints)
            marginals[joint] = compute_optimal_policy(expected_rewards)
        policies.append(_multiply_marginals(marginals))
    return max(policies, key=lambda policy: compute_objective(policy, rewards))


def compute_mutual_information(joint_distribution: np.ndarray) -> float:
    """Return the mutual information of the rows and the columns of a distribution, in nats."""
    marginal_entropies = sum(entr(joint_distribution.sum(axis)).sum() for axis in (0, 1))
    return float(marginal_entropies - entr(joint_distribution).sum())


def _multiply_marginals(marginals: list[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.multiply.outer, marginals)
