import numpy as np
import pytest

from learning.soap import BETA_1, BETA_2, MAX_ROTATED_SIZE, Soap


def test_without_rotation_matches_adam():
    gradients = np.random.default_rng(0).normal(size=(30, 4, 3)).astype(np.float32)
    optimizer = Soap((4, 3), rotate=False)
    for count, gradient in enumerate(gradients, 1):
        ages = np.arange(count)[::-1]
        mean = np.average(gradients[:count], axis=0, weights=BETA_1**ages)
        square = np.average(gradients[:count] ** 2, axis=0, weights=BETA_2**ages)
        step = optimizer.compute_step(gradient.copy())
        np.testing.assert_allclose(step, mean / np.sqrt(square), atol=1e-4)


def test_rotation_solves_an_ill_conditioned_regression_faster():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(12, 12))).Q
    mixing, target = np.logspace(0, -3, 12)[:, None] * rotation, rng.normal(size=(12, 6))
    distances = {}
    for rotate in (False, True):
        optimizer, weights = Soap(target.shape, rotate), np.zeros_like(target)
        for _ in range(800):
            gradient = mixing.T @ mixing @ (target - weights)
            weights += 0.02 * optimizer.compute_step(gradient.astype(np.float32))
        distances[rotate] = np.linalg.norm(target - weights)
    assert distances[True] < 0.5 * distances[False]


@pytest.mark.parametrize("shape", [(MAX_ROTATED_SIZE + 1, 4), (4, MAX_ROTATED_SIZE + 1)])
def test_state_of_a_long_axis_is_linear_in_size(shape):
    optimizer = Soap(shape)
    assert optimizer.compute_step(np.ones(shape, np.float32)).shape == shape
    assert max(array.size for array in optimizer.get_state().values()) == np.prod(shape)
