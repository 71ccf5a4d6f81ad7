import numpy as np
import pytest
from gymnasium import spaces

from experiments import train
from learning import make_agent
from learning.spaces import ActionDecoder, ObservationEncoder


def get_final_return(env, agent, decisions, **settings):
    return train(make_agent(env, agent, **settings), env, decisions)["mean_return"][-2:].mean()


@pytest.mark.parametrize(
    ("low", "high", "value_range"),
    [
        (-1000, 1000, (-1, 1)),
        (-10, 10, (-1, 1)),
        (-1, 1000, (-1, 1)),
        (0, 1000, (700, 702)),
        (0, 1, (0.2, 0.21)),
    ],
)
def test_sarsa_learns_as_well_with_loose_bounds(create_tracking_env, low, high, value_range):
    expected = get_final_return(create_tracking_env(), "sarsa", 10_000)
    actual = get_final_return(create_tracking_env(low, high, value_range), "sarsa", 10_000)
    assert actual > expected - 1


def test_replay_learns_as_well_with_loose_off_center_bounds(create_tracking_env):
    expected = get_final_return(create_tracking_env(), "replay", 4000)
    assert get_final_return(create_tracking_env(-1, 1e6), "replay", 4000) > expected - 1


def test_only_loose_entries_are_rescaled_and_ranges_widen_again():
    space = spaces.Box(np.array([-1.0, -1e3, -1e3]), np.array([1.0, 1e3, 1e3]), dtype=float)
    encoder, rng = ObservationEncoder(space, 10), np.random.default_rng(0)
    for value in rng.uniform(-0.9, 0.9, 250):
        encoder.encode([value, value, 5.0])
    assert encoder.encode([0.5, 0.5, 5.0]).inputs == pytest.approx([0.5, 0.555, 0.005], rel=0.03)
    snapshot = encoder.snapshot()
    for value in rng.uniform(-0.9, 0.9, 250):
        encoder.encode([value, 100 * value, 5.0])
    assert encoder.encode([0.5, 50, 5.0]).inputs[1] == pytest.approx(0.555, rel=0.03)
    assert snapshot.encode([0.5, 0.5, 5.0]).inputs[1] == pytest.approx(0.555, rel=0.03)


def test_a_robots_unit_bounds_are_kept():
    encoder = ObservationEncoder(spaces.Box(0, 1, (1,)), 10, trust_unit_bounds=True)
    grids = [encoder.encode([value]).grid[0] for value in np.linspace(0.51, 0.52, 600)]
    assert set(grids) == {5}


def test_box_levels_include_both_bounds():
    decoder = ActionDecoder(spaces.Box(-2, 2, (2,)), 5)
    assert decoder.decode(np.array([0, 4])).tolist() == [-2, 2]
    assert decoder.interpolate(np.array([0.5, 2])).tolist() == [-1.5, 0]
