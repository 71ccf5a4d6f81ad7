import numpy as np
import pytest

import learning
from experiments import train
from learning import make_agent
from learning.registry import AGENTS

OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (30, 2))


def get_actions(policy):
    return [policy(observation).tolist() for observation in OBSERVATIONS]


def check_policy(agent, env, copy_state):
    train(agent, env, 700)
    state, policy = copy_state(agent), agent.policy(3, deterministic=False)
    actions = get_actions(policy)
    greedy_actions = get_actions(agent.policy(0, deterministic=True))
    assert get_actions(agent.policy(1, deterministic=True)) == greedy_actions
    assert get_actions(agent.policy(4, deterministic=False)) != actions
    agent.get_metrics()
    np.testing.assert_equal(agent.get_state(), state)
    train(agent, env, 400)
    policy.reset(3)
    assert get_actions(policy) == actions


@pytest.mark.parametrize(
    "settings",
    [
        *({"agent": name} for name in AGENTS),
        {"agent": "sarsa", "value": "adaptive-tiles", "temperature": "reliability"},
        {"agent": "sarsa", "temperature": "reliability-rnn"},
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_policy_is_a_resettable_snapshot(settings, create_tracking_env, copy_state):
    env = create_tracking_env(-20, 20, size=2)
    check_policy(make_agent(env, **settings), env, copy_state)


class CountingTemperature(learning.Temperature):
    STATE = ("call_count",)
    call_count = 0

    def at(self, observation, state, first):
        self.call_count += 1
        return [0.001, 100.0][self.call_count % 7 == 0]


class LinearValue(learning.Value):
    STATE = ("matrix",)

    def __init__(self, context):
        self.actions = learning.Tiling.random(context.actions.levels, 50, context.rng)
        self.matrix = np.zeros((context.observations.input_size + 1, 51))

    def start(self):
        return np.zeros(len(self.matrix))

    def encode(self, observation, previous):
        return np.append(observation.inputs, 1.0)

    def weights(self, state):
        return state @ self.matrix

    def learn(self, state, action, target, rate):
        features = np.outer(state, np.append(self.actions.holds(action), 1.0))
        error = target - (features * self.matrix).sum()
        self.matrix += rate * error * features / (features**2).sum()
        return error


@pytest.mark.usefixtures("isolated_plugins")
def test_policy_works_with_user_components(create_tracking_env, copy_state):
    learning.register_temperature("counting", lambda context, value: CountingTemperature())
    learning.register_value("linear", LinearValue, learning_rate=0.2)
    env = create_tracking_env(size=2)
    check_policy(make_agent(env, "sarsa", value="linear", temperature="counting"), env, copy_state)


def test_deterministic_policy_selects_the_largest_q(create_tracking_env):
    agent = make_agent(create_tracking_env(), "tabular-q")
    agent.value.table[:] = np.random.default_rng(0).normal(0, 1e-3, (10, 3))
    policy = agent.policy(deterministic=True)
    actions = [policy([center]).item() for center in np.linspace(-0.9, 0.9, 10)]
    assert actions == (agent.value.table.argmax(axis=1) - 1).tolist()
