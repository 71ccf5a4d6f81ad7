"""The result of one step."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from crawler.world import World


class Transition(NamedTuple):
    """The result of one step. Integrals cover all of its physics steps."""

    observation: np.ndarray
    reward: float
    duration: float
    """Simulated seconds."""
    event: str
    """What ended the step: `touch`, `settled`, `timeout` or `period`."""
    terminated: bool
    truncated: bool
    distance: float
    """Meters that the base moved along world +x."""
    work: float
    """Positive mechanical work of the servos at the joints, in J."""
    squared_torque: float
    """Time integral of the squared joint torques, summed over the joints, in (N·m)²·s."""
    reward_terms: dict[str, float]
    """The weighted value of each reward term. They sum to `reward`."""


type RewardFunction = Callable[[World, Transition], float]
