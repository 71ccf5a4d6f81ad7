import signal
import tracemalloc

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from crawler import CrawlerEnv
from experiments import Trainer
from learning import Flat, Gibbs, Tiling, make_agent

DRAW_COUNT = 20_000


def enumerate_q(tiles, weights):
    """Compute Q of every action from the definition of a tile. Shape: the action grid."""
    actions = np.array(list(np.ndindex(*tiles.levels)))[:, None]
    membership = ((tiles.low <= actions) & (actions <= tiles.high)).all(axis=2)
    return (membership @ weights).reshape(tiles.levels)


def compute_p_value(tiles, weights, temperature, draws):
    """Test `draws` against the enumerated Boltzmann distribution."""
    expected = special.softmax(enumerate_q(tiles, weights).ravel() / temperature) * len(draws)
    counts = np.bincount(np.ravel_multi_index(draws.T, tiles.levels), minlength=len(expected))
    is_rare = expected < 5
    counts, expected = (np.append(x[~is_rare], x[is_rare].sum() + 5) for x in (counts, expected))
    return stats.chisquare(counts, expected).pvalue


def get_conditional_q(q, action, dimension):
    return q[(*action[:dimension], slice(None), *action[dimension + 1 :])]


@pytest.mark.parametrize("sampler", [Gibbs, Flat])
@pytest.mark.parametrize("levels", [(3, 4, 3), (12, 2), (13, 2), (17, 3), (2, 40)])
def test_draws_match_enumeration(sampler, levels, create_random_tiles):
    tiles, weights = create_random_tiles(0, levels)
    draws = sampler(tiles).sample(weights, 1.0, DRAW_COUNT, 0)
    assert compute_p_value(tiles, weights, 1.0, draws) > 1e-3


@pytest.mark.parametrize("sampler", [Gibbs, Flat])
@given(
    levels=st.lists(st.integers(1, 5), min_size=1, max_size=4),
    count=st.integers(1, 130),
    seed=st.integers(0, 1000),
)
def test_draws_match_enumeration_on_any_grid(sampler, create_random_tiles, levels, count, seed):
    tiles, weights = create_random_tiles(seed, levels, count)
    draws = sampler(tiles).sample(weights, 3.0, 1500, seed)
    assert compute_p_value(tiles, weights, 3.0, draws) > 1e-6


@pytest.mark.parametrize("sampler", [Gibbs, Flat])
@pytest.mark.parametrize("magnitude", [10, 1e3, 1e5])
def test_small_differences_survive_large_weights(sampler, magnitude, create_random_tiles):
    tiles, weights = create_random_tiles(0)
    # Each tile occurs twice, and the large weights of a pair cancel.
    pairs = Tiling(tiles.levels, np.tile(tiles.low, (2, 1)), np.tile(tiles.high, (2, 1)))
    weights = np.concatenate([weights + magnitude, np.full(len(weights), -magnitude)])
    draws = sampler(pairs).sample(weights, 1.0, DRAW_COUNT, 0)
    assert compute_p_value(pairs, weights, 1.0, draws) > 1e-3


def test_synchronous_updates_fail_the_same_test(create_random_tiles):
    (tiles, weights), rng = create_random_tiles(0), np.random.default_rng(0)
    q, draws = enumerate_q(tiles, weights), rng.integers(tiles.levels, size=(DRAW_COUNT, 3))
    for _ in range(40):
        previous = draws.copy()
        for dimension in range(3):
            logits = np.moveaxis(q, dimension, -1)[tuple(np.delete(previous, dimension, 1).T)]
            draws[:, dimension] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert compute_p_value(tiles, weights, 1.0, draws) < 1e-9


