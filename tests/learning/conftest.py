import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from learning import Tiling


class TrackingEnv(gymnasium.Env):
    """The observation is uniform in `value_range`, and the action should match it on [-1, 1]."""

    def __init__(self, low=-1.0, high=1.0, value_range=(-1, 1), size=1):
        self.observation_space = spaces.Box(np.full(size, low), np.full(size, high), dtype=float)
        self.action_space = spaces.Box(-1, 1, (size,), float)
        self.value_range = value_range

    def sample_observation(self):
        self.target = self.np_random.uniform(-1, 1, self.action_space.shape)
        return np.interp(self.target, (-1, 1), self.value_range)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.sample_observation(), {}

    def step(self, action):
        reward = -np.abs(action - self.target).mean()
        self.step_count += 1
        return self.sample_observation(), reward, False, self.step_count >= 20, {}


@pytest.fixture(scope="session")
def create_tracking_env():
    return TrackingEnv


@pytest.fixture(scope="session")
def create_random_tiles():
    """Return a function that draws strongly coupled tiles and their weights."""

    def create(seed, levels=(3, 4, 3), count=70):
        rng = np.random.default_rng(seed)
        return Tiling.random(levels, count, rng, 0.7), rng.normal(0, 0.4, count)

    return create


@pytest.fixture(scope="session")
def copy_state():
    return lambda agent: {key: array.copy() for key, array in agent.get_state().items()}
