import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy import special

from learning import load_agent, make_agent, resolve_settings, save_agent
from learning.network import BIAS_INPUT, INPUT_LIMIT, RMS_EPSILON
from learning.values import error_weighting

SMALL = {"hidden_units": 24, "stretches": 8, "learning_starts": 200}
BOX = spaces.Box(-1, 1, (2,))
TEMPERATURE = 0.4
CASES = pytest.mark.parametrize(
    ("action_space", "coupled_count"),
    [(BOX, 0), (BOX, 5), (spaces.MultiDiscrete([3, 5]), 0), (spaces.MultiDiscrete([3, 5]), 4)],
)


class ContextEnv(gymnasium.Env):
    """Observations are independent and uniform, so the best action maximizes the next reward."""

    observation_space = BOX

    def __init__(self, action_space=BOX, compute_reward=None):
        self.action_space = action_space
        self.compute_reward = compute_reward or (lambda x, a: -np.sum((a - 0.7 * x) ** 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = self.np_random.uniform(-1, 1, 2)
        return self.observation, {}

    def step(self, action):
        reward = float(self.compute_reward(self.observation, action))
        return self.reset()[0], reward, False, False, {}


def run_steps(agent, env, count):
    action = agent.get_pending_action() if agent.in_episode else agent.begin(env.reset(seed=0)[0])
    for _ in range(count):
        observation, reward, *_ = env.step(action)
        action = agent.step(reward, observation)
    return agent


def create_random_batch(action_space, coupled_count, **settings):
    """Return a value function with nonzero outputs, and inputs and actions for it."""
    rng = np.random.default_rng(0)
    settings |= {"hidden_units": 12, "coupled_tiles": coupled_count}
    if action_space is BOX:
        settings["advantage_curvature"] = 0.2
    value = make_agent(ContextEnv(action_space), **settings).value
    output_weights = value.network.layers[-1].weights
    output_weights[:] = rng.normal(size=output_weights.shape)
    value.output_unit = 2.0
    inputs = rng.normal(size=(7, 4)).astype(np.float32)
    value.network.update_normalization(inputs[:, :2])
    return value, inputs, rng.integers(value.actions.levels, size=(7, 2)).astype(np.int16)


def compute_reference_outputs(parameters, inputs):
    """The documented formula of `NetworkParameters`, in float64."""
    x = np.clip(
        (inputs - parameters.input_mean) * parameters.input_scale, -INPUT_LIMIT, INPUT_LIMIT
    )
    x = np.column_stack([x.astype(float), np.full(len(x), BIAS_INPUT)])
    for weights in parameters.hidden_weights:
        z = x @ weights
        x = np.maximum(z / np.sqrt(np.mean(z**2, axis=1, keepdims=True) + RMS_EPSILON), 0)
    return x @ parameters.output_weights


@CASES
@pytest.mark.parametrize("is_weighted", [False, True])
def test_gradients_match_finite_differences(action_space, coupled_count, is_weighted):
    value, inputs, actions = create_random_batch(
        action_space, coupled_count, error_weighting=is_weighted
    )
    value.network.layers[-1].weights[:, -1] *= 0.2  # keeps ln R away from its bounds
    mask = np.float32([1, 1, 1, 0, 1, 1, 1])
    errors = mask * np.random.default_rng(1).normal(size=len(inputs)).astype(np.float32)
    unit, mean_magnitude = value.output_unit, np.abs(errors).sum() / mask.sum()
    relative_errors = np.abs(errors) / mean_magnitude + error_weighting.MIN_RELATIVE_ERROR

    def predict_batch():
        # The update holds the policy constant, which it is at an infinite temperature.
        return value.predict_batch(inputs, actions, np.inf, np.zeros(1, np.uint64))

    def compute_scales():
        return np.exp(is_weighted * value.network.forward(inputs)[-1].astype(float))

    def compute_objective():
        scales = compute_scales()
        log_likelihood = -mask @ (relative_errors / scales + np.log(scales))
        fit = error_weighting.LOSS_WEIGHT * mean_magnitude * log_likelihood / unit
        q_term = weighted_errors @ predict_batch().q_values / unit**2
        return q_term + is_weighted * fit

    weighted_errors = errors / compute_scales()
    gradients = value.compute_gradients(predict_batch(), errors, mask)
    for layer, gradient in zip(value.network.layers, gradients, strict=True):
        expected = np.zeros(gradient.shape)
        for index in np.ndindex(gradient.shape):
            original = layer.weights[index]
            for sign in (1, -1):
                layer.weights[index] = original + sign * 5e-4
                expected[index] += sign * compute_objective() / 1e-3
            layer.weights[index] = original
        np.testing.assert_allclose(gradient, expected, atol=2e-3 * np.abs(expected).max())


@CASES
def test_batch_and_single_state_values_match_enumeration(action_space, coupled_count):
    value, inputs, actions = create_random_batch(action_space, coupled_count)
    grid = np.array(list(np.ndindex(*value.actions.levels)))
    rng_state = np.zeros(1, np.uint64)
    prediction = value.predict_batch(inputs, actions, TEMPERATURE, rng_state)
    for row, state in enumerate(inputs):
        weights, offset = value.evaluate(state)
        q_taken = offset + value.actions.holds(actions[row]) @ weights
        assert prediction.q_values[row] == pytest.approx(q_taken, abs=1e-4)
        q_values = offset + value.actions.holds(grid) @ weights
        policy = special.softmax(q_values / TEMPERATURE)
        # A sweep from a sample of the policy is unbiased, and is exact without coupled tiles.
        samples = np.random.default_rng(0).choice(grid, 2000, p=policy).astype(np.int16)
        batch = value.predict_batch(np.tile(state, (2000, 1)), samples, TEMPERATURE, rng_state)
        tolerance = 0.03 if coupled_count else 1e-3
        assert batch.expected_q_values.mean() == pytest.approx(policy @ q_values, abs=tolerance)


def test_input_normalization_matches_the_moments_of_all_batches():
    network = make_agent(ContextEnv()).value.network
    batches = np.random.default_rng(0).normal(np.arange(5)[:, None, None], 3, (5, 40, 2))
    for batch in batches:
        network.update_normalization(batch)
    np.testing.assert_allclose(network.input_mean, batches.mean(axis=(0, 1)))
    np.testing.assert_allclose(network.input_variance, batches.var(axis=(0, 1)))


@pytest.fixture(scope="module")
def trained_agent():
    agent = make_agent(env := ContextEnv(), discount=0.0, advantage_curvature=0.1, **SMALL)
    return run_steps(agent, env, 8000)


def test_default_policy_is_deterministic_and_finds_actions_between_levels(trained_agent):
    observations = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    first, second = (np.array([*map(trained_agent.policy(seed), observations)]) for seed in (0, 1))
    np.testing.assert_array_equal(first, second)
    # Rounding to the nearest of 7 levels would have a mean error of 1/12.
    assert np.abs(first - 0.7 * observations).mean() < 0.07


def test_exported_parameters_reproduce_the_policy(trained_agent):
    policy = trained_agent.policy()
    network, logit_shape, logit_bias = policy.get_parameters()
    observations = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    logits = compute_reference_outputs(network, observations).reshape(-1, *logit_shape)
    expected = special.softmax(logits + logit_bias, axis=2) @ np.linspace(-1, 1, logit_shape[1])
    np.testing.assert_allclose([*map(policy, observations)], expected, atol=1e-4)


def test_discrete_actions_need_no_order():
    best_actions = np.array([[3, 0], [5, 2]])
    env = ContextEnv(spaces.Discrete(6), lambda x, a: a == best_actions[*(x > 0).astype(int)])
    policy = run_steps(make_agent(env, discount=0.5, **SMALL), env, 4000).policy(deterministic=True)
    actions = [[policy(np.array([x, y])) for y in (-0.6, 0.6)] for x in (-0.6, 0.6)]
    np.testing.assert_array_equal(actions, best_actions)


def test_coupled_tiles_represent_a_reward_that_no_sum_over_dimensions_can():
    env = ContextEnv(spaces.MultiBinary(2), lambda x, a: a[0] != a[1])
    settings = {"discount": 0.9, "coupled_tiles": 8, "start_diversity": 0.95, **SMALL}
    agent = run_steps(make_agent(env, **settings), env, 4000)
    weights, offset = agent.value.evaluate(agent.inputs)
    q_values = offset + agent.value.actions.holds([[0, 0], [1, 1], [0, 1], [1, 0]]) @ weights
    assert q_values @ [-1, -1, 1, 1] == pytest.approx(2, abs=0.5)


@CASES
def test_resume_is_bit_exact(action_space, coupled_count, tmp_path):
    envs = ContextEnv(action_space), ContextEnv(action_space)
    uninterrupted, interrupted = (
        run_steps(make_agent(env, coupled_tiles=coupled_count, **SMALL), env, count)
        for env, count in zip(envs, (900, 333), strict=True)
    )
    save_agent(interrupted, tmp_path / "agent.npz")
    resumed = run_steps(load_agent(tmp_path / "agent.npz", envs[1]), envs[1], 900 - 333)
    np.testing.assert_equal(resumed.get_state(), uninterrupted.get_state())


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**30])
def test_learning_does_not_depend_on_the_reward_scale(scale):
    agents = [
        run_steps(make_agent(env := ContextEnv(), reward_scale=factor, **SMALL), env, 600)
        for factor in (1, scale)
    ]
    np.testing.assert_array_equal(*(agent.buffer.actions for agent in agents))


