import gymnasium
import numpy as np
import pytest

from crawler import CrawlerEnv
from experiments import train
from experiments.training.evaluation import measure_return
from learning import Observation, make_agent
from learning.elman import ElmanNetwork
from learning.temperature.estimators import NetworkEstimator, TableEstimator
from learning.temperature.reliability import ReliabilityConfig, ReliabilityTemperature

REWARD_STDS = np.array([0.5, 2.0, 0.2, 1.0])


class NoisyChainEnv(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        reward = 1 + REWARD_STDS[self.state] * self.np_random.normal()
        self.state += 1
        return min(self.state, 3), reward, self.state == 4, False, {}


@pytest.mark.parametrize(
    ("name", "temperature", "reliability_rate"),
    [
        ("tabular-q", "reliability", 0.002),
        ("sarsa", "reliability", 0.003),
        ("tabular-q", "reliability-rnn", 0.0003),
    ],
)
def test_r_squared_matches_its_closed_form(name, temperature, reliability_rate):
    env = NoisyChainEnv()
    agent = make_agent(
        env,
        name,
        temperature=temperature,
        learning_rate=0.01,
        reliability_discount=0.5,
        reliability_rate=reliability_rate,
        reliability_floor=0,
        eta=2,
    )
    train(agent, env, 40_000)
    r_squared = np.zeros(4)
    for _ in range(1000):
        agent.begin(env.reset()[0])
        for state in range(4):
            r_squared[state] += (2 * agent.temperature) ** 2 / 1000
            observation, reward, terminated, _, _ = env.step(0)
            agent.step(reward, observation, terminated)
    expected = [0.5 ** np.arange(4 - state) @ REWARD_STDS[state:] ** 2 for state in range(4)]
    assert r_squared == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("recurrent", [True, False])
def test_only_a_recurrent_network_predicts_errors_from_earlier_inputs(recurrent):
    rng = np.random.default_rng(0)
    estimator = NetworkEstimator(ElmanNetwork(1, 8, 1, 4, rng, recurrent), 0.003)
    config = ReliabilityConfig(eta=1, reliability_discount=0, reliability_floor=0)
    controller = ReliabilityTemperature(estimator, config)
    cues, temperatures = rng.choice([-1.0, 1.0], 8000), np.zeros(8000)
    for step, cue in enumerate(cues):
        temperatures[step] = controller.at(Observation(None, np.array([cue])), None, step == 0)
        if step:
            controller.learn(3.0 if cues[step - 2] > 0 else 1.0, False)
    temperatures, previous_cues = temperatures[-1000:], cues[-1001:-1]
    ratio = temperatures[previous_cues > 0].mean() / temperatures[previous_cues < 0].mean()
    assert ratio == pytest.approx(3 if recurrent else 1, rel=0.15)


@pytest.mark.parametrize("temperature", ["reliability", "reliability-rnn", "reliability-running"])
def test_reliability_is_invariant_to_reward_scale(temperature):
    runs = []
    for scale in (1, 1024):
        env = CrawlerEnv()
        agent = make_agent(env, "sarsa", temperature=temperature, reward_scale=scale)
        runs.append(train(agent, env, 2000))
    np.testing.assert_array_equal(runs[0]["speed"], runs[1]["speed"])
    np.testing.assert_array_equal(1024 * runs[0]["temperature"], runs[1]["temperature"])


@pytest.mark.parametrize(("rule", "expected_rate_scale"), [("scale", 0), ("clip", 0.6)])
def test_floor_keeps_the_temperature_up_when_errors_vanish(rule, expected_rate_scale):
    env = CrawlerEnv()
    floor = {"reliability_floor": 0.4, "floor_boost": 2, "half_life": 12_000, "floor_rule": rule}
    agent = make_agent(env, "sarsa", temperature="reliability", reliability_sets_rate=True, **floor)
    train(agent, env, 2000)
    controller = agent.temperature_controller
    observation = agent.observation_encoder.encode(env.reset(seed=0)[0])
    temperatures = []
    for _ in range(10_000):
        temperatures.append(controller.at(observation, agent.state, False))
        controller.learn(0.0, False)
    # After one half-life, the floor is halfway from 0.8 to 0.4.
    expected = 0.6 * np.sqrt(controller.peak_target) / agent.settings.eta
    assert temperatures[-1] == pytest.approx(expected, rel=0.02)
    assert controller.get_learning_rate_scale() == pytest.approx(expected_rate_scale, abs=1e-3)


@pytest.mark.parametrize(
    ("rule", "floor", "expected"),
    [("scale", 0.2, [1, 7]), ("scale", 1.0, [2, 14]), ("clip", 1.0, [10, 10])],
)
def test_floor_keeps_the_ratio_between_states_unless_it_clips(rule, floor, expected):
    config = ReliabilityConfig(
        eta=1, reliability_discount=0, reliability_floor=floor, floor_boost=1, floor_rule=rule
    )
    controller = ReliabilityTemperature(TableEstimator(2, 0.1), config)
    temperatures = []
    for step in range(10_001):
        temperatures.append(controller.at(None, np.array([step % 2]), False))
        controller.peak_target = 100.0
        # R is 1 in state 0 and 7 in state 1, so its root mean square is 5, half of the peak.
        controller.learn(1.0 if step % 2 else 7.0, False)
    assert temperatures[-3:-1] == pytest.approx(expected, rel=0.06)


def test_temperature_rises_when_the_goal_moves_and_the_agent_recovers():
    env = gymnasium.make("MovingGoalMaze-v0")
    metrics = train(make_agent(env, "tabular-q", temperature="reliability"), env, 40_000)
    assert metrics["temperature"][20] > 2 * metrics["temperature"][19]
    assert metrics["mean_reward"][[19, -1]] == pytest.approx(1 / 9, rel=0.2)


def test_elman_q_with_reliability_network_solves_a_partially_observable_task():
    env = gymnasium.make("HiddenCatch-v0")
    agent = make_agent(env, "elman-q", temperature="reliability-rnn")
    train(agent, env, 200_000)
    assert measure_return(env, agent.policy, 200) > 0.7