@pytest.mark.parametrize("sampler", [Gibbs, Flat])
@pytest.mark.parametrize("temperature", 10.0 ** np.arange(-9, 10, 3))
def test_any_temperature(sampler, temperature, create_random_tiles):
    tiles, weights = create_random_tiles(1)
    weights *= 1e3
    draws, q = sampler(tiles).sample(weights, temperature, 2000, 0), enumerate_q(tiles, weights)
    if temperature >= 1e3:
        assert compute_p_value(tiles, weights, temperature, draws) > 1e-4
    else:
        # Flat reaches the global maximum, and a cold Gibbs chain a maximum along each dimension.
        for action in np.unique(draws, axis=0):
            neighbors = np.concatenate([get_conditional_q(q, action, axis) for axis in range(3)])
            maximum = (q if sampler is Flat else neighbors).max()
            assert q[tuple(action)] == pytest.approx(maximum, abs=10 * temperature + 1e-9)


@pytest.mark.parametrize("temperature", [0.0, 0.3, np.inf])
def test_entropy_is_the_sum_of_conditional_entropies(temperature, create_random_tiles):
    (tiles, weights), action = create_random_tiles(0), np.array([2, 1, 0])
    q = enumerate_q(tiles, weights) / max(temperature, 1e-9)
    conditionals = [special.softmax(get_conditional_q(q, action, axis)) for axis in range(3)]
    entropy = Gibbs(tiles).compute_entropy(weights, temperature, action)
    assert entropy == pytest.approx(sum(map(stats.entropy, conditionals)))


@pytest.mark.parametrize("temperature", [1.0, 1e-3])
def test_flat_draws_do_not_depend_on_chunk_size(temperature, create_random_tiles, monkeypatch):
    tiles, weights = create_random_tiles(0, (3, 4, 5, 3))
    expected = Flat(tiles).sample(weights, temperature, 100, 0)
    monkeypatch.setattr("learning.sampling.flat.CHUNK_SIZE", 7 * 70 * 16)
    np.testing.assert_array_equal(Flat(tiles).sample(weights, temperature, 100, 0), expected)


def test_signal_handlers_run_during_a_long_flat_draw(create_random_tiles):
    tiles, weights = create_random_tiles(0, [10] * 8)
    small_tiles, small_weights = create_random_tiles(0)
    Flat(small_tiles).sample(small_weights, 1.0)  # compile
    sampler, signals = Flat(tiles), []
    previous_handler = signal.signal(signal.SIGVTALRM, lambda number, _: signals.append(number))
    signal.setitimer(signal.ITIMER_VIRTUAL, 1e-3, 1e-3)
    try:
        sampler.sample(weights, 1.0)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    # Signals that arrive within one kernel call are delivered as one.
    assert len(signals) > 5


def test_flat_selection_uses_constant_memory(create_random_tiles):
    small_tiles, small_weights = create_random_tiles(0)
    Flat(small_tiles).sample(small_weights, 1.0)  # compile
    best_action = [[7, 1, 4, 0, 9, 2, 5, 3]]
    tracemalloc.start()
    draws = Flat(Tiling([10] * 8, best_action, best_action)).sample([1.0], 0.01, seed=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert draws.tolist() == best_action
    assert peak_bytes < 1e6


def test_annealing_finds_the_maximum_of_learned_weights():
    six_joints = gymnasium.spaces.Box(0, 1, (6,), np.float64)
    env = gymnasium.wrappers.TransformAction(
        CrawlerEnv(), lambda action: np.append(action, [0.5, 0.5]), six_joints
    )
    agent = make_agent(env, "q-learning")
    trainer, is_exact = Trainer(agent, env), []
    trainer.run(8000)
    for _ in range(200):
        trainer.run(agent.decisions + 3)
        estimate, maximum = (
            sampler.maximize(agent.tile_weights, 0.0, agent.rng_state, np.zeros(6, np.int64))
            for sampler in (agent.sampler, Flat(agent.value.actions))
        )
        is_exact.append(estimate == pytest.approx(maximum, abs=1e-12))
    assert np.mean(is_exact) >= 0.95


@pytest.mark.parametrize(
    ("weights", "temperature"), [([1.0], 1), ([np.nan] * 70, 1), ([0] * 70, 0), ([0] * 70, np.nan)]
)
def test_invalid_arguments_are_refused(weights, temperature, create_random_tiles):
    with pytest.raises(ValueError, match="must be"):
        Gibbs(create_random_tiles(0)[0]).sample(weights, temperature)
