"""The evaluation protocol of the task `velocity`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from crawler.envs.gymnasium_env import get_world
from crawler.rollout import RobotEnv, Rollout, require_world
from crawler.tasks.velocity import VelocityTask

COMMANDS = np.array(
    [
        (0.8, 0.0, 0.0),
        (0.4, 0.0, 0.0),
        (-0.5, 0.0, 0.0),
        (0.0, 0.3, 0.0),
        (0.0, 0.0, 0.8),
        (0.5, 0.0, -0.5),
        (0.0, 0.0, 0.0),
    ]
)
"""vx and vy in m/s and the yaw rate in rad/s, on a full-size robot."""
COMMAND_SECONDS, SETTLING_SECONDS = 6.0, 1.0


class VelocityTrace(NamedTuple):
    """Arrays with one row per control step, up to a fall."""

    time: np.ndarray  # s, at the end of the step
    command: np.ndarray  # vx, vy and yaw rate
    velocity: np.ndarray  # their actual means over the step
    tilt: np.ndarray  # rad
    foot_load: np.ndarray  # N of mean normal force on the feet
    non_foot_load: np.ndarray  # N on the rest of the robot
    joint_speed: np.ndarray  # rad/s or m/s of the fastest joint
    touch: np.ndarray  # debounced bit of each foot


def get_velocity_task(env: Any) -> VelocityTask | None:
    """Return the task of a world or of a wrapped `CrawlerEnv` if it is `velocity`, else None."""
    world = get_world(env)
    return world.task if world and isinstance(world.task, VelocityTask) else None


def require_velocity_task(env: RobotEnv) -> VelocityTask:
    """Return the task of `env`, or raise ValueError unless it is `velocity`."""
    task = get_velocity_task(env)
    if task is None:
        name = require_world(env).settings.task
        raise ValueError(f"Expected a robot on task 'velocity' but got task {name!r}.")
    return task


def get_commands(task: VelocityTask) -> np.ndarray:
    """Return the protocol's commands for the task's robot, shape (7, 3)."""
    return COMMANDS * np.minimum(task.command_scale, 1.0) + 0.0


@contextmanager
def hold_command(task: VelocityTask, command: np.ndarray) -> Iterator[None]:
    """Set a command, and on exit restore the one that was held before, if any."""
    counters = task.state["counters"][0]
    previous = counters["held_command"].copy() if counters["is_command_held"] else None
    task.set_command(command)
    try:
        yield
    finally:
        task.set_command(previous)


def trace_velocity(rollout: Rollout, seconds: float) -> VelocityTrace:
    """Record the next `seconds` of `rollout`, in whole control steps, or until it falls."""
    world, task = rollout.world, require_velocity_task(rollout.env)
    data, period, dofs = world.data, task.gait.control_period, world.indices.dof_address
    measurements, rows = [], []

    def sample_control_steps() -> Iterator[float]:
        for _ in range(max(1, round(seconds / period))):
            yield data.time + period
            measurements.append(task.buffers.measurement.tobytes())
            rows.append((data.time, data.qvel[dofs], world.touch_bits))
            if rollout.fallen:
                return

    rollout.run(sample_control_steps())
    records = np.frombuffer(b"".join(measurements), task.buffers.measurement.dtype)
    time, joint_velocity, touch = map(np.array, zip(*rows, strict=True))
    names = ("command", "velocity", "tilt", "foot_load", "non_foot_load")
    return VelocityTrace(
        time=time,
        joint_speed=np.abs(joint_velocity).max(axis=1),
        touch=touch,
        **{name: records[name] for name in names},
    )


def measure_tracking(
    task: VelocityTask,
    create_rollouts: Callable[[], Iterator[Rollout]],
    seconds: float = COMMAND_SECONDS,
    on_trace: Callable[[VelocityTrace], object] | None = None,
) -> dict[str, Any]:
    """Hold each command for `seconds` from each start, and return the errors and the posture.

    Args:
        create_rollouts: Yields a new rollout for each start.
        on_trace: Receives the trace of each command's first start.
    """
    shortest = SETTLING_SECONDS + 2 * task.gait.control_period
    if seconds < shortest:
        raise ValueError(
            f"Expected seconds of at least {shortest:g}, since the first second of each command "
            f"is not measured, but got {seconds:g}."
        )
    commands, traces, means, fall_count = get_commands(task), [], [], 0
    standing_speed = 0.0
    for command in commands:
        with hold_command(task, command):
            for start, rollout in enumerate(create_rollouts()):
                traces.append(trace := trace_velocity(rollout, seconds))
                if on_trace and start == 0:
                    on_trace(trace)
                is_settled = trace.time > SETTLING_SECONDS + task.gait.control_period / 2
                fall_count += rollout.fallen
                means.append(np.zeros(3) if rollout.fallen else trace.velocity[is_settled].mean(0))
                if not command.any():
                    speeds = trace.joint_speed[is_settled | rollout.fallen]
                    standing_speed = max(standing_speed, float(speeds.max()))
    velocities = np.reshape(means, (len(commands), -1, 3))
    errors = velocities - commands[:, None]
    combined = VelocityTrace(*map(np.concatenate, zip(*traces, strict=True)))
    total_load = combined.non_foot_load.sum() + combined.foot_load.sum()
    return {
        "linear_error": float(np.linalg.norm(errors[..., :2], axis=2).mean()),
        "yaw_error": float(np.abs(errors[..., 2]).mean()),
        "speed": float(velocities[0, :, 0].mean()),
        "falls": fall_count,
        "episodes": len(traces),
        "non_foot_load": float(combined.non_foot_load.sum() / total_load) if total_load else 0.0,
        "tilt_degrees": float(np.degrees(combined.tilt.mean())),
        "standing_joint_speed": standing_speed,
        "commands": commands.tolist(),
        "velocities": velocities.mean(axis=1).tolist(),
    }
