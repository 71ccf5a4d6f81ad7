"""The base class of tasks, its config, and the task registry."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import mujoco
import numpy as np
from pydantic import Field

from crawler.config import (
    EventConfig,
    Positive,
    WorldConfig,
    config_dataclass,
    get_field_names,
    validate_choice,
)
from crawler.jit import bind_kernel
from crawler.robot.indices import Robot
from crawler.tasks import kernel
from crawler.tasks.layout import ObservationLayout
from crawler.tasks.observations import OBSERVATIONS, ObservationTerm
from crawler.tasks.rewards import REWARDS, RewardTerm
from crawler.tasks.terminations import TERMINATIONS
from crawler.transition import Transition

if TYPE_CHECKING:
    from crawler.world import World

ENV_KEYWORDS = ("render_mode", "reward", "camera", "width", "height")
START_NOISE = 0.02  # share of each servo's working span
KERNEL_ARGUMENT_EXAMPLES = (np.empty(0), 0.0, 0.0, 0, np.empty(0))
"""The types of `advance_task`'s arguments from `action` on, for `bind_kernel`."""


@config_dataclass
class TaskConfig:
    """The settings of every task. A subclass changes defaults and declares its own settings."""

    # A task with terms of its own chains them in front of these.
    observation_registry: ClassVar[Mapping[str, ObservationTerm]] = OBSERVATIONS
    reward_registry: ClassVar[Mapping[str, RewardTerm]] = REWARDS

    observe: tuple[str, ...] = ("joint_position", "touch")
    """The observation terms, in order."""
    reward_terms: dict[str, float] = field(default_factory=lambda: {"forward": 1.0})
    """The reward terms and their weights. The reward is the weighted sum."""
    control_period: Annotated[float, Field(gt=0, le=60)] | None = None
    """Seconds per step, a multiple of the physics timestep. None: a step ends on an event."""
    episode_seconds: Positive = 20.0
    """Simulated seconds after which an episode is truncated."""
    fall_degrees: Annotated[float, Field(gt=0, le=180)] = 75.0
    """Tilt of the base that counts as a fall."""
    fall_drop: Positive | None = None
    """Meters below its start at which the base has fallen. None: below all of the ground."""

    def __post_init__(self) -> None:
        for name in self.observe:
            validate_choice("observation term", name, self.observation_registry)
        for name in self.reward_terms:
            validate_choice("reward term", name, self.reward_registry)
        if not self.observe or len(set(self.observe)) < len(self.observe):
            raise ValueError(f"Expected distinct terms in observe but got {list(self.observe)}.")
        if not self.reward_terms:
            raise ValueError("Expected at least one term in reward_terms.")


