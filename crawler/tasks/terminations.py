"""Termination terms and their registry."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from crawler.jit import inline_kernel
from crawler.physics.base_frame import project_home_axis
from crawler.physics.buffers import StepBuffers

if TYPE_CHECKING:
    from crawler.world import World

type TerminationFunction = Callable[[World], bool]

TERMINATIONS: dict[str, TerminationFunction | int] = {}


def register_termination(name: str, function: TerminationFunction | int) -> None:
    """Add a term that `Task.terminations` can name.

    Args:
        function: Maps the world to whether the episode ends. A compiled term gives its opcode.
    """
    TERMINATIONS[name] = function


TILT, DROP = range(2)


@inline_kernel
def is_terminal(buffers: StepBuffers, opcode: int, threshold: float) -> bool:
    """Return whether the quantity of one compiled term is below `threshold`."""
    parameters = buffers.parameters[0]
    if opcode == TILT:
        return project_home_axis(buffers, parameters.up_axis, 2) < threshold
    if opcode == DROP:
        return buffers.qpos[parameters.base_qpos + 2] < threshold
    return False


register_termination("tilt", TILT)
register_termination("drop", DROP)
