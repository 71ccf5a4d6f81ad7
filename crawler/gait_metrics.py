"""Record a gait at every physics step, and compute its metrics."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crawler.jit import bind_kernel
from crawler.physics.accumulators import measure_contact_loads
from crawler.rollout import Policy, RobotEnv, Rollout
from crawler.world import World


class Trace(NamedTuple):
    """Arrays with one row per physics step."""

    time: np.ndarray  # s
    distance: np.ndarray  # m along +x
    angles: np.ndarray  # rad, or m for a slide joint
    torques: np.ndarray  # N·m or N at the joint, after every force limit
    touch: np.ndarray  # debounced bits
    touch_forces: np.ndarray  # N
    power: np.ndarray  # W of positive servo work
    leg_load: np.ndarray  # N of normal force on all geoms but the base's
    slip: np.ndarray  # m/s at which those geoms slide, weighted by load
    belly_load: np.ndarray  # N of normal force on the base


def record_trace(env: RobotEnv, policy: Policy, seconds: float, seed: int = 0) -> Trace:
    """Record a new rollout for `seconds`, or until it falls."""
    return trace_rollout(Rollout(env, policy, seed), seconds)


def trace_rollout(rollout: Rollout, seconds: float) -> Trace:
    """Record the next `seconds` of `rollout`, or until it falls."""
    world = rollout.world
    data, indices, timestep = world.data, world.indices, world.model.opt.timestep
    measure_loads = bind_kernel(
        measure_contact_loads, (world.buffers, world.buffers.geoms.copy()), ()
    )
    speed_scale = world.buffers.servos["effort_share"] / indices.gear
    foot_forces, rows = world.buffers.foot_forces, []
    has_touch_sensors = world.robot.morphology is None

    def sample_physics_steps() -> Iterator[float]:
        for _ in range(max(1, round(seconds / timestep))):
            yield data.time + timestep
            torques = data.qfrc_actuator[indices.dof_address]
            leg_load, weighted_slip, base_load = measure_loads()
            rows.append(
                (
                    data.time,
                    world.distance,
                    data.qpos[indices.qpos_address],
                    torques,
                    world.touch_bits,
                    data.sensordata[indices.touch_address]
                    if has_touch_sensors
                    else foot_forces.copy(),
                    np.maximum(torques * data.actuator_velocity * speed_scale, 0).sum(),
                    leg_load,
                    weighted_slip / leg_load if leg_load else 0.0,
                    base_load,
                )
            )
            if rollout.fallen:
                return

    rollout.run(sample_physics_steps())
    return Trace(*map(np.array, zip(*rows, strict=True)))


def compute_gait_metrics(world: World, traces: Sequence[Trace]) -> dict[str, float | None]:
    """Return the gait metrics of all `traces` together.

    `foot_slip` is in m/s. `airborne` and `on_belly` are shares of time. `cost_of_transport` is
    positive work over weight times distance, or None unless the distance is positive.
    """
    combined = Trace(*map(np.concatenate, zip(*traces, strict=True)))
    weight_distance = world.weight * sum(trace.distance[-1] for trace in traces)
    work = combined.power.sum() * world.model.opt.timestep
    leg_load = combined.leg_load
    return {
        "foot_slip": float(np.average(combined.slip, weights=leg_load)) if leg_load.any() else 0.0,
        "airborne": float(np.mean(leg_load + combined.belly_load == 0)),
        "on_belly": float(np.mean(combined.belly_load > 0)),
        "cost_of_transport": float(work / weight_distance) if weight_distance > 0 else None,
    }


def format_trace_csv(world: World, trace: Trace) -> str:
    """Return CSV text with time, distance, servo angles and torques, and touch bits and forces."""
    servo_names, foot_names = world.indices.servo_names, world.indices.touch_names
    if morphology := world.robot.morphology:
        foot_names = [leg.name for leg in morphology.legs]
    groups = [
        ("angle", servo_names, trace.angles),
        ("torque", servo_names, trace.torques),
        ("touch", foot_names, trace.touch),
        ("force", foot_names, trace.touch_forces),
    ]
    # The prefix also keeps a spreadsheet from reading a name in the robot file as a formula.
    columns = [f"{prefix}_{name}" for prefix, names, _ in groups for name in names]
    table = np.column_stack([trace.time, trace.distance, *(values for *_, values in groups)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(["time", "distance", *columns])
    np.savetxt(text, table, "%.8g", ",")
    return text.getvalue()
