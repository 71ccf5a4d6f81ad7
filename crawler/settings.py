"""Map flat settings to the typed configs of the world and its task."""

import copy
import os
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from crawler.config import (
    MORPHOLOGY_SETTINGS,
    EventConfig,
    WorldConfig,
    get_field_names,
    parse_config,
    validate_choice,
)
from crawler.robot.loading import get_robot_path
from crawler.robot.menagerie import BUILT_IN_FORWARD
from crawler.tasks import TASKS, TaskConfig


def get_config_classes() -> dict[str, type]:
    """Return every config class by the title of its group, including those of plugins."""
    tasks = {f"task {name}": task.config_class for name, task in TASKS.items()}
    return {"world": WorldConfig, "event steps": EventConfig, **tasks}


class WorldSettings:
    """Validated, immutable settings. Each is a keyword and an attribute.

    None selects a setting's default. A setting that would have no effect raises ValueError.
    """

    world_config: WorldConfig
    event_config: EventConfig
    task_config: TaskConfig

    def __init__(self, **settings: Any) -> None:
        classes = get_config_classes().values()
        known_keys = dict.fromkeys(key for item in classes for key in get_field_names(item))
        for key in settings:
            validate_choice("setting", key, known_keys)
        settings = {key: value for key, value in settings.items() if value is not None}
        if isinstance(settings.get("model"), os.PathLike):
            settings["model"] = os.fspath(settings["model"])
        for key in ("kp", "kd"):
            if isinstance(gain := settings.get(key), Real) and not isinstance(gain, bool):
                settings[key] = (gain,)
        if forward := BUILT_IN_FORWARD.get(str(settings.get("robot"))):
            settings.setdefault("forward", forward)
        world_config = parse_config(WorldConfig, settings)
        if "task" not in settings and not world_config.is_crawler:
            world_config = replace(world_config, task="velocity")
        validate_choice("task", world_config.task, TASKS)
        for key in MORPHOLOGY_SETTINGS:
            if key in settings and not TASKS[world_config.task].starts_standing:
                raise ValueError(
                    f"Setting {key} has no effect on task {world_config.task!r}. Remove it."
                )
        vars(self).update(
            world_config=world_config,
            event_config=parse_config(EventConfig, settings),
            task_config=parse_config(TASKS[world_config.task].config_class, settings),
        )
        for key in sorted(settings.keys() - self.to_dict().keys()):
            is_event_key = key in get_field_names(EventConfig)
            context = "with a control_period" if is_event_key else f"on task {self.task!r}"
            raise ValueError(f"Setting {key} has no effect {context}. Remove it.")

    @property
    def defaults_profile(self) -> str:
        """The name under which learners look up their defaults for this kind of step."""
        step_kind = "fixed-period" if self.control_period else "event"
        return TASKS[self.task].defaults_profile or step_kind

    @property
    def robot_path(self) -> Path | None:
        """The file of the robot, or None for the built-in crawler. It may be downloaded first."""
        return None if self.world_config.is_crawler else get_robot_path(self.world_config)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that apply and are not None, as values that TOML can hold."""
        configs: list[Any] = [self.world_config, self.task_config]
        if not (self.control_period or TASKS[self.task].has_fixed_period):
            configs.append(self.event_config)
        values = {key: getattr(item, key) for item in configs for key in get_field_names(item)}
        return {
            key: list(value) if isinstance(value, tuple) else copy.copy(value)
            for key, value in values.items()
            if value is not None
        }

    def __getattr__(self, name: str) -> Any:
        for config in vars(self).values():
            if name in get_field_names(config):
                return getattr(config, name)
        raise AttributeError(f"WorldSettings has no setting {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"Cannot set {name!r}: WorldSettings is immutable.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WorldSettings) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.world_config, self.event_config))

    def __repr__(self) -> str:
        keywords = ", ".join(f"{key}={value!r}" for key, value in self.to_dict().items())
        return f"WorldSettings({keywords})"
