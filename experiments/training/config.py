"""The settings of a run: flat keys, routed to the typed configs of the run, world and agent."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import gymnasium
import tomli_w
from pydantic import Field

import crawler
import learning
from crawler import RewardFunction
from experiments.training.env_state import set_normalization_state
from experiments.training.environments import make_env
from experiments.training.run_directory import read_run_checkpoint
from learning.checkpoint import initialize_agent
from learning.config import config_dataclass, parse_config, validate_choice
from learning.registry import REPEATED_PROFILE, get_config_classes
from learning.state import strip_prefix

NonEmptyString = Annotated[str, Field(min_length=1)]

ROBOT_ENV_ID = "Crawler-v0"
DEFAULT_DECISIONS = 100_000
DEFAULT_DECISIONS_BY_AGENT_AND_PROFILE = {
    ("replay", "event"): 240_000,
    ("replay", "fixed-period"): 240_000,
    ("elman-q", None): 300_000,
    ("elman-q", REPEATED_PROFILE): 300_000,
}


@config_dataclass
class RunConfig:
    """The environment, and the length of training."""

    env: NonEmptyString | None = None
    """A Gymnasium id to train on instead of a robot, such as dm_control/walker-walk-v0."""
    decisions: Annotated[int, Field(ge=1, le=10**10)] | None = None
    """Total number of agent steps. By default 100,000; but 240,000 for replay on guided and free,
    and 300,000 for elman-q on other environments."""
    env_kwargs: dict[str, Any] | None = None
    """Keyword arguments of gymnasium.make for `env`."""
    action_repeat: Annotated[int, Field(ge=1, le=1000)] = 1
    """Environment steps per decision. Their rewards and durations are summed."""
    init_from: NonEmptyString | None = None
    """A run directory whose learned weights initialize the agent."""
    snapshot_every: Annotated[int, Field(ge=1000, multiple_of=1000)] | None = None
    """Save a copy of the agent in snapshots/ at this interval, in decisions."""
    custom_reward: NonEmptyString | None = None
    """The name of the run's Python reward function. Run.create sets it, and requires a reward
    function whenever it is set."""


@dataclass(frozen=True)
class Config:
    """A validated config with all defaults resolved. Each flat setting is an attribute."""

    run_config: RunConfig
    world_settings: crawler.WorldSettings | None
    agent_settings: learning.AgentSettings
    is_robot: bool

    def __getattr__(self, name: str) -> Any:
        if name in _get_setting_names():
            return self.to_dict().get(name)
        raise AttributeError(f"Config has no setting {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """Return the flat settings that apply, from which `make_config` makes an equal config."""
        run = {name: value for name, value in asdict(self.run_config).items() if value is not None}
        world = self.world_settings.to_dict() if self.world_settings else {}
        return self.agent_settings.to_dict() | world | run

    def make_env(self, reward: RewardFunction | None = None) -> gymnasium.Env:
        """Create the training environment. `reward` replaces a robot's reward."""
        if reward is None and self.run_config.custom_reward:
            raise ValueError(
                f"These settings were trained with the reward function "
                f"{self.run_config.custom_reward!r}. Pass it as reward=... to Run.create or "
                "Run.resume, or remove custom_reward from a new run's config to use the default."
            )
        return _make_env(self.run_config, self.world_settings, reward)

    def make_agent(self, env: gymnasium.Env) -> learning.Agent:
        """Create an agent for `env`: untrained, or initialized from the run `init_from`."""
        agent = learning.make_agent(env, **self.agent_settings.to_dict())
        if self.run_config.init_from:
            checkpoint = read_run_checkpoint(Path(self.run_config.init_from))
            initialize_agent(agent, checkpoint)
            set_normalization_state(env, strip_prefix("trainer", checkpoint.arrays))
        return agent

    def replace_run_settings(self, **changes: Any) -> Config:
        """Return a copy with other values for fields of `RunConfig`."""
        return replace(self, run_config=parse_config(RunConfig, asdict(self.run_config) | changes))


