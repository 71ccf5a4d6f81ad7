"""PPO, SAC and CrossQ. Their libraries are imported on the worker, when a run starts."""

import copy
import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from crawler import get_world, measure_speed
from experiments.benchmarks.baselines.wrappers import InputPipeline
from experiments.benchmarks.recording import CurveRecorder
from experiments.study.definition import Result
from experiments.training.environments import make_env
from experiments.training.evaluation import measure_return

# SBX is the faster library, except for PPO on few environments, where JAX's dispatch dominates.
MIN_SBX_PPO_ENVS = 8


def run_baseline(
    seed: int,
    algorithm: str,
    task: Mapping[str, Any],
    evaluation_steps: Sequence[int],
    env_count: int = 1,
    normalize: bool = False,
    **hyperparameters: Any,
) -> Result:
    """Train a baseline, and evaluate its deterministic policy after each number of decisions.

    Args:
        algorithm: "PPO", "SAC" or "CrossQ".
        task: `env_id`, `env_kwargs` and `action_repeat` for `make_env`; `last_action` and
            `per_second` for `InputPipeline`.
        env_count: The number of parallel environments.
        normalize: Standardize observations, and scale rewards in training.
        hyperparameters: Arguments of the algorithm's class.
    """
    monitor = _configure_libraries()
    import sbx
    import stable_baselines3
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env_arguments = task["env_id"], task["env_kwargs"], task["action_repeat"]
    create_env = functools.partial(make_env, *env_arguments)
    pipeline = InputPipeline(create_env, task["last_action"], normalize, task["per_second"])
    evaluation_env, recorder = pipeline.create_evaluation_env(), CurveRecorder()
    envs: Any = DummyVecEnv([lambda: pipeline.create_training_env(recorder)] * env_count)
    if normalize:
        envs = VecNormalize(envs, norm_obs=False, gamma=hyperparameters.get("gamma", 0.99))
    is_small_ppo = algorithm == "PPO" and env_count < MIN_SBX_PPO_ENVS
    library = stable_baselines3 if is_small_ppo else sbx
    # The libraries write into policy_kwargs.
    options = copy.deepcopy(hyperparameters)
    model = getattr(library, algorithm)("MlpPolicy", envs, seed=seed, device="cpu", **options)
    recorder.rewind_cpu_clock(0.0)
    train_model(model, evaluation_env, evaluation_steps, recorder, monitor)
    return recorder.get_result()


class CompilationMonitor:
    """A listener for JAX's events that notes when it traces or compiles."""

    has_compiled = False

    def __call__(self, event: str, duration: float, **metadata: Any) -> None:
        self.has_compiled |= "/compile/" in event


def train_model(
    model: Any,
    evaluation_env: gymnasium.Env,
    evaluation_steps: Sequence[int],
    recorder: CurveRecorder,
    monitor: CompilationMonitor,
) -> None:
    """Train a model with the interface of Stable-Baselines3, and record its evaluations."""
    *pending_steps, budget = evaluation_steps
    measure = measure_return if get_world(evaluation_env) is None else measure_speed
    previous_clocks = 0.0, 0.0

    def select_action(observation: Any) -> Any:
        return model.predict(observation, deterministic=True)[0]

    def evaluate() -> float:
        return measure(evaluation_env, lambda _: select_action)

    def exclude_compilation() -> None:
        # JAX compiles again for each model, so a warm-up run would not help. The few steps in
        # which it compiles are taken off the clock instead.
        if monitor.has_compiled:
            recorder.rewind_cpu_clock(previous_clocks[0])
            recorder.env_cpu_seconds = previous_clocks[1]

    def on_step(*_: Any) -> bool:
        nonlocal previous_clocks
        exclude_compilation()
        # After the budget's step, so that an update that is due at it has been made.
        while pending_steps and recorder.decisions > pending_steps[0]:
            del pending_steps[0]
            recorder.record_point(evaluate)
        monitor.has_compiled = False
        previous_clocks = recorder.cpu_seconds, recorder.env_cpu_seconds
        return recorder.decisions <= budget

    model.learn(budget, callback=on_step)
    exclude_compilation()
    recorder.record_point(evaluate)


@functools.cache
def _configure_libraries() -> CompilationMonitor:
    """Restrict JAX and PyTorch to one core, as our agents are."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import torch

    if hasattr(os, "sched_setaffinity"):
        # XLA sizes its thread pools by the affinity. Busy workers are on different cores by now.
        os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
    torch.set_num_threads(1)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    monitor = CompilationMonitor()
    jax.monitoring.register_event_duration_secs_listener(monitor)
    return monitor
