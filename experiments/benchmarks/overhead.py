"""The time and memory that the library adds to bare physics, as ratios within one process."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np

import crawler
from experiments.analysis.tables import Table
from experiments.benchmarks.scaling import measure_scaling
from experiments.training.run_directory import METRICS_FILE
from experiments.training.trainer import Trainer, train
from learning import Gibbs, Tiling, make_agent
from learning.agents.td import TDAgent

DECISIONS, QUICK_DECISIONS = 100_000, 2000
REPEATS, LONG_REPEATS = 5, 3  # the minimum counts, since noise only adds time
STEP_KINDS: dict[str, dict[str, Any]] = {
    "an event step": {},
    "a 25 ms step": {"control_period": 0.025},
}
STARTUP_TIMEOUT_SECONDS = 600
SWEEPS = 40


def measure_overheads(quick: bool) -> Iterator[Table]:
    """Yield the tables of `crawler bench speed`. `quick` uses a fiftieth of the decisions."""
    decisions = QUICK_DECISIONS if quick else DECISIONS
    early_memory, late_memory = _measure_peak_memory(decisions)
    table = [["measure", "result"]]
    for kind, settings in STEP_KINDS.items():
        for interface, ratio in _measure_step_ratios(decisions // 10, settings):
            table.append([f"{kind} through {interface} / its mj_step calls", f"{ratio:.2f}x"])
    compiled_seconds, numpy_seconds = _time_selection()
    run_seconds, physics_seconds = _time_sarsa(decisions)
    rnn_run_seconds, rnn_physics_seconds = _time_sarsa(decisions, temperature="reliability-rnn")
    added_seconds = (rnn_run_seconds - rnn_physics_seconds) - (run_seconds - physics_seconds)
    yield [
        *table,
        [f"one {SWEEPS}-sweep Gibbs selection", f"{compiled_seconds * 1e6:.0f} µs"],
        ["the same in plain NumPy / ours", f"{numpy_seconds / compiled_seconds:,.0f}x"],
        ["a sarsa run / its physics", f"{run_seconds / physics_seconds:.2f}x"],
        ["time that the R² network adds to that run", f"{added_seconds / run_seconds:.0%}"],
        ["from `crawler train` to 1,000 decisions made", f"{_time_startup():.2f} s"],
        [
            f"peak memory at {decisions:,} and {10 * decisions:,} decisions",
            f"{early_memory:.0f}, {late_memory:.0f} MB",
        ],
    ]
    yield measure_scaling(max(decisions // 25, 1000))


class PhysicsRecorder(gymnasium.Wrapper):
    """Record the controls of each step, so that the same physics can be timed alone."""

    def __init__(self, env: crawler.CrawlerEnv) -> None:
        super().__init__(env)
        self.world = env.world
        self._episodes: list[tuple[dict, list[tuple[np.ndarray, int]]]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._episodes.append((self.world.get_state(), []))
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        step_count = round(result[-1]["duration"] / self.world.model.opt.timestep)
        self._episodes[-1][1].append((self.world.data.ctrl.copy(), step_count))
        return result

    def time_physics(self) -> float:
        """Replay the recorded trajectory, and return the seconds spent inside `mj_step`."""
        model, data, seconds = self.world.model, self.world.data, 0.0
        for initial_state, steps in self._episodes:
            self.world.set_state(initial_state)
            for ctrl, step_count in steps:
                data.ctrl = ctrl
                start_time = time.perf_counter()
                mujoco.mj_step(model, data, step_count)
                seconds += time.perf_counter() - start_time
        return seconds


def sample_gibbs_with_numpy(
    tiles: Tiling, weights: np.ndarray, temperature: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw an action by eq. 5 in plain NumPy, vectorized over the levels of one joint."""
    action = rng.integers(tiles.levels)
    for _ in range(SWEEPS):
        for joint, level_count in enumerate(tiles.levels):
            candidates = np.tile(action, (level_count, 1))
            candidates[:, joint] = np.arange(level_count)
            is_inside = (tiles.low <= candidates[:, None]) & (candidates[:, None] <= tiles.high)
            q_values = is_inside.all(axis=2) @ weights
            factors = np.exp((q_values - q_values.max()) / temperature)
            action[joint] = rng.choice(level_count, p=factors / factors.sum())
    return action


