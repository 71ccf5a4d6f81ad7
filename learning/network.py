"""A float32 multilayer perceptron with input and RMS normalization, and its backward pass."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learning.jit import finite_kernel, vectorized_kernel
from learning.soap import Soap
from learning.state import Stateful

INPUT_LIMIT = 5.0  # standard deviations
BIAS_INPUT = 2.0  # a constant input; without it, RMS normalization would hide the inputs' norm
MIN_INPUT_STD = 1e-5
RMS_EPSILON = 1e-8
OUTPUT_LEARNING_RATE_SCALE = 0.3
MAX_AVERAGED_SHARE = 0.1  # of all updates so far, so that the average keeps up with early learning


class NetworkParameters(NamedTuple):
    """The arrays of a `Network`, all float32.

    x = append(clip((inputs − input_mean) × input_scale, ±INPUT_LIMIT), BIAS_INPUT)
    for each W of hidden_weights:  z = x W,  x = max(z / sqrt(mean(z²) + RMS_EPSILON), 0)
    outputs = x output_weights
    """

    input_mean: np.ndarray
    input_scale: np.ndarray
    hidden_weights: tuple[np.ndarray, ...]
    output_weights: np.ndarray


class Layer(Stateful):
    """A weight matrix of shape (inputs, outputs), with its Polyak average and its optimizer."""

    STATE = {"weights": "weights", "average": "average", "optimizer": "optimizer"}
    RUN_STATE = ("optimizer",)

    def __init__(self, weights: np.ndarray, precondition: bool) -> None:
        self.weights = weights.astype(np.float32)
        self.average = self.weights.copy()
        self.optimizer = Soap(weights.shape, precondition)

    def ascend(self, gradient: np.ndarray, learning_rate: float, horizon: int) -> None:
        """Take one optimizer step along `gradient`, and average over about `horizon` updates."""
        step = self.optimizer.compute_step(gradient)
        average_rate = 1 / min(horizon, 1 + MAX_AVERAGED_SHARE * self.optimizer.update_count)
        _apply_step(self.weights, self.average, step, learning_rate, average_rate)


class Network(Stateful):
    """Computes the function of `NetworkParameters`. The output is zero before training."""

    STATE = {
        "input_mean": "input_mean",
        "input_variance": "input_variance",
        "input_batches": "input_batch_count",
    }

    def __init__(self, sizes: list[int], precondition: bool, rng: np.random.Generator) -> None:
        """Create a network.

        Args:
            sizes: The number of inputs, of units in each hidden layer, and of outputs.
            precondition: Optimize with SOAP, and not with Adam.
            rng: Draws the initial weights.
        """
        input_size, *hidden_sizes, output_size = sizes
        self.input_mean, self.input_variance = np.zeros(input_size), np.ones(input_size)
        self.input_batch_count = 0
        matrices = [
            rng.standard_normal(shape) / np.sqrt(shape[0])
            for shape in pairwise([input_size + 1, *hidden_sizes])
        ]
        matrices.append(np.zeros((hidden_sizes[-1], output_size)))
        self.layers = [Layer(matrix, precondition) for matrix in matrices]
        named_layers = {f"layer_{index}": layer for index, layer in enumerate(self.layers)}
        vars(self).update(named_layers, STATE=tuple(named_layers))
        self._allocate_batch(0)
        self.on_state_loaded()

    def on_state_loaded(self) -> None:
        *hidden_weights, output_weights = (layer.weights for layer in self.layers)
        self.parameters = NetworkParameters(
            self.input_mean.astype(np.float32),
            (1 / (np.sqrt(self.input_variance) + MIN_INPUT_STD)).astype(np.float32),
            tuple(hidden_weights),
            output_weights,
        )

    def load_average(self) -> None:
        """Replace the weights with their Polyak averages."""
        for layer in self.layers:
            layer.weights[:] = layer.average

    def update_normalization(self, inputs: np.ndarray) -> None:
        """Merge a batch of shape (batch, inputs) into the mean and variance of all so far."""
        self.input_batch_count += 1
        weight = 1 / self.input_batch_count
        shift = inputs.mean(axis=0, dtype=float) - self.input_mean
        self.input_mean += weight * shift
        self.input_variance *= 1 - weight
        self.input_variance += weight * (inputs.var(axis=0, dtype=float) + (1 - weight) * shift**2)
        self.on_state_loaded()

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        """Map shape (batch, inputs or more) to (outputs, batch), and keep the activations."""
        if len(inputs) != len(self._activations[0]):
            self._allocate_batch(len(inputs))
        mean, scale, hidden_weights, output_weights = self.parameters
        activations = self._activations
        _normalize_inputs(inputs, mean, scale, activations[0])
        for index, weights in enumerate(hidden_weights):
            sums = np.matmul(activations[index], weights, out=self._sums[index])
            _activate(sums, activations[index + 1], self._inverse_rms[index])
        return output_weights.T @ activations[-1].T

    def backward(self, output_gradient: np.ndarray) -> list[np.ndarray]:
        """Return each layer's gradient, given that of the latest result of `forward`."""
        activations, gradient = self._activations, output_gradient.T
        gradients = [activations[-1].T @ gradient]
        for index in reversed(range(len(self._sums))):
            weights = self.layers[index + 1].weights
            gradient = np.matmul(gradient, weights.T, out=self._sum_gradients[index])
            _backpropagate_activation(
                gradient, self._sums[index], activations[index + 1], self._inverse_rms[index]
            )
            gradients.insert(0, activations[index].T @ gradient)
        return gradients

    def ascend(
        self,
        gradients: list[np.ndarray],
        learning_rate: float,
        averaging_horizon: int = 1,
    ) -> None:
        """Take one optimizer step along the result of `backward`, and update the averages."""
        for layer, gradient in zip(self.layers, gradients, strict=True):
            scale = OUTPUT_LEARNING_RATE_SCALE if layer is self.layers[-1] else 1.0
            layer.ascend(gradient, scale * learning_rate, averaging_horizon)

    def _allocate_batch(self, batch_size: int) -> None:
        # Arrays of this size would otherwise be mapped and unmapped at every update.
        self._activations = [
            np.empty((batch_size, len(layer.weights)), np.float32) for layer in self.layers
        ]
        self._sums = [np.empty_like(array) for array in self._activations[1:]]
        self._sum_gradients = [np.empty_like(array) for array in self._sums]
        self._inverse_rms = np.empty((len(self._sums), batch_size), np.float32)


