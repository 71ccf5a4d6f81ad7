"""Warn before a run starts if flat selection will make it very long."""

import math
import time

import numpy as np

from learning import Agent, Flat, Tiling

WARNING_THRESHOLD_SECONDS = 3600
SUGGESTED_SECONDS = 600
MIN_ACTION_COUNT = 10_000


def get_flat_cost_warning(agent: Agent, decisions: int) -> str | None:
    """Return the expected duration and a number of levels that shortens it, if it is long."""
    sampler = getattr(agent, "sampler", None)
    if not isinstance(sampler, Flat) or sampler.action_count < MIN_ACTION_COUNT:
        return None
    draw_count = decisions * getattr(agent, "draws_per_decision", 1)
    seconds_per_action = draw_count * _time_one_action(len(sampler.tiles))
    if seconds_per_action * sampler.action_count < WARNING_THRESHOLD_SECONDS:
        return None
    joint_count = len(sampler.tiles.levels)
    levels = max(2, math.floor((SUGGESTED_SECONDS / seconds_per_action) ** (1 / joint_count)))
    return (
        f"flat selection over {sampler.action_count:,} actions will take about "
        f"{_format_duration(seconds_per_action * sampler.action_count)}. With --levels {levels} "
        f"({levels**joint_count:,} actions) it takes about "
        f"{_format_duration(seconds_per_action * levels**joint_count)}; or use --selection gibbs."
    )


def _time_one_action(tile_count: int) -> float:
    rng, draw_count = np.random.default_rng(0), 10
    sampler = Flat(Tiling.random([10] * 5, tile_count, rng))
    weights = rng.normal(size=tile_count)
    sampler.sample(weights, 1.0)  # compiles the kernel
    start = time.perf_counter()
    sampler.sample(weights, 1.0, draw_count)
    return (time.perf_counter() - start) / (draw_count * sampler.action_count)


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
