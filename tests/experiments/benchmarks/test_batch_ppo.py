import numpy as np
import pytest

from crawler import World, WorldSettings
from experiments.benchmarks.baselines.batch_env import BatchEnv
from experiments.benchmarks.baselines.batch_ppo import (
    compute_advantages,
    compute_log_probabilities,
    compute_surrogate_gradients,
)


@pytest.mark.parametrize("robot", ["crawler", "hexapod"])
def test_each_simulation_of_a_batch_equals_the_task(robot):
    settings = {"robot": robot, "task": "velocity", "episode_seconds": 0.6, "command_seconds": 0.2}
    settings["observe"] = [*WorldSettings(**settings).to_dict()["observe"], "touch"]
    settings["penalty_ramp_steps"] = 0
    env, rng = BatchEnv(settings, 3, np.random.default_rng(0)), np.random.default_rng(0)
    worlds = [World(WorldSettings(**settings)) for _ in range(3)]
    starts = np.array([world.reset(rng) for world in worlds])
    np.testing.assert_allclose(env.observations, starts, atol=1e-5)
    truncated, term_totals = np.zeros(3, bool), dict.fromkeys(["foot_slip", "power"], 0.0)
    while not truncated.any():
        actions = rng.uniform(-1, 1, (3, env.world.joint_count))
        observations, rewards, terminated, truncated = env.step(actions)
        for index, world in enumerate(worlds):
            expected = world.step(actions[index])
            np.testing.assert_allclose(observations[index], expected.observation, atol=1e-3)
            assert rewards[index] == pytest.approx(expected.reward, abs=1e-4)
            assert (terminated[index], truncated[index]) == (False, expected.truncated)
            term_totals = {k: v + expected.reward_terms[k] for k, v in term_totals.items()}
    assert max(term_totals.values()) < -0.005
    assert all(np.abs(starts - row).max(axis=1).min() < 1e-5 for row in env.observations)


def test_advantages_stop_at_episode_ends():
    rewards, values, next_values = np.ones((3, 3)), np.zeros((3, 3)), np.full((3, 3), 2.0)
    terminated, truncated = np.zeros((2, 3, 3), bool)
    terminated[1, 1] = truncated[1, 2] = True
    advantages = compute_advantages(rewards, values, next_values, terminated, truncated, 0.5, 0.5)
    np.testing.assert_allclose(advantages.T, [[2.625, 2.5, 2], [2.25, 1, 2], [2.5, 2, 2]])


def test_surrogate_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    actions, means, advantages = *rng.normal(size=(2, 3, 50)), rng.normal(size=50)
    log_std = rng.normal(0, 0.2, (3, 1))
    old = compute_log_probabilities(actions, means, log_std) + rng.normal(0, 0.3, 50)

    def compute_objective(means, log_std):
        densities = np.exp(-((actions - means) ** 2) / (2 * np.exp(2 * log_std))) / np.exp(log_std)
        ratios = densities.prod(axis=0) / np.exp(old)
        return np.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages).mean()

    gradients = compute_surrogate_gradients(actions, means, log_std, old, advantages, 0.2)
    steps = [1e-7 * rng.normal(size=gradient.shape) for gradient in gradients]
    change = compute_objective(means + steps[0], log_std + steps[1])
    change -= compute_objective(means, log_std)
    assert sum(map(np.vdot, gradients, steps, strict=True)) == pytest.approx(change, rel=1e-4)
