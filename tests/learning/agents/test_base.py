import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import learning
from crawler import CrawlerEnv, measure_speed
from experiments import train
from experiments.training.evaluation import measure_return
from learning import DivergedError, load_agent, make_agent, save_agent

SPACES = {
    "discrete": (spaces.Discrete(2, start=5), spaces.Discrete(3, start=-1), [(5, 1), (6, -1)]),
    "unbounded": (
        spaces.Box(-np.inf, np.inf, (1, 1)),
        spaces.MultiDiscrete([2, 3]),
        [([[1000.0]], [0, 2]), ([[1001.0]], [1, 0])],
    ),
    "dict": (
        spaces.Dict(a=spaces.Box(0, 1, ()), b=spaces.Tuple([spaces.MultiBinary(1)])),
        spaces.Box(-0.7, 0.7, (1, 1)),
        [({"a": 0.5, "b": ([0],)}, [[0.7]]), ({"a": 0.5, "b": ([1],)}, [[-0.7]])],
    ),
}
GRID_AGENTS = ["replay", "sarsa", "q-learning", "tabular-q", "elman-q", "gibbs-actor-critic"]


class ContextualBandit(gymnasium.Env):
    """The reward is 1 for the action that `cases` pairs with the observation."""

    def __init__(self, observation_space, action_space, cases):
        self.observation_space, self.action_space = observation_space, action_space
        self.cases = cases

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        case = self.cases[self.np_random.integers(len(self.cases))]
        self.observation, self.expected_action = case
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(np.allclose(action, self.expected_action, atol=0.5))
        return self.observation, reward, True, False, {}


@pytest.mark.parametrize(
    ("name", "kind"),
    [*((name, kind) for name in GRID_AGENTS for kind in SPACES), ("actor-critic", "dict")],
)
def test_agents_learn_in_every_kind_of_space(name, kind):
    env = ContextualBandit(*SPACES[kind])
    # A hundred tiles over a few actions overlap so much that the default rate is too high.
    agent = make_agent(env, name, **({"actor_rate": 0.02} if "gibbs" in name else {}))
    train(agent, env, 5000)
    assert measure_return(env, agent.policy, 40) >= 0.85


@pytest.mark.parametrize(
    ("name", "decisions", "min_speed"), [("replay", 20_000, 0.4), ("sarsa", 40_000, 0.08)]
)
def test_crawler_learns_a_gait_that_transfers_to_a_smaller_timestep(name, decisions, min_speed):
    env = CrawlerEnv()
    agent = make_agent(env, name)
    train(agent, env, decisions)
    speed = measure_speed(env, agent.policy)
    assert speed > min_speed
    assert measure_speed(CrawlerEnv(timestep=0.00125), agent.policy) > 0.8 * speed


@pytest.mark.parametrize(
    ("reward", "observation", "duration"),
    [
        (np.nan, np.zeros(2), 1),
        (0, np.zeros(3), 1),
        (0, np.full(2, np.inf), 1),
        (0, np.zeros(2), 0),
        (0, "x", 1),
        (np.zeros(2), np.zeros(2), 1),
        (None, np.zeros(2), 1),
    ],
)
def test_invalid_step_is_refused_and_changes_nothing(
    reward, observation, duration, create_tracking_env, copy_state
):
    agent = make_agent(create_tracking_env(size=2), "sarsa")
    agent.begin(np.zeros(2))
    state = copy_state(agent)
    with pytest.raises(ValueError, match=r"reward|observation|duration"):
        agent.step(reward, observation, duration=duration)
    np.testing.assert_equal(agent.get_state(), state)


def test_divergence_raises(create_tracking_env):
    env = create_tracking_env()
    with pytest.raises(DivergedError):
        train(make_agent(env, "sarsa", features="plain", update_step="printed"), env, 5000)


class EpsilonGreedyAgent(learning.Agent):
    STATE = ("table", "state")

    def __init__(self, context):
        super().__init__(context)
        self.table, self.state = (
            np.zeros((*context.observations.levels, *context.actions.levels)),
            0,
        )

    def select_action(self, observation, first):
        self.state, rng = int(observation.grid[0]), self.create_rng()
        if rng.random() < self.settings.epsilon:
            return rng.integers(self.table.shape[1])
        return self.table[self.state].argmax()

    def learn(self, reward, observation, terminated, duration):
        td_error = reward - self.table[self.state, self.action[0]]
        self.table[self.state, self.action[0]] += 0.1 * td_error
        return td_error

    def create_policy(self, deterministic):
        return GreedyPolicy(self)


class GreedyPolicy(learning.Policy):
    def __init__(self, agent):
        super().__init__(agent.context)
        self.actions = agent.table.argmax(axis=1)

    def select_action(self, observation, first):
        return self.actions[observation.grid]


@pytest.mark.usefixtures("isolated_plugins")
def test_registered_agent_trains_and_is_stored():
    learning.register_agent("epsilon-greedy", EpsilonGreedyAgent, epsilon=0.1)
    env = ContextualBandit(*SPACES["discrete"])
    agent = make_agent(env, "epsilon-greedy", epsilon=0.5)
    train(agent, env, 200)
    save_agent(agent, "agent.npz")
    loaded = load_agent("agent.npz", env)
    assert (loaded.settings.epsilon, loaded.decisions) == (0.5, 200)
    assert measure_return(env, loaded.policy, 20) == 1
    agent.select_action = lambda observation, first: 3
    with pytest.raises(ValueError, match=r"below \[3\], but got 3"):
        agent.begin(5)
