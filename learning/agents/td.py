"""Sarsa and Q-learning, with any online value function, temperature and sampler."""

from abc import abstractmethod

import numpy as np

from learning.agents.boltzmann import BoltzmannAgent
from learning.agents.online_config import POLICY_TEMPERATURE_SCALE, ROBOT_DEFAULTS, OnlineConfig
from learning.agents.sarsa_kernel import run_sarsa_step
from learning.config import LevelCount, config_dataclass
from learning.context import Context
from learning.policy import BoltzmannPolicy, Policy
from learning.registry import register_agent
from learning.reward_rate import RewardRateEstimator
from learning.sampling.gibbs import Gibbs
from learning.schedule import Schedule
from learning.spaces import Observation
from learning.values.base import OnlineValue
from learning.values.bilinear import BilinearValue


@config_dataclass
class TDConfig(OnlineConfig):
    """Settings of Sarsa and Q-learning. The defaults are the tiling paper's."""

    value: str = "tiles"
    """The value function: tiles, adaptive-tiles, table or elman."""
    selection: str = "gibbs"
    """The sampler of the Boltzmann distribution: gibbs or flat."""
    temperature: str = "fixed"
    """The temperature: fixed, annealed, reliability, reliability-rnn or reliability-running."""
    levels: LevelCount = 10
    """Levels for each continuous action dimension."""


@config_dataclass
class TabularQConfig(TDConfig):
    """Settings of Q-learning with a table."""

    value: str = "table"
    """The value function: tiles, adaptive-tiles, table or elman."""
    selection: str = "flat"
    """The sampler of the Boltzmann distribution: gibbs or flat."""
    levels: LevelCount = 3
    """Levels for each continuous action dimension."""


@config_dataclass
class ElmanQConfig(TabularQConfig):
    """Settings of Q-learning with an Elman network."""

    value: str = "elman"
    """The value function: tiles, adaptive-tiles, table or elman."""


class TDAgent(BoltzmannAgent[OnlineValue]):
    """One-step temporal-difference control. It selects the next action before it updates."""

    STATE = {"state": "state", "pace": "reward_rate"}
    RUN_STATE = ("state", "pace")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        config = context.settings.get_config(TDConfig)
        self.discount = config.discount
        self.reward_rate = RewardRateEstimator(config.per_second)
        final_learning_rate = config.final_learning_rate or config.learning_rate
        self.learning_rate = Schedule(config.learning_rate, final_learning_rate, config.half_life)
        self.state = self.value.start()

    @abstractmethod
    def compute_bootstrap_value(self) -> float:
        """Return the value of the state in which the agent has just selected an action."""

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        self.state = self.value.encode(observation, self.value.start() if first else self.state)
        return self.sample_action(observation, self.state, first, self.rng_state)

    def process_step(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        state, action, controller = self.state, self.action, self.temperature_controller
        self.action = self.select_action(observation, False)
        target = self.reward_rate.update(reward, duration)
        if not terminated:
            target += self.discount * self.compute_bootstrap_value()
        learning_rate = self.learning_rate(self.decisions) * controller.get_learning_rate_scale()
        td_error = float(self.value.learn(state, action, target, learning_rate))
        controller.learn(td_error, terminated)
        return td_error

    def create_policy(self, deterministic: bool | None) -> Policy:
        return TDPolicy(
            self.context,
            self.value,
            self.temperature_controller,
            self.sampler,
            POLICY_TEMPERATURE_SCALE,
            bool(deterministic),
        )


class SarsaAgent(TDAgent):
    """Bootstraps from Q(s', a'): eq. 10 of the tiling paper."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.uses_fused_kernel = (
            type(self.value) is BilinearValue
            and type(self.sampler) is Gibbs
            and not self.temperature_controller.reads_state
        )

    def compute_bootstrap_value(self) -> float:
        return self.selected_q

    def process_step(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        if not self.uses_fused_kernel:
            return super().process_step(reward, observation, terminated, duration)
        controller = self.temperature_controller
        self.temperature = controller.get_temperature(observation, self.state, False)
        self.tile_weights = np.empty(len(self.tile_weights))
        self.q_offset, self.selected_q, td_error = run_sarsa_step(
            self.value,  # type: ignore[arg-type]
            self.sampler,  # type: ignore[arg-type]
            observation.grid,
            self.state,
            self.action,
            self.tile_weights,
            self.rng_state,
            self.temperature,
            self.reward_rate.update(reward, duration),
            0.0 if terminated else self.discount,
            self.learning_rate(self.decisions) * controller.get_learning_rate_scale(),
        )
        controller.learn(td_error, terminated)
        return td_error


class QLearningAgent(TDAgent):
    """Bootstraps from max_a Q(s', a): eq. 8 of the tiling paper, eq. 2 and 5 of the other."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.draws_per_decision = 1 + self.sampler.draws_per_maximum

    def compute_bootstrap_value(self) -> float:
        start = self.action.copy()
        return self.sampler.maximize(self.tile_weights, self.q_offset, self.rng_state, start)


class TDPolicy(BoltzmannPolicy[OnlineValue]):
    """The deployed policy of Sarsa and Q-learning."""

    state: np.ndarray

    def select_action(self, observation: Observation, first: bool) -> np.ndarray:
        self.state = self.value.encode(observation, self.value.start() if first else self.state)
        return self.select_in_state(observation, self.state, first, self.rng_state)


register_agent("sarsa", SarsaAgent, TDConfig, profiles=ROBOT_DEFAULTS, update_mode="online")
register_agent(
    "q-learning", QLearningAgent, TDConfig, profiles=ROBOT_DEFAULTS, update_mode="online"
)
register_agent(
    "elman-q",
    QLearningAgent,
    ElmanQConfig,
    profiles=ROBOT_DEFAULTS,
    component_defaults={
        "fixed": {"start_temperature": 0.015},
        "annealed": {"start_temperature": 0.03, "final_temperature": 0.005},
        "reliability-rnn": {"eta": 16.0, "reliability_rate": 0.002, "floor_boost": 1.0},
    },
    update_mode="online",
)
register_agent(
    "tabular-q",
    QLearningAgent,
    TabularQConfig,
    profiles=ROBOT_DEFAULTS,
    component_defaults={
        "reliability": {
            "eta": 8.0,
            "reliability_discount": 0.9,
            "reliability_floor": 0.1,
            "floor_boost": 1.0,
        }
    },
    update_mode="online",
)