def test_zero_rewards_leave_the_policy_uniform():
    env = ContextEnv(compute_reward=lambda x, a: 0)
    agent = run_steps(make_agent(env, **SMALL), env, 400)
    assert agent.entropy == pytest.approx(2 * np.log(7))
    np.testing.assert_allclose(agent.policy()(np.zeros(2)), 0, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "profile", "expected_value"),
    [
        ({}, None, "learned-tiles"),
        ({}, "velocity", "learned-tiles"),
        ({}, "event", "halfspace-tiles"),
        ({"state_tiles": 300}, None, "halfspace-tiles"),
        ({"value": "learned-tiles"}, "event", "learned-tiles"),
    ],
)
def test_profile_and_fixed_tile_settings_select_the_value(settings, profile, expected_value):
    assert resolve_settings(settings, profile).value == expected_value


def test_error_scale_follows_the_noise_of_each_state():
    rng = np.random.default_rng(0)
    env = ContextEnv(compute_reward=lambda x, a: rng.choice([-1, 1]) * (4 if x[0] > 0 else 1))
    agent = run_steps(make_agent(env, discount=0.0, recency=1.0, **SMALL), env, 6000)
    inputs = agent.buffer.inputs[: len(agent.buffer)]
    scales = np.exp(agent.value.snapshot().network.forward(inputs)[-1])
    # The mean magnitude is 2.5.
    assert scales[inputs[:, 0] > 0.3].mean() == pytest.approx(4 / 2.5, rel=0.15)
    assert scales[inputs[:, 0] < -0.3].mean() == pytest.approx(1 / 2.5, rel=0.15)


