"""Convert the run-level parts of format 1. `learning.migrations` converts the agent's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learning.migrations import migrate_settings

V1_COLUMNS = ("decisions", "sim_seconds", "mean_reward", "speed", "temperature", "mean_return")
V1_START_HEADING_DEGREES = 60.0


def migrate_run_settings(
    settings: Mapping[str, Any], header: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Remove the keys that format 1 stored but ignored, and add those that it implied.

    Args:
        settings: Flat settings from a config file or a checkpoint.
        header: The header of the run that they belong to, if any. Without one the format is
            unknown, so a key is removed only if it has format 1's default value.
    """
    is_v1_run = header is not None and header["format_version"] == 1
    migrated = migrate_settings(settings, defaults_only=not is_v1_run)
    has_default_heading = migrated.get("start_heading_degrees") == V1_START_HEADING_DEGREES
    if migrated.get("task") == "guided" and (is_v1_run or has_default_heading):
        migrated.pop("start_heading_degrees", None)
    if header and header.get("own_reward"):
        migrated.setdefault("custom_reward", "unnamed")
    return migrated


def migrate_trainer_state(state: Mapping[str, np.ndarray], decisions: int) -> dict[str, np.ndarray]:
    """Name the positional metrics of format 1, for an agent that has made `decisions` steps."""
    migrated = dict(state)
    rows = migrated.pop("rows").reshape(-1, len(V1_COLUMNS))
    episode_count, sim_seconds, episode_return, *row_totals = migrated.pop("totals").tolist()
    reward, duration, temperature, temperature_count, returns, return_count = row_totals
    step_count = decisions - (int(rows[-1, 0]) if len(rows) else 0)
    values = {
        "first_decision": 0,
        "episode_count": int(episode_count),
        "episode_return": episode_return,
        "in_episode": bool(migrated.get("in_episode", False)),
        "metrics.sim_seconds": sim_seconds,
        "metrics.total.mean_reward": (reward, step_count),
        "metrics.total.duration": (duration, step_count),
        "metrics.total.temperature": (temperature, temperature_count),
        "metrics.total.mean_return": (returns, return_count),
        **{f"metrics.column.{name}": rows[:, index] for index, name in enumerate(V1_COLUMNS)},
    }
    return migrated | {name: np.asarray(value) for name, value in values.items()}
