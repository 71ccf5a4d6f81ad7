"""The base class of agents."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from learning.config import require_finite
from learning.context import Context
from learning.policy import Policy
from learning.registry import AGENTS
from learning.rng import create_generator, create_rng_state
from learning.sampling.base import Sampler
from learning.spaces import Observation
from learning.state import Stateful

DIVERGENCE_RATIO = 1e7  # of a TD error to the largest reward; no true value function causes it
MAX_REWARD = 1e30  # after scaling; the replay buffer stores float32


class DivergedError(RuntimeError):
    """The agent's value estimates grew without bound."""


class Agent(Stateful, ABC):
    """A learner. Call `begin` at the start of an episode, and `step` after each action.

    A subclass implements `select_action`, `learn` and `create_policy`, and lists in `STATE` the
    attributes that change while it learns. The base class validates and encodes observations,
    decodes actions, and detects divergence.

    Attributes:
        settings: The resolved settings.
        action: The levels of the pending action. Shape (dimensions,).
        decisions: The number of completed steps.
        temperature: The temperature of the latest action; infinite if there is none.
        td_error: The TD error of the latest step.
        sampler: The action sampler, if the agent has one.
        draws_per_decision: How often a decision enumerates the actions under flat selection.
    """

    STATE = {
        "observations": "observation_encoder",
        "stream": "rng_state",
        "action": "action",
        "decisions": "decisions",
        "in_episode": "in_episode",
        "temperature": "temperature",
        "largest_reward": "max_abs_reward",
        "td_error": "td_error",
        "entropy": "entropy",
    }
    RUN_STATE = tuple(key for key in STATE if key not in ("observations", "largest_reward"))

    sampler: Sampler | None = None
    draws_per_decision = 1

    def __init__(self, context: Context) -> None:
        self.context, self.settings = context, context.settings
        self.observation_encoder, self.action_decoder = context.observations, context.actions
        self.rng_state = create_rng_state(context.rng)
        self.action = np.zeros(len(context.actions.levels), np.int64)
        self.decisions = 0
        self.in_episode = False
        self.temperature = math.inf
        self.td_error = 0.0
        self.max_abs_reward = 1.0
        self._entropy: float | None = None
        self._reward_scale: float = context.settings.reward_scale or 1.0

    @abstractmethod
    def select_action(self, observation: Observation, first: bool) -> Any:
        """Return the next action, as an integer level for each action dimension.

        Args:
            observation: The encoded observation.
            first: Whether it is the first of an episode.
        """

    def learn(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        """Learn from the result of `self.action`, and return the TD error.

        Args:
            reward: The step's reward, times `reward_scale`.
            observation: The encoded observation after the step.
            terminated: Whether that state is terminal. It is False if the episode was truncated.
            duration: The length of the step, in seconds.
        """
        return 0.0

    @abstractmethod
    def create_policy(self, deterministic: bool | None) -> Policy:
        """Return a snapshot of the policy. None asks for the agent's default mode."""

    def process_step(
        self, reward: float, observation: Observation, terminated: bool, duration: float
    ) -> float:
        """Call `learn`, then set `action` by `select_action`. Return the TD error.

        An agent whose update needs the next action, as Sarsa's does, overrides this method.
        """
        td_error = float(self.learn(reward, observation, terminated, duration))
        self.action = self.action_decoder.validate(self.select_action(observation, False))
        return td_error

    def compute_entropy(self) -> float:
        """Return the entropy of the latest action's distribution in nats, or NaN if unknown."""
        return math.nan

    def get_metrics(self) -> dict[str, float]:
        """Return named metrics of the latest decision. The names never change during a run."""
        return {"entropy": self.entropy}

    def create_rng(self) -> np.random.Generator:
        """Return a NumPy generator for one decision. A resumed run gets the same sequence."""
        return create_generator(self.rng_state)

    def begin(self, observation: Any) -> Any:
        """Start an episode, and return its first action."""
        encoded = self.observation_encoder.encode(observation)
        self.action = self.action_decoder.validate(self.select_action(encoded, True))
        self.in_episode, self._entropy = True, None
        if self.observation_encoder.needs_restart:
            self._restart_learning()
        return self.get_pending_action()

    def step(
        self,
        reward: float,
        observation: Any,
        terminated: bool = False,
        truncated: bool = False,
        duration: float = 1.0,
    ) -> Any:
        """Learn from the result of the pending action.

        Args:
            reward: The step's reward.
            observation: The observation after the step.
            terminated: Whether the step reached a terminal state.
            truncated: Whether the episode ended in a state that is not terminal.
            duration: The length of the step, in seconds.

        Returns:
            The next action, or None if the episode has ended.

        Raises:
            ValueError: An argument is invalid. The agent is unchanged.
            DivergedError: The value estimates grew without bound.
        """
        if not self.in_episode:
            raise ValueError("No episode is in progress. Call begin(observation) first.")
        reward = require_finite("reward", reward) * self._reward_scale
        if (magnitude := abs(reward)) > MAX_REWARD:
            raise ValueError(f"Expected |reward × reward_scale| <= {MAX_REWARD} but got {reward}.")
        if (duration := require_finite("duration", duration)) <= 0:
            raise ValueError(f"A step's duration must be positive, but got {duration}.")
        encoded = self.observation_encoder.encode(observation)
        if magnitude > self.max_abs_reward:
            self.max_abs_reward = magnitude
        td_error = self.process_step(reward, encoded, bool(terminated), duration)
        if not abs(td_error) < DIVERGENCE_RATIO * self.max_abs_reward:
            raise DivergedError(
                f"The agent diverged at decision {self.decisions + 1:,}, with a TD error of "
                f"{td_error:.3g}. Lower learning_rate, or use update_step = normalised."
            )
        self.td_error, self._entropy = td_error, None
        self.decisions += 1
        if self.observation_encoder.needs_restart:
            self._restart_learning()
        self.in_episode = not (terminated or truncated)
        return self.get_pending_action() if self.in_episode else None

    def get_pending_action(self) -> Any:
        """Return the action that `begin` or `step` selected last."""
        return self.action_decoder.decode(self.action)

    def policy(self, seed: int = 0, deterministic: bool | None = None) -> Policy:
        """Return the policy to deploy, which further training does not change.

        Args:
            seed: The seed of its random draws.
            deterministic: True always selects the best action, and False samples. None selects
                the agent's default mode.
        """
        policy = self.create_policy(deterministic)
        policy.reset(seed)
        return policy

    @property
    def entropy(self) -> float:
        """The result of `compute_entropy`, which is computed only when it is read."""
        if self._entropy is None:
            self._entropy = float(self.compute_entropy())
        return self._entropy

    @entropy.setter
    def entropy(self, entropy: float) -> None:
        self._entropy = entropy

    def on_state_loaded(self) -> None:
        self.action_decoder.validate(self.action)

    def _restart_learning(self) -> None:
        """Discard what was learned on observation ranges that turned out to be wrong."""
        self.observation_encoder.needs_restart = False
        context = self.context._replace(rng=np.random.default_rng(self.settings.seed))
        initial_state = AGENTS[self.settings.agent].build(context).get_state()
        learned_state = {key: initial_state[key] for key in self.get_learned_keys()}
        self.set_state(self.get_state() | learned_state)