@pytest.mark.parametrize(
    ("observation_space", "decisions", "expected_stds"),
    [
        (BOX, 0, [0.03, 0.6]),
        (BOX, 100_000, [0.015, 0.3]),
        (spaces.Box(-1, 1, (40,)), 0, [0.15, 0.6]),
        (spaces.Box(-1, 1, (200,)), 0, [0.6, 0.6]),
        (spaces.Discrete(2), 0, [0.0, 0.0]),
    ],
)
def test_input_noise_is_constant_along_a_sequence(observation_space, decisions, expected_stds):
    env = ContextEnv()
    env.observation_space = observation_space
    agent = make_agent(env)
    agent.value.network.update_normalization(np.outer([-2, 2], np.ones(agent.layout.policy_size)))
    # Both inputs have a standard deviation of 2. The first changes by less in a step.
    states = np.outer(range(3), np.resize([0.1, -3.0], agent.layout.size))
    inputs = np.tile(states, (2000, 1, 1)).astype(np.float32)
    agent.value.augment_sequences(inputs, decisions, np.random.default_rng(0))
    offsets = inputs - states
    np.testing.assert_allclose(np.diff(offsets, axis=1), 0, atol=1e-5)
    np.testing.assert_allclose(offsets.std(axis=(0, 1))[:2], expected_stds, 0.05, 1e-6)


@pytest.mark.parametrize(("terminates", "expected_exponent"), [(False, 1.0), (True, 2.5)])
def test_early_horizon_is_short_only_if_episodes_terminate(terminates, expected_exponent):
    agent = make_agent(env := ContextEnv(), half_life=200, **SMALL)
    agent.begin(np.zeros(2))
    agent.step(0.0, np.zeros(2), terminates, True)
    run_steps(agent, env, 200)
    assert np.exp(-agent.decay_rate) == pytest.approx(0.995**expected_exponent, abs=1e-4)


def test_deployed_weights_lag_a_steady_drift_by_the_averaging_horizon():
    layer = make_agent(ContextEnv(), precondition=False, hidden_units=2).value.network.layers[-1]
    for _ in range(1000):
        layer.ascend(np.ones_like(layer.weights), 0.001, 20)
    np.testing.assert_allclose(layer.weights - layer.average, 19 * 0.001, rtol=0.01)


@pytest.mark.parametrize("temperature", [np.inf, 0.3])
def test_action_prior_multiplies_the_boltzmann_distribution(temperature):
    agent = make_agent(ContextEnv(), levels=3, coupled_tiles=2, action_prior=1.5, sweeps=20)
    agent.decisions = 4000  # one half-life
    agent.tile_weights = np.random.default_rng(0).normal(0, 0.2, len(agent.value.actions))
    grid, action, counts = np.array(list(np.ndindex(3, 3))), np.zeros(2, int), np.zeros(9)
    q_values = agent.value.actions.holds(grid) @ agent.tile_weights
    for _ in range(10_000):
        q = agent.draw_action(temperature, agent.rng_state, action)
        counts[action @ [3, 1]] += 1
    assert q == pytest.approx(q_values[action @ [3, 1]])
    expected = special.softmax(q_values / temperature - 0.75 * np.sum((grid - 1) ** 2, axis=1))
    np.testing.assert_allclose(counts / 10_000, expected, atol=0.015)
