"""Find properties of a robot that are valid, but likely to spoil training."""

import mujoco
import numpy as np

from crawler.robot.morphology import Morphology

# A trot puts the weight on half of the feet, which doubles the standing torque.
MAX_STANDING_TORQUE = 0.5
# The following are fractions of the leg length.
MAX_SAG = 0.2
MIN_FOOT_TRAVEL = 0.2


def find_warnings(model: mujoco.MjModel, morphology: Morphology) -> list[str]:
    """Return one message, with its fix, for each suspicious property of a loaded robot."""
    return [
        *_check_stance(morphology),
        *_check_legs(morphology),
        *_check_servos(model, morphology),
    ]


def _check_stance(morphology: Morphology) -> list[str]:
    warnings = []
    if morphology.stance_problems:
        warnings.append(
            f"The robot does not stand on its feet alone: {'; '.join(morphology.stance_problems)}. "
            "Set standing_pose, feet or kp."
        )
    else:
        sag = (morphology.foot_heights - morphology.foot_positions[:, 2]).mean()
        sag -= morphology.standing_height
        if sag > MAX_SAG * morphology.leg_length:
            warnings.append(f"The base sags by {sag:.3f} m under its own weight. Raise kp.")
    if morphology.symmetry is None and morphology.asymmetries:
        warnings.append(
            f"The robot is not left-right symmetric: {morphology.asymmetries[0]}. It trains "
            "without mirroring. If it should be symmetric, check the setting forward."
        )
    return warnings


def _check_legs(morphology: Morphology) -> list[str]:
    warnings = []
    if len(morphology.legs) not in (4, 6):
        warnings.append(
            f"Found {len(morphology.legs)} feet, but the gait is designed for 4 or 6. "
            "If that count is wrong, set feet."
        )
    travel = np.minimum(np.ptp(morphology.joint_ranges, axis=1), 1.0)
    foot_travel = np.abs(morphology.foot_jacobians) @ travel
    for axis, direction, fix in (
        (0, "forward", "Check the joints' axes and ranges, and the setting forward."),
        (2, "vertically", "Set a standing_pose with bent legs."),
    ):
        is_stuck = foot_travel[:, axis] < MIN_FOOT_TRAVEL * morphology.leg_length
        if names := [morphology.legs[index].name for index in np.flatnonzero(is_stuck)]:
            warnings.append(f"The feet {', '.join(names)} can hardly move {direction}. {fix}")
    return warnings


def _check_servos(model: mujoco.MjModel, morphology: Morphology) -> list[str]:
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    dofs = model.jnt_dofadr[model.actuator_trnid[:, 0]]
    torques, (low, high) = data.qfrc_actuator[dofs], morphology.torque_ranges.T
    limits = np.where(torques < 0, low, high)
    warnings = []
    is_overloaded = np.abs(torques) > MAX_STANDING_TORQUE * np.abs(limits)
    if is_overloaded.any():
        index = is_overloaded.argmax()
        warnings.append(
            f"Joint {morphology.joint_names[index]!r} needs {abs(torques[index]):.3g} of its "
            f"{abs(limits[index]):.3g} N m to stand, which leaves too little to walk. "
            "Check the torque limits and the masses."
        )
    if np.isinf(high).any():
        warnings.append(
            f"Joint {morphology.joint_names[np.isinf(high).argmax()]!r} has no torque limit, so "
            "a policy may use more than a real motor has. Give its actuator a forcerange."
        )
    return warnings
