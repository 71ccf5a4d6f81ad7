"""The arrays that the compiled step loop reads and writes."""

import ctypes
import math
from typing import NamedTuple

import mujoco
import numpy as np

from crawler.config import EventConfig, WorldConfig
from crawler.errors import ModelError
from crawler.physics.mujoco_calls import ERROR_BUFFER_BYTES
from crawler.robot.indices import Robot

EARTH_GRAVITY = 9.81


def create_dtype(integers: str = "", floats: str = "", **vector_sizes: int) -> np.dtype:
    """Return a record dtype from space-separated int64 and float64 fields, and float64 vectors."""
    fields: list[tuple] = [(name, "i8") for name in integers.split()]
    fields += [(name, "f8") for name in floats.split()]
    return np.dtype(fields + [(name, "f8", size) for name, size in vector_sizes.items()])


# Positions and speeds are in actuator length, which is the joint coordinate times the gear.
SERVO_DTYPE = create_dtype(
    "qpos dof activation",
    "gear low span control_gain control_offset effort_share tolerance stall_speed",
)
FOOT_DTYPE = create_dtype("sensor pressed bit pending_steps")  # stored in checkpoints
GEOM_DTYPE = create_dtype("body is_robot is_base foot", "load slip")
STEP_PARAMETERS_DTYPE = create_dtype(
    "model data base base_qpos base_dof has_free_joint tracks_contacts",
    "control_period settle_seconds max_decision_seconds delay_seconds "
    "debounce_seconds touch_on touch_off weight",
    up_axis=3,
    forward_axis=3,
    home_quaternion=4,
)
STEP_STATE_DTYPE = create_dtype(
    "step_count settled_count",
    "hold_seconds duration start_x distance work squared_torque action_change",
    contact_force=6,
)


class StepBuffers(NamedTuple):
    """Views of MjData's arrays, followed by the arrays that the step loop owns."""

    qpos: np.ndarray
    qvel: np.ndarray
    ctrl: np.ndarray
    act: np.ndarray
    actuator_velocity: np.ndarray
    qfrc_actuator: np.ndarray
    sensordata: np.ndarray
    cvel: np.ndarray
    warning_counts: np.ndarray
    base_rotation: np.ndarray
    center_of_mass: np.ndarray
    contacts: np.ndarray
    contact_count: np.ndarray
    servos: np.ndarray
    feet: np.ndarray
    foot_forces: np.ndarray
    geoms: np.ndarray
    parameters: np.ndarray
    state: np.ndarray
    error_buffer: np.ndarray


