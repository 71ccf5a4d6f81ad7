"""The compiled step of the task `velocity`."""

import math

import numpy as np

from crawler.jit import inline_kernel, kernel
from crawler.physics.buffers import StepBuffers
from crawler.physics.step_loop import INVALID_ACTION, PAUSED, begin_step, is_finite, run_physics
from crawler.tasks.kernel import StepResult, TermTables, evaluate_terms
from crawler.tasks.velocity.buffers import VelocityBuffers
from crawler.tasks.velocity.measurement import measure_step
from crawler.tasks.velocity.terms import compute_velocity_cost, write_velocity_observation

ZERO_PROBABILITY = 0.35  # of each entry of a random command
# Each use of random numbers within a step has its own range of indices.
PUSH_INDEX, COMMAND_INDEX, NOISE_INDEX = 0, 1, 8


@kernel
def advance_velocity_task(
    buffers: StepBuffers,
    tables: TermTables,
    velocity: VelocityBuffers,
    action: np.ndarray,
    hold_seconds: float,
    timestep: float,
    max_steps: int,
    observation: np.ndarray,
) -> StepResult:
    """The task's counterpart of `advance_task`."""
    if not is_finite(action):
        return INVALID_ACTION, 0.0, 0.0, False, 0.0, 0.0, 0.0
    if len(action):
        start_step(buffers, velocity, action, hold_seconds)
    elif max_steps == 0 and velocity.state[0].episode_steps == 0:
        _update_command(velocity)
    status, delay_steps = PAUSED, velocity.state[0].delay_steps
    while max_steps > 0 and status == PAUSED:
        steps_to_switch = delay_steps - buffers.state[0].step_count
        step_count = min(max_steps, steps_to_switch) if steps_to_switch > 0 else max_steps
        status = run_physics(buffers, timestep, step_count)
        max_steps -= step_count
        if steps_to_switch > 0 and (step_count == steps_to_switch or status != PAUSED):
            _swap_controls(buffers, velocity)
    return finish_step(buffers, tables, velocity, status, observation)


@inline_kernel
def start_step(
    buffers: StepBuffers, velocity: VelocityBuffers, action: np.ndarray, hold_seconds: float
) -> None:
    """Map `action` to controls, advance the clock, and apply a push if one is due."""
    parameters, state = velocity.parameters[0], velocity.state[0]
    measurement, is_mirrored = velocity.measurement[0], _is_mirrored(velocity)
    state.active_steps = max(state.active_steps - 1, 0)
    for index in range(3):
        if abs(state.command[index]) > parameters.dead_band[index]:
            state.active_steps = parameters.stop_steps
    gain = min(state.active_steps / parameters.fade_steps, 1.0)
    measurement.action_rate = 0.0
    for index, joint in enumerate(velocity.joints):
        value = joint.mirror_sign * action[joint.mirror_source] if is_mirrored else action[index]
        value, previous = min(max(value, -1.0), 1.0), velocity.last_action[index]
        value = gain * (value + parameters.smoothing * (previous - value))
        velocity.last_action[index] = value
        measurement.action_rate += (value - previous) ** 2 / len(action)
        lift_offset = gain * velocity.lift_offsets[state.clock_step, index]
        servo, target = buffers.servos[index], joint.default + joint.scale * value + lift_offset
        velocity.targets[index] = (target * servo.gear - servo.low) / servo.span
        joint.pending_control = buffers.ctrl[index]
    begin_step(buffers, velocity.targets, hold_seconds)
    if state.delay_steps:
        _swap_controls(buffers, velocity)
    state.clock_step = (state.clock_step + 1) % parameters.cycle_steps if state.active_steps else 0

    base = buffers.parameters[0]
    for index in range(7):
        measurement.start_pose[index] = buffers.qpos[base.base_qpos + index]
    if state.is_randomized and state.episode_steps and state.episode_steps % state.push_steps == 0:
        angle = math.pi * _draw_uniform(velocity, PUSH_INDEX)
        buffers.qvel[base.base_dof] += state.push_speed * math.cos(angle)
        buffers.qvel[base.base_dof + 1] += state.push_speed * math.sin(angle)


@inline_kernel
def finish_step(
    buffers: StepBuffers,
    tables: TermTables,
    velocity: VelocityBuffers,
    status: int,
    observation: np.ndarray,
) -> StepResult:
    """Write the observation, and if `status` is an event, evaluate termination and reward."""
    raw_observation, state = velocity.raw_observation, velocity.state[0]
    status, reward, duration, terminated, distance, work, squared_torque = evaluate_terms(
        buffers, tables, status, raw_observation
    )
    if status < PAUSED:
        measure_step(buffers, velocity)
        for index, row in enumerate(tables.rewards):
            value = row.weight * duration * compute_velocity_cost(buffers, velocity, row.opcode)
            tables.reward_values[index] += value
            reward += value
        state.episode_steps += 1
        state.training_steps += state.is_training
        _update_command(velocity)
    for term in tables.observations:
        write_velocity_observation(buffers, velocity, term.opcode, raw_observation[term.start :])
    if state.is_randomized:
        for index, scale in enumerate(velocity.noise_scale):
            if scale:
                raw_observation[index] += scale * _draw_uniform(velocity, NOISE_INDEX + index)
    is_mirrored, bounds = _is_mirrored(velocity), velocity.observation_bounds
    for index, value in enumerate(raw_observation):
        if is_mirrored:
            value = 0.0
            for column, entry in enumerate(velocity.mirror_matrix[index]):
                value += entry * raw_observation[column]
        observation[index] = min(max(value, bounds[0, index]), bounds[1, index])
    return status, reward, duration, terminated, distance, work, squared_torque


@inline_kernel
def _is_mirrored(velocity: VelocityBuffers) -> bool:
    parameters = velocity.parameters[0]
    is_second_half = 2 * velocity.state[0].clock_step >= parameters.cycle_steps
    return is_second_half and parameters.is_mirrored != 0


@inline_kernel
def _swap_controls(buffers: StepBuffers, velocity: VelocityBuffers) -> None:
    for index, joint in enumerate(velocity.joints):
        buffers.ctrl[index], joint.pending_control = joint.pending_control, buffers.ctrl[index]


@inline_kernel
def _update_command(velocity: VelocityBuffers) -> None:
    """Apply the held command, or draw a random one if it is due."""
    parameters, state = velocity.parameters[0], velocity.state[0]
    if state.is_command_held or not state.is_training:
        for index in range(3):
            state.command[index] = state.held_command[index]
    elif state.episode_steps % parameters.command_steps == 0:
        is_zero = True
        for index in range(3):
            draw = _draw_uniform(velocity, COMMAND_INDEX + 3 + index)
            # Actions have no effect while standing, so the last resort is to move along x.
            entry = 2 - index
            is_kept = abs(draw) > ZERO_PROBABILITY or (is_zero and entry == 0)
            value = parameters.command_range[entry] * _draw_uniform(velocity, COMMAND_INDEX + entry)
            state.command[entry] = value if is_kept else 0.0
            is_zero &= state.command[entry] == 0


@inline_kernel
def _draw_uniform(velocity: VelocityBuffers, index: int) -> float:
    """Return a number in [-1, 1) that depends only on the episode's seed, its step and `index`.

    This is SplitMix64 with random access, so pausing a step consumes no random numbers.
    """
    state = velocity.state[0]
    counter = np.uint64((state.episode_steps << 16) + index)
    bits = np.uint64(state.seed) + counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-52 - 1
