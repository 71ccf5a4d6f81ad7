"""Turn the config classes into groups of flags for `crawler train`."""

import re
import statistics
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, fields, make_dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import tyro

from experiments.cli.arguments import KeyValuePairs
from experiments.training.config import get_config_groups
from experiments.training.settings_reference import (
    format_value,
    get_default,
    get_field_descriptions,
)
from learning.registry import get_default_overrides

COMMON_SETTINGS = ("agent", "robot", "model", "task", "env", "decisions", "seed")

_get_type_hints = cache(get_type_hints)


def create_flags_class(arguments: list[str], other_flags: Collection[str]) -> type:
    """Return a dataclass with a nested one per group, in which a flag that is not typed is None.

    Args:
        arguments: The command line. To start quickly, the class has only the flags that it uses,
            unless it needs help or a suggestion for a misspelled flag.
        other_flags: The names of the command's flags that are not settings.
    """
    owners: dict[str, dict[str, type]] = defaultdict(dict)
    for title, config_class in get_config_groups().items():
        for field in fields(config_class):
            owners[field.name][title] = config_class
    names = dict.fromkeys([*COMMON_SETTINGS, *owners])
    matches = [re.match(r"--(?:no-)?([\w-]+)|-h$", argument) for argument in arguments]
    typed_names = {(match[1] or "help").replace("-", "_") for match in matches if match}
    with_help = not typed_names <= {*names, *other_flags}
    groups: dict[str, list] = defaultdict(list)
    for name in names if with_help else typed_names & names.keys():
        title, config_class = next(iter(owners[name].items()))
        description, hint = _describe_setting(name, owners[name]) if with_help else ("", "")
        argument = tyro.conf.arg(help=description, help_behavior_hint=hint, prefix_name=False)
        flag_type = _get_flag_type(config_class, name) | None
        flag = Annotated[flag_type, argument, tyro.conf.DisallowNone]  # type: ignore[valid-type]
        if name in COMMON_SETTINGS:
            title = "common"
        elif len(owners[name]) > 1:
            title = title.partition(" ")[0]  # "agent", for what several agents share
        groups[title].append((name, flag, None))
    common = groups.pop("common", [])
    nested = [
        (f"group{index}", Annotated[make_dataclass(title, flags), tyro.conf.arg(name=title)])
        for index, (title, flags) in enumerate(groups.items())
    ]
    return make_dataclass("Flags", [*common, *nested], kw_only=True)


def get_typed_settings(flags: Any) -> dict[str, Any]:
    """Return the flat settings that the command line gave."""
    settings: dict[str, Any] = {}
    for name, value in asdict(flags).items():
        settings |= {name: value} if name in COMMON_SETTINGS else value
    return {name: value for name, value in settings.items() if value is not None}


def _get_flag_type(config_class: type, name: str) -> Any:
    annotation = _get_type_hints(config_class)[name]
    is_dict = any(get_origin(member) is dict for member in (annotation, *get_args(annotation)))
    return KeyValuePairs if is_dict else annotation


def _describe_setting(name: str, owners: dict[str, type]) -> tuple[str, str]:
    """Return the description, and the most common default followed by its exceptions."""
    defaults = {
        title.partition(" ")[2]: format_value(get_default(field))
        for title, config_class in owners.items()
        for field in fields(config_class)
        if field.name == name
    }
    usual = statistics.mode(defaults.values())
    for title, overrides in get_default_overrides().items():
        if name in overrides:
            defaults[title] = format_value(overrides[name])
    exceptions = defaultdict(list)
    for title, default in defaults.items():
        if default != usual:
            exceptions[default or "off"].append(title)
    hints = [f"{default} for {', '.join(titles)}" for default, titles in exceptions.items()]
    hint = "; ".join(filter(None, [usual, *hints]))
    descriptions = (get_field_descriptions(owner).get(name) for owner in owners.values())
    return statistics.mode(descriptions) or "", f"(default: {hint})" if hint else ""
