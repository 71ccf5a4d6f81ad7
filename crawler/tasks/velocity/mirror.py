"""The left-right reflection of an observation."""

from typing import TYPE_CHECKING

import numpy as np

from crawler.tasks.layout import ObservationLayout

if TYPE_CHECKING:
    from crawler.robot.morphology import Morphology


def create_mirror_matrix(morphology: Morphology, layout: ObservationLayout) -> np.ndarray | None:
    """Return the matrix that reflects an observation and shifts its clock by half a cycle.

    Returns None unless the robot and its gait are symmetric, and every term can be reflected.
    """
    symmetry = morphology.symmetry
    if symmetry is None:
        return None
    phases = morphology.gait_phases
    if not np.allclose((phases[symmetry.foot_permutation] - phases) % 1, 0.5):
        return None
    rotation = morphology.heading_rotation
    vector = rotation.T @ np.diag([1.0, -1.0, 1.0]) @ rotation
    joints = symmetry.mirror_joints(np.eye(len(symmetry.joint_signs))).T
    blocks = {
        "joint_position": joints,
        "joint_velocity": joints,
        "last_action": joints,
        "touch": np.eye(len(phases))[symmetry.foot_permutation],
        "linear_velocity": vector,
        "projected_gravity": vector,
        "angular_velocity": -vector,
        "command": np.diag([1.0, -1.0, -1.0]),
        "clock": -np.eye(2),
    }
    if "clock" not in layout.terms or any(
        name not in blocks or callable(term.function) for name, term in layout.terms.items()
    ):
        return None
    matrix = np.zeros((layout.size, layout.size))
    for name, entries in layout.slices.items():
        matrix[entries, entries] = blocks[name]
    return matrix
