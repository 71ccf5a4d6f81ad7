"""A random number generator whose state is one array, for use in kernels and checkpoints."""

import numpy as np
from numba import uint64

from learning.jit import allocation_free_kernel, kernel


def create_rng_state(rng: np.random.Generator) -> np.ndarray:
    """Draw a new generator state, of shape (1,), from `rng`."""
    return rng.integers(2**64, size=1, dtype=np.uint64)


def draw_seed(rng_state: np.ndarray) -> int:
    """Draw a 53-bit seed for another generator."""
    return int(draw_uniform(rng_state) * 2**53)


def create_generator(rng_state: np.ndarray) -> np.random.Generator:
    """Create a NumPy generator that is seeded by one draw from `rng_state`."""
    return np.random.default_rng(draw_seed(rng_state))


@kernel
def draw_uniform(rng_state: np.ndarray) -> float:
    """Draw from [0, 1) with Steele, Lea and Flood's SplitMix64."""
    rng_state[0] += uint64(0x9E3779B97F4A7C15)
    bits = rng_state[0]
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> uint64(31))) >> uint64(11)) * 2.0**-53


@kernel
def draw_normal(rng_state: np.ndarray) -> float:
    """Draw from the standard normal distribution with the Box-Muller transform."""
    radius = np.sqrt(-2 * np.log(1 - draw_uniform(rng_state)))
    return radius * np.cos(2 * np.pi * draw_uniform(rng_state))


@allocation_free_kernel
def draw_grid_point(levels: np.ndarray, rng_state: np.ndarray, point: np.ndarray) -> None:
    """Write to `point` a uniform draw from the grid with `levels[i]` levels in dimension i."""
    for dimension in range(len(levels)):
        point[dimension] = int(draw_uniform(rng_state) * levels[dimension])
