"""The inputs and rewards of the neural baselines, as Gymnasium wrappers.

Training and evaluation get their environments from one pipeline, so a policy is evaluated on the
inputs that it was trained on.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.wrappers.utils import RunningMeanStd

from experiments.benchmarks.recording import CurveRecorder, TimingWrapper
from learning import DivergedError
from learning.reward_rate import RewardRateEstimator

CENTIMETERS_PER_METER = 100.0
NORMALIZED_LIMIT = 10.0
STATISTICS_BATCH_SIZE = 64


class InputPipeline:
    """Create environments that share their observation statistics and their reward rate.

    Args:
        create_env: Returns the environment that our agents get.
        last_action: Append the previous action to the observation.
        normalize: Standardize observations with running statistics.
        per_second: Train on the reward r − ρτ, in centimeters.
    """

    def __init__(
        self,
        create_env: Callable[[], gymnasium.Env],
        last_action: bool,
        normalize: bool,
        per_second: bool,
    ) -> None:
        self._create_env, self._last_action = create_env, last_action
        self._normalizer = ObservationNormalizer() if normalize else None
        self._reward_rate = RewardRateEstimator(enabled=True) if per_second else None

    def create_training_env(self, recorder: CurveRecorder) -> gymnasium.Env:
        """Return an environment that updates the statistics, and reports to `recorder`."""
        env = self._wrap_inputs(TimingWrapper(self._create_env(), recorder), is_training=True)
        return CenterReward(env, self._reward_rate) if self._reward_rate else env

    def create_evaluation_env(self) -> gymnasium.Env:
        """Return an environment with the current statistics of training, and the task's reward."""
        return self._wrap_inputs(self._create_env(), is_training=False)

    def _wrap_inputs(self, env: gymnasium.Env, is_training: bool) -> gymnasium.Env:
        if not isinstance(env.observation_space, spaces.Box):
            env = wrappers.FlattenObservation(env)
        env = UnitBoxSpaces(env, self._last_action)
        if normalizer := self._normalizer:
            transform = normalizer.update_and_normalize if is_training else normalizer.normalize
            env = wrappers.TransformObservation(env, transform, env.observation_space)
        return env


class UnitBoxSpaces(gymnasium.Wrapper):
    """Scale actions and bounded observations to [-1, 1], and optionally observe the last action.

    At the start of an episode the last action is 0, the middle of its range. One wrapper does all
    this because a stack of Gymnasium's would add to the baseline's CPU time.
    """

    def __init__(self, env: gymnasium.Env, last_action: bool) -> None:
        super().__init__(env)
        self._action_center, self._action_radius = _get_center_and_radius(env.action_space)
        self._center, self._radius = _get_center_and_radius(env.observation_space)
        self._last_action_size = len(self._action_center) * last_action
        size = len(self._center) + self._last_action_size
        self.action_space = spaces.Box(-1, 1, self._action_center.shape, np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._observe(observation, np.zeros_like(self._action_center)), info

    def step(self, action: Any) -> Any:
        # Otherwise the environment would raise its own error, and the run would count as failed.
        if not np.isfinite(action).all():
            raise DivergedError(f"The baseline's action is not finite: {action}.")
        observation, *outcome = self.env.step(self._action_center + self._action_radius * action)
        return self._observe(observation, action), *outcome

    def _observe(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        scaled = (observation - self._center) / self._radius
        return np.concatenate((scaled, action[: self._last_action_size]), dtype=np.float32)


class ObservationNormalizer:
    """Running standardization. It updates in batches, which is as cheap as `VecNormalize`."""

    def __init__(self) -> None:
        self._statistics = RunningMeanStd()
        self._pending: list[np.ndarray] = []
        self._mean: Any = 0.0
        self._deviation: Any = 1.0

    def normalize(self, observation: np.ndarray) -> np.ndarray:
        """Standardize an observation, and leave the statistics unchanged."""
        scaled = (observation - self._mean) / self._deviation
        return np.minimum(np.maximum(scaled, -NORMALIZED_LIMIT), NORMALIZED_LIMIT)

    def update_and_normalize(self, observation: np.ndarray) -> np.ndarray:
        """Add an observation to the statistics, and standardize it."""
        self._pending.append(observation)
        if len(self._pending) == STATISTICS_BATCH_SIZE:
            self._statistics.update(np.array(self._pending, float))
            self._pending.clear()
            self._mean = self._statistics.mean.astype(np.float32)
            self._deviation = np.sqrt(self._statistics.var + 1e-8).astype(np.float32)
        return self.normalize(observation)


class CenterReward(gymnasium.Wrapper):
    """Replace the reward r with r − ρτ, in centimeters: the objective of reward per second."""

    def __init__(self, env: gymnasium.Env, reward_rate: RewardRateEstimator) -> None:
        super().__init__(env)
        self._reward_rate = reward_rate

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        centered = self._reward_rate.update(float(reward), info["duration"])
        return observation, CENTIMETERS_PER_METER * centered, terminated, truncated, info


def _get_center_and_radius(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the middle and half the width of a Box. An unbounded entry gets 0 and 1."""
    is_bounded = space.bounded_below & space.bounded_above & (space.high > space.low)
    low, high = np.where(is_bounded, space.low, -1.0), np.where(is_bounded, space.high, 1.0)
    return (high + low) / 2, (high - low) / 2
