import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from crawler import CrawlerEnv
from experiments import train
from learning import Tiling, make_agent
from learning.agents.replay import compute_lambda_errors
from learning.replay_buffer import CONTINUED, NO_STEP, TERMINATED
from learning.sampling.expectation import evaluate_policy

LENGTH, DECAY_RATE = 9, 0.3


class DurationChoiceEnv(gymnasium.Env):
    """Action 0 earns more per decision, and action 1 more per second."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, [2.0, 1.0][action], False, False, {"duration": [1.0, 0.25][action]}


@pytest.mark.parametrize("per_second", [True, False])
def test_replay_maximizes_reward_per_second(per_second):
    agent = make_agent(DurationChoiceEnv(), per_second=per_second)
    train(agent, DurationChoiceEnv(), 4000)
    mean_action = np.mean([agent.policy(seed)(0) for seed in range(30)])
    assert mean_action == pytest.approx(float(per_second), abs=0.2)


def test_replay_is_invariant_to_reward_scale():
    speeds = [
        train(make_agent(env := CrawlerEnv(), reward_scale=scale), env, 2000)["speed"]
        for scale in (1, 1024)
    ]
    np.testing.assert_array_equal(*speeds)


def compute_n_step_returns(start, values, rewards, durations, outcomes, reward_rate):
    """Integrate the uncentered reward in continuous time, then subtract the offset ρ/β."""
    offset, returns, total, time = reward_rate / DECAY_RATE, [], 0.0, 0.0
    for step in range(start, LENGTH - 1):
        if outcomes[step] == NO_STEP:
            break
        end = time + durations[step]
        integral = (np.exp(-DECAY_RATE * time) - np.exp(-DECAY_RATE * end)) / DECAY_RATE
        total, time = total + rewards[step] / durations[step] * integral, end
        next_value = 0.0 if outcomes[step] == TERMINATED else values[step + 1] + offset
        returns.append(total + np.exp(-DECAY_RATE * time) * next_value - offset)
        if outcomes[step] == TERMINATED:
            break
    return returns


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(-2, 2))
def test_lambda_returns_match_the_mixture_of_n_step_returns(seed, trace_decay, reward_rate):
    rng = np.random.default_rng(seed)
    q, values, rewards = rng.normal(size=(3, 3, LENGTH)).astype(np.float32)
    durations = rng.uniform(0.05, 2, (3, LENGTH)).astype(np.float32)
    outcomes = rng.choice(np.int8([*[CONTINUED] * 5, TERMINATED, NO_STEP]), (3, LENGTH))
    errors, mask = compute_lambda_errors(
        q, values, rewards, durations, outcomes, reward_rate, DECAY_RATE, trace_decay
    )
    for sequence, step in np.ndindex(3, LENGTH):
        arrays = (array[sequence] for array in (values, rewards, durations, outcomes))
        returns = compute_n_step_returns(step, *arrays, reward_rate)
        expected = 0.0
        if returns:
            weights = trace_decay ** np.arange(len(returns))
            weights[:-1] *= 1 - trace_decay
            expected = weights @ returns - q[sequence, step]
        assert mask[sequence, step] == bool(returns)
        assert errors[sequence, step] == pytest.approx(expected, abs=1e-4)


def test_policy_evaluation_matches_enumeration_without_coupled_tiles():
    rng = np.random.default_rng(0)
    tiles = Tiling.from_thresholds([3, 4], 0, rng)
    weights = rng.normal(size=(6, len(tiles))).astype(np.float32)
    actions = rng.integers(tiles.levels, size=(6, 2)).astype(np.int16)
    activations, expected_weights, diversity = evaluate_policy(
        tiles.index, weights, 0.7, np.ones(1, np.uint64), actions
    )
    q = weights @ tiles.holds(list(np.ndindex(3, 4))).T
    probabilities = special.softmax(q / 0.7, axis=1)
    marginals = [probabilities.reshape(6, 3, 4).sum(axis=axis) for axis in (1, 2)]
    np.testing.assert_array_equal(activations, tiles.holds(actions))
    np.testing.assert_allclose(expected_weights, (probabilities * q).sum(axis=1), atol=1e-5)
    assert diversity == pytest.approx(1 - np.mean([(p**2).sum(axis=1) for p in marginals]), 1e-5)
