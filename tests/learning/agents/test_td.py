import gymnasium
import numpy as np
import pytest
from scipy import special, stats

from experiments import train
from learning import make_agent


class RandomMDP(gymnasium.Env):
    """A deterministic MDP whose episodes are truncated and never terminated."""

    observation_space, action_space = gymnasium.spaces.Discrete(6), gymnasium.spaces.Discrete(3)
    successors = np.random.default_rng(0).integers(6, size=(6, 3))
    rewards = np.random.default_rng(1).random((6, 3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.step_count = self.np_random.integers(6), 0
        return self.state, {}

    def step(self, action):
        reward, self.state = self.rewards[self.state, action], self.successors[self.state, action]
        self.step_count += 1
        return self.state, reward, False, self.step_count == 4, {}


def iterate_values(reduce):
    values = np.zeros((6, 3))
    for _ in range(500):
        values = RandomMDP.rewards + 0.9 * reduce(values, axis=1)[RandomMDP.successors]
    return values


def test_q_learning_matches_value_iteration():
    agent = make_agent(RandomMDP(), "tabular-q", start_temperature=100)
    train(agent, RandomMDP(), 20_000)
    np.testing.assert_allclose(agent.value.table, iterate_values(np.max), atol=1e-4)


def test_sarsa_matches_policy_evaluation():
    schedule = {"final_learning_rate": 0.005, "half_life": 4000}
    agent = make_agent(RandomMDP(), "sarsa", value="table", start_temperature=1e9, **schedule)
    train(agent, RandomMDP(), 30_000)
    np.testing.assert_allclose(agent.value.table, iterate_values(np.mean), atol=0.1)


def test_td_error_and_entropy_match_their_definitions():
    agent = make_agent(RandomMDP(), "tabular-q", start_temperature=0.5)
    agent.value.table[:] = q = RandomMDP.rewards
    action = agent.begin(0)
    agent.step(2.0, 1)
    assert agent.td_error == pytest.approx(2 + 0.9 * q[1].max() - q[0, action])
    expected_entropy = stats.entropy(special.softmax(q[1] / 0.5))
    assert agent.get_metrics() == {"entropy": pytest.approx(expected_entropy)}


@pytest.mark.parametrize(
    "settings",
    [
        {"per_second": True, "features": "plain"},
        {"temperature": "annealed", "levels": 20},
        {"temperature": "reliability", "reliability_sets_rate": True},
        {"temperature": "reliability-rnn"},
    ],
)
def test_fused_kernel_matches_separate_calls(settings, create_tracking_env):
    env, rng = create_tracking_env(size=3), np.random.default_rng(0)
    fused, separate = agents = [make_agent(env, "sarsa", **settings) for _ in range(2)]
    assert fused.uses_fused_kernel
    separate.uses_fused_kernel = False
    for _ in range(400):
        reward, observation, duration = rng.normal(), rng.uniform(-1, 1, 3), 0.1 + rng.random()
        terminated = rng.random() < 0.1
        for agent in agents:
            if not agent.in_episode:
                agent.begin(-observation)
            agent.step(reward, observation, terminated, duration=duration)
    np.testing.assert_equal(fused.get_state(), separate.get_state())
