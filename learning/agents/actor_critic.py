"""Actor-critics with eligibility traces, over the tiling paper's state tiles."""

import copy
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import field_validator

from learning.agents.base import Agent
from learning.agents.online_config import POLICY_TEMPERATURE_SCALE, ROBOT_DEFAULTS, OnlineConfig
from learning.config import Fraction, LearningRate, LevelCount, Positive, config_dataclass
from learning.context import Context
from learning.jit import vectorized_kernel
from learning.policy import Policy
from learning.polyak import PolyakAverage
from learning.registry import register_agent
from learning.reward_rate import RewardRateEstimator
from learning.rng import draw_normal
from learning.sampling.gibbs import Gibbs
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.tiles import Tiling, mark_active_tiles
from learning.values.random_tiles import (
    RandomTilesConfig,
    StateTilesConfig,
    create_action_tiles,
    create_state_tiles,
)

INITIAL_STD, MIN_STD, MAX_STD = 0.3, 0.05, 0.5  # fractions of an action dimension's range
STD_LEARNING_RATE_SCALE = 0.01
BIAS = -1  # the index of the constant feature, after the tiles
CRITIC = -1  # the column of the critic, after the actor's outputs


@config_dataclass
class ActorCriticConfig(StateTilesConfig, OnlineConfig):
    """Settings of the Gaussian actor-critic."""

    learning_rate: LearningRate = 0.08
    """α, the critic's initial learning rate."""
    actor_rate: Positive = 0.05
    """The actor's initial learning rate."""
    trace_decay: Fraction = 0.97
    """λ, the decay of the eligibility traces."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        unused = OnlineConfig.find_unused(values)
        return unused | ({} if values["discount"] else {"trace_decay": "with discount = 0"})


@config_dataclass
class GibbsActorCriticConfig(RandomTilesConfig, ActorCriticConfig):
    """Settings of the actor-critic with a Boltzmann actor."""

    actor_rate: Positive = 0.1
    """The actor's initial learning rate."""
    selection: str = "gibbs"
    """The sampler of the Boltzmann distribution. This agent supports only gibbs."""
    levels: LevelCount = 10
    """Levels for each continuous action dimension."""

    @field_validator("selection")
    @classmethod
    def _require_gibbs(cls, selection: str) -> str:
        if selection != "gibbs":
            raise ValueError("gibbs-actor-critic estimates its gradient from the gibbs sampler")
        return selection


