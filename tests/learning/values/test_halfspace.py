import numpy as np
import pytest

from learning import make_agent

BATCH_SIZE = 600


@pytest.fixture
def create_batch(create_tracking_env):
    def create(**settings):
        env, rng = create_tracking_env(size=2), np.random.default_rng(0)
        agent = make_agent(env, value="halfspace-tiles", forgetting=0, **settings)
        inputs = rng.normal(size=(BATCH_SIZE, agent.layout.size)).astype(np.float32)
        actions = rng.integers(10, size=(BATCH_SIZE, 2))
        agent.value.refit(inputs)
        targets = inputs[:, 1] + inputs[:, 0] * (actions[:, 0] - 4.5) / 4
        return agent.value, inputs, actions, targets.astype(np.float32)

    return create


def compute_q(value, inputs, actions):
    """Use the single-state path, which shares no code with the batch update."""
    weights, offsets = zip(*map(value.evaluate, inputs), strict=True)
    return (value.actions.holds(actions) * weights).sum(axis=1) + offsets


def update_value(value, inputs, actions, targets, mask):
    prediction = value.predict_batch(inputs, actions.astype(np.int16), 1.0, np.zeros(1, np.uint64))
    errors = ((targets - compute_q(value, inputs, actions)) * mask).astype(np.float32)
    value.learn_batch(prediction, errors, mask, 1.0, 1000)


def test_batch_update_is_an_exact_line_search_on_the_masked_rows(create_batch):
    value, inputs, actions, targets = create_batch()
    mask = (np.arange(BATCH_SIZE) % 3 > 0).astype(np.float32)
    update_value(value, inputs, actions, targets, mask)
    change = compute_q(value, inputs, actions) * mask
    assert change @ change > 0.1 * (targets * mask) @ targets
    assert (targets - change) @ change == pytest.approx(0, abs=1e-3 * change @ change)


def test_whitened_updates_converge_faster(create_batch):
    losses = []
    for whiten in (True, False):
        value, inputs, actions, targets = create_batch(whiten=whiten)
        for _ in range(10):
            update_value(value, inputs, actions, targets, np.ones(BATCH_SIZE, np.float32))
        losses.append(np.mean((targets - compute_q(value, inputs, actions)) ** 2) / targets.var())
    assert losses[0] < min(0.05, losses[1])


def test_refit_preserves_q(create_batch):
    value, inputs, actions, targets = create_batch()
    update_value(value, inputs, actions, targets, np.ones(BATCH_SIZE, np.float32))
    shifted = 0.6 * inputs + 0.5
    expected = compute_q(value, shifted, actions)
    value.refit(shifted)
    assert np.std(compute_q(value, shifted, actions) - expected) < 0.1 * expected.std()
