"""The arrays that the compiled code of the task `velocity` reads and writes."""

from typing import NamedTuple

import numpy as np

from crawler.physics.buffers import create_dtype

JOINT_DTYPE = create_dtype("mirror_source", "mirror_sign default scale pending_control")
FOOT_DTYPE = create_dtype("body", "standing_height", offset=3, standing_position=3)
PARAMETERS_DTYPE = create_dtype(
    "cycle_steps command_steps ramp_steps stop_steps fade_steps is_mirrored",
    "smoothing error_smoothing foot_lift leg_length standing_height "
    "stride_unit speed_unit yaw_rate_unit",
    command_range=3,
    dead_band=3,
    heading_rotation=9,
)
STATE_DTYPE = create_dtype(  # stored in checkpoints
    "training_steps episode_steps clock_step active_steps seed is_training is_command_held "
    "is_randomized delay_steps push_steps",
    "push_speed",
    command=3,
    held_command=3,
    mean_error=3,
)
MEASUREMENT_DTYPE = create_dtype(
    "",
    "tilt height_error foot_height_error stride_error foot_load non_foot_load foot_slip "
    "action_rate",
    start_pose=7,
    command=3,
    velocity=3,
)


class VelocityBuffers(NamedTuple):
    """The task's constants, its state, and what it measured in the latest step.

    `parameters`, `state` and `measurement` hold one record each.
    """

    parameters: np.ndarray
    joints: np.ndarray
    feet: np.ndarray
    reference_heights: np.ndarray
    reference_strides: np.ndarray
    lift_offsets: np.ndarray
    mirror_matrix: np.ndarray
    observation_bounds: np.ndarray
    noise_scale: np.ndarray
    state: np.ndarray
    last_action: np.ndarray
    measurement: np.ndarray
    body_positions: np.ndarray
    body_rotations: np.ndarray
    raw_observation: np.ndarray
    targets: np.ndarray
