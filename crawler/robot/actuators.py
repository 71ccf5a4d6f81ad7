"""Turn torque motors into PD servos, and read or set the gains of any servo."""

from collections.abc import Sequence

import mujoco
import numpy as np

from crawler.errors import ModelError
from crawler.robot.feet import estimate_leg_length, find_legs, get_actuated_joints, get_base
from crawler.robot.indices import HINGE, JOINT_TRANSMISSIONS, SLIDE, describe_element

type Gain = float | Sequence[float] | None

GRAVITY = 9.81
# A leg's share of the weight, at a lever arm of one leg length, deflects a hinge by this angle.
HINGE_DEFLECTION = 0.2
# The same load deflects a slide joint by this fraction of the leg length.
SLIDE_DEFLECTION = 0.05
# The least servo bandwidth, as a multiple of the leg's pendulum frequency.
BANDWIDTH = 5.0
DAMPING_RATIO = 0.7
# Explicit PD control is stable while kp h² / I + 2 kd h / I < 4. With these upper bounds on
# kp h² / I and kd h / I, that holds for three fully coupled joints.
MAX_STIFFNESS, MAX_DAMPING = 0.25, 0.4

FILTERS = (mujoco.mjtDyn.mjDYN_FILTER, mujoco.mjtDyn.mjDYN_FILTEREXACT)


def find_motors(model: mujoco.MjModel) -> np.ndarray:
    """Return whether each actuator is a torque motor: its force is proportional to its control."""
    return (
        (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_FIXED)
        & (model.actuator_gainprm[:, 0] != 0)
        & (
            (model.actuator_biastype == mujoco.mjtBias.mjBIAS_NONE)
            | (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE)
            & ~model.actuator_biasprm[:, :3].any(axis=1)
        )
        & np.isin(model.actuator_dyntype, [0, *map(int, FILTERS)])
    )


