"""Migration of settings and arrays from checkpoint format 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learning.settings import find_unused_settings, select_components
from learning.state import State

BUFFER_KEYS = ("inputs", "actions", "rewards", "durations", "outcomes")
# The defaults that format 1 stored even where they had no effect.
FORMAT_1_DEFAULTS = {
    "bptt_steps": (4, 8),
    "floor_boost": (1.0, 2.5),
    "half_life": (30_000,),
    "reliability_sets_rate": (False,),
    "reward_scale": (1.0,),
    "sweeps": (3, 40),
}
FORMAT_1_RELIABILITY_SETTINGS = {
    *("eta", "reliability_discount", "reliability_floor", "floor_boost"),
    *("reliability_sets_rate", "half_life"),
}


def migrate_settings(settings: Mapping[str, Any], defaults_only: bool) -> dict[str, Any]:
    """Convert flat settings that format 1 wrote. Keys that are not an agent's pass through.

    Args:
        settings: A checkpoint's settings, or the contents of a `config.toml`.
        defaults_only: For a file that a user may have written or edited. Drop an ignored setting
            only if it has the default value, so that `resolve_settings` refuses the others.
    """
    migrated = dict(settings)
    # Only a complete format-1 config has both of these fixed-tile settings.
    is_stored = not defaults_only or {"edge_width", "whiten"} <= migrated.keys()
    if is_stored and migrated.get("agent") == "replay":
        migrated.setdefault("value", "halfspace-tiles")
    # A config of format 2 with all of these also has floor_rule.
    if migrated.keys() >= FORMAT_1_RELIABILITY_SETTINGS and migrated["reliability_floor"]:
        migrated.setdefault("floor_rule", "clip")
    try:
        selection = select_components(migrated, profile=None)
        unused = find_unused_settings(selection, selection.defaults | migrated)
    except ValueError, TypeError:
        return migrated  # resolve_settings reports the unknown component or the invalid value
    for name, defaults in FORMAT_1_DEFAULTS.items():
        is_ignored = name in unused or name not in selection.defaults
        if name in migrated and is_ignored and (not defaults_only or migrated[name] in defaults):
            del migrated[name]
    return migrated


def migrate_arrays(arrays: State, settings: Mapping[str, Any]) -> State:
    """Convert the `agent.*` arrays of format 1. Other arrays pass through."""
    entry_count = len(arrays["agent.observations.entries"])
    migrated = arrays | {
        "agent.td_error": np.array(0.0),
        "agent.entropy": np.array(0.0),
        # A stored agent keeps the observation ranges that it learned with.
        "agent.observations.tracked": np.zeros(entry_count, bool),
        "agent.observations.minimum": np.full(entry_count, np.inf),
        "agent.observations.maximum": np.full(entry_count, -np.inf),
        "agent.observations.tracked_count": np.array(0),
    }
    if "reliability_floor" in settings and "agent.thermostat.mean" in arrays:
        migrated["agent.thermostat.mean_square"] = arrays["agent.thermostat.mean"]
    if settings.get("value") == "table":  # its last column was always zero
        migrated["agent.value.table"] = arrays["agent.value.table"][:, :-1]
    if settings.get("agent") == "replay":  # the buffer was stored at its full capacity
        migrated["agent.reward_rate_std"] = np.array(0.0)
        for key in BUFFER_KEYS:
            rows = arrays[f"agent.memory.{key}"]
            migrated[f"agent.memory.{key}"] = rows[: int(arrays["agent.memory.count"])]
    return migrated
