"""Weighting of TD errors by a prediction of their magnitude, for learned tiles."""

import numpy as np

from learning.jit import kernel

MIN_WEIGHT, MAX_WEIGHT = np.exp(np.array([-2, 2], np.float32))
MIN_RELATIVE_ERROR = 0.02  # keeps the fit of a state with no error finite
MAX_ERROR_RATIO = 5.0  # bounds the effect of an outlier on the fit
LOSS_WEIGHT = 0.1  # of the fit, relative to that of Q


def weight_errors(
    errors: np.ndarray, mask: np.ndarray, log_scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Divide each error by the predicted scale R of its state.

    R estimates the state's mean |error|, relative to that of the batch. Without it, the few states
    near a fall would dominate the gradient.

    Args:
        errors: The target minus Q, and 0 where there is no target. Shape (batch,).
        mask: 1 where a row has a target, else 0.
        log_scales: The network's ln R.

    Returns:
        The weighted errors, and the gradient of a Laplace log-likelihood with respect to
        `log_scales`, in the unit of `errors`.
    """
    mean_magnitude = np.abs(errors).sum() / max(mask.sum(), 1)
    return _apply_weights(errors, mask, np.exp(-log_scales), mean_magnitude)


@kernel
def _apply_weights(
    errors: np.ndarray, mask: np.ndarray, inverse_scales: np.ndarray, mean_magnitude: float
) -> tuple[np.ndarray, np.ndarray]:
    weighted_errors, gradient = np.empty_like(errors), np.empty_like(errors)
    floor = np.float32(MIN_RELATIVE_ERROR) * mean_magnitude
    ceiling = np.float32(MAX_ERROR_RATIO) * mean_magnitude
    for row, inverse_scale in enumerate(inverse_scales):
        weighted_errors[row] = min(max(inverse_scale, MIN_WEIGHT), MAX_WEIGHT) * errors[row]
        target = min((abs(errors[row]) + floor) * inverse_scale, ceiling)
        gradient[row] = np.float32(LOSS_WEIGHT) * mask[row] * (target - mean_magnitude)
    return weighted_errors, gradient
