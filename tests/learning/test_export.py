import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from learning import make_agent
from learning.export import PolicyExporter

onnxruntime = pytest.importorskip("onnxruntime")

BOX = spaces.Box(np.array([-2.0, 0.0, 1.0]), np.array([2.0, 0.5, 9.0]), dtype=float)
CATEGORIES = spaces.MultiDiscrete([2, 5, 3], start=[0, -2, 1])
MIXED = spaces.Dict(position=BOX, mode=spaces.Discrete(3, start=1), flags=spaces.MultiBinary(2))
FIXED_TILES = {"value": "halfspace-tiles"}


def flatten(value):
    return np.concatenate(list(value.values()) if isinstance(value, dict) else [value], axis=None)


class RandomBilinearEnv(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space
        observation_space.seed(0)
        shape = [len(flatten(space.sample())) for space in (observation_space, action_space)]
        self.matrix = np.random.default_rng(0).normal(size=shape)

    def reset(self, *, seed=None, options=None):
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        reward = np.sin(flatten(self.observation) @ self.matrix) @ np.tanh(flatten(action))
        return self.reset()[0], reward, False, False, {}


@pytest.mark.parametrize("decisions", [0, 600])
@pytest.mark.parametrize(
    ("observation_space", "action_space", "settings"),
    [
        (spaces.Box(-np.inf, np.inf, (2, 2)), BOX, {"sees_last_action": True}),
        (BOX, BOX, {"advantage_degree": 1, "advantage_curvature": 0.3}),
        (MIXED, spaces.Discrete(4, start=-1), {}),
        (BOX, CATEGORIES, {"sees_last_action": True}),
        (BOX, spaces.Box(-3, 3, (2,), int), {}),
        (MIXED, BOX, FIXED_TILES | {"sees_last_action": True}),
        (BOX, CATEGORIES, FIXED_TILES),
        (BOX, CATEGORIES, FIXED_TILES | {"coupled_tiles": 0}),
    ],
)
def test_graph_matches_the_deterministic_policy(
    observation_space, action_space, settings, decisions
):
    env = RandomBilinearEnv(observation_space, action_space)
    agent = make_agent(env, agent="replay", learning_starts=300, **settings)
    action = agent.begin(env.reset()[0])
    for _ in range(decisions):
        observation, reward, *_ = env.step(action)
        action = agent.step(reward, observation, False, False, 1.0)
    session = onnxruntime.InferenceSession(
        PolicyExporter(agent).create_model({}).SerializeToString()
    )
    policy, actions = agent.policy(deterministic=True), []
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    for _ in range(40):
        observation = observation_space.sample()
        inputs = {"observation": np.float32([flatten(observation)]), "state": state}
        (action,), state = session.run(["action", "next_state"], inputs)
        np.testing.assert_allclose(action, flatten(policy(observation)), rtol=0, atol=1e-4)
        actions.append(action)
    assert (np.ptp(actions, axis=0).max() > 0.01) == (decisions > 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "sarsa"}, "'replay'.*'sarsa'"),
        ({"agent": "replay", "coupled_tiles": 3}, "coupled_tiles"),
        ({"agent": "replay", "selection": "flat"} | FIXED_TILES, "selection 'gibbs'"),
    ],
)
def test_policy_without_a_graph_is_refused(settings, message):
    agent = make_agent(RandomBilinearEnv(BOX, BOX), **settings)
    with pytest.raises(ValueError, match=message):
        PolicyExporter(agent).create_model({})
