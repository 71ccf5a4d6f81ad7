"""An Elman network trained by truncated backpropagation through time (BPTT)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from learning.jit import inline_kernel, vectorized_kernel
from learning.state import Stateful

INPUT_GAIN, RECURRENT_GAIN = 2.0, 0.9
ADAM_BETAS = (0.9, 0.999)

HiddenUnits = Annotated[int, Field(ge=1, le=512)]
BpttSteps = Annotated[int, Field(ge=1, le=256)]


class ElmanNetwork(Stateful):
    """h_t = tanh(A [x_t, 1, h_(t−1)]) and y_t = B [h_t, 1].

    The caller holds the state of an episode, called the history: one row [x, 1, h] for each of
    the last steps, newest first, with zeros for the steps before the episode.
    """

    STATE = {"parameters": "parameters", "moments": "adam_moments", "updates": "update_count"}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        output_size: int,
        bptt_steps: int,
        rng: np.random.Generator,
        recurrent: bool = True,
    ) -> None:
        self.hidden_size, self.recurrent = hidden_size, recurrent
        self._history_shape = (bptt_steps + 1 if recurrent else 2, input_size + 1 + hidden_size)
        input_std = INPUT_GAIN / np.sqrt(input_size + 1)
        input_weights = rng.normal(0, input_std, (hidden_size, input_size + 1))
        # Orthogonal initialization preserves old inputs without amplifying them.
        orthogonal = np.linalg.qr(rng.normal(size=(hidden_size, hidden_size)))[0]
        hidden_layer = np.hstack([input_weights, RECURRENT_GAIN * recurrent * orthogonal])
        output_layer = np.zeros(output_size * (hidden_size + 1))
        self.parameters = np.concatenate([hidden_layer.ravel(), output_layer])
        self.adam_moments = np.zeros((2, len(self.parameters)))
        self.update_count = 0

    def create_history(self) -> np.ndarray:
        """Return the history before an episode."""
        return np.zeros(self._history_shape)

    def advance(self, history: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return a new history that ends with `inputs`, of shape (input_size,)."""
        return _advance(self.parameters, self.hidden_size, history, inputs)

    def compute_outputs(self, history: np.ndarray) -> np.ndarray:
        """Return y for the newest step. Shape (output_size,)."""
        return _compute_outputs(self.parameters, self.hidden_size, history)

    def compute_gradient(self, history: np.ndarray, output_gradient: np.ndarray) -> np.ndarray:
        """Return the gradient of output_gradient · y with respect to `parameters`."""
        return _backpropagate(
            self.parameters, self.hidden_size, self.recurrent, history, output_gradient
        )

    def update(
        self, history: np.ndarray, output_gradient: np.ndarray, error: float, learning_rate: float
    ) -> None:
        """Take one Adam step that increases output_gradient · y if `error` is positive."""
        self.update_count += 1
        gradient = self.compute_gradient(history, output_gradient)
        _apply_adam(
            self.parameters, self.adam_moments, gradient, error, learning_rate, self.update_count
        )


@inline_kernel
def _split_layers(
    parameters: np.ndarray, hidden_size: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return views of A and B."""
    split = hidden_size * width
    hidden_layer = parameters[:split].reshape(hidden_size, width)
    return hidden_layer, parameters[split:].reshape(-1, hidden_size + 1)


@vectorized_kernel
def _advance(
    parameters: np.ndarray, hidden_size: int, history: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    row_count, width = history.shape
    bias_column, hidden_start = len(inputs), width - hidden_size
    hidden_layer, _ = _split_layers(parameters, hidden_size, width)
    next_history = np.empty_like(history)
    for row in range(1, row_count):
        for column in range(width):
            next_history[row, column] = history[row - 1, column]
    layer_input = history[0].copy()
    for column in range(len(inputs)):
        layer_input[column] = next_history[0, column] = inputs[column]
    layer_input[bias_column] = next_history[0, bias_column] = 1
    for unit in range(hidden_size):
        total = 0.0
        for column in range(width):
            total += hidden_layer[unit, column] * layer_input[column]
        next_history[0, hidden_start + unit] = 1 - 2 / (1 + np.exp(2 * total))  # a faster tanh
    return next_history


@vectorized_kernel
def _compute_outputs(parameters: np.ndarray, hidden_size: int, history: np.ndarray) -> np.ndarray:
    _, output_layer = _split_layers(parameters, hidden_size, history.shape[1])
    hidden, bias_column = history[0, -hidden_size:], hidden_size
    outputs = output_layer[:, bias_column].copy()
    for output in range(len(outputs)):
        for unit in range(hidden_size):
            outputs[output] += output_layer[output, unit] * hidden[unit]
    return outputs


@vectorized_kernel
def _backpropagate(
    parameters: np.ndarray,
    hidden_size: int,
    recurrent: bool,
    history: np.ndarray,
    output_gradient: np.ndarray,
) -> np.ndarray:
    row_count, width = history.shape
    hidden_start = width - hidden_size
    bias_column = hidden_start - 1
    hidden_layer, output_layer = _split_layers(parameters, hidden_size, width)
    gradient = np.zeros_like(parameters)
    hidden_layer_gradient, output_layer_gradient = _split_layers(gradient, hidden_size, width)
    hidden_gradient = np.zeros(hidden_size)
    layer_input, input_gradient = np.zeros(width), np.empty(width)
    for output, scale in enumerate(output_gradient):
        output_layer_gradient[output, hidden_size] = scale
        for unit in range(hidden_size):
            output_layer_gradient[output, unit] = scale * history[0, hidden_start + unit]
            hidden_gradient[unit] += scale * output_layer[output, unit]
    for row in range(row_count - 1):
        if history[row, bias_column] == 0:  # before the episode
            break
        for column in range(width if recurrent else hidden_start):
            layer_input[column] = history[row + (column >= hidden_start), column]
        input_gradient[:] = 0
        for unit in range(hidden_size):
            delta = hidden_gradient[unit] * (1 - history[row, hidden_start + unit] ** 2)
            for column in range(width):
                hidden_layer_gradient[unit, column] += delta * layer_input[column]
            for column in range(width):
                input_gradient[column] += delta * hidden_layer[unit, column]
        for unit in range(hidden_size):
            hidden_gradient[unit] = input_gradient[hidden_start + unit]
    return gradient


@vectorized_kernel
def _apply_adam(
    parameters: np.ndarray,
    moments: np.ndarray,
    gradient: np.ndarray,
    error: float,
    learning_rate: float,
    update_count: int,
) -> None:
    beta1, beta2 = ADAM_BETAS
    learning_rate *= np.sqrt(1 - beta2**update_count) / (1 - beta1**update_count)
    means, squares = moments[0], moments[1]
    for index in range(len(parameters)):
        ascent = error * gradient[index]
        # The constants keep unused moments out of the denormal range, where arithmetic is slow.
        means[index] = beta1 * means[index] + (1 - beta1) * ascent + 1e-150
        squares[index] = beta2 * squares[index] + (1 - beta2) * ascent * ascent + 1e-30
        parameters[index] += learning_rate * means[index] / np.sqrt(squares[index])
