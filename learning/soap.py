"""The SOAP optimizer (Vyas et al., 2024): Adam in the eigenbasis of the gradient's covariances."""

import numpy as np

from learning.jit import kernel, vectorized_kernel
from learning.state import Stateful

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
MIN_SQUARE = 1e-24  # keeps the second moment out of the subnormal range, which is slow
COVARIANCE_INTERVAL, COVARIANCE_STEP_SIZE = 4, 0.04
EIGENBASIS_INTERVAL, EARLY_EIGENBASIS_UPDATES = 200, (8, 24, 60)
MAX_ROTATED_SIZE = 256  # a longer axis is not rotated, so that its cost stays linear


class Eigenbasis(Stateful):
    """The eigenvectors of a moving average of G Gᵀ, for matrices G with `size` rows."""

    STATE = {"covariance": "covariance", "vectors": "vectors"}

    def __init__(self, size: int) -> None:
        self.covariance = np.zeros((size, size), np.float32)
        self.vectors = np.eye(size, dtype=np.float32)

    def accumulate(self, gradient: np.ndarray) -> None:
        """Add a gradient of shape (size, n) to the covariance."""
        _update_covariance(self.covariance, gradient @ gradient.T)

    def refresh(self, first_moment: np.ndarray, second_moment: np.ndarray) -> None:
        """Recompute `vectors`, and convert Adam's moments, of shape (size, n), to them in place."""
        vectors = np.linalg.eigh(self.covariance).eigenvectors
        rotation = vectors.T @ self.vectors
        first_moment[:] = rotation @ first_moment
        second_moment[:] = rotation**2 @ second_moment
        self.vectors[:] = vectors


class Soap(Stateful):
    """The optimizer state of one float32 weight matrix."""

    STATE = {
        "first_moment": "first_moment",
        "second_moment": "second_moment",
        "rows": "row_basis",
        "columns": "column_basis",
        "updates": "update_count",
    }

    def __init__(self, shape: tuple[int, ...], rotate: bool = True) -> None:
        """Create the state for a matrix of `shape`. Without `rotate`, this is Adam."""
        self.first_moment = np.zeros(shape, np.float32)
        self.second_moment = np.zeros(shape, np.float32)
        self.row_basis, self.column_basis = (
            Eigenbasis(size) if rotate and size <= MAX_ROTATED_SIZE else None for size in shape
        )
        self.update_count = 0

    def compute_step(self, gradient: np.ndarray) -> np.ndarray:
        """Return the step along `gradient` for a learning rate of 1. May overwrite `gradient`."""
        rows, columns, count = self.row_basis, self.column_basis, self.update_count
        if count % COVARIANCE_INTERVAL == 0:
            if rows:
                rows.accumulate(gradient)
            if columns:
                columns.accumulate(gradient.T)
        if count % EIGENBASIS_INTERVAL == 0 or count in EARLY_EIGENBASIS_UPDATES:
            if rows:
                rows.refresh(self.first_moment, self.second_moment)
            if columns:
                columns.refresh(self.first_moment.T, self.second_moment.T)
        self.update_count += 1

        step = rows.vectors.T @ gradient if rows else gradient
        step = step @ columns.vectors if columns else step
        _apply_adam(step, self.first_moment, self.second_moment, self.update_count)
        step = rows.vectors @ step if rows else step
        return step @ columns.vectors.T if columns else step


@kernel
def _update_covariance(covariance: np.ndarray, sample: np.ndarray) -> None:
    means, values = covariance.ravel(), sample.ravel()
    for index in range(len(means)):
        means[index] += np.float32(COVARIANCE_STEP_SIZE) * (values[index] - means[index])


@vectorized_kernel
def _apply_adam(
    gradient: np.ndarray, first_moment: np.ndarray, second_moment: np.ndarray, count: int
) -> None:
    """Update the moments, and replace `gradient` with Adam's bias-corrected step."""
    first_scale = np.float32(1 / (1 - BETA_1**count))
    second_scale = np.float32(1 / (1 - BETA_2**count))
    values, first, second = gradient.ravel(), first_moment.ravel(), second_moment.ravel()
    for index in range(len(values)):
        value = values[index]
        square = value * value + np.float32(MIN_SQUARE)
        first[index] += np.float32(1 - BETA_1) * (value - first[index])
        second[index] += np.float32(1 - BETA_2) * (square - second[index])
        deviation = np.sqrt(second_scale * second[index]) + np.float32(EPSILON)
        values[index] = first_scale * first[index] / deviation
