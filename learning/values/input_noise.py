"""The noise that learned tiles add to replayed sequences of states."""

import numpy as np

from learning.jit import kernel

FULL_NOISE_ENTRIES = 80  # from this observation size on, every input gets the maximum noise
NOISE_HALF_LIFE = 100_000  # decisions


def compute_min_noise_share(observation_size: int) -> float:
    """Return the least noise of an input, relative to that of a fast one.

    A slow input must stay precise, unless there are enough inputs to overfit.
    """
    return min(observation_size / FULL_NOISE_ENTRIES, 1) ** 2


@kernel
def add_sequence_noise(
    inputs: np.ndarray, normals: np.ndarray, input_scale: np.ndarray, scale: float, min_share: float
) -> None:
    """Add one offset to all states of each sequence, in place.

    Independent noise at each step would hide the small differences that make a TD error.

    Args:
        inputs: Shape (sequences, length, inputs or more).
        normals: Standard normal draws. Shape (sequences, inputs).
        input_scale: The inverse of each input's standard deviation.
        scale: The standard deviation of an offset, relative to the input's mean change in a step.
        min_share: That change is clipped to between `min_share` and 1 standard deviations.
    """
    sequence_count, length, _ = inputs.shape
    input_count = len(input_scale)
    stds = np.zeros(input_count, np.float32)
    for sequence in inputs:
        for step in range(1, length):
            for index in range(input_count):
                stds[index] += abs(sequence[step, index] - sequence[step - 1, index])
    for index in range(input_count):
        change = stds[index] / np.float32(sequence_count * (length - 1))
        limit = np.float32(1) / input_scale[index]
        stds[index] = np.float32(scale) * min(max(change, np.float32(min_share) * limit), limit)
    for row, sequence in enumerate(inputs):
        for step in range(length):
            for index in range(input_count):
                sequence[step, index] += stds[index] * normals[row, index]
