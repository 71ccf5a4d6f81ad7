"""The basis in which learned tiles express the advantage of each action dimension's levels."""

import numpy as np

from learning.jit import kernel
from learning.spaces import ActionDecoder

SCALE = 0.3  # of an advantage, relative to the state value
MAX_EXPONENT = 30.0  # smaller probabilities would be subnormal after a product, which is slow


class ActionBasis:
    """An affine map from `size` coefficients to an advantage for each level of one dimension.

    The levels of a Box are ordered, so they share orthogonal polynomials of degree 1 to `size`.
    The levels of a discrete space have one coefficient each. Dimensions with fewer levels than
    the largest are padded.

    Attributes:
        matrix: Shape (levels, size), or (0, size) for `SCALE` times the identity.
        bias: The constant −curvature × a², for a in [−1, 1]; zeros if discrete. Shape (levels,).
        is_valid: False for padding. Shape (dimensions, levels).
    """

    def __init__(self, actions: ActionDecoder, degree: int, curvature: float) -> None:
        self.level_count = level_count = int(actions.levels.max())
        self.is_valid = np.arange(level_count) < actions.levels[:, None]
        self.size = min(degree, level_count - 1) if actions.is_quantized else level_count
        self.matrix = np.zeros((0, self.size), np.float32)
        self.bias = np.zeros(level_count, np.float32)
        if actions.is_quantized:
            grid = np.linspace(-1, 1, level_count)
            self.bias -= curvature * grid**2
            powers = np.vander(grid, self.size + 1, increasing=True)
            orthonormal, triangle = np.linalg.qr(powers)
            polynomials = (orthonormal * np.sign(triangle.diagonal()))[:, 1:]
            scales = SCALE * np.sqrt(level_count / 2) / np.arange(1, self.size + 1)
            self.matrix = np.ascontiguousarray(polynomials * scales, np.float32)

    def expand(self, coefficients: np.ndarray) -> np.ndarray:
        """Map shape (dimensions, size, batch) to (dimensions, levels, batch), without `bias`."""
        return self.matrix @ coefficients if len(self.matrix) else SCALE * coefficients

    def project(self, level_gradient: np.ndarray) -> np.ndarray:
        """Apply the transpose of `expand`."""
        return self.matrix.T @ level_gradient if len(self.matrix) else SCALE * level_gradient

    def compute_probabilities(self, advantages: np.ndarray, temperature: float) -> np.ndarray:
        """Return the softmax over the levels of advantages of shape (dimensions, levels, batch)."""
        logits = _compute_logits(advantages, self.is_valid, 1 / temperature)
        # NumPy's exp is vectorized, and numba's is not.
        probabilities = np.exp(logits, out=logits)
        _normalize_levels(probabilities)
        return probabilities


@kernel
def _compute_logits(advantages: np.ndarray, is_valid: np.ndarray, scale: float) -> np.ndarray:
    """Return scale × advantages minus its maximum over the levels, and at least −MAX_EXPONENT."""
    dimension_count, level_count, batch_size = advantages.shape
    logits, maxima = np.empty_like(advantages), np.empty(batch_size, np.float32)
    for dimension in range(dimension_count):
        maxima[:] = -np.inf
        for level in range(level_count):
            offset = np.float32(0 if is_valid[dimension, level] else -np.inf)
            for row in range(batch_size):
                logit = np.float32(scale) * advantages[dimension, level, row] + offset
                logits[dimension, level, row], maxima[row] = logit, max(maxima[row], logit)
        for level in range(level_count):
            for row in range(batch_size):
                logit = logits[dimension, level, row] - maxima[row]
                logits[dimension, level, row] = max(logit, np.float32(-MAX_EXPONENT))
    return logits


@kernel
def _normalize_levels(masses: np.ndarray) -> None:
    """Scale shape (dimensions, levels, batch) in place, so that it sums to 1 over the levels."""
    dimension_count, level_count, batch_size = masses.shape
    totals = np.empty(batch_size, np.float32)
    for dimension in range(dimension_count):
        totals[:] = 0
        for level in range(level_count):
            for row in range(batch_size):
                totals[row] += masses[dimension, level, row]
        for level in range(level_count):
            for row in range(batch_size):
                masses[dimension, level, row] *= np.float32(1) / totals[row]
