"""Conversion between Gymnasium's spaces and the grids and vectors that agents work on."""

import copy
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from learning.jit import allocation_free_kernel, specialize
from learning.state import Stateful
from learning.tiles import validate_levels

MAX_INPUTS = 4096
MAX_ACTION_DIMENSIONS = 1024
DISCRETE_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

MAX_BOUND = 1e6  # some environments write "unbounded" as the largest float
CALIBRATION_STEPS = 1000  # observations from which the range of an unbounded entry is estimated
RANGE_IN_STDS = 2.5  # that range, on each side of the mean
FIRST_RANGE_CHECK = 250  # observations; later checks follow each time that the count doubles
NARROWING_RATIO, WIDENING_RATIO = 1 / 3, 1.5  # of the observed range to the range in use
MAX_FIXED_SPAN = 100.0  # wider bounds would cost a float32 input its precision

ENTRY_DTYPE = np.dtype(
    [
        *((name, "f8") for name in ("low", "span", "mean", "squares")),
        *((name, "i8") for name in ("levels", "categorical", "unbounded")),
    ]
)


class Observation(NamedTuple):
    """An encoded observation."""

    grid: np.ndarray
    """The level of each entry. Shape (entries,), int64."""
    inputs: np.ndarray
    """Entries scaled to about [−1, 1], with categories one-hot. Shape (input_size,)."""


class ObservationEncoder(Stateful):
    """Encodes Box, Discrete, MultiDiscrete, MultiBinary, Dict and Tuple observations."""

    STATE = {
        "entries": "entries",
        "seen": "calibration_count",
        "tracked": "is_tracked",
        "minimum": "minimum",
        "maximum": "maximum",
        "tracked_count": "tracked_count",
    }

    def __init__(
        self, space: Space, levels: int, adaptive: bool = True, trust_unit_bounds: bool = False
    ) -> None:
        """Create an encoder.

        Args:
            space: The observation space. A Box may have a boolean attribute `binary`, of its
                own shape, that marks the entries with two levels.
            levels: The level count of each continuous entry.
            adaptive: Estimate the range of an entry that is unbounded, or whose bounds are far
                wider than its values. If False, each entry keeps one scale for the whole run, and
                an entry with very wide bounds is encoded as its offset from its first value.
            trust_unit_bounds: Never replace the bounds [0, 1]. A robot's are exact, even where
                it has not explored them yet.
        """
        leaves = list(_iterate_leaves(space, ()))
        size = sum(math.prod(leaf.shape or ()) for _, leaf in leaves)
        if not 0 < size <= MAX_INPUTS:
            raise ValueError(f"Expected 1 to {MAX_INPUTS} observation entries but got {size}.")
        self._paths = [path for path, _ in leaves]
        self._shape = space.shape
        self.entries = entries = np.concatenate([_describe(leaf, levels) for _, leaf in leaves])
        self.levels = validate_levels(entries["levels"])
        self._categorical = entries["categorical"].copy()
        self.input_size = int(np.where(self._categorical, self.levels, 1).sum())
        if self.input_size > MAX_INPUTS:
            raise ValueError(
                f"Expected at most {MAX_INPUTS} one-hot inputs but got {self.input_size}."
            )
        is_continuous = np.concatenate([_get_continuous_mask(leaf) for _, leaf in leaves])
        self.is_quantized = bool(is_continuous.any())

        self._adaptive = adaptive
        self._calibration_steps = CALIBRATION_STEPS * bool(adaptive and entries["unbounded"].any())
        self.calibration_count = self.tracked_count = 0
        self.is_tracked = is_continuous & (entries["unbounded"] == 0)
        if trust_unit_bounds:
            self.is_tracked &= (entries["low"] != 0) | (entries["span"] != 1)
        if not adaptive:
            self.is_tracked &= entries["span"] > MAX_FIXED_SPAN
        self.minimum, self.maximum = np.full(size, np.inf), np.full(size, -np.inf)
        # Set if the first check replaces a range, which invalidates what was learned before it.
        self.needs_restart = False
        self.on_state_loaded()

    def encode(self, observation: Any) -> Observation:
        """Encode an observation and update the range estimates. An invalid one changes nothing."""
        try:
            values = self._flatten(observation)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"The observation does not match its space: {error}") from None
        grid, inputs = np.empty(len(values), np.int64), np.empty(self.input_size)
        is_calibrating = self.calibration_count < self._calibration_steps
        sample_count = self.calibration_count + 1 if is_calibrating else 0
        encode = _get_encode_entry_point()
        if not encode(values, self.entries, sample_count, grid, inputs):
            raise ValueError(f"The observation is not finite, or not in its space: {observation!r}")
        self.calibration_count += is_calibrating
        if self._is_tracking and self._track_ranges(values):
            encode(values, self.entries, 0, grid, inputs)
        return Observation(grid, inputs)

    def snapshot(self) -> ObservationEncoder:
        """Return a copy whose ranges no longer change."""
        snapshot = copy.copy(self)
        snapshot.entries = self.entries.copy()
        snapshot._calibration_steps, snapshot._is_tracking = 0, False
        return snapshot

    def on_state_loaded(self) -> None:
        entries = self.entries
        matches = (entries["levels"] == self.levels) & (entries["categorical"] == self._categorical)
        if not matches.all() or not (entries["span"] > 0).all():
            raise ValueError("The stored agent was trained on another observation space.")
        self._is_tracking = bool(self.is_tracked.any())

    def _track_ranges(self, values: np.ndarray) -> bool:
        """Replace bounds that do not fit the values. Return whether any may have changed."""
        low, span, is_tracked = self.entries["low"], self.entries["span"], self.is_tracked
        if not self._adaptive:
            low[is_tracked], span[is_tracked] = values[is_tracked] - 1, 2
            is_tracked[:] = self._is_tracking = False
            return True
        np.minimum(self.minimum, values, out=self.minimum)
        np.maximum(self.maximum, values, out=self.maximum)
        self.tracked_count += 1
        quotient, remainder = divmod(self.tracked_count, FIRST_RANGE_CHECK)
        if remainder or quotient.bit_count() != 1:
            return False
        observed = self.maximum - self.minimum
        is_loose = (observed > 0) & (observed < NARROWING_RATIO * span)
        is_replaced = is_tracked & (is_loose | (observed > WIDENING_RATIO * span))
        low[is_replaced], span[is_replaced] = self.minimum[is_replaced], observed[is_replaced]
        self.needs_restart = quotient == 1 and bool(is_replaced.any())
        return True

    def _flatten(self, observation: Any) -> np.ndarray:
        if self._shape is None:
            leaves = [_get_leaf(observation, path) for path in self._paths]
            values = np.concatenate(leaves, axis=None, dtype=np.float64)
            expected_shape = self.levels.shape
        else:
            values, expected_shape = np.asarray(observation, np.float64), self._shape
        if values.shape != expected_shape:
            raise ValueError(f"Expected shape {expected_shape} but got {values.shape}.")
        return values.ravel()


