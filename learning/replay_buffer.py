"""The replay buffer: recent decisions in the order in which they were made."""

from collections.abc import Mapping

import numpy as np

from learning.jit import kernel
from learning.state import State, Stateful, StateMismatchError, get_matching_array

CONTINUED, TERMINATED, NO_STEP = 0, 1, 2  # the outcome of a row
MAX_BYTES = 2**30


class ReplayBuffer(Stateful):
    """A circular buffer with one row for each state visited.

    The successor of a step is the next row. The last state of an episode and the newest state
    have the outcome `NO_STEP`. A checkpoint holds only the rows in use.

    Attributes:
        terminal_count: The number of stored steps that terminated their episode.
    """

    def __init__(self, capacity: int, input_size: int, action_levels: np.ndarray) -> None:
        byte_count = capacity * (4 * input_size + 2 * len(action_levels) + 9)
        if byte_count > MAX_BYTES:
            raise ValueError(
                f"A replay buffer of {capacity:,} decisions needs {byte_count / 2**30:.1f} GiB, "
                f"over the limit of 1 GiB. Set memory to at most "
                f"{capacity * MAX_BYTES // byte_count:,}."
            )
        self.capacity, self._action_levels = capacity, action_levels
        self.inputs = np.zeros((capacity, input_size), np.float32)
        self.actions = np.zeros((capacity, len(action_levels)), np.int16)
        self.rewards = np.zeros(capacity, np.float32)
        self.durations = np.zeros(capacity, np.float32)
        self.outcomes = np.zeros(capacity, np.int8)
        self.added_count = self.terminal_count = 0

    def __len__(self) -> int:
        return min(self.added_count, self.capacity)

    def add_state(self, inputs: np.ndarray, action: np.ndarray) -> None:
        """Append a row with a state's inputs and the action selected in it."""
        row = self.added_count % self.capacity
        self.terminal_count -= self.outcomes.item(row) == TERMINATED
        self.inputs[row], self.actions[row], self.outcomes[row] = inputs, action, NO_STEP
        self.added_count += 1

    def add_outcome(self, reward: float, duration: float, terminated: bool) -> None:
        """Complete the newest row with the result of its action."""
        row = (self.added_count - 1) % self.capacity
        self.rewards[row], self.durations[row] = reward, duration
        self.outcomes[row] = TERMINATED if terminated else CONTINUED
        self.terminal_count += bool(terminated)

    def get_newest_rows(self, count: int) -> np.ndarray:
        """Return the indices of up to `count` of the newest rows, oldest first."""
        return np.arange(self.added_count - min(count, len(self)), self.added_count) % self.capacity

    def sample_sequences(
        self, count: int, length: int, window: int, rng: np.random.Generator, recency: float = 1.0
    ) -> np.ndarray:
        """Sample runs of consecutive rows from the newest `window` rows.

        The age of a run, as a fraction of the window, is a uniform number to the power `recency`.

        Returns:
            Row indices. Shape (count, length).
        """
        oldest = self.added_count - min(window, len(self))
        newest = self.added_count - length
        if recency == 1:
            starts = rng.integers(oldest, newest + 1, count)
        else:
            starts = newest - (rng.random(count) ** recency * (newest + 1 - oldest)).astype(int)
        return _list_rows(starts, length, self.capacity)

    def get_state(self) -> State:
        columns: State = {
            "inputs": self.inputs,
            "actions": self.actions,
            "rewards": self.rewards,
            "durations": self.durations,
            "outcomes": self.outcomes,
        }
        used_rows = {key: column[: len(self)] for key, column in columns.items()}
        return used_rows | {"count": np.array(self.added_count)}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        added_count = int(get_matching_array(state, "count", np.array(0)))
        if added_count < 0:
            raise StateMismatchError("count", "is negative")
        self.added_count = added_count
        for key, array in self.get_state().items():
            array[...] = get_matching_array(state, key, array)
        self.outcomes[len(self) :] = CONTINUED
        self.terminal_count = int(np.count_nonzero(self.outcomes == TERMINATED))
        actions = self.actions[: len(self)]
        if not ((actions >= 0) & (actions < self._action_levels)).all():
            raise StateMismatchError("actions", "has levels outside the action grid")


@kernel
def _list_rows(starts: np.ndarray, length: int, capacity: int) -> np.ndarray:
    rows = np.empty((len(starts), length), np.int64)
    for sequence, start in enumerate(starts):
        for step in range(length):
            rows[sequence, step] = (start + step) % capacity
    return rows
