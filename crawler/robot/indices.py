"""Find the base, the servos and the touch sensors of a compiled model."""

import math
from typing import TYPE_CHECKING, NamedTuple

import mujoco
import numpy as np

from crawler.errors import ModelError

if TYPE_CHECKING:
    from crawler.robot.morphology import Morphology

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
JOINT_TRANSMISSIONS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
SERVO_DYNAMICS = (
    int(mujoco.mjtDyn.mjDYN_NONE),
    int(mujoco.mjtDyn.mjDYN_FILTER),
    int(mujoco.mjtDyn.mjDYN_FILTEREXACT),
)
MAX_WORKING_ANGLE = math.pi / 2


class RobotIndices:
    """The addresses and scales of a robot. Servos and sensors keep the order of the file.

    Servo arrays have shape (servos,). Their unit is actuator length: joint position × gear.

    Attributes:
        low, span: The range of each servo's target.
        working_span: `span`, limited to 90° on a hinge. It scales tolerances and noise, which a
            placeholder range of a full turn would inflate.
        control_gain, control_offset: A control `u` gives no force at the length
            `u * control_gain + control_offset`.
        max_speed, max_acceleration: Estimates for an unloaded servo.
        touch_cutoff: The lowest cutoff of any touch sensor in N, or infinity.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        servos = range(model.nactuator)
        if not servos:
            raise ModelError('The model has no actuator. Add <position joint="..."/> servos.')
        for servo in servos:
            _validate_servo(model, servo)
        self.joints = joints = model.actuator_trnid[:, 0].copy()
        self.servo_names = [
            model.actuator(i).name or model.joint(joints[i]).name or f"servo{i}" for i in servos
        ]
        self.gear = model.actuator_gear[:, 0].copy()
        stiffness = -model.actuator_biasprm[:, 1]
        self.control_gain = model.actuator_gainprm[:, 0] / stiffness
        self.control_offset = model.actuator_biasprm[:, 0] / stiffness
        ranges = np.array([self._get_target_range(model, servo) for servo in servos])
        self.low, self.span = ranges[:, 0].copy(), ranges[:, 1] - ranges[:, 0]
        self.is_hinge = model.jnt_type[joints] == HINGE
        max_span = np.where(self.is_hinge, MAX_WORKING_ANGLE * np.abs(self.gear), np.inf)
        self.working_span = np.minimum(self.span, max_span)
        self.qpos_address = model.jnt_qposadr[joints].astype(np.int64)
        self.dof_address = model.jnt_dofadr[joints].astype(np.int64)
        self.activation_address = model.actuator_actadr.astype(np.int64)
        self.delay = model.actuator_delay.copy()
        self.delayed_servos: list[int] = np.flatnonzero(self.delay).tolist()
        self.max_speed, self.max_acceleration = self._estimate_motion_limits(model)

        roots = np.unique(model.body_rootid[model.jnt_bodyid[joints]])
        if len(roots) > 1:
            names = ", ".join(describe_element(model, "body", root) for root in roots)
            raise ModelError(f"Servos drive separate trees ({names}). Keep one robot in the file.")
        self.base = int(roots[0])
        base_joint = model.body_jntadr[self.base]
        self.base_qpos = int(model.jnt_qposadr[base_joint])
        self.base_dof = int(model.jnt_dofadr[base_joint])
        self.has_free_joint = bool(
            base_joint >= 0 and model.jnt_type[base_joint] == mujoco.mjtJoint.mjJNT_FREE
        )
        self.geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == self.base)
        self.mass = float(model.body_subtreemass[self.base])

        sensors = np.flatnonzero(model.sensor_type == mujoco.mjtSensor.mjSENS_TOUCH)
        self.touch_names = [model.sensor(i).name or f"touch{i}" for i in sensors]
        self.touch_address = model.sensor_adr[sensors].astype(np.int64)
        self.touch_sites = model.sensor_objid[sensors].copy()
        self.touch_cutoff = float(min(filter(None, model.sensor_cutoff[sensors]), default=math.inf))

    @property
    def joint_ranges(self) -> np.ndarray:
        """The lowest and highest target in joint coordinates, shape (servos, 2)."""
        return np.sort(np.column_stack([self.low, self.low + self.span]) / self.gear[:, None])

    def get_controls(self, targets: np.ndarray) -> np.ndarray:
        """Return the controls that hold the servos at the actuator lengths `targets`."""
        return (targets - self.control_offset) / self.control_gain

    def _get_target_range(self, model: mujoco.MjModel, servo: int) -> tuple[float, float]:
        """Intersect all limits, because targets past a joint's stop would waste action levels."""
        joint, gain, offset = (
            self.joints[servo],
            self.control_gain[servo],
            self.control_offset[servo],
        )
        limits = {}
        if model.actuator_ctrllimited[servo]:
            limits["ctrlrange"] = model.actuator_ctrlrange[servo] * gain + offset
        if model.actuator_actlimited[servo]:
            limits["actrange"] = model.actuator_actrange[servo] * gain + offset
        if model.jnt_limited[joint]:
            limits["joint range"] = np.sort(model.jnt_range[joint] * self.gear[servo])
        name = describe_actuator(model, servo)
        if not limits:
            raise ModelError(f"The {name} has no range. Give it a ctrlrange, or its joint a range.")
        low, high = (
            max(item[0] for item in limits.values()),
            min(item[1] for item in limits.values()),
        )
        if low >= high:
            listing = ", ".join(f"{key} {a:.3g} to {b:.3g}" for key, (a, b) in limits.items())
            raise ModelError(
                f"The ctrlrange of {name} lies outside its joint's range ({listing}). "
                'Use inheritrange="1": a ctrlrange is never in degrees. If the joint\'s range is '
                'in radians, add <compiler angle="radian"/>.'
            )
        return low, high

    def _estimate_motion_limits(self, model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
        gear, joints = np.abs(self.gear), self.joints
        force_limit = np.where(
            model.actuator_forcelimited, np.abs(model.actuator_forcerange).max(axis=1), np.inf
        )
        joint_limit = np.where(
            model.jnt_actfrclimited[joints],
            np.abs(model.jnt_actfrcrange[joints]).max(axis=1),
            np.inf,
        )
        spring_torque = -model.actuator_biasprm[:, 1] * self.working_span * gear
        torque = np.min([spring_torque, force_limit * gear, joint_limit], axis=0)
        damping = model.dof_damping[self.dof_address] + model.actuator_damping * gear**2
        # The servo's own kv acts inside the force limit, so it slows only the unclamped force.
        total_damping = damping + np.abs(model.actuator_biasprm[:, 2]) * gear**2
        with np.errstate(divide="ignore", invalid="ignore"):
            speed = np.fmin(torque / damping, spring_torque / total_damping)
        return speed * gear, torque / model.dof_M0[self.dof_address] * gear


class Robot(NamedTuple):
    """A loaded robot in its scene. Keyframe 0 of `model` is its start pose, facing world +x."""

    model: mujoco.MjModel
    indices: RobotIndices
    reach: float
    """Meters from the base to the farthest geom in the start pose."""
    home_rotation: np.ndarray
    """The base's rotation matrix in the start pose, shape (3, 3)."""
    max_drop: float
    """Meters below its start at which the base is under all ground. Infinite above a plane."""
    morphology: Morphology | None = None
    """Legs, standing pose and symmetry. Derived only for a task that starts standing."""


def describe_element(model: mujoco.MjModel, kind: str, index: int) -> str:
    """Name a body, joint or geom for an error message: by its name, or else by its body."""
    element = getattr(model, kind)(index)
    if element.name:
        return f"{kind} {element.name!r}"
    if kind == "body":
        return f"body number {index}"
    return f"{kind} number {index} of {describe_element(model, 'body', element.bodyid[0])}"


def describe_actuator(model: mujoco.MjModel, index: int) -> str:
    """Name an actuator for an error message: by its name, or else by its joint."""
    if name := model.actuator(index).name:
        return f"actuator {name!r}"
    if model.actuator_trntype[index] in JOINT_TRANSMISSIONS:
        return f"actuator on {describe_element(model, 'joint', model.actuator_trnid[index, 0])}"
    return f"actuator number {index}"


def _validate_servo(model: mujoco.MjModel, servo: int) -> None:
    name, joint = describe_actuator(model, servo), model.actuator_trnid[servo, 0]
    drives_joint = model.actuator_trntype[servo] in JOINT_TRANSMISSIONS
    if not drives_joint or model.jnt_type[joint] not in (HINGE, SLIDE):
        raise ModelError(
            f"The {name} does not drive a hinge or slide joint. "
            'Make it a <position joint="..."/> on one.'
        )
    if not (
        model.actuator_gaintype[servo] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_biastype[servo] == mujoco.mjtBias.mjBIAS_AFFINE
        and model.actuator_dyntype[servo] in SERVO_DYNAMICS
        and model.actuator_gainprm[servo, 0] > 0
        and model.actuator_biasprm[servo, 1] < 0
    ):
        raise ModelError(
            f'The {name} is not a position servo. Replace it with <position kp="..."/>.'
        )
    if model.actuator_gear[servo, 0] == 0:
        raise ModelError(f"The {name} has gear 0, so it exerts no force. Remove the attribute.")