class ActionDecoder:
    """Converts one level per dimension to a Box, Discrete, MultiDiscrete or MultiBinary action.

    The levels of a Box are evenly spaced and include both bounds.
    """

    def __init__(self, space: Space, levels: int) -> None:
        if not isinstance(space, (spaces.Box, *DISCRETE_SPACES)):
            raise ValueError(
                f"Expected Box, Discrete, MultiDiscrete or MultiBinary actions but got {space}."
            )
        if not 0 < math.prod(space.shape or ()) <= MAX_ACTION_DIMENSIONS:
            raise ValueError(
                f"Expected 1 to {MAX_ACTION_DIMENSIONS} action entries but got {space.shape}."
            )
        entries = _describe(space, levels)
        if entries["unbounded"].any():
            raise ValueError(f"Actions must be bounded, but got {space}. Give it finite limits.")
        self.levels = validate_levels(entries["levels"])
        self.is_quantized = isinstance(space, spaces.Box)
        self.is_continuous = np.issubdtype(space.dtype, np.floating)
        self._low, self._shape, self._dtype = entries["low"].copy(), space.shape, space.dtype
        self._high = space.high.ravel() if isinstance(space, spaces.Box) else np.inf
        spans = np.where(entries["categorical"], self.levels - 1, entries["span"])
        self._spacing = spans / np.maximum(self.levels - 1, 1)
        self._table = np.array(
            [self.interpolate(np.full(len(spans), level)) for level in range(self.levels.max())]
        ).reshape(-1, len(spans))

    def decode(self, action: np.ndarray) -> Any:
        """Return the environment's action for valid integer levels of shape (dimensions,)."""
        values = np.empty(len(action), self._dtype)
        _gather_levels(self._table, action, values)
        return values if values.shape == self._shape else values.reshape(self._shape)[()]

    def interpolate(self, position: np.ndarray) -> Any:
        """Return the environment's action for fractional levels of shape (dimensions,)."""
        values = np.minimum(self._low + position * self._spacing, self._high)
        values = values if self.is_continuous else np.round(values)
        return values.astype(self._dtype).reshape(self._shape)[()]

    def validate(self, action: Any) -> np.ndarray:
        """Return `action` as a new int64 array, or raise ValueError if it is not on the grid."""
        array = np.atleast_1d(action)
        if array.shape == self.levels.shape and array.dtype.kind in "iu":
            array = array.astype(np.int64)
            if _is_on_grid(array, self.levels):
                return array
        raise ValueError(
            f"Expected one integer level for each action dimension, below {self.levels.tolist()}, "
            f"but got {action!r}."
        )


