"""Reward terms and their registry. A cost is positive, so it takes a negative weight."""

from typing import NamedTuple

from crawler.jit import inline_kernel
from crawler.physics.accumulators import sum_contact_loads
from crawler.physics.buffers import StepBuffers
from crawler.transition import RewardFunction


class RewardTerm(NamedTuple):
    """The arguments of `register_reward`."""

    function: RewardFunction | int
    needs_contacts: bool


REWARDS: dict[str, RewardTerm] = {}


def register_reward(
    name: str, function: RewardFunction | int, *, needs_contacts: bool = False
) -> None:
    """Add a term that the setting `reward_terms` can name and weight.

    Args:
        function: Maps the world and the transition to a number. The transition's `reward` is the
            weighted sum of the compiled terms. A compiled term gives its opcode.
        needs_contacts: Whether the term reads the fields `load` (N·s) and `slip` (N·m) of
            `world.buffers.geoms`, which are integrated only on request.
    """
    REWARDS[name] = RewardTerm(function, needs_contacts)


FORWARD, ALIVE, FALL, WORK, SQUARED_TORQUE, ACTION_CHANGE, SLIP, BASE_CONTACT = range(8)


@inline_kernel
def compute_reward_term(buffers: StepBuffers, opcode: int, has_fallen: bool) -> float:
    """Return the unweighted value of one compiled term for the step, or 0 for other opcodes."""
    parameters, state = buffers.parameters[0], buffers.state[0]
    if opcode == FORWARD:
        return state.distance
    if opcode == ALIVE:
        return 0.0 if has_fallen else state.duration
    if opcode == FALL:
        return 1.0 if has_fallen else 0.0
    if opcode == WORK:
        return state.work
    if opcode == SQUARED_TORQUE:
        return state.squared_torque
    if opcode == ACTION_CHANGE:
        return state.action_change
    if opcode == SLIP:
        return sum_contact_loads(buffers.geoms)[1] / parameters.weight
    if opcode == BASE_CONTACT:
        return sum_contact_loads(buffers.geoms)[2] / parameters.weight
    return 0.0


register_reward("forward", FORWARD)
register_reward("alive", ALIVE)
register_reward("fall", FALL)
register_reward("work", WORK)
register_reward("squared_torque", SQUARED_TORQUE)
register_reward("action_change", ACTION_CHANGE)
register_reward("slip", SLIP, needs_contacts=True)
register_reward("base_contact", BASE_CONTACT, needs_contacts=True)
