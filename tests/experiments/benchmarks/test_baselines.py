import gymnasium
import numpy as np
import pytest

from crawler import measure_speed
from experiments import make_config
from experiments.benchmarks import comparison, standard_tasks
from experiments.benchmarks.baselines import neural
from experiments.benchmarks.baselines.wrappers import STATISTICS_BATCH_SIZE, InputPipeline
from experiments.benchmarks.recording import CurveRecorder
from experiments.study.cache import list_source_files
from learning import DivergedError


class CountingEnv(gymnasium.Env):
    """Observes its step count, and earns its action in a step of two seconds."""

    observation_space = gymnasium.spaces.Box(
        np.array([0, -np.inf]), np.array([200, np.inf]), dtype=float
    )
    action_space = gymnasium.spaces.Box(0, 10, (1,))

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.array([0.0, 1000.0]), {}

    def step(self, action):
        self.count += 1
        observation = np.array([self.count, 1000.0 + self.count])
        return observation, float(action[0]), False, self.count == 100, {"duration": 2.0}


def test_baseline_gets_scaled_inputs_and_the_last_action():
    env = InputPipeline(CountingEnv, True, False, False).create_evaluation_env()
    assert env.reset()[0].tolist() == [-1, 1000, 0]
    observation, reward, *_ = env.step(np.array([0.5]))
    assert observation == pytest.approx([-0.99, 1001, 0.5]) and reward == 7.5
    assert env.reset()[0][-1] == 0


def test_only_training_centers_the_reward_by_its_rate():
    pipeline, recorder = InputPipeline(CountingEnv, False, False, True), CurveRecorder()
    training_env, evaluation_env = (
        pipeline.create_training_env(recorder),
        pipeline.create_evaluation_env(),
    )
    training_env.reset(), evaluation_env.reset()
    assert training_env.step(np.array([0.0]))[1] == pytest.approx(0)
    assert training_env.step(np.array([1.0]))[1] == pytest.approx(100 * (10 - 7.5), rel=1e-3)
    assert evaluation_env.step(np.array([1.0]))[1] == 10
    assert (recorder.decisions, recorder.sim_seconds) == (2, 4)


class RecordingModel:
    """Has the interface of a Stable-Baselines3 model, and records the observations it gets."""

    def __init__(self, env):
        self.env, self.training_observations, self.evaluation_observations = env, [], []

    def learn(self, total_timesteps, callback):
        self.training_observations.append(self.env.reset()[0])
        for _ in range(total_timesteps):
            self.training_observations.append(self.env.step(np.array([0.5]))[0])
            callback()

    def predict(self, observation, deterministic):
        self.evaluation_observations.append(observation)
        return np.array([0.5]), None


def test_evaluation_sees_the_normalized_inputs_that_training_saw():
    pipeline, recorder = InputPipeline(CountingEnv, True, True, True), CurveRecorder()
    model = RecordingModel(pipeline.create_training_env(recorder))
    evaluation_env = pipeline.create_evaluation_env()
    neural.train_model(model, evaluation_env, [99], recorder, neural.CompilationMonitor())
    # The statistics last changed at the 64th observation, and evaluation must not change them.
    episodes = np.reshape(model.evaluation_observations, (10, 100, 3))[:, STATISTICS_BATCH_SIZE:]
    for episode in episodes:
        np.testing.assert_array_equal(episode, model.training_observations[STATISTICS_BATCH_SIZE:])
    counts = np.arange(STATISTICS_BATCH_SIZE)
    assert episodes[0, 0, 1] == pytest.approx((64 - counts.mean()) / counts.std(), rel=0.01)
    assert recorder.get_result()["score"] == 750


def test_robot_evaluation_goes_through_the_pipeline():
    trial = comparison.create_conditions(False)["ppo"].trial
    assert trial.arguments["task"]["last_action"] and trial.arguments["task"]["per_second"]
    pipeline = InputPipeline(make_config().make_env, True, False, True)
    action, observations = np.linspace(-1, 1, 8), []

    def select_action(observation):
        observations.append(observation)
        return action

    measure_speed(pipeline.create_evaluation_env(), lambda seed: select_action, seconds=0.5)
    training_env = pipeline.create_training_env(CurveRecorder())
    training_env.reset(seed=900_000)
    np.testing.assert_array_equal(observations[1], training_env.step(action)[0])
    assert observations[1][-8:] == pytest.approx(action)


def test_action_that_is_not_finite_counts_as_divergence():
    pipeline = InputPipeline(lambda: gymnasium.make("Pendulum-v1"), False, False, False)
    env = pipeline.create_training_env(CurveRecorder())
    env.reset(seed=0)
    with pytest.raises(DivergedError, match="not finite"):
        env.step(np.array([np.nan]))


def test_pendulum_ppo_has_the_settings_of_rl_zoo():
    arguments = standard_tasks.create_conditions(False)["ppo, Pendulum-v1"].arguments
    assert not arguments["normalize"] and arguments["use_sde"]
    names = ("env_count", "n_steps", "gamma", "learning_rate", "sde_sample_freq")
    assert [arguments[name] for name in names] == [4, 1024, 0.9, 1e-3, 4]


def test_baseline_cache_covers_its_adapter_but_not_our_agents():
    dependencies = comparison.create_conditions(False)["sac"].trial.dependencies
    names = {"/".join(path.parts[-2:]) for path in list_source_files(dependencies)}
    assert {"baselines/wrappers.py", "physics/step_loop.py", "learning/reward_rate.py"} <= names
    assert not any(name.startswith(("agents/", "values/")) for name in names)


def test_missing_library_is_reported_before_any_run(cli, monkeypatch):
    monkeypatch.setattr("experiments.benchmarks.baselines.configs.find_spec", lambda name: None)
    assert "--extra peers" in cli("bench", "race", "--methods", "sac", status=1).err
