"""An Elman Q-network (eq. 5 of the reliability paper)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learning.config import HalfLife, LearningRate, config_dataclass
from learning.context import Context
from learning.elman import BpttSteps, ElmanNetwork, HiddenUnits
from learning.registry import register_value
from learning.spaces import Observation
from learning.values.tabular import EnumeratedValue

ADVANTAGE_SCALE = 0.3  # of an action's own output, relative to the shared output


@config_dataclass
class ElmanConfig:
    """Settings of the Elman Q-network."""

    hidden_units: HiddenUnits = 32
    """Hidden units of an Elman network."""
    bptt_steps: BpttSteps = 8
    """Steps through which an Elman network's gradient is backpropagated."""
    recurrent: bool = True
    """Whether the Q-network has recurrent connections."""
    learning_rate: LearningRate = 6e-4
    """The Q-network's initial Adam step size."""
    final_learning_rate: LearningRate = 5e-5
    """The limit of the learning rate's schedule."""
    half_life: HalfLife = 120_000
    """Decisions after which each schedule is halfway to its final value."""

    @staticmethod
    def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
        return {} if values["recurrent"] else {"bptt_steps": "without a recurrent network"}


class ElmanValue(EnumeratedValue):
    """Q(s, a) = 0.3 y_a + y_shared, from a network with one output per action and one shared.

    The shared output absorbs the part of each error that depends only on the state, which would
    otherwise mask the small differences between actions. A state is the network's history.
    """

    STATE = {"network": "network"}

    def __init__(self, context: Context) -> None:
        super().__init__(context.actions.levels)
        config = context.settings.get_config(ElmanConfig)
        self._shared_output = len(self.actions)  # its index
        self.network = ElmanNetwork(
            context.observations.input_size,
            config.hidden_units,
            len(self.actions) + 1,
            config.bptt_steps,
            context.rng,
            config.recurrent,
        )

    def start(self) -> np.ndarray:
        return self.network.create_history()

    def encode(self, observation: Observation, previous: np.ndarray) -> np.ndarray:
        return self.network.advance(previous, observation.inputs)

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        outputs = self.network.compute_outputs(state)
        return outputs[: self._shared_output] * ADVANTAGE_SCALE, outputs.item(self._shared_output)

    def learn(self, state: np.ndarray, action: np.ndarray, target: float, rate: float) -> float:
        outputs = self.network.compute_outputs(state)
        output_gradient = np.zeros(len(outputs))
        output_gradient[self.get_action_index(action)] = ADVANTAGE_SCALE
        output_gradient[self._shared_output] = 1
        error = target - float(output_gradient.dot(outputs))
        self.network.update(state, output_gradient, error, rate)
        return error


register_value("elman", ElmanValue, ElmanConfig)
