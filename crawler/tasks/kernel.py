"""One compiled call that runs the physics of a step and evaluates the compiled terms."""

from typing import NamedTuple

import numpy as np

from crawler.jit import inline_kernel, kernel
from crawler.physics.buffers import StepBuffers, create_dtype
from crawler.physics.step_loop import INVALID_ACTION, PAUSED, begin_step, is_finite, run_physics
from crawler.tasks.observations import write_observation_term
from crawler.tasks.rewards import compute_reward_term
from crawler.tasks.terminations import is_terminal

PYTHON_OPCODE = -1
OBSERVATION_TERM_DTYPE = create_dtype("opcode start")
REWARD_TERM_DTYPE = create_dtype("opcode", "weight")
TERMINATION_TERM_DTYPE = create_dtype("opcode", "threshold")

type StepResult = tuple[int, float, float, bool, float, float, float]
"""Status, reward, duration, terminated, distance, work and squared torque."""


class TermTables(NamedTuple):
    """A task's terms in order, and the weighted value of each reward term in the latest step."""

    observations: np.ndarray
    rewards: np.ndarray
    terminations: np.ndarray
    reward_values: np.ndarray


@kernel
def advance_task(
    buffers: StepBuffers,
    tables: TermTables,
    action: np.ndarray,
    hold_seconds: float,
    timestep: float,
    max_steps: int,
    observation: np.ndarray,
) -> StepResult:
    """Run at most `max_steps` physics steps, of a new step unless `action` is empty.

    Writes `observation`, also when `max_steps` is 0.
    """
    if not is_finite(action):
        return INVALID_ACTION, 0.0, 0.0, False, 0.0, 0.0, 0.0
    if len(action):
        begin_step(buffers, action, hold_seconds)
    return evaluate_terms(buffers, tables, run_physics(buffers, timestep, max_steps), observation)


@inline_kernel
def evaluate_terms(
    buffers: StepBuffers, tables: TermTables, status: int, observation: np.ndarray
) -> StepResult:
    """Write the observation, and if `status` is an event, evaluate termination and reward."""
    for term in tables.observations:
        write_observation_term(buffers, term.opcode, observation[term.start :])
    reward, terminated = 0.0, False
    if status < PAUSED:
        for condition in tables.terminations:
            terminated |= is_terminal(buffers, condition.opcode, condition.threshold)
        for index, row in enumerate(tables.rewards):
            value = row.weight * compute_reward_term(buffers, row.opcode, terminated)
            tables.reward_values[index] = value
            reward += value
    state = buffers.state[0]
    return (
        status,
        reward,
        state.duration,
        terminated,
        state.distance,
        state.work,
        state.squared_torque,
    )
