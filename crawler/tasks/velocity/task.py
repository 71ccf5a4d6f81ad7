"""The task `velocity`: its start state, its command, and the data of its compiled step."""

import copy
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from crawler.jit import bind_kernel
from crawler.physics.buffers import create_records
from crawler.robot.indices import Robot
from crawler.tasks.base import KERNEL_ARGUMENT_EXAMPLES, Task, register_task
from crawler.tasks.kernel import StepResult
from crawler.tasks.velocity import buffers, physics
from crawler.tasks.velocity.config import VelocityConfig
from crawler.tasks.velocity.gait import FULL_COMMAND_RANGE, derive_gait
from crawler.tasks.velocity.kernel import advance_velocity_task
from crawler.tasks.velocity.mirror import create_mirror_matrix

if TYPE_CHECKING:
    from crawler.world import World

TOP_COMMAND_SHARE = 0.8  # of the forward range; the command of an evaluation that sets none
DEAD_BAND = 0.01  # share of the command range within which a command counts as zero
STOP_CYCLES, FADE_CYCLES = 3, 1  # from a zero command to standing, and the fade at its end
ERROR_CYCLES = 0.2  # the time constant of the velocity error in the reward
START_NOISE = 0.02  # share of each joint's action scale
MAX_LATENCY, PUSH_SECONDS, PUSH_SPEED = 0.02, 2.0, 0.5  # s, s, m/s on a full-size robot
SENSOR_NOISE = {  # half-widths of uniform noise, in SI units
    "joint_position": 0.01,
    "joint_velocity": 0.5,
    "angular_velocity": 0.1,
    "projected_gravity": 0.03,
    "linear_velocity": 0.05,
}


