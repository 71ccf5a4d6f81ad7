import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning.replay_buffer import CONTINUED, NO_STEP, TERMINATED, ReplayBuffer


def create_buffer(state_count, capacity=20):
    """State n has the input n, and its step has the reward n and the duration n + 1."""
    buffer = ReplayBuffer(capacity, 1, np.array([3]))
    for index in range(state_count):
        if index:
            buffer.add_outcome(index - 1, index, terminated=index % 7 == 0)
        buffer.add_state(np.array([index]), np.array([index % 3]))
    return buffer


@given(st.integers(1, 70), st.integers(1, 40))
def test_newest_rows_match_a_list(state_count, count):
    buffer = create_buffer(state_count)
    expected = np.arange(state_count)[-min(count, 20) :]
    rows = buffer.get_newest_rows(count)
    np.testing.assert_array_equal(buffer.inputs[rows, 0], expected)
    np.testing.assert_array_equal(buffer.actions[rows, 0], expected % 3)
    np.testing.assert_array_equal(buffer.rewards[rows[:-1]], expected[:-1])
    np.testing.assert_array_equal(buffer.durations[rows[:-1]], expected[1:])
    outcomes = np.where(expected[1:] % 7 == 0, TERMINATED, CONTINUED)
    assert buffer.outcomes[rows].tolist() == [*outcomes, NO_STEP]
    assert buffer.terminal_count == sum(index % 7 == 0 for index in range(state_count)[-20:][1:])


@given(st.integers(5, 70), st.integers(5, 40))
def test_sequences_are_consecutive_and_cover_the_window(state_count, window):
    buffer = create_buffer(state_count)
    states = buffer.inputs[buffer.sample_sequences(500, 5, window, np.random.default_rng(0)), 0]
    assert (np.diff(states) == 1).all()
    assert set(states.ravel()) == set(range(state_count)[-min(window, 20) :])


@pytest.mark.parametrize("state_count", [0, 7, 20, 33])
def test_state_holds_only_used_rows_and_restores_them(state_count):
    buffer, restored = create_buffer(state_count), create_buffer(0)
    assert len(buffer.get_state()["inputs"]) == min(state_count, 20)
    restored.set_state(buffer.get_state())
    np.testing.assert_equal(vars(restored), vars(buffer))


def test_stored_action_outside_the_grid_is_refused():
    state = create_buffer(5).get_state()
    state["actions"][2] = 3
    with pytest.raises(ValueError, match="outside the action grid"):
        create_buffer(0).set_state(state)
