"""The tiling paper's features (eq. 3), in a sparse form.

Eq. 3 pairs each of n tiles with its complement and divides by n, so half of its features are
always nonzero. But learning depends on features only through their inner products, and for two
activation vectors x and y that product is (2 x·y − |x| − |y| + n)/n². So weights are read with
the features (x, |x|, 1), and updated along (2y, −1, n − |y|)/n². That gives the values of eq. 3
after every update, and touches only the weights of active tiles.
"""

import numpy as np

from learning.jit import allocation_free_kernel, vectorized_kernel
from learning.tiles import Tiling, mark_active_tiles

# The indices of the features after the tiles' activations.
ACTIVE_COUNT, BIAS = -2, -1
EXTRA_FEATURES = 2


def compute_features(tiles: Tiling, point: np.ndarray) -> np.ndarray:
    """Return (x, |x|, 1) for a valid grid point. Shape (tiles + 2,)."""
    features = np.zeros(len(tiles.low) + EXTRA_FEATURES)
    fill_features(tiles.index.membership_bitsets, point, features)
    return features


@allocation_free_kernel
def fill_features(membership_bitsets: np.ndarray, point: np.ndarray, features: np.ndarray) -> None:
    """Write (x, |x|, 1) to `features`, which must be zero."""
    features[ACTIVE_COUNT] = mark_active_tiles(membership_bitsets, point, features)
    features[BIAS] = 1


@vectorized_kernel
def compute_update_direction(features: np.ndarray, complement: bool) -> np.ndarray:
    """Return the direction of a gradient step: of eq. 3 with `complement`, else of eq. 6."""
    tile_count = len(features) - EXTRA_FEATURES
    direction = np.zeros(len(features))
    scale = 2 / tile_count**2 if complement else 1.0
    for tile in range(tile_count):
        direction[tile] = features[tile] * scale
    if complement:
        direction[ACTIVE_COUNT] = -1 / tile_count**2
        direction[BIAS] = (tile_count - features[ACTIVE_COUNT]) / tile_count**2
    return direction
