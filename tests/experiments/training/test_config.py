from pathlib import Path

import gymnasium
import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import crawler
from experiments import Run, make_config
from experiments.training.config_files import read_settings
from experiments.training.flat_cost import get_flat_cost_warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"dicsount = 0.5", "did you mean 'discount'"),
        (b"seed = ", "not valid TOML"),
        ("seed = 1".encode("utf-16"), "save it as UTF-8"),
        (b"levels = 2.5", "levels = 2.5"),
        (b"levels = true", "levels = True"),
        (b"seed = true", "seed = True"),
        (b"agent = 3", "agent"),
        (b"[agent]\nname = 'sarsa'", "agent"),
        (b"task = ['free']", "task"),
        (b"model = ''", "model"),
        (b"env = ''", "env"),
    ],
)
def test_invalid_config_file_names_the_cause(cli, content, cause):
    Path("a.toml").write_bytes(content)
    assert cause in cli("train", "--config", "a.toml", status=2).err


def test_hand_written_config_is_read_and_flags_override_it(cli):
    text = '\ufeffagent = "sarsa"\r\ndecisions = 1e5\r\nreward-scale = 1\r\nseed = 5\r\n'
    Path("設定 1.toml").write_bytes(text.encode())
    expected = make_config(agent="sarsa", decisions=100_000, reward_scale=1.0, seed=5)
    assert make_config(**read_settings(Path("設定 1.toml"))) == expected
    flags = ("--seed", 0, "--out", "run", "--decisions", 10, "--no-video")
    cli("train", "--config", "設定 1.toml", *flags)
    assert Run.open("run").config == make_config(agent="sarsa", decisions=10, reward_scale=1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.fixed_dictionaries(
        {"agent": st.sampled_from(["replay", "sarsa", "elman-q", "tabular-q"])},
        optional={
            "seed": st.integers(0, 2**63 - 1),
            "temperature": st.sampled_from(["fixed", "annealed", "reliability-rnn"]),
            "discount": st.floats(0, 1, exclude_max=True),
            "reward_scale": st.floats(1e-9, 1e9),
            "per_second": st.booleans(),
            "action_repeat": st.integers(1, 9),
            "env": st.sampled_from(["Pendulum-v1", "CrawlerFree-v0", "crawler:HiddenCatch-v0"]),
        },
    )
)
def test_config_round_trips_through_toml(values):
    config = make_config(**values)
    Path("a.toml").write_bytes(tomli_w.dumps(config.to_dict()).encode())
    assert make_config(**read_settings(Path("a.toml"))) == config


@pytest.mark.parametrize("agent", ["replay", "sarsa"])
def test_crawler_under_a_user_id_gets_the_robot_defaults(isolated_plugins, agent):
    gymnasium.register("Mine-v0", lambda: gymnasium.Wrapper(crawler.CrawlerEnv()))
    actual, expected = make_config(agent=agent, env="Mine-v0"), make_config(agent=agent)
    assert actual.agent_settings == expected.agent_settings
    assert actual.decisions == expected.decisions and actual.is_robot


def test_env_kwargs_reach_the_environment_and_are_stored(cli):
    flags = ("--agent", "random", "--decisions", 10, "--out", "run")
    cli(
        "train",
        "--env",
        "FrozenLake-v1",
        "--env-kwargs",
        "is_slippery=false",
        "map_name=8x8",
        *flags,
    )
    lake = Run.open("run").env.unwrapped
    assert lake.nrow == 8 and len(lake.P[0][0]) == 1


def test_flat_selection_warns_of_a_long_run_and_suggests_levels():
    def get_warning(**values):
        config = make_config(agent="sarsa", selection="flat", **values)
        return get_flat_cost_warning(config.make_agent(config.make_env()), 10**6)

    warning = get_warning()
    assert "100,000,000 actions" in warning and " days" in warning
    assert get_warning(levels=int(warning.split("--levels ")[1].split()[0])) is None


def test_flag_drops_the_default_that_it_makes_irrelevant(train_run):
    path = train_run("run", 1, agent="sarsa", levels=2) / "config.toml"
    assert make_config(**read_settings(path, selection="flat")).sweeps is None
    with pytest.raises(ValueError, match="sweeps"):
        make_config(**read_settings(path, selection="flat", sweeps=40))


def test_action_repeat_shortens_the_default_horizon_except_on_robots():
    assert make_config(env="Pendulum-v1").discount == 0.995
    assert make_config(env="Pendulum-v1", action_repeat=2).discount == 0.985
    assert make_config(action_repeat=2).discount == make_config().discount
