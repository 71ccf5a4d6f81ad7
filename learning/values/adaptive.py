"""Tiles that adapt to the visited states and actions (proposed in the tiling paper's section 6)."""

import numpy as np

from learning.context import Context
from learning.registry import register_value
from learning.rng import create_generator, create_rng_state
from learning.spaces import Observation
from learning.sparse_features import ACTIVE_COUNT, BIAS, compute_features
from learning.tiles import Tiling
from learning.values.bilinear import BilinearValue
from learning.values.random_tiles import RandomTilesConfig, create_action_tiles, create_state_tiles

ADAPTATION_INTERVAL = 1000  # updates, and the number of recent points that are kept
MIN_ACTIVATION_RATE = 0.01  # a tile that is active, or inactive, less often is replaced
REPLACED_FRACTION = 0.02  # of the other tiles: those with the least influence on Q
INFLUENCE_SAMPLE_SIZE = 50
CENTER_CANDIDATES = 4
MAX_CUTS = 24
# The fraction of the recent points that a new tile contains.
INITIAL_TILE_SIZE, FINAL_TILE_SIZE, TILE_SIZE_HALF_LIFE = 0.5, 0.25, 20_000
CURRENT, AVERAGED = 0, 1  # the two weight matrices, when stacked


class AdaptiveBilinearValue(BilinearValue):
    """A bilinear value function that periodically replaces its least useful tiles.

    A new tile is built around a recent point that few tiles contain, large early in the run and
    smaller later. The tile counts do not change. A state is the observation's grid point, because
    replacing a tile would invalidate stored features.
    """

    STATE = {
        "recent_states": "recent_states",
        "recent_actions": "recent_actions",
        "updates": "update_count",
        "stream": "rng_state",
    }
    RUN_STATE = ("recent_states", "recent_actions", "updates", "stream")

    def __init__(self, states: Tiling, actions: Tiling, rng: np.random.Generator) -> None:
        super().__init__(states, actions)
        self.recent_states = np.zeros((ADAPTATION_INTERVAL, len(states.levels)), np.int64)
        self.recent_actions = np.zeros((ADAPTATION_INTERVAL, len(actions.levels)), np.int64)
        self.update_count = 0
        self.rng_state = create_rng_state(rng)

    def start(self) -> np.ndarray:
        return np.zeros(len(self.states.levels), np.int64)

    def encode(self, observation: Observation, previous: np.ndarray) -> np.ndarray:
        return observation.grid

    def evaluate(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        return super().evaluate(compute_features(self.states, state))

    def learn(self, state: np.ndarray, action: np.ndarray, target: float, rate: float) -> float:
        error = super().learn(compute_features(self.states, state), action, target, rate)
        row = self.update_count % ADAPTATION_INTERVAL
        self.recent_states[row], self.recent_actions[row] = state, action
        self.update_count += 1
        if row == ADAPTATION_INTERVAL - 1:
            self._adapt_tiles()
        return error

    def _adapt_tiles(self) -> None:
        rng = create_generator(self.rng_state)
        age = self.update_count / TILE_SIZE_HALF_LIFE
        size = FINAL_TILE_SIZE + (INITIAL_TILE_SIZE - FINAL_TILE_SIZE) / (1 + age)
        weights = np.stack([self.matrix, self.average.mean], axis=-1)
        states, actions = (self.states, self.recent_states), (self.actions, self.recent_actions)
        replace_tiles(weights, *states, _sample_features(*actions), size, rng)
        replace_tiles(weights.swapaxes(0, 1), *actions, _sample_features(*states), size, rng)
        self.matrix[:], self.average.mean[:] = weights[..., CURRENT], weights[..., AVERAGED]


def _build_value(context: Context) -> AdaptiveBilinearValue:
    states, actions = create_state_tiles(context), create_action_tiles(context)
    return AdaptiveBilinearValue(states, actions, context.rng)


register_value("adaptive-tiles", _build_value, RandomTilesConfig)


def replace_tiles(
    weights: np.ndarray,
    tiles: Tiling,
    points: np.ndarray,
    other_features: np.ndarray,
    size: float,
    rng: np.random.Generator,
) -> None:
    """Replace the uninformative and the least influential of `tiles`, and keep the mean of Q.

    Args:
        weights: The stacked matrices, updated in place. Shape (features, other features, 2).
        tiles: The state tiles or the action tiles, updated in place.
        points: Recent points on their grid. Shape (points, dimensions).
        other_features: A sample of the other tiling's features. Shape (samples, other features).
        size: The fraction of `points` that a new tile should contain.
        rng: The generator.
    """
    is_active = tiles.holds(points)
    activation_rate = is_active.mean(axis=0)
    is_replaced = np.minimum(activation_rate, 1 - activation_rate) < MIN_ACTIVATION_RATE
    effects = weights[: len(tiles)] + weights[ACTIVE_COUNT]
    effects_on_q = np.einsum("tf,pf->tp", effects[..., AVERAGED], other_features)
    influence = activation_rate * (1 - activation_rate) * (effects_on_q**2).mean(axis=1)
    ranking = np.argsort(np.where(is_replaced, np.inf, influence), kind="stable")
    is_replaced[ranking[: int(REPLACED_FRACTION * len(tiles))]] = True
    coverage = is_active[:, ~is_replaced].sum(axis=1)
    for tile in np.flatnonzero(is_replaced):
        # The bias absorbs the tile's mean effect on Q.
        weights[BIAS] += activation_rate[tile] * effects[tile]
        weights[tile] = -weights[ACTIVE_COUNT]
        candidates = rng.integers(len(points), size=CENTER_CANDIDATES)
        center = points[candidates[coverage[candidates].argmin()]]
        low, high, is_inside = _build_tile(center, tiles.levels, points, size, rng)
        tiles.low[tile], tiles.high[tile] = low, high
        coverage += is_inside
    tiles.build_index()


def _sample_features(tiles: Tiling, points: np.ndarray) -> np.ndarray:
    stride = len(points) // INFLUENCE_SAMPLE_SIZE
    return np.array([compute_features(tiles, point) for point in points[::stride]])


def _build_tile(
    center: np.ndarray,
    levels: np.ndarray,
    points: np.ndarray,
    size: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shrink the whole grid around `center` until it contains about `size` of the points.

    Returns:
        The tile's `low` and `high`, and which points it contains.
    """
    low, high, is_inside = np.zeros_like(levels), levels - 1, np.ones(len(points), bool)
    for _ in range(MAX_CUTS):
        # An edge between the center and another point always excludes some of the points.
        other = points[rng.choice(np.flatnonzero(is_inside))]
        differing_dimensions = np.flatnonzero(other != center)
        if not differing_dimensions.size:
            continue
        dimension = rng.choice(differing_dimensions)
        edge = 1 + rng.integers(*sorted((center[dimension], other[dimension])))
        is_center_above = center[dimension] >= edge
        is_kept = is_inside & ((points[:, dimension] >= edge) == is_center_above)
        if not size / 2 <= is_kept.mean() <= 0.9 * is_inside.mean():
            continue
        is_inside = is_kept
        if is_center_above:
            low[dimension] = edge
        else:
            high[dimension] = edge - 1
        if is_inside.mean() <= 1.4 * size:
            break
    return low, high, is_inside