def create_buffers(
    robot: Robot,
    data: mujoco.MjData,
    world_config: WorldConfig,
    event_config: EventConfig,
    control_period: float | None,
) -> StepBuffers:
    """Create the buffers for `data`, with unset thresholds scaled to the robot."""
    model, indices = robot.model, robot.indices
    pendulum_seconds = math.sqrt(robot.reach / EARTH_GRAVITY)
    settle_seconds = event_config.settle_seconds or pendulum_seconds / 15
    delay_seconds = indices.delay.max()
    touch_on, touch_off = _get_touch_thresholds(robot, world_config)
    parameters = create_records(
        STEP_PARAMETERS_DTYPE,
        1,
        model=model._address,
        data=data._address,
        base=indices.base,
        base_qpos=indices.base_qpos,
        base_dof=indices.base_dof,
        has_free_joint=indices.has_free_joint,
        control_period=control_period or 0.0,
        settle_seconds=settle_seconds,
        max_decision_seconds=(
            event_config.max_decision_seconds or 3.3 * pendulum_seconds + delay_seconds
        ),
        delay_seconds=delay_seconds,
        debounce_seconds=world_config.debounce_seconds or pendulum_seconds / 5,
        touch_on=touch_on,
        touch_off=touch_off,
        weight=indices.mass * EARTH_GRAVITY,
        up_axis=robot.home_rotation[2],
        forward_axis=robot.home_rotation[0],
        home_quaternion=model.body_quat[indices.base],
    )
    if event_config.stall_speed:
        stall_speed = event_config.stall_speed * indices.span
    else:
        # A slow or heavily loaded servo would otherwise count as stalled while it moves.
        stall_speed = np.minimum(
            0.03 / pendulum_seconds * indices.working_span,
            np.minimum(0.05 * indices.max_speed, 0.25 * indices.max_acceleration * settle_seconds),
        )
    servos = create_records(
        SERVO_DTYPE,
        len(indices.low),
        qpos=indices.qpos_address,
        dof=indices.dof_address,
        activation=indices.activation_address,
        gear=indices.gear,
        low=indices.low,
        span=indices.span,
        control_gain=indices.control_gain,
        control_offset=indices.control_offset,
        # Servos on one joint share its torque.
        effort_share=1 / np.bincount(indices.dof_address)[indices.dof_address],
        tolerance=event_config.settle_tolerance * indices.working_span,
        stall_speed=stall_speed,
    )
    geoms = create_records(
        GEOM_DTYPE,
        model.ngeom,
        body=model.geom_bodyid,
        is_robot=model.body_rootid[model.geom_bodyid] == indices.base,
        is_base=model.body_weldid[model.geom_bodyid] == indices.base,
        foot=-1,
    )
    feet = create_records(FOOT_DTYPE, len(indices.touch_address), sensor=indices.touch_address)
    if robot.morphology:
        # The feet are the morphology's, and their forces come from contacts and not from sensors.
        feet = create_records(FOOT_DTYPE, len(robot.morphology.legs), sensor=-1)
        for index, leg in enumerate(robot.morphology.legs):
            geoms["foot"][leg.geoms] = index
    contacts, contact_count = _create_contact_views(model, data)
    return StepBuffers(
        data.qpos,
        data.qvel,
        data.ctrl,
        data.act,
        data.actuator_velocity,
        data.qfrc_actuator,
        data.sensordata,
        data.cvel,
        data.warning.number,
        data.xmat[indices.base],
        data.subtree_com[indices.base],
        contacts,
        contact_count,
        servos,
        feet,
        np.zeros(len(feet)),
        geoms,
        parameters,
        np.zeros(1, STEP_STATE_DTYPE),
        np.zeros(ERROR_BUFFER_BYTES, np.uint8),
    )


def create_records(dtype: np.dtype, count: int, **fields: object) -> np.ndarray:
    """Return `count` records with the values of `fields`, and zeros elsewhere."""
    records = np.zeros(count, dtype)
    for name, value in fields.items():
        records[name] = value
    return records


def _get_touch_thresholds(robot: Robot, config: WorldConfig) -> tuple[float, float]:
    cutoff = math.inf if robot.morphology else robot.indices.touch_cutoff
    touch_on = config.touch_on or min(0.025 * robot.indices.mass * EARTH_GRAVITY, cutoff / 2)
    thresholds = max(touch_on, config.touch_off or 0), config.touch_off or touch_on / 6
    if thresholds[0] >= cutoff:
        raise ModelError(
            f"A <touch> sensor has cutoff={cutoff:g} N, so it never exceeds the threshold of "
            f"{thresholds[0]:g} N. Raise the cutoff, or lower touch_on and touch_off."
        )
    return thresholds


def _create_contact_views(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, ...]:
    """Return views of `data.contact` and `data.ncon` that stay valid as the count changes."""
    # Contacts start at the fixed address of the arena. Two placeholders reveal their layout.
    mujoco.mj_resetData(model, data)
    for _ in range(2):
        mujoco.mj_addContact(model, data, mujoco.MjContact())
    address, stride = data.contact.dist.ctypes.data, data.contact.dist.strides[0]
    fields = {name: getattr(data.contact, name) for name in ("pos", "frame", "geom")}
    dtype = np.dtype(
        {
            "names": list(fields),
            "formats": [(field.dtype, field.shape[1:]) for field in fields.values()],
            "offsets": [field.ctypes.data - address for field in fields.values()],
            "itemsize": stride,
        }
    )
    arena = (ctypes.c_byte * data.narena).from_address(address)
    # In mjData, ncon directly follows the array of timers.
    timers = data.timer.duration
    count = ctypes.c_int.from_address(timers.ctypes.data + len(timers) * timers.strides[0])
    assert count.value == data.ncon == 2, "The layout of mjData has changed."
    mujoco.mj_resetData(model, data)
    return np.frombuffer(arena, dtype, data.narena // stride), np.frombuffer(count, np.intc)