def make_config(**settings: Any) -> Config:
    """Validate flat settings and resolve their defaults.

    Defaults depend on the environment, so one named by `env` is created once and closed.

    Raises:
        ValueError: A setting is unknown, is invalid, or would have no effect.
    """
    names = _get_setting_names()
    settings = {
        validate_choice("setting", name, names): str(value) if isinstance(value, Path) else value
        for name, value in settings.items()
        if value is not None
    }
    run_config = parse_config(RunConfig, _select_fields(settings, RunConfig))
    world_values = _select_fields(settings, *crawler.get_config_classes().values())
    run_config, world_settings = _resolve_world(run_config, world_values)
    profile: str | None
    if world_settings:
        profile, is_robot = world_settings.defaults_profile, True
    else:
        with closing(_make_env(run_config, None, None)) as env:
            profile = env.metadata.get("defaults_profile")
            is_robot = crawler.get_world(env) is not None
    agent_values = _select_fields(settings, *get_config_classes().values())
    agent_settings = learning.resolve_settings(agent_values, profile)
    decisions = run_config.decisions or DEFAULT_DECISIONS_BY_AGENT_AND_PROFILE.get(
        (agent_settings.agent, profile), DEFAULT_DECISIONS
    )
    config = Config(run_config, world_settings, agent_settings, is_robot)
    return config.replace_run_settings(decisions=decisions)


def get_config_groups() -> dict[str, type]:
    """Return every config class by its title, those of plugins included."""
    return {"run": RunConfig, **crawler.get_config_classes(), **get_config_classes()}


def _get_setting_names() -> set[str]:
    return {field.name for group in get_config_groups().values() for field in fields(group)}


def _select_fields(settings: Mapping[str, Any], *config_classes: type) -> dict[str, Any]:
    names = {field.name for config_class in config_classes for field in fields(config_class)}
    return {name: value for name, value in settings.items() if name in names}


def _resolve_world(
    run_config: RunConfig, world_values: dict[str, Any]
) -> tuple[RunConfig, crawler.WorldSettings | None]:
    """Turn the id of a built-in robot task into world settings, and check those of any other."""
    env_id, env_kwargs = run_config.env, run_config.env_kwargs or {}
    if env_id is None:
        if env_kwargs:
            raise ValueError("env_kwargs requires env. A robot's settings are keys of their own.")
        return run_config, crawler.WorldSettings(**world_values)
    spec = gymnasium.registry.get(env_id.removeprefix("crawler:"))
    if (
        spec is None
        or spec.entry_point != gymnasium.spec(ROBOT_ENV_ID).entry_point
        or (spec.max_episode_steps or spec.additional_wrappers or set(spec.kwargs) != {"task"})
    ):
        if world_values:
            raise ValueError(
                f"{', '.join(world_values)} applies to robots, not to env {env_id}. "
                "Pass an environment's own arguments in env_kwargs."
            )
        _validate_env_kwargs(env_kwargs)
        return run_config, None
    values = spec.kwargs | env_kwargs | world_values
    if values["task"] != spec.kwargs["task"]:
        raise ValueError(f"env {env_id} is the task {spec.kwargs['task']}, not {values['task']}.")
    return replace(run_config, env=None, env_kwargs=None), crawler.WorldSettings(**values)


def _validate_env_kwargs(env_kwargs: Mapping[str, Any]) -> None:
    try:
        tomli_w.dumps(env_kwargs)
    except TypeError as error:
        raise ValueError(f"env_kwargs must be storable in config.toml: {error}.") from None


def _make_env(
    run_config: RunConfig,
    world_settings: crawler.WorldSettings | None,
    reward: RewardFunction | None,
) -> gymnasium.Env:
    if world_settings:
        env_kwargs = world_settings.to_dict() | {"reward": reward}
        return make_env(ROBOT_ENV_ID, env_kwargs, run_config.action_repeat)
    if reward is not None:
        raise ValueError(f"A reward function applies to robots, not to env {run_config.env}.")
    return make_env(str(run_config.env), run_config.env_kwargs, run_config.action_repeat)
