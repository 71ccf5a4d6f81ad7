"""Conversion between an object's mutable state and the named arrays of a checkpoint."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

type State = dict[str, np.ndarray]
type StateKeys = tuple[str, ...] | Mapping[str, str]


class StateMismatchError(ValueError):
    """The stored array `key` does not fit the object that loads it."""

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(key, reason)
        self.key, self.reason = key, reason

    def __str__(self) -> str:
        return f"The stored array {self.key!r} {self.reason}."


class Stateful:
    """An object that declares its mutable state.

    `STATE` maps each checkpoint key to the attribute that holds it, so an attribute can be renamed
    without changing the format. A tuple of attribute names uses them as keys. A subclass's entries
    add to those of its bases. Each attribute is an array of fixed shape, a Python number, another
    `Stateful`, or None.

    `RUN_STATE` lists the keys that describe the progress of one run and not what it learned.
    `initialize_agent` does not copy them.
    """

    STATE: ClassVar[StateKeys] = ()
    RUN_STATE: ClassVar[tuple[str, ...]] = ()

    def get_state(self) -> State:
        """Return all state by dotted key. The arrays are not copied."""
        state: State = {}
        for key, attribute in self._get_attributes().items():
            value = getattr(self, attribute)
            if isinstance(value, Stateful):
                state |= add_prefix(key, value.get_state())
            elif value is not None:
                state[key] = np.asarray(value)
        return state

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Load the state of an object that was built with the same settings and spaces."""
        for key, attribute in self._get_attributes().items():
            value = getattr(self, attribute)
            if isinstance(value, Stateful):
                try:
                    value.set_state(strip_prefix(key, state))
                except StateMismatchError as error:
                    raise StateMismatchError(f"{key}.{error.key}", error.reason) from None
            elif value is not None:
                stored = get_matching_array(state, key, np.asarray(value))
                if isinstance(value, np.ndarray):
                    value[...] = stored
                else:
                    setattr(self, attribute, stored.item())
        self.on_state_loaded()

    def on_state_loaded(self) -> None:
        """Validate the loaded state, and recompute whatever derives from it."""

    def get_learned_keys(self) -> list[str]:
        """Return the keys of `get_state` that are not under a key of `RUN_STATE`."""
        excluded = {key for cls in type(self).__mro__ for key in vars(cls).get("RUN_STATE", ())}
        keys = []
        for key, attribute in self._get_attributes().items():
            value = None if key in excluded else getattr(self, attribute)
            if isinstance(value, Stateful):
                keys += [f"{key}.{child_key}" for child_key in value.get_learned_keys()]
            elif value is not None:
                keys.append(key)
        return keys

    def _get_attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for owner in (*reversed(type(self).__mro__), self):
            keys = vars(owner).get("STATE", ())
            attributes |= keys if isinstance(keys, Mapping) else {key: key for key in keys}
        return attributes


def get_matching_array(
    state: Mapping[str, np.ndarray], key: str, expected: np.ndarray
) -> np.ndarray:
    """Return `state[key]` if it has the shape and dtype of `expected`, and no unexpected NaN."""
    if key not in state:
        raise StateMismatchError(key, "is missing")
    stored = state[key]
    if (stored.shape, stored.dtype) != (expected.shape, expected.dtype):
        raise StateMismatchError(
            key,
            f"is {stored.dtype}{list(stored.shape)}, but these settings and spaces need "
            f"{expected.dtype}{list(expected.shape)}",
        )
    if stored.dtype.kind == "f" and np.isnan(stored).any() and not np.isnan(expected).any():
        raise StateMismatchError(key, "is not finite")
    return stored


def add_prefix(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Return `state` with `prefix` and a dot before each key."""
    return {f"{prefix}.{key}": value for key, value in state.items()}


def strip_prefix(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Return the entries of `state` under `prefix`, without it. Inverts `add_prefix`."""
    start = prefix + "."
    return {key.removeprefix(start): state[key] for key in state if key.startswith(start)}
