import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning import Observation, Tiling
from learning.values.adaptive import ADAPTATION_INTERVAL, AdaptiveBilinearValue
from learning.values.bilinear import BilinearValue


def encode_point(value, point):
    return value.encode(Observation(point, np.zeros(0)), value.start())


def compute_q(value, point, action):
    weights, offset = value.evaluate(encode_point(value, point))
    return value.actions.holds(action) @ weights + offset


def create_tilings(rng):
    return Tiling.random([4] * 5, 70, rng), Tiling.random([3] * 4, 30, rng)


@given(st.integers(0, 1000), st.floats(0.01, 1), st.booleans())
def test_update_moves_q_by_learning_rate_times_td_error(seed, learning_rate, complement):
    rng = np.random.default_rng(seed)
    value = BilinearValue(*create_tilings(rng), complement)
    value.matrix[:] = rng.normal(size=value.matrix.shape)
    point, action = rng.integers(4, size=5), rng.integers(3, size=4)
    previous_q = compute_q(value, point, action)
    td_error = value.learn(encode_point(value, point), action, 2.5, learning_rate)
    assert td_error == pytest.approx(2.5 - previous_q)
    change = compute_q(value, point, action) - previous_q
    assert change == pytest.approx(learning_rate * td_error, abs=1e-10)


@pytest.mark.parametrize("complement", [True, False])
@pytest.mark.parametrize("normalized", [True, False])
def test_sparse_form_matches_the_papers_dense_equations(complement, normalized):
    rng = np.random.default_rng(0)
    value = BilinearValue(*create_tilings(rng), complement, normalized)

    def compute_features(tiles, point):
        active = ((tiles.low <= point) & (point <= tiles.high)).all(axis=1).astype(float)
        return np.append(active, 1 - active) / len(active) if complement else active

    matrix = 0
    for _ in range(30):
        point, action, target = rng.integers(4, size=5), rng.integers(3, size=4), rng.normal()
        features = np.outer(
            compute_features(value.states, point), compute_features(value.actions, action)
        )
        expected_q = (matrix * features).sum()
        assert compute_q(value, point, action) == pytest.approx(expected_q, rel=1e-10, abs=1e-12)
        step = 0.01 * (target - expected_q) / ((features**2).sum() if normalized else 1)
        matrix = matrix + step * features
        value.learn(encode_point(value, point), action, target, 0.01)


def test_adaptation_replaces_constant_tiles_and_preserves_q():
    rng = np.random.default_rng(0)
    value = AdaptiveBilinearValue(*create_tilings(rng), rng)
    points = rng.integers(2, size=(ADAPTATION_INTERVAL, 5))
    samples = list(zip(points, rng.integers(3, size=(ADAPTATION_INTERVAL, 4)), strict=True))

    def get_constant_fraction():
        return np.mean(np.ptp(value.states.holds(points).astype(int), axis=0) == 0)

    assert get_constant_fraction() > 0.3
    for point, action in samples:
        value.learn(encode_point(value, point), action, 1.0 + point[0], 0.4)
    assert get_constant_fraction() == 0
    assert len(value.states) == 70
    errors = [compute_q(value, point, action) - 1 - point[0] for point, action in samples[:100]]
    assert np.abs(errors).mean() < 0.2