def _time_call(function: Callable[[], Any]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def _measure_step_ratios(decisions: int, settings: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Yield each interface, and its time for random actions divided by that of the physics."""
    actions = np.random.default_rng(0).random((decisions, 8))
    settings = settings | {"episode_seconds": 1e6, "fall_degrees": 180}  # one long episode

    def run_episode(reset: Callable[[], Any], step: Callable[[np.ndarray], Any]) -> None:
        reset()
        for action in actions:
            step(action)

    recorder = PhysicsRecorder(crawler.CrawlerEnv(**settings))
    run_episode(partial(recorder.reset, seed=0), recorder.step)
    world, env = recorder.world, gymnasium.make("Crawler-v0", **settings)

    def create_dm_control_methods() -> tuple[Any, Any]:
        dm_env = crawler.load(seed=0, **settings)  # its seed can be set only here
        return dm_env.reset, dm_env.step

    interfaces: dict[str, Callable[[], tuple[Any, Any]]] = {
        "World": lambda: (lambda: world.reset(np.random.default_rng(0)), world.step),
        "Gymnasium": lambda: (partial(env.reset, seed=0), env.step),
    }
    if find_spec("dm_control"):
        interfaces["dm_control"] = create_dm_control_methods
    for name, get_methods in interfaces.items():
        samples = [
            (_time_call(partial(run_episode, *get_methods())), recorder.time_physics())
            for _ in range(REPEATS)
        ]
        total_seconds, physics_seconds = np.min(samples, axis=0)
        yield name, total_seconds / physics_seconds


def _time_selection() -> tuple[float, float]:
    """Return the seconds per draw on learned weights: compiled, and in plain NumPy."""
    env, draw_count = crawler.CrawlerEnv(), 1000
    agent = make_agent(env, "sarsa")
    assert isinstance(agent, TDAgent)
    train(agent, env, 5000)
    tiles, arguments = agent.value.actions, (agent.tile_weights, agent.temperature)
    sample_compiled = partial(Gibbs(tiles, SWEEPS).sample, *arguments, draw_count)
    sample_numpy = partial(sample_gibbs_with_numpy, tiles, *arguments, np.random.default_rng(0))
    samples = [(_time_call(sample_compiled), _time_call(sample_numpy)) for _ in range(REPEATS)]
    compiled_seconds, numpy_seconds = np.min(samples, axis=0)
    return compiled_seconds / draw_count, numpy_seconds


def _time_sarsa(decisions: int, **settings: Any) -> tuple[float, float]:
    """Return the seconds of a sarsa run, and of the physics of that same trajectory."""
    env = crawler.CrawlerEnv()
    recorder = PhysicsRecorder(env)
    train(make_agent(env, "sarsa", **settings), recorder, decisions)
    agents = [make_agent(env, "sarsa", **settings) for _ in range(LONG_REPEATS)]
    samples = [
        (_time_call(partial(train, a, env, decisions)), recorder.time_physics()) for a in agents
    ]
    run_seconds, physics_seconds = np.min(samples, axis=0)
    return run_seconds, physics_seconds


def _time_startup() -> float:
    """Return the seconds from starting `crawler train` until its first row of metrics."""
    samples = []
    for _ in range(LONG_REPEATS):  # the first may compile
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, "-P", "-m", "experiments", "train", "--out", directory]
            start_time = time.perf_counter()
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                try:
                    _wait_for_first_row(Path(directory) / METRICS_FILE, process)
                    samples.append(time.perf_counter() - start_time)
                finally:
                    process.kill()
    return min(samples)


def _wait_for_first_row(path: Path, process: subprocess.Popen) -> None:
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while not (path.exists() and path.read_bytes().count(b"\n") > 1):
        if process.poll() is not None:
            raise ChildProcessError(f"`crawler train` exited early, with status {process.poll()}.")
        if time.monotonic() > deadline:
            raise TimeoutError(f"`crawler train` logged nothing in {STARTUP_TIMEOUT_SECONDS} s.")
        time.sleep(0.01)


def _measure_peak_memory(decisions: int) -> list[float]:
    """Return the process's peak memory in MB after `decisions`, and after 10 times as many."""
    import resource  # not on Windows, where the other benchmarks still work

    env = crawler.CrawlerEnv()
    trainer, peaks = Trainer(make_agent(env, "sarsa"), env), []
    for total in (decisions, 10 * decisions):
        trainer.run(total)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peaks.append(peak / (1e6 if sys.platform == "darwin" else 1e3))
    return peaks
