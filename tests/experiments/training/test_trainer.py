import struct
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from experiments import Callback, Trainer, make_config, train
from experiments.training.callbacks import TensorBoardLogger
from experiments.training.environments import ActionRepeat
from learning import make_agent


class ConstantRewardEnv(gymnasium.Env):
    """Episodes of 10 steps, each of which takes 0.5 s and earns 3 - 1."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.seeds = []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        self.step_count = 0
        return 0, {}

    def step(self, action):
        self.step_count += 1
        info = {"duration": 0.5, "reward_terms": {"bonus": 3.0, "cost": -1.0}}
        return 0, 2.0, False, self.step_count == 10, info


def test_metrics_match_the_closed_form():
    env = ConstantRewardEnv()
    metrics = train(make_agent(env, "random"), env, 2000)
    expected = {
        "decisions": [1000, 2000],
        "sim_seconds": [500, 1000],
        "mean_reward": 2,
        "speed": 4,
        "mean_return": 20,
        "reward.bonus": 3,
        "reward.cost": -1,
        "entropy": np.log(2),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(metrics[name], value, err_msg=name)


def test_td_error_metric_is_the_mean_absolute_error():
    class ErrorRecorder(Callback):
        def on_step(self, trainer, reward, info):
            errors.append(abs(trainer.agent.td_error))

    env, errors = ConstantRewardEnv(), []
    metrics = train(make_agent(env, "tabular-q"), env, 1000, [ErrorRecorder()])
    assert errors[0] == 2 and metrics["td_error"] == pytest.approx([np.mean(errors)])


def test_second_call_has_new_seeds_and_a_correct_partial_row():
    env = ConstantRewardEnv()
    agent = make_agent(env, "random")
    train(agent, env, 700)
    metrics = train(agent, env, 700)
    assert len(set(env.seeds)) == len(env.seeds) == 140
    assert metrics["mean_reward"] == [2]


def test_callback_sees_each_episode_and_can_stop_training():
    class EarlyStopping(Callback):
        def on_episode_end(self, trainer, episode_return):
            returns.append(episode_return)
            trainer.stop_requested = len(returns) == 3

    env, returns = ConstantRewardEnv(), []
    trainer = Trainer(make_agent(env, "random"), env, [EarlyStopping()])
    trainer.run(1000)
    assert returns == [20] * 3 and trainer.agent.decisions == 30 and trainer.sim_seconds == 15


def test_action_repeat_sums_rewards_and_durations_until_the_episode_ends():
    env = ActionRepeat(ConstantRewardEnv(), 4)
    env.reset()
    for step_count in (4, 4, 2):
        _, reward, _, truncated, info = env.step(0)
        assert (reward, info["duration"]) == (2 * step_count, step_count / 2)
        assert info["reward_terms"] == {"bonus": 3 * step_count, "cost": -step_count}
        assert truncated == (step_count == 2)


def test_falls_are_counted():
    config = make_config(agent="random", fall_degrees=0.01)
    env = config.make_env()
    trainer = Trainer(config.make_agent(env), env)
    trainer.run(1000)
    (falls,) = trainer.metrics["falls"]
    assert falls > 100 and trainer.get_state()["episode_count"] - falls in (0, 1)


def test_tensorboard_events_hold_the_metrics():
    env = ConstantRewardEnv()
    train(make_agent(env, "random"), env, 2000, [TensorBoardLogger(Path("logs"))])
    content, scalars = b"".join(path.read_bytes() for path in Path("logs").iterdir()), {}
    while content:  # a record is its length, a checksum, the event and another checksum
        (length,) = struct.unpack("Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        scalars |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    assert scalars["sim_seconds", 2000] == 1000 and scalars["reward/cost", 1000] == -1