def get_gains(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the servos' kp and kd at the joint: torque = kp (target - q) - kd qdot."""
    kp, kd = -model.actuator_biasprm[:, 1:3].T * model.actuator_gear[:, 0] ** 2
    return kp, kd + 0.0  # turns -0.0 into 0.0


def get_torque_ranges(model: mujoco.MjModel) -> np.ndarray:
    """Return the torque that each actuator can apply to its joint, shape (actuators, 2)."""
    unlimited = np.array([-np.inf, np.inf])
    limited_motors = find_motors(model) & model.actuator_ctrllimited.astype(bool)
    force = np.sort(model.actuator_ctrlrange * model.actuator_gainprm[:, :1])
    force = np.where(limited_motors[:, None], force, unlimited)
    limits = np.where(model.actuator_forcelimited[:, None], model.actuator_forcerange, unlimited)
    torque = np.sort(force.clip(limits[:, :1], limits[:, 1:]) * model.actuator_gear[:, :1])
    joints = get_actuated_joints(model)
    limits = np.where(
        model.jnt_actfrclimited[joints, None], model.jnt_actfrcrange[joints], unlimited
    )
    return torque.clip(limits[:, :1], limits[:, 1:])


def compute_gains(data: mujoco.MjData) -> tuple[np.ndarray, np.ndarray]:
    """Derive kp and kd for each actuated joint, in the pose of `data`.

    kp is the least that carries the robot's weight and tracks a gait against the joint's inertia
    and damping. Both gains are bounded so that PD control computed once a physics step is stable.
    """
    model = data.model
    joints = get_actuated_joints(model)
    dofs = model.jnt_dofadr[joints]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_makeM(model, data)
    legs = find_legs(data)
    length = estimate_leg_length(data, legs)
    load = model.body_subtreemass[get_base(model)] * GRAVITY / max(len(legs), 2)
    is_hinge = model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE
    support = load * np.where(is_hinge, length / HINGE_DEFLECTION, 1 / (SLIDE_DEFLECTION * length))

    mass_matrix = np.zeros((model.nv, model.nv))
    mujoco.mj_fullM(model, data, mass_matrix)
    inertia = mass_matrix.diagonal()[dofs]
    damping = model.dof_damping[dofs] + model.actuator_damping * model.actuator_gear[:, 0] ** 2
    frequency = BANDWIDTH * np.sqrt(GRAVITY / length)
    kp = np.max([support, inertia * frequency**2, damping * frequency], axis=0)

    timestep = model.opt.timestep
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4:  # joint damping is implicit
        mass_matrix += np.diag(timestep * model.dof_damping)
    free_inertia = 1 / np.linalg.inv(mass_matrix).diagonal()[dofs]
    is_filtered = np.isin(model.actuator_dyntype, list(map(int, FILTERS)))
    lag = timestep + model.actuator_delay + is_filtered * model.actuator_dynprm[:, 0]
    kp = np.minimum(kp, MAX_STIFFNESS * free_inertia / lag**2)
    kd = np.maximum(2 * DAMPING_RATIO * np.sqrt(kp * inertia) - damping, kp * lag)
    kd = np.minimum(kd, MAX_DAMPING * free_inertia / lag)
    # Three digits are easy to copy to a robot, and hide rounding differences between legs.
    return _round_gains(kp), _round_gains(kd)


def configure_servos(
    spec: mujoco.MjSpec, data: mujoco.MjData, kp: Gain = None, kd: Gain = None
) -> bool:
    """Make each torque motor of `spec` a PD servo within its limits, and apply the user's gains.

    Args:
        spec: The robot. Its position servos keep their gains unless `kp` or `kd` is given.
        data: The compiled `spec` in its home pose.
        kp: N m/rad (N/m on a slide joint): one value, or one for each actuator.
        kd: N m s/rad (N s/m on a slide joint), likewise.

    Returns:
        Whether `spec` changed.
    """
    model = data.model
    joints = get_actuated_joints(model)
    if not (
        np.isin(model.actuator_trntype, JOINT_TRANSMISSIONS).all()
        and np.isin(model.jnt_type[joints], (HINGE, SLIDE)).all()
        and model.nu == len(joints) > 0
    ):
        return False  # RobotIndices names the unsupported actuator
    is_motor = find_motors(model)
    if not is_motor.any() and kp is None and kd is None:
        return False
    gains = np.array(get_gains(model))
    is_servo = (gains[0] > 0) & (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE)
    if is_motor.any():
        gains[:, is_motor] = np.array(compute_gains(data))[:, is_motor]
    for row, name, value in zip(gains, ("kp", "kd"), (kp, kd), strict=True):
        if value is not None:
            if np.size(value) not in (1, len(row)):
                raise ModelError(
                    f"Expected 1 or {len(row)} values for {name}, one for each actuator, "
                    f"but got {np.size(value)}."
                )
            row[:] = value
    torque_ranges = get_torque_ranges(model)
    for index, actuator in enumerate(spec.actuators):
        if is_motor[index]:
            _convert_motor(actuator, data, index, torque_ranges[index])
        elif not is_servo[index]:
            continue
        stiffness, damping = gains[:, index] / actuator.gear[0] ** 2
        # A servo's control keeps its scale and offset.
        ratio = 1.0 if is_motor[index] else actuator.gainprm[0] / -actuator.biasprm[1]
        if not is_motor[index]:
            actuator.biasprm[0] *= stiffness / -actuator.biasprm[1]
        actuator.gainprm[0] = stiffness * ratio
        actuator.biasprm[1:3] = -stiffness, -damping
    if is_motor.all() and _is_equivalent_to_euler(model):
        # implicitfast would integrate the servos' kd implicitly, which a controller cannot do.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    return True


def _is_equivalent_to_euler(model: mujoco.MjModel) -> bool:
    """Return whether implicitfast has only joint damping to integrate implicitly, as Euler does."""
    options = model.opt
    return options.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST and not (
        model.ntendon
        or model.nflex
        or options.density
        or options.viscosity
        or options.disableflags & int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
    )


def _convert_motor(
    actuator: mujoco.MjsActuator, data: mujoco.MjData, index: int, torque_range: np.ndarray
) -> None:
    """Make the control of `actuator` a joint position, and its force the joint torque."""
    model = data.model
    joint = get_actuated_joints(model)[index]
    gear = actuator.gear[0]
    if torque_range[0] >= torque_range[1]:
        raise ModelError(
            f"The motor on {describe_element(model, 'joint', joint)} can apply no torque. "
            "Check its gear, ctrlrange and forcerange."
        )
    actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.biasprm[:] = 0
    actuator.gear[0] = 1
    actuator.armature *= gear**2
    actuator.damping[:] *= gear**2
    actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.forcelimited = bool(np.isfinite(torque_range).all())
    actuator.forcerange = torque_range if actuator.forcelimited else [0, 0]
    position = data.qpos[model.jnt_qposadr[joint]]
    if model.jnt_limited[joint]:
        actuator.ctrlrange = model.jnt_range[joint]
    elif model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE:
        actuator.ctrlrange = position - np.pi, position + np.pi
    else:
        name = describe_element(model, "joint", joint)
        raise ModelError(f"The slide {name} has no range. Give it one.")
    actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_TRUE


def _round_gains(gains: np.ndarray) -> np.ndarray:
    return np.array([float(f"{gain:.3g}") for gain in gains])
