"""CMA-ES over open-loop gaits."""

from typing import Any

import numpy as np

from crawler import OpenLoopGait, Rollout, World, WorldSettings, measure_speed
from experiments.benchmarks.recording import CurveRecorder, get_evaluation_steps
from experiments.study.definition import Result

EPISODE_SECONDS = 4.0
ACCELERATION_SECONDS = 0.5  # not scored
MIN_PERIOD, MAX_PERIOD = 0.1, 1.6  # seconds
FIRST_EVALUATION_EPISODE = 50


def run_cma_es(
    seed: int, episodes: int, pose_count: int, sigma: float, population: int, **settings: Any
) -> Result:
    """Search for a cycle of poses and its period, in a world with flat `settings`.

    The result includes the last `gait`, as arguments of `OpenLoopGait`.
    """
    import cma

    world, rng = World(WorldSettings(**settings)), np.random.default_rng(seed)
    options = {"popsize": population, "bounds": [0, 1], "seed": seed + 1, "verbose": -9}
    initial_mean = np.full(pose_count * world.joint_count + 1, 0.5)
    strategy = cma.CMAEvolutionStrategy(initial_mean, sigma, options)
    best_gait: dict[str, Any] = {}

    def decode_gait(parameters: np.ndarray) -> dict[str, Any]:
        period = MIN_PERIOD * (MAX_PERIOD / MIN_PERIOD) ** float(parameters[-1])
        return {"poses": parameters[:-1].reshape(pose_count, -1), "period": period}

    def run_episode(parameters: np.ndarray) -> float:
        rollout = Rollout(world, OpenLoopGait(**decode_gait(parameters)), int(rng.integers(2**31)))
        rollout.run_until(ACCELERATION_SECONDS)
        start_distance = world.distance
        rollout.run_until(EPISODE_SECONDS)
        recorder.decisions += rollout.decisions
        recorder.sim_seconds += world.data.time
        return (world.distance - start_distance) / (EPISODE_SECONDS - ACCELERATION_SECONDS)

    def measure_gait(gait: dict[str, Any]) -> float:
        return measure_speed(world, lambda _: OpenLoopGait(**gait))

    def evaluate() -> float:
        # A user could deploy the best sample or the mean, so the better one counts.
        gaits = [decode_gait(x) for x in (strategy.result.xbest, strategy.result.xfavorite)]
        speeds = list(map(measure_gait, gaits))
        best_gait.update(gaits[int(np.argmax(speeds))])
        return max(speeds)

    # Kernels are compiled or loaded before the clock starts.
    Rollout(world, OpenLoopGait(**decode_gait(initial_mean))).run_until(ACCELERATION_SECONDS)
    recorder = CurveRecorder()
    for episode_count in get_evaluation_steps(FIRST_EVALUATION_EPISODE, episodes):
        while strategy.countevals < episode_count:
            samples = strategy.ask()
            strategy.tell(samples, [-run_episode(sample) for sample in samples])
        recorder.record_point(evaluate)
    return recorder.get_result() | {"gait": best_gait}
