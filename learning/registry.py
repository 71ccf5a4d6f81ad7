"""Registries of agents and of their components: value functions, temperatures and samplers."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from learning.config import Seed, config_dataclass, get_field_types

type Defaults = Mapping[str, Any]
type UpdateMode = Literal["online", "batch"]

ROBOT_PROFILES = ("event", "fixed-period")
REPEATED_PROFILE = "repeated"  # an environment with action repeat, other than a robot


@config_dataclass
class CommonConfig:
    """Settings of every agent."""

    agent: str = "replay"
    """The algorithm: replay, sarsa, q-learning, actor-critic, gibbs-actor-critic, elman-q,
    tabular-q, random, or one that a plugin registers."""
    seed: Seed = 0
    """The seed of all random number generators."""


class Spec(NamedTuple):
    """A registered agent or component."""

    build: Callable[..., Any]
    config_class: type
    """A dataclass with a field for each setting that it reads."""
    defaults: Defaults
    """The keyword defaults of its registration, which take precedence over config classes."""
    profiles: Mapping[str, Defaults]
    """Defaults by `env.metadata["defaults_profile"]`."""
    update_mode: UpdateMode | None
    """Whether it learns from single steps or from replayed batches. None matches both."""
    component_defaults: Mapping[str, Defaults] = {}
    """Of an agent: the defaults that differ when it uses the component of that name."""


AGENTS: dict[str, Spec] = {}
VALUES: dict[str, Spec] = {}
TEMPERATURES: dict[str, Spec] = {}
SAMPLERS: dict[str, Spec] = {}
# An agent has a component if its config has the setting that selects it.
COMPONENT_REGISTRIES = {"selection": SAMPLERS, "temperature": TEMPERATURES, "value": VALUES}


def register_agent(
    name: str,
    build: Callable[..., Any],
    config: type | None = None,
    *,
    profiles: Mapping[str, Defaults] | None = None,
    component_defaults: Mapping[str, Defaults] | None = None,
    update_mode: UpdateMode | None = None,
    **defaults: Any,
) -> None:
    """Make an agent available as `agent=name`.

    Args:
        name: The value of the `agent` setting.
        build: Takes a `Context` and returns an `Agent`, as a subclass of `Agent` does.
        config: A dataclass with a field, and a default, for each setting that the agent reads.
        profiles: Defaults that differ by `env.metadata["defaults_profile"]`.
        component_defaults: Defaults that differ with a component, by the component's name.
        update_mode: Accept only components that learn in this way.
        **defaults: Further settings with their defaults. A name that nothing else has declares
            a new setting, with the type of its default.
    """
    config_class = _create_config_class(name, config, defaults)
    AGENTS[name] = Spec(
        build, config_class, defaults, profiles or {}, update_mode, component_defaults or {}
    )


def register_value(
    name: str,
    build: Callable[..., Any],
    config: type | None = None,
    *,
    profiles: Mapping[str, Defaults] | None = None,
    update_mode: UpdateMode = "online",
    **defaults: Any,
) -> None:
    """Make a value function available as `value=name`.

    `build` takes a `Context`. It returns a `Value`, or with `update_mode="batch"` a `BatchValue`
    for `replay`. The other arguments are those of `register_agent`.
    """
    config_class = _create_config_class(name, config, defaults)
    VALUES[name] = Spec(build, config_class, defaults, profiles or {}, update_mode)


def register_temperature(
    name: str,
    build: Callable[..., Any],
    config: type | None = None,
    *,
    profiles: Mapping[str, Defaults] | None = None,
    update_mode: UpdateMode | None = None,
    **defaults: Any,
) -> None:
    """Make a temperature controller available as `temperature=name`.

    `build` takes a `Context` and the value function, and returns a `Temperature`. The other
    arguments are those of `register_agent`.
    """
    config_class = _create_config_class(name, config, defaults)
    TEMPERATURES[name] = Spec(build, config_class, defaults, profiles or {}, update_mode)


def register_sampler(
    name: str, build: Callable[..., Any], config: type | None = None, **defaults: Any
) -> None:
    """Make a sampler available as `selection=name`.

    `build` takes a `Context` and the action `Tiling`, and returns a `Sampler`. The other
    arguments are those of `register_agent`.
    """
    SAMPLERS[name] = Spec(build, _create_config_class(name, config, defaults), defaults, {}, None)


def get_config_classes() -> dict[str, type]:
    """Return every config class by group title, such as "agent replay" or "value tiles"."""
    return {"common": CommonConfig} | {title: spec.config_class for title, spec in _iterate_specs()}


def get_setting_types() -> dict[str, Any]:
    """Return the annotation of every registered setting, from the first class that has it."""
    types: dict[str, Any] = {}
    for config_class in get_config_classes().values():
        types = get_field_types(config_class) | types
    return types


def get_default_overrides() -> dict[str, dict[str, Any]]:
    """Return the defaults that differ from the config classes, by where they apply."""
    overrides = {}
    for title, spec in _iterate_specs():
        name = title.removeprefix("agent ")
        for component, defaults in spec.component_defaults.items():
            overrides[f"{name} with {component}"] = dict(defaults)
        for profile, defaults in spec.profiles.items():
            overrides[f"{name} on {profile} steps"] = dict(defaults)
    return overrides


def _iterate_specs() -> Iterator[tuple[str, Spec]]:
    for kind, registry in {"agent": AGENTS, **COMPONENT_REGISTRIES}.items():
        for name, spec in registry.items():
            yield f"{kind} {name}", spec


@config_dataclass
class _EmptyConfig:
    """No settings."""


def _create_config_class(name: str, config: type | None, defaults: Defaults) -> type:
    """Return `config`, extended with a field for each keyword default."""
    base: Any = config or _EmptyConfig
    if not (isinstance(base, type) and dataclasses.is_dataclass(base)):
        raise ValueError(f"Expected the config of {name!r} to be a dataclass but got {base!r}.")
    for field in dataclasses.fields(base):
        has_default = field.default is not dataclasses.MISSING or callable(field.default_factory)
        if not has_default and field.name not in defaults:
            raise ValueError(f"The setting {field.name!r} of {name!r} has no default.")
    if not defaults:
        return base
    known_types = get_setting_types() | get_field_types(base)
    fields = [
        (key, known_types.get(key) or _infer_type(key, default), default)
        for key, default in defaults.items()
    ]
    is_frozen = base.__dataclass_params__.frozen  # type: ignore[attr-defined]
    return dataclasses.make_dataclass(
        "Config", fields, bases=(base,), frozen=is_frozen, kw_only=True
    )


def _infer_type(name: str, default: Any) -> type:
    if type(default) not in (bool, int, float, str):
        raise ValueError(
            f"Expected the default of the new setting {name!r} to be a bool, int, float or str "
            f"but got {default!r}. Declare other types in a config dataclass."
        )
    return type(default)
