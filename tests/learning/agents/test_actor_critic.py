import numpy as np
from scipy import special

from learning import Gibbs
from learning.agents.actor_critic import draw_gibbs_score
from learning.rng import create_rng_state


def test_gibbs_score_is_the_gradient_of_the_log_probability(create_random_tiles):
    tiles, weights = create_random_tiles(2, count=20)
    membership = tiles.holds(list(np.ndindex(*tiles.levels)))
    perturbed = special.log_softmax(membership @ (weights[:, None] + 1e-6 * np.eye(20)), axis=0)
    gradients = (perturbed - special.log_softmax(membership @ weights)[:, None]) / 1e-6
    sampler, rng_state = Gibbs(tiles), create_rng_state(np.random.default_rng(0))
    action, errors, indices = np.zeros(3, np.int64), np.zeros((5000, 20)), np.zeros(5000, int)
    for draw in range(5000):
        score = draw_gibbs_score(sampler, weights, rng_state, action)
        indices[draw] = np.ravel_multi_index(action, tiles.levels)
        errors[draw] = score - gradients[indices[draw]]
    assert np.abs(errors.mean(axis=0)).max() < 0.005
    assert np.abs(errors[indices == np.bincount(indices).argmax()].mean(axis=0)).max() < 0.05