class ActorCritic(Agent):
    """A linear TD(λ) critic, and an actor whose distribution has the parameters f(s)ᵀ W.

    One matrix holds both, with the critic in the column `CRITIC`. A subclass's `select_action`
    calls `evaluate_actor`, draws an action, and writes to `score[:CRITIC]` the gradient of its
    log-probability with respect to the actor's outputs.
    """

    STATE = {
        "tiles": "state_tiles",
        "weights": "weights",
        "average": "average",
        "traces": "traces",
        "features": "features",
        "eligibility": "score",
        "pace": "reward_rate",
    }
    RUN_STATE: ClassVar[tuple[str, ...]] = ("traces", "features", "eligibility", "pace")

    def __init__(self, context: Context, output_size: int) -> None:
        super().__init__(context)
        config = context.settings.get_config(ActorCriticConfig)
        self.discount, self.trace_decay = config.discount, config.trace_decay
        self.reward_rate = RewardRateEstimator(config.per_second)
        self.state_tiles = create_state_tiles(context)
        self.features = np.zeros(len(self.state_tiles) + 1)
        self.outputs = np.zeros(output_size)
        self.weights = np.zeros((len(self.features), output_size + 1))
        self.average = PolyakAverage(self.weights)
        self.traces = np.zeros_like(self.weights)
        self.score = np.ones(output_size + 1)  # the gradient of the critic's output stays 1
        self.learning_rates = np.full(output_size + 1, config.actor_rate)
        self.learning_rates[CRITIC] = config.learning_rate
        final_scale = (config.final_learning_rate or config.learning_rate) / config.learning_rate
        self.learning_rate_scale = Schedule(1.0, final_scale, config.half_life)

    def evaluate_actor(self, observation: Observation, first: bool) -> np.ndarray:
        """Move to a new state, and return the actor's outputs."""
        if first:
            self.traces[:] = 0
        self.features = compute_state_features(self.state_tiles, observation)
        self.outputs = _compute_actor_outputs(self.features, self.weights)
        return self.outputs

    def learn(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        td_error = update_weights(
            self.weights,
            self.traces,
            self.features,
            self.score,
            compute_state_features(self.state_tiles, observation),
            self.reward_rate.update(reward, duration),
            0.0 if terminated else self.discount,
            self.discount * self.trace_decay,
            self.learning_rates * self.learning_rate_scale(self.decisions),
        )
        self.average.update(self.weights)
        return td_error


class GaussianActorCritic(ActorCritic):
    """Each action dimension is normal. The outputs are the means' logits, then the log-stds.

    The score of a mean is scaled by the variance, so that its steps shrink with the noise.
    `temperature` is the mean standard deviation. The action is continuous: it is `position`, on
    a scale from 0 to 1, and `action` is unused.
    """

    STATE = {"position": "position"}
    RUN_STATE = ("position",)

    def __init__(self, context: Context) -> None:
        if not context.actions.is_continuous:
            raise ValueError("actor-critic needs continuous actions: use gibbs-actor-critic")
        dimension_count = len(context.actions.levels)
        super().__init__(context, 2 * dimension_count)
        self.learning_rates[dimension_count:CRITIC] *= STD_LEARNING_RATE_SCALE
        self.position = np.zeros(dimension_count)
        self.stds = np.full(dimension_count, INITIAL_STD)

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        outputs = self.evaluate_actor(observation, first)
        self.temperature = draw_gaussian_action(
            outputs, 1.0, self.rng_state, self.position, self.stds, self.score
        )
        return self.action

    def get_pending_action(self) -> Any:
        return self.action_decoder.interpolate(self.position * (self.action_decoder.levels - 1))

    def create_policy(self, deterministic: bool | None) -> Policy:
        return GaussianPolicy(self, bool(deterministic))

    def compute_entropy(self) -> float:
        """Return the differential entropy before clipping, with each range scaled to 1."""
        return np.log(self.stds * math.sqrt(2 * math.pi * math.e)).sum()


class GibbsActorCritic(ActorCritic):
    """A Boltzmann actor over action tiles, as section 6 of the tiling paper proposes.

    The outputs are the action-tile weights. T is 1, since any other value would only rescale the
    actor's learning rate.
    """

    STATE = {"action_tiles": "action_tiles"}

    sampler: Gibbs

    def __init__(self, context: Context) -> None:
        self.action_tiles = create_action_tiles(context)
        super().__init__(context, len(self.action_tiles))
        self.sampler = Gibbs(self.action_tiles, context.settings.sweeps)
        self.temperature = 1.0

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        weights, action = self.evaluate_actor(observation, first), self.action.copy()
        self.score[:CRITIC] = draw_gibbs_score(self.sampler, weights, self.rng_state, action)
        return action

    def create_policy(self, deterministic: bool | None) -> Policy:
        return GibbsActorPolicy(self, bool(deterministic))

    def compute_entropy(self) -> float:
        return self.sampler.compute_entropy(self.outputs, 1.0, self.action)


class ActorPolicy(Policy):
    """Base of the policies that act on an actor's averaged weights."""

    def __init__(self, agent: ActorCritic, deterministic: bool) -> None:
        super().__init__(agent.context)
        self.state_tiles = copy.deepcopy(agent.state_tiles)
        self.weights, self.deterministic = agent.average.mean.copy(), deterministic

    def compute_outputs(self, observation: Observation) -> np.ndarray:
        """Return the actor's outputs."""
        features = compute_state_features(self.state_tiles, observation)
        return _compute_actor_outputs(features, self.weights)


class GaussianPolicy(ActorPolicy):
    """Samples with a reduced variance or, if `deterministic`, selects the mean."""

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        levels, outputs = self.action_decoder.levels, self.compute_outputs(observation)
        position, stds, score = np.empty(len(levels)), np.empty(len(levels)), np.empty_like(outputs)
        variance_scale = 0.0 if self.deterministic else POLICY_TEMPERATURE_SCALE
        draw_gaussian_action(outputs, variance_scale, self.rng_state, position, stds, score)
        return position * (levels - 1)


class GibbsActorPolicy(ActorPolicy):
    """Samples at a reduced temperature or, if `deterministic`, selects the most probable action."""

    def __init__(self, agent: GibbsActorCritic, deterministic: bool) -> None:
        super().__init__(agent, deterministic)
        self.sampler = copy.deepcopy(agent.sampler)

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        weights = self.compute_outputs(observation)
        if self.deterministic:
            return self.sampler.find_greedy_action(weights)
        action = np.empty_like(self.action_decoder.levels)
        self.sampler.draw(weights, 0.0, POLICY_TEMPERATURE_SCALE, self.rng_state, action)
        return action


register_agent("actor-critic", GaussianActorCritic, ActorCriticConfig, profiles=ROBOT_DEFAULTS)
register_agent(
    "gibbs-actor-critic", GibbsActorCritic, GibbsActorCriticConfig, profiles=ROBOT_DEFAULTS
)


def compute_state_features(tiles: Tiling, observation: Observation) -> np.ndarray:
    """Return the tiles' activations and a bias, scaled to unit norm. Shape (tiles + 1,)."""
    features = np.zeros(len(tiles) + 1)
    active_count = mark_active_tiles(tiles.index.membership_bitsets, observation.grid, features)
    features[BIAS] = 1
    return features / np.float64(active_count + 1) ** 0.5


def draw_gibbs_score(
    sampler: Gibbs, weights: np.ndarray, rng_state: np.ndarray, action: np.ndarray
) -> np.ndarray:
    """Draw `action` at T = 1, and estimate ∇ log π(action) = g(action) − E[g]. Shape (tiles,)."""
    activations, expected_activations = np.zeros(len(weights)), np.empty(len(weights))
    sampler.draw(weights, 0.0, 1.0, rng_state, action, expected_activations)
    mark_active_tiles(sampler.tiles.index.membership_bitsets, action, activations)
    return activations - expected_activations


@vectorized_kernel
def _compute_actor_outputs(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    outputs = np.zeros(weights[:, :CRITIC].shape[1])
    for row, feature in enumerate(features):
        if feature:
            for column in range(len(outputs)):
                outputs[column] += feature * weights[row, column]
    return outputs


@vectorized_kernel
def update_weights(
    weights: np.ndarray,
    traces: np.ndarray,
    features: np.ndarray,
    score: np.ndarray,
    next_features: np.ndarray,
    reward: float,
    discount: float,
    trace_decay: float,
    learning_rates: np.ndarray,
) -> float:
    """Apply one TD(λ) update to the actor and the critic, and return the TD error."""
    td_error = reward + ((discount * next_features - features) * weights[:, CRITIC]).sum()
    for row in range(len(features)):
        for column in range(len(learning_rates)):
            # The constant keeps unused traces out of the denormal range, where arithmetic is slow.
            trace = trace_decay * traces[row, column] + features[row] * score[column] + 1e-150
            traces[row, column] = trace
            weights[row, column] += learning_rates[column] * td_error * trace
    return td_error


@vectorized_kernel
def draw_gaussian_action(
    outputs: np.ndarray,
    variance_scale: float,
    rng_state: np.ndarray,
    position: np.ndarray,
    stds: np.ndarray,
    score: np.ndarray,
) -> float:
    """Fill `position`, `stds` and the actor's part of `score`. Return the mean of `stds`."""
    dimension_count, std_sum = len(position), 0.0
    for dimension in range(dimension_count):
        unclipped_std = INITIAL_STD * np.exp(outputs[dimension_count + dimension])
        std = stds[dimension] = min(max(unclipped_std, MIN_STD), MAX_STD)
        mean, noise = 0.5 + 0.5 * np.tanh(2 * outputs[dimension]), draw_normal(rng_state)
        position[dimension] = min(max(mean + np.sqrt(variance_scale) * std * noise, 0.0), 1.0)
        score[dimension] = std * noise * 4 * mean * (1 - mean)
        score[dimension_count + dimension] = noise * noise - 1
        std_sum += std
    return std_sum / dimension_count
