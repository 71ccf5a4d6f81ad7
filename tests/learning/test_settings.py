import dataclasses
import pickle

import gymnasium
import numpy as np
import pytest

import learning
from crawler import CrawlerEnv
from experiments import train
from learning import make_agent, resolve_settings
from learning.registry import AGENTS, get_config_classes, get_default_overrides, get_setting_types

SARSA, RNN = {"agent": "sarsa"}, {"temperature": "reliability-rnn"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "tabular-q"}, "entry for each action"),
        ({"agent": "tabular-q", "levels": 2}, "over the limit"),
        ({"agent": "elman-q", "levels": 2, "temperature": "reliability"}, "use reliability-rnn"),
        (SARSA | {"temperature": "diversity"}, "use replay"),
        ({"value": "table"}, "needs online updates"),
        ({"agent": "gibbs-actor-critic", "selection": "flat"}, "gibbs sampler"),
        (SARSA | {"selection": "flat", "levels": 100}, "limited to"),
        ({"memory": 10**7}, "1 GiB"),
        (SARSA | {"state_tiles": 10**9}, "less than or equal to 4096"),
        (SARSA | {"state_tiles": True}, "not a boolean"),
        ({"discount": float("nan")}, "discount = nan"),
        ({"dicsount": 0.5}, "did you mean 'discount'"),
        (SARSA | {"value": "mine", "my_setting": 1}, "--plugin"),
    ],
)
def test_invalid_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(ValueError, match=message):
        make_agent(CrawlerEnv(), **settings)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("temperature", {"agent": "actor-critic", "temperature": "reliability"}),
        ("reliability_sets_rate", RNN | {"reliability_sets_rate": True}),
        ("sweeps", SARSA | {"selection": "flat", "sweeps": 5}),
        ("sweeps", SARSA | {"sweeps": 5}),
        ("half_life", SARSA | {"half_life": 10}),
        ("half_life", {"agent": "tabular-q", "temperature": "reliability", "half_life": 10}),
        ("floor_boost", SARSA | RNN | {"reliability_floor": 0, "floor_boost": 2}),
        ("bptt_steps", {"agent": "elman-q", "recurrent": False, "bptt_steps": 3}),
        ("bptt_steps", SARSA | RNN | {"reliability_recurrent": False, "bptt_steps": 3}),
        ("reward_scale", {"agent": "random", "reward_scale": 2}),
        ("levels", SARSA | {"levels": 5}),
        ("observation_levels", SARSA | {"observation_levels": 5}),
    ],
)
def test_settings_without_effect_are_refused(name, settings):
    with pytest.raises(ValueError, match=f"{name} would have no effect"):
        make_agent(gymnasium.make("FrozenLake-v1"), **settings)


@pytest.mark.parametrize(
    "settings",
    [
        SARSA | {"temperature": "annealed"},
        # The floor must be active, and its schedule must move within the 300 steps.
        SARSA | RNN | {"half_life": 400},
        {"agent": "q-learning", "value": "adaptive-tiles"},
        SARSA | {"temperature": "reliability", "half_life": 400},
        {"agent": "tabular-q", "observation_levels": 4},
        {"agent": "elman-q"},
        {"agent": "actor-critic"},
        {"agent": "gibbs-actor-critic"},
        {"agent": "random"},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_every_accepted_number_and_switch_changes_the_run(settings, create_tracking_env):
    def record_run(**changes):
        env = create_tracking_env(size=2)
        agent = make_agent(env, **settings | changes)
        train(agent, env, 300)
        arrays = (*agent.get_state().values(), agent.get_pending_action())
        return hash(tuple(array.tobytes() for array in arrays))

    reference = record_run()
    for name, value in resolve_settings(settings).to_dict().items():
        if not isinstance(value, str):
            changed = {bool: not value, int: value // 2 + 1, float: value * 0.9}[type(value)]
            assert record_run(**{name: changed}) != reference, name


@pytest.mark.parametrize("profile", [None, "event"])
@pytest.mark.parametrize("agent", list(AGENTS))
def test_resolved_settings_round_trip(agent, profile):
    settings = resolve_settings({"agent": agent}, profile)
    assert resolve_settings(settings.to_dict(), profile) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings
    with pytest.raises(AttributeError, match="immutable"):
        settings.seed = 1


def test_default_overrides_name_existing_settings():
    overridden = {name for defaults in get_default_overrides().values() for name in defaults}
    assert "reward_scale" in overridden
    assert overridden <= get_setting_types().keys()


@dataclasses.dataclass
class ConstantConfig:
    constant: float = 0.5


class ConstantTemperature(learning.Temperature):
    def __init__(self, context, value):
        self.temperature = context.settings.constant * context.settings.multiplier

    def at(self, observation, state, first):
        return self.temperature


@pytest.mark.usefixtures("isolated_plugins")
def test_plugin_declares_new_settings(create_tracking_env):
    learning.register_temperature("constant", ConstantTemperature, ConstantConfig, multiplier=2)
    fields = dataclasses.fields(get_config_classes()["temperature constant"])
    assert {field.name: field.default for field in fields} == {"constant": 0.5, "multiplier": 2}
    env = create_tracking_env()
    agent = make_agent(env, "sarsa", temperature="constant", multiplier=6)
    agent.begin(np.zeros(1))
    assert agent.temperature == 3
    with pytest.raises(ValueError, match="multiplier = 'many'"):
        make_agent(env, "sarsa", temperature="constant", multiplier="many")
    with pytest.raises(ValueError, match="multiplier would have no effect"):
        make_agent(env, "sarsa", multiplier=6)