@finite_kernel
def compute_outputs(
    inputs: np.ndarray,
    input_mean: np.ndarray,
    input_scale: np.ndarray,
    hidden_weights: tuple[np.ndarray, ...],
    output_weights: np.ndarray,
) -> np.ndarray:
    """Return the outputs for one input vector. The other arguments are `NetworkParameters`."""
    activations = np.empty((1, len(input_mean) + 1), np.float32)
    _normalize_inputs(inputs.reshape(1, -1), input_mean, input_scale, activations)
    inverse_rms = np.empty(1, np.float32)
    for weights in hidden_weights:
        sums = multiply_vector(activations[0], weights).reshape(1, -1)
        activations = np.empty_like(sums)
        _activate(sums, activations, inverse_rms)
    return multiply_vector(activations[0], output_weights)


@vectorized_kernel
def multiply_vector(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return vector @ matrix in float32. Unlike BLAS, it never starts threads."""
    product = np.zeros(matrix.shape[1], np.float32)
    for row, factor in enumerate(vector):
        for column in range(len(product)):
            product[column] += factor * matrix[row, column]
    return product


@finite_kernel
def _normalize_inputs(
    inputs: np.ndarray, mean: np.ndarray, scale: np.ndarray, normalized: np.ndarray
) -> None:
    limit = np.float32(INPUT_LIMIT)
    for row in range(len(inputs)):
        for column in range(len(mean)):
            value = (inputs[row, column] - mean[column]) * scale[column]
            normalized[row, column] = min(max(value, -limit), limit)
        normalized[row, len(mean)] = BIAS_INPUT


@finite_kernel
def _activate(sums: np.ndarray, activations: np.ndarray, inverse_rms: np.ndarray) -> None:
    """Apply RMS normalization and ReLU to each row of `sums`."""
    row_count, width = sums.shape
    for row in range(row_count):
        total = np.float32(0)
        for unit in range(width):
            total += sums[row, unit] * sums[row, unit]
        scale = np.float32(1 / np.sqrt(total / width + RMS_EPSILON))
        inverse_rms[row] = scale
        for unit in range(width):
            activations[row, unit] = max(sums[row, unit] * scale, np.float32(0))


@finite_kernel
def _backpropagate_activation(
    gradient: np.ndarray, sums: np.ndarray, activations: np.ndarray, inverse_rms: np.ndarray
) -> None:
    """Convert the gradient of `activations` to that of `sums`, in place."""
    row_count, width = sums.shape
    for row in range(row_count):
        total, scale = np.float32(0), inverse_rms[row]
        for unit in range(width):
            total += gradient[row, unit] * activations[row, unit]
        radial = total * scale * scale / np.float32(width)
        for unit in range(width):
            direct = gradient[row, unit] * scale if sums[row, unit] > 0 else np.float32(0)
            gradient[row, unit] = direct - sums[row, unit] * radial


@finite_kernel
def _apply_step(
    weights: np.ndarray,
    average: np.ndarray,
    step: np.ndarray,
    learning_rate: float,
    average_rate: float,
) -> None:
    rate = np.float32(learning_rate)
    values, means, steps = weights.ravel(), average.ravel(), step.ravel()
    for index in range(len(values)):
        values[index] += rate * steps[index]
        means[index] += np.float32(average_rate) * (values[index] - means[index])