class VelocityTask(Task):
    """A free base follows a command (vx, vy, yaw rate) with targets around its standing pose.

    Attributes:
        gait: The control period, the clock, and the ranges of commands and actions.
        mirror_matrix: Reflects an observation, shape (size, size). None if nothing is mirrored.
        buffers: The constants and the state of the compiled step.
        randomizes_evaluation: Whether evaluation episodes are randomized too.
    """

    config_class = VelocityConfig
    starts_standing = True
    has_fixed_period = True
    defaults_profile = "velocity"
    action_bounds = (-1.0, 1.0)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        assert world.robot.morphology is not None
        self.morphology = world.robot.morphology
        self.gait = derive_gait(world.robot, self.config)
        self.randomizes_evaluation = False
        self._replaced_values: physics.ModelValues = {}
        self._fast_values: physics.ModelValues = {}
        if self.config.fast_physics:
            self._fast_values = physics.create_fast_physics(
                world.robot, self.gait.control_period, self.config.training_timestep
            )
        self.set_command(None)

    @classmethod
    def get_control_period(cls, robot: Robot, config: VelocityConfig) -> float:
        return derive_gait(robot, config).control_period

    @property
    def command(self) -> np.ndarray:
        """The command in the latest observation: vx and vy in m/s, and the yaw rate in rad/s."""
        return self.state["counters"]["command"][0].copy()

    @property
    def velocity(self) -> np.ndarray:
        """The mean vx, vy and yaw rate of the latest step, in the frame of the command."""
        return self.buffers.measurement["velocity"][0].copy()

    @property
    def command_scale(self) -> np.ndarray:
        """The command range relative to that of a full-size robot, shape (3,)."""
        return self.gait.command_range / FULL_COMMAND_RANGE

    def set_command(self, command: ArrayLike | None) -> None:
        """Hold a command from the next observation on, also across resets.

        Args:
            command: Shape (3,): vx and vy in m/s, and the yaw rate in rad/s. None restores random
                commands in training, and the top forward command in evaluation.
        """
        limits, counters = self.gait.command_range, self.state["counters"]
        values = np.array(
            [TOP_COMMAND_SHARE * limits[0], 0, 0] if command is None else command, float
        )
        if values.shape != (3,) or not (np.abs(values) <= limits * (1 + 1e-6)).all():
            raise ValueError(
                f"Expected a command (vx, vy, yaw rate) within ±{limits[0]:g} m/s, "
                f"±{limits[1]:g} m/s and ±{limits[2]:g} rad/s but got {values.tolist()}."
            )
        counters["held_command"], counters["is_command_held"] = values, command is not None

    def get_controller_settings(self) -> dict[str, Any]:
        """Return the settings that give a policy's actions the same meaning on another model."""
        morphology, gait = self.morphology, self.gait
        return {
            "standing_pose": morphology.default_joint_position.tolist(),
            "symmetry": morphology.symmetry is not None,
            "gait_phases": morphology.gait_phases.tolist(),
            "control_period": gait.control_period,
            "gait_period": gait.period,
            "foot_lift": gait.foot_lift,
            "action_scale": gait.action_scale.tolist(),
            "command_range": gait.command_range.tolist(),
        }

    def create_state(self) -> dict[str, np.ndarray]:
        return {
            "counters": np.zeros(1, buffers.STATE_DTYPE),
            "last_action": np.zeros(self.world.joint_count),
            "variation": np.ones(3),
        }

    def reset(self, rng: np.random.Generator) -> None:
        world, counters = self.world, self.state["counters"]
        is_training = not world.is_evaluating
        is_randomized = self.config.randomize if is_training else self.randomizes_evaluation
        counters[["episode_steps", "clock_step", "active_steps", "delay_steps", "mean_error"]] = 0
        counters["is_training"], counters["is_randomized"] = is_training, is_randomized
        counters["seed"] = rng.integers(2**63)
        self.state["last_action"][:] = 0
        self.buffers.measurement[...] = 0
        noise = rng.uniform(-START_NOISE, START_NOISE, world.joint_count)
        world.data.qpos[world.indices.qpos_address] += noise * self.gait.action_scale
        if is_training:
            # A moving start covers the states that follow a change of command.
            vx, vy, yaw_rate = self.gait.command_range * rng.uniform(-1, 1, 3)
            angular_velocity = yaw_rate * self.morphology.heading_rotation[2]
            world.data.qvel[world.indices.base_dof :][:6] = vx, vy, 0, *angular_velocity
        if is_randomized:
            self.state["variation"][:] = physics.draw_variation(rng)
        self.on_state_loaded()
        if is_randomized:
            # Training also covers lower latencies, and evaluation takes the highest.
            max_steps = np.ceil(MAX_LATENCY / world.model.opt.timestep - 1e-6)
            counters["delay_steps"] = rng.integers(max_steps + 1) if is_training else max_steps
            counters["push_steps"] = max(1, round(PUSH_SECONDS / self.gait.control_period))
            counters["push_speed"] = PUSH_SPEED * min(1.0, self.command_scale.max())

    def on_state_loaded(self) -> None:
        """Give the model the physics of the current episode."""
        robot, counters = self.world.robot, self.state["counters"][0]
        physics.write_model_values(robot.model, self._replaced_values)
        values = self._fast_values if counters["is_training"] else {}
        if counters["is_randomized"]:
            values = values | physics.create_varied_physics(robot, self.state["variation"])
        self._replaced_values = physics.read_model_values(robot.model, values)
        physics.write_model_values(robot.model, values)

    def get_nominal_model(self) -> mujoco.MjModel:
        model = copy.copy(self.world.model)
        physics.write_model_values(model, self._replaced_values)
        return model

    def create_kernel(self) -> Callable[..., StepResult]:
        self.mirror_matrix = create_mirror_matrix(self.morphology, self.layout)
        self.buffers = self._create_buffers()
        self.world.buffers.parameters["tracks_contacts"] = True
        bound = (self.world.buffers, self.tables, self.buffers)
        return bind_kernel(advance_velocity_task, bound, KERNEL_ARGUMENT_EXAMPLES)

    def _create_buffers(self) -> buffers.VelocityBuffers:
        world, morphology, gait, layout = self.world, self.morphology, self.gait, self.layout
        # The errors of a robot that is never commanded to move or turn still need a unit.
        speed_unit = gait.command_range[:2].max() or morphology.leg_length / gait.period
        parameters = create_records(
            buffers.PARAMETERS_DTYPE,
            1,
            cycle_steps=gait.cycle_steps,
            command_steps=max(1, round((self.config.command_seconds or 1e9) / gait.control_period)),
            ramp_steps=self.config.penalty_ramp_steps,
            stop_steps=STOP_CYCLES * gait.cycle_steps,
            fade_steps=FADE_CYCLES * gait.cycle_steps,
            is_mirrored=self.mirror_matrix is not None,
            smoothing=self.config.action_smoothing,
            error_smoothing=math.exp(-1 / (ERROR_CYCLES * gait.cycle_steps)),
            foot_lift=gait.foot_lift,
            leg_length=morphology.leg_length,
            standing_height=morphology.standing_height,
            stride_unit=speed_unit * gait.period / 4,
            speed_unit=speed_unit,
            yaw_rate_unit=gait.command_range[2] or FULL_COMMAND_RANGE[2],
            command_range=gait.command_range,
            dead_band=DEAD_BAND * gait.command_range,
            heading_rotation=morphology.heading_rotation.ravel(),
        )
        joints = create_records(
            buffers.JOINT_DTYPE,
            world.joint_count,
            default=morphology.default_joint_position,
            scale=gait.action_scale,
        )
        if symmetry := morphology.symmetry:
            joints["mirror_source"] = symmetry.joint_permutation
            joints["mirror_sign"] = symmetry.joint_signs
        feet = create_records(
            buffers.FOOT_DTYPE,
            len(morphology.legs),
            body=[leg.body for leg in morphology.legs],
            standing_height=morphology.foot_heights,
            standing_position=morphology.foot_positions,
            offset=[leg.offset for leg in morphology.legs],
        )
        noise_scale = np.zeros(layout.size)
        for name, entries in layout.slices.items():
            noise_scale[entries] = SENSOR_NOISE.get(name, 0.0)
        return buffers.VelocityBuffers(
            parameters,
            joints,
            feet,
            gait.reference_heights,
            gait.reference_strides,
            gait.lift_offsets,
            np.eye(layout.size) if self.mirror_matrix is None else self.mirror_matrix,
            np.array([layout.low, layout.high]),
            noise_scale,
            self.state["counters"],
            self.state["last_action"],
            np.zeros(1, buffers.MEASUREMENT_DTYPE),
            world.data.xpos,
            world.data.xmat,
            np.zeros(layout.size),
            np.zeros(world.joint_count),
        )


register_task("velocity", VelocityTask)