def _iterate_leaves(space: Space, path: tuple) -> Iterator[tuple[tuple, Space]]:
    if isinstance(space, spaces.Dict):
        for key, subspace in space.items():
            yield from _iterate_leaves(subspace, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, subspace in enumerate(space):
            yield from _iterate_leaves(subspace, (*path, index))
    elif isinstance(space, (spaces.Box, *DISCRETE_SPACES)):
        yield path, space
    else:
        raise ValueError(f"Observations of type {type(space).__name__} are not supported.")


def _get_leaf(observation: Any, path: tuple) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def _get_continuous_mask(space: Any) -> np.ndarray:
    is_binary = getattr(space, "binary", not isinstance(space, spaces.Box))
    return ~np.broadcast_to(np.asarray(is_binary, bool), space.shape).ravel()


def _describe(space: Any, levels: int) -> np.ndarray:
    """Return an `ENTRY_DTYPE` record for each entry of a space that has no subspaces."""
    entries = np.zeros(math.prod(space.shape), ENTRY_DTYPE)
    if isinstance(space, spaces.Box):
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        is_unbounded = np.maximum(-low, high) > MAX_BOUND
        low, high = np.where(is_unbounded, -1, low), np.where(is_unbounded, 1, high)
        entries["low"], entries["span"] = low, np.where(high > low, high - low, 1)
        entries["unbounded"] = is_unbounded
        entries["levels"] = np.where(_get_continuous_mask(space), levels, 2)
    elif isinstance(space, spaces.MultiBinary):
        entries["span"], entries["levels"] = 1, 2
    else:
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        entries["low"], entries["levels"] = np.ravel(space.start), np.ravel(counts)
        entries["span"], entries["categorical"] = entries["levels"], True
    return entries


@allocation_free_kernel
def _is_on_grid(point: np.ndarray, levels: np.ndarray) -> bool:
    is_valid = True
    for dimension in range(len(levels)):
        is_valid &= 0 <= point[dimension] < levels[dimension]
    return is_valid


@allocation_free_kernel
def _gather_levels(table: np.ndarray, action: np.ndarray, values: np.ndarray) -> None:
    for dimension in range(len(action)):
        values[dimension] = table[action[dimension], dimension]


@cache
def _get_encode_entry_point() -> Callable[..., bool]:
    floats, grid = np.zeros(1), np.zeros(1, np.int64)
    return specialize(_encode, floats, np.zeros(1, ENTRY_DTYPE), 0, grid, floats)


@allocation_free_kernel
def _encode(
    values: np.ndarray, entries: np.ndarray, sample_count: int, grid: np.ndarray, inputs: np.ndarray
) -> bool:
    """Fill `grid` and `inputs`, or return False if a value is invalid.

    If `sample_count` > 0, first update the ranges of unbounded entries by Welford's algorithm.
    """
    for index, entry in enumerate(entries):
        value = values[index]
        is_category = 0 <= value - entry.low < entry.levels and value == np.floor(value)
        if not np.isfinite(value) or (entry.categorical and not is_category):
            return False
    input_index = 0
    for index, entry in enumerate(entries):
        value = values[index]
        if entry.unbounded and sample_count:
            deviation = value - entry.mean
            entry.mean += deviation / sample_count
            entry.squares += deviation * (value - entry.mean)
            entry.span = 2 * RANGE_IN_STDS * np.sqrt(entry.squares / sample_count) or 1.0
            entry.low = entry.mean - entry.span / 2
        if entry.categorical:
            grid[index] = int(value - entry.low)
            for category in range(entry.levels):
                inputs[input_index + category] = category == grid[index]
            input_index += entry.levels
        else:
            fraction = (value - entry.low) / entry.span
            grid[index] = int(min(max(fraction * entry.levels, 0), entry.levels - 1))
            inputs[input_index] = 2 * fraction - 1
            input_index += 1
    return True
