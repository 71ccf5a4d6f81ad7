"""The mapping from flat settings to the typed configs of an agent and its components."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from learning.config import get_field_defaults, get_field_types, parse_config, validate_choice
from learning.registry import AGENTS, COMPONENT_REGISTRIES, CommonConfig, Spec, get_setting_types

PLUGIN_HINT = ". If it is your own, name the module that registers it with --plugin"
# Each of these selects the fixed tiles for `replay`, unless `value` is given.
FIXED_TILE_SETTINGS = {
    "state_tiles",
    "value_tiles",
    "tile_dimensions",
    "edge_width",
    "forgetting",
    "whiten",
}


class AgentSettings:
    """The validated, immutable settings of one agent. Create them with `resolve_settings`.

    Each setting is an attribute. One that only other agents or components have is None.
    """

    _values: dict[str, Any]
    _unused: frozenset[str]

    def __init__(self, values: Mapping[str, Any], unused: frozenset[str] = frozenset()) -> None:
        vars(self).update(values, _values=dict(values), _unused=unused)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in get_setting_types():
            return None
        raise AttributeError(f"No agent or component declares the setting {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"Cannot assign to {name!r}: AgentSettings is immutable.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AgentSettings) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return f"AgentSettings({self.to_dict()})"

    def get_config[T](self, config_class: type[T]) -> T:
        """Return the settings that are fields of `config_class`, as an instance of it."""
        dataclass_type: type = config_class
        names = get_field_types(dataclass_type).keys() & self._values.keys()
        return config_class(**{name: self._values[name] for name in names})

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that apply, from which `resolve_settings` makes equal ones."""
        return {
            name: value
            for name, value in self._values.items()
            if value is not None and name not in self._unused
        }


class Selection(NamedTuple):
    """The agent and the components that flat settings select."""

    names: dict[str, str]
    """The selected name for "agent" and for each kind of component that it has."""
    specs: dict[str, Spec]
    defaults: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join(f"{kind} {name}" for kind, name in self.names.items())


def resolve_settings(settings: Mapping[str, Any], profile: str | None = None) -> AgentSettings:
    """Validate flat settings and fill in the defaults.

    Args:
        settings: Values by setting name. None selects the default.
        profile: The environment's `metadata["defaults_profile"]`, if it has one.

    Raises:
        ValueError: A setting is unknown, is invalid or would have no effect.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    selection = select_components(given, profile)
    for name in settings:
        if name not in selection.defaults:
            validate_choice("setting", name, get_setting_types())
    if foreign := [name for name in given if name not in selection.defaults]:
        raise ValueError(f"{', '.join(foreign)} would have no effect with {selection}")

    values = selection.defaults | given
    for config_class in (CommonConfig, *(spec.config_class for spec in selection.specs.values())):
        names = get_field_types(config_class)
        config: Any = parse_config(config_class, {name: values[name] for name in names})
        values |= {name: getattr(config, name) for name in names}

    unused = find_unused_settings(selection, values)
    if errors := [
        f"{name} would have no effect {unused[name]}" for name in given if name in unused
    ]:
        raise ValueError("; ".join(errors))
    return AgentSettings(values, frozenset(unused))


def select_components(settings: Mapping[str, Any], profile: str | None) -> Selection:
    """Look up the agent and its components, and merge their defaults."""
    name = validate_choice("agent", settings.get("agent", CommonConfig.agent), AGENTS, PLUGIN_HINT)
    agent = AGENTS[name]
    agent_defaults = get_field_defaults(agent.config_class)
    choices = {**agent_defaults, **agent.profiles.get(profile or "", {}), **settings}
    if name == "replay" and "value" not in settings and settings.keys() & FIXED_TILE_SETTINGS:
        choices["value"] = "halfspace-tiles"
    names, specs = {"agent": name}, {"agent": agent}
    for kind, registry in COMPONENT_REGISTRIES.items():
        if kind in agent_defaults:
            names[kind] = validate_choice(kind, choices[kind], registry, PLUGIN_HINT)
            specs[kind] = registry[names[kind]]
            _validate_update_mode(kind, names, agent.update_mode)

    # In order of increasing precedence.
    layers: list[Mapping[str, Any]] = [
        get_field_defaults(specs[kind].config_class)
        for kind in ("selection", "temperature", "agent", "value")
        if kind in specs
    ]
    layers += [spec.defaults for spec in specs.values()]
    defaults = get_field_defaults(CommonConfig) | agent_defaults
    for layer in layers:
        defaults |= layer
    overrides = [agent.component_defaults.get(name, {}) for name in names.values()]
    overrides += [spec.profiles.get(profile or "", {}) for spec in specs.values()]
    for layer in overrides:
        defaults |= {key: value for key, value in layer.items() if key in defaults}
    return Selection(names, specs, defaults | names)


def find_unused_settings(selection: Selection, values: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings that other settings disable, each with the reason.

    A config class reports them through an optional static method `find_unused(values)`. A setting
    stays in use if any other selected config has it as a field and does not report it, unless
    the agent reports a setting that only its components have.
    """
    unused: dict[str, str] = {}
    used: set[str] = set()
    disabled: dict[str, str] = {}
    for spec in selection.specs.values():
        find_unused = getattr(spec.config_class, "find_unused", None)
        reasons = find_unused(values) if find_unused else {}
        fields = get_field_types(spec.config_class)
        used |= fields.keys() - reasons.keys()
        for name, reason in reasons.items():
            (unused if name in fields else disabled)[name] = reason
    unused = {name: reason for name, reason in unused.items() if name not in used}
    return unused | {name: reason for name, reason in disabled.items() if name in values}


def _validate_update_mode(kind: str, names: Mapping[str, str], mode: str | None) -> None:
    registry = COMPONENT_REGISTRIES[kind]
    compatible = [name for name, spec in registry.items() if spec.update_mode in (None, mode)]
    if mode is not None and names[kind] not in compatible:
        required_mode = registry[names[kind]].update_mode
        agents = [name for name, spec in AGENTS.items() if spec.update_mode == required_mode]
        raise ValueError(
            f"{kind} {names[kind]} needs {required_mode} updates, which agent {names['agent']} "
            f"does not make: use {', '.join(agents)}, or a {kind} among {', '.join(compatible)}"
        )
