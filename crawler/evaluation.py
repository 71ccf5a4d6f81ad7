"""The evaluation protocol behind every reported speed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from crawler.gait_metrics import Trace, compute_gait_metrics, trace_rollout
from crawler.rollout import Policy, RobotEnv, Rollout, require_world
from crawler.velocity_evaluation import (
    COMMAND_SECONDS,
    VelocityTrace,
    get_commands,
    get_velocity_task,
    hold_command,
    measure_tracking,
)

STARTS = 5
SECONDS = 20.0
MAX_SECONDS = 3600
FIRST_SEED = 900_000

PolicyFactory = Callable[[int], Policy]
"""Creates a policy in its initial state from a seed."""


def create_rollouts(env: RobotEnv, create_policy: PolicyFactory) -> Iterator[Rollout]:
    """Yield the protocol's perturbed starts, which are the same for every method."""
    for seed in range(FIRST_SEED, FIRST_SEED + STARTS):
        yield Rollout(env, create_policy(seed), seed)


def measure_outcome(
    env: RobotEnv, create_policy: PolicyFactory, seconds: float | None = None
) -> dict[str, Any]:
    """Return `speed` in m/s along world +x, and the number of starts that end in `falls`.

    On the task `velocity`, return the result of `measure_tracking`, which includes both keys.

    Args:
        seconds: Simulated seconds for each start. None: 20, or 6 on `velocity`.
    """
    seconds = _resolve_seconds(env, seconds)
    if not 0 < seconds < np.inf:
        raise ValueError(f"Expected finite seconds > 0 but got {seconds}.")
    if task := get_velocity_task(env):
        return measure_tracking(task, partial(create_rollouts, env, create_policy), seconds)
    distances, fall_count = [], 0
    for rollout in create_rollouts(env, create_policy):
        rollout.run_until(seconds)
        distances.append(rollout.world.distance)
        fall_count += rollout.fallen
    return {"speed": float(np.mean(distances) / seconds), "falls": fall_count}


def measure_speed(
    env: RobotEnv, create_policy: PolicyFactory, seconds: float | None = None
) -> float:
    """Return the mean speed in m/s along world +x. The clock continues after a fall."""
    return measure_outcome(env, create_policy, seconds)["speed"]


def evaluate_robot(
    env: RobotEnv,
    create_policy: PolicyFactory,
    seconds: float | None = None,
    on_trace: Callable[[Trace], object] | None = None,
    on_velocity_trace: Callable[[VelocityTrace], object] | None = None,
) -> dict[str, Any]:
    """Return the speed, the distance, the falls and the gait metrics.

    On the task `velocity`, add the result of `measure_tracking`. The distance and the gait
    metrics are then those of the first command.

    Args:
        seconds: Simulated seconds for each start. None: 20, or 6 on `velocity`.
        on_trace: Receives the trace of the first start.
        on_velocity_trace: Receives the trace of each command's first start.
    """
    seconds = _resolve_seconds(env, seconds)
    if not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"Expected seconds above 0 and at most {MAX_SECONDS} but got {seconds}.")
    task = get_velocity_task(env)
    if task is None:
        return _measure_gait(env, create_policy, seconds, on_trace)
    rollouts = partial(create_rollouts, env, create_policy)
    tracking = measure_tracking(task, rollouts, seconds, on_velocity_trace)
    with hold_command(task, get_commands(task)[0]):
        gait = _measure_gait(env, create_policy, seconds, on_trace)
    return tracking | {name: value for name, value in gait.items() if name not in tracking}


def _resolve_seconds(env: RobotEnv, seconds: float | None) -> float:
    if seconds is not None:
        return seconds
    return COMMAND_SECONDS if get_velocity_task(env) else SECONDS


def _measure_gait(
    env: RobotEnv,
    create_policy: PolicyFactory,
    seconds: float,
    on_trace: Callable[[Trace], object] | None,
) -> dict[str, Any]:
    traces, fall_count = [], 0
    for rollout in create_rollouts(env, create_policy):
        traces.append(trace_rollout(rollout, seconds))
        fall_count += rollout.fallen
    if on_trace:
        on_trace(traces[0])
    distance = float(np.mean([trace.distance[-1] for trace in traces]))
    return {
        "speed": distance / seconds,
        "distance": distance,
        "seconds": seconds,
        "falls": fall_count,
        **compute_gait_metrics(require_world(env), traces),
    }
