import gymnasium
import numpy as np
import pytest

from crawler import CrawlerEnv, model_path
from experiments import train
from learning import initialize_agent, load_agent, make_agent, resolve_settings, save_agent
from learning.checkpoint import Checkpoint
from learning.migrations import migrate_settings
from learning.registry import AGENTS

V1_ENVIRONMENTS = {
    "actor-critic": CrawlerEnv,
    "default": CrawlerEnv,
    "elman-q": lambda: gymnasium.make("HiddenCatch-v0"),
    "gibbs-actor-critic": CrawlerEnv,
    "model": lambda: CrawlerEnv(model=str(model_path("hexapod.xml")), forward="+y", task="guided"),
    "pendulum": lambda: gymnasium.make("Pendulum-v1"),
    "q-learning": lambda: CrawlerEnv(task="free"),
    "random": CrawlerEnv,
    "replay": CrawlerEnv,
    "sarsa": CrawlerEnv,
    "tabular-q": lambda: gymnasium.make("MovingGoalMaze-v0"),
}


@pytest.mark.parametrize("name", V1_ENVIRONMENTS)
def test_format_1_checkpoint_loads_every_array(name, v1_directory):
    path = v1_directory / "runs" / name / "checkpoint.npz"
    agent = load_agent(path, V1_ENVIRONMENTS[name]())
    loaded = Checkpoint.from_agent(agent).arrays
    with np.load(path) as archive:
        for key in (key for key in archive if key.startswith("agent.")):
            stored = archive[key]
            if stored.shape == loaded[key].shape:
                np.testing.assert_array_equal(loaded[key], stored)
            else:  # only unused zeros are dropped
                np.testing.assert_array_equal(
                    loaded[key], stored[tuple(map(slice, loaded[key].shape))]
                )
                assert np.count_nonzero(loaded[key]) == np.count_nonzero(stored)
    assert not agent.observation_encoder.is_tracked.any()


def test_migration_drops_only_ignored_settings():
    stored = {"agent": "sarsa", "selection": "flat", "sweeps": 7, "half_life": 30_000, "task": "x"}
    expected = {"agent": "sarsa", "selection": "flat", "task": "x"}
    assert migrate_settings(stored, defaults_only=False) == expected
    assert migrate_settings(stored, defaults_only=True) == expected | {"sweeps": 7}
    annealed = {"agent": "sarsa", "temperature": "annealed", "half_life": 30_000}
    assert migrate_settings(annealed, defaults_only=False) == annealed


def test_migration_names_replays_fixed_tiles():
    stored = {"agent": "replay", "temperature": "reliability-rnn", "reliability_sets_rate": True}
    settings = resolve_settings(migrate_settings(stored, defaults_only=False))
    assert settings.value == "halfspace-tiles"
    assert not settings.reliability_sets_rate


@pytest.mark.parametrize("name", list(AGENTS))
def test_loaded_agent_continues_identically(name, create_tracking_env):
    env, rng = create_tracking_env(-50, 50, size=2), np.random.default_rng(0)
    agents = [make_agent(env, name)]
    agents[0].begin(np.zeros(2))
    for step in range(700):
        reward, observation = rng.random(), rng.normal(size=2) * (1 + step // 400)
        if step == 300:
            save_agent(agents[0], "agent.npz")
            agents.append(load_agent("agent.npz", env))
            assert agents[0].get_metrics() == agents[1].get_metrics()
        for agent in agents:
            agent.step(reward, observation)
    np.testing.assert_equal(agents[1].get_state(), agents[0].get_state())


def test_checkpoint_size_does_not_depend_on_buffer_capacity(tmp_path, create_tracking_env):
    env, sizes = create_tracking_env(), []
    for capacity in (10_000, 1_000_000):
        agent = make_agent(env, memory=capacity)
        train(agent, env, 100)
        save_agent(agent, tmp_path / f"{capacity}.npz")
        sizes.append((tmp_path / f"{capacity}.npz").stat().st_size)
    assert sizes[1] - sizes[0] < 100


def test_existing_file_and_other_spaces_are_refused(create_tracking_env):
    agent = make_agent(create_tracking_env(), "sarsa")
    save_agent(agent, "agent.npz")
    with pytest.raises(FileExistsError):
        save_agent(agent, "agent.npz")
    with pytest.raises(ValueError, match="these settings and spaces"):
        load_agent("agent.npz", create_tracking_env(size=2))


@pytest.mark.parametrize("name", ["replay", "sarsa", "elman-q", "gibbs-actor-critic"])
def test_initialization_copies_the_policy_and_not_the_run(name, create_tracking_env):
    env = create_tracking_env()
    source, target = make_agent(env, name), make_agent(env, name, seed=1, discount=0.5)
    train(source, env, 1000)
    rng_state = target.rng_state.copy()
    initialize_agent(target, Checkpoint.from_agent(source))
    policies = source.policy(), target.policy()
    for observation in np.linspace(-1, 1, 20)[:, None]:
        assert policies[0](observation) == policies[1](observation)
    assert (target.decisions, target.in_episode, target.rng_state) == (0, False, rng_state)
    assert len(train(target, env, 1000)["decisions"]) == 1


@pytest.mark.parametrize(
    ("size", "settings", "message"),
    [
        (2, {}, "its observations have 1 entries, and this environment's have 2"),
        (1, {"levels": 12}, "it has levels = 10, and this run has 12"),
        (1, {"state_tiles": 50}, "it has state_tiles = 100, and this run has 50"),
        (1, {"value": "table"}, "it has value = tiles, and this run has table"),
        (1, {"agent": "actor-critic"}, "it has agent = sarsa, and this run has actor-critic"),
    ],
)
def test_initialization_names_the_mismatch(size, settings, message, create_tracking_env):
    checkpoint = Checkpoint.from_agent(make_agent(create_tracking_env(), "sarsa"))
    agent = make_agent(create_tracking_env(size=size), **{"agent": "sarsa"} | settings)
    with pytest.raises(ValueError, match=message):
        initialize_agent(agent, checkpoint)
