"""The inputs from which an agent and its components are built."""

from typing import NamedTuple

import numpy as np

from learning.settings import AgentSettings
from learning.spaces import ActionDecoder, ObservationEncoder


class Context(NamedTuple):
    """The argument of every registered `build` function."""

    settings: AgentSettings
    observations: ObservationEncoder
    """Has `levels`, the level count of each entry, and `input_size`."""
    actions: ActionDecoder
    """Has `levels`, the level count of each action dimension."""
    rng: np.random.Generator
    """For initialization only: checkpoints do not store it."""