class Task:
    """The start state, observation, reward and termination of a world, built from named terms.

    A subclass usually sets `config_class` and overrides `create_state` and `reset`.

    Attributes:
        config: An instance of `config_class`.
        state: The arrays from `create_state`. Change them in place: checkpoints and copies hold
            them.
        layout: The observation's layout.
    """

    config_class: ClassVar[type[TaskConfig]] = TaskConfig
    terminations: ClassVar[tuple[str, ...]] = ("tilt", "drop")
    constrains_yaw: ClassVar[bool] = False
    """Whether the base's free joint is replaced by five joints that allow no yaw."""
    starts_standing: ClassVar[bool] = False
    """Whether `world.robot.morphology` is derived, and the home keyframe is its standing pose."""
    has_fixed_period: ClassVar[bool] = False
    """Whether `get_control_period` derives a period where the settings give none."""
    defaults_profile: ClassVar[str | None] = None
    """The learners' defaults for this task. None: those for its kind of step."""
    action_bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def __init__(self, world: World) -> None:
        self.world = world
        self.config: Any = world.settings.task_config
        self.state = self.create_state()

    @classmethod
    def get_control_period(cls, robot: Robot, config: Any) -> float | None:
        """Return the seconds per step, or None if a step ends on an event."""
        return config.control_period

    def create_state(self) -> dict[str, np.ndarray]:
        """Return the task's own state arrays by name, such as a goal position."""
        return {}

    def reset(self, rng: np.random.Generator) -> None:
        """Randomize the start state. `world.data` is at the home keyframe when this is called."""
        data, indices = self.world.data, self.world.indices
        noise = rng.uniform(-START_NOISE, START_NOISE, len(indices.low)) * indices.working_span
        home = data.qpos[indices.qpos_address] * indices.gear
        targets = np.clip(home + noise, indices.low, indices.low + indices.span)
        data.ctrl = indices.get_controls(targets)
        data.qpos[indices.qpos_address] = targets / indices.gear

    def on_state_loaded(self) -> None:
        """Update whatever depends on `state`, after the world has restored it."""

    def get_nominal_model(self) -> mujoco.MjModel:
        """Return the world's model without the edits that the task made for this episode."""
        return self.world.model

    def map_action(self, action: np.ndarray) -> np.ndarray:
        """Map an action of shape (joints,) to targets in [0, 1] across each servo's range."""
        return action

    def update(self, transition: Transition) -> None:
        """Update `state` after a step. Python rewards see the old state, observations the new."""

    def create_kernel(self) -> Callable[..., kernel.StepResult]:
        """Return the compiled step, with the signature of `advance_task` from `action` on.

        A task with compiled state or terms of its own binds its own kernel here, and builds it
        from `begin_step`, `run_physics` and `evaluate_terms`.
        """
        bound = (self.world.buffers, self.tables)
        return bind_kernel(kernel.advance_task, bound, KERNEL_ARGUMENT_EXAMPLES)

    def get_termination_thresholds(self) -> dict[str, float]:
        """Return the threshold of each compiled termination term."""
        world, drop = self.world, self.config.fall_drop
        start_height = world.model.key_qpos[0, world.indices.base_qpos + 2]
        return {
            "tilt": math.cos(math.radians(self.config.fall_degrees)),
            "drop": start_height - (drop or world.robot.max_drop),
        }

    def resolve_terms(self) -> None:
        """Look up the named terms. The world calls this once, after it has set `world.task`."""
        for name in self.terminations:
            validate_choice("termination term", name, TERMINATIONS)
        self.layout = layout = ObservationLayout(self.world, self.config.observe)
        weights, thresholds = self.config.reward_terms, self.get_termination_thresholds()
        observations = {name: term.function for name, term in layout.terms.items()}
        rewards = {name: self.config.reward_registry[name].function for name in weights}
        terminations = {name: TERMINATIONS[name] for name in self.terminations}
        starts = {name: entries.start for name, entries in layout.slices.items()}
        self.tables = kernel.TermTables(
            _create_table(observations, starts, kernel.OBSERVATION_TERM_DTYPE),
            _create_table(rewards, weights, kernel.REWARD_TERM_DTYPE),
            _create_table(terminations, thresholds, kernel.TERMINATION_TERM_DTYPE),
            np.zeros(len(rewards)),
        )
        self._python_observations = _select_python_terms(observations)
        self._python_rewards = _select_python_terms(rewards)
        self._python_terminations = _select_python_terms(terminations)
        self.has_python_terms = type(self).update is not Task.update or bool(
            self._python_observations or self._python_rewards or self._python_terminations
        )
        if any(self.config.reward_registry[name].needs_contacts for name in weights):
            self.world.buffers.parameters["tracks_contacts"] = True

    def write_python_observations(self, observation: np.ndarray) -> None:
        """Write the entries of the Python terms to `observation`."""
        layout = self.layout
        for name, function in self._python_observations.items():
            entries, values = layout.slices[name], np.ravel(function(self.world))
            size = entries.stop - entries.start
            if len(values) != size or not np.isfinite(values).all():
                raise ValueError(
                    f"Expected {size} finite numbers from observation term {name!r} "
                    f"but got {values}."
                )
            observation[entries] = values.clip(layout.low[entries], layout.high[entries])

    def apply_python_terms(self, transition: Transition) -> Transition:
        """Complete a transition that holds only the compiled terms."""
        world = self.world
        self.write_python_observations(transition.observation)
        if any(function(world) for function in self._python_terminations.values()):
            transition = transition._replace(terminated=True, truncated=False)
        values = dict(transition.reward_terms)
        for name, function in self._python_rewards.items():
            value = require_finite_reward(function(world, transition), f"reward term {name!r}")
            values[name] = self.config.reward_terms[name] * value
        transition = transition._replace(reward=sum(values.values()), reward_terms=values)
        if type(self).update is not Task.update:
            self.update(transition)
            self.write_python_observations(transition.observation)
        return transition


TASKS: dict[str, type[Task]] = {}


def register_task(name: str, task_class: type[Task]) -> None:
    """Add a task that the setting `task` can name. Its config's fields become settings."""
    config_class = task_class.config_class
    if "__dataclass_fields__" not in vars(config_class):
        raise ValueError(f"Decorate {config_class.__name__} with @crawler.config_dataclass.")
    reserved = {*get_field_names(WorldConfig), *get_field_names(EventConfig), *ENV_KEYWORDS}
    if conflicts := sorted(reserved.intersection(get_field_names(config_class))):
        raise ValueError(f"Task {name!r} redeclares settings of the world: {conflicts}.")
    TASKS[name] = task_class


def require_finite_reward(value: Any, source: str) -> float:
    """Return `value` as a float, or raise a ValueError that names `source`."""
    if value is None or not math.isfinite(value := float(value)):
        raise ValueError(f"Expected a finite number but {source} returned {value}.")
    return value


def _create_table(functions: dict[str, Any], values: dict[str, Any], dtype: np.dtype) -> np.ndarray:
    rows = [
        (kernel.PYTHON_OPCODE if callable(function) else function, values.get(name, 0))
        for name, function in functions.items()
    ]
    return np.array(rows, dtype)


def _select_python_terms(functions: dict[str, Any]) -> dict[str, Callable]:
    return {name: function for name, function in functions.items() if callable(function)}
