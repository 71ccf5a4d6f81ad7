"""Record a learning curve against steps, simulated time and CPU time."""

import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium

from experiments.study.definition import Result

EVALUATIONS_PER_DOUBLING = 4


def get_evaluation_steps(first: int, last: int) -> list[int]:
    """Return geometrically spaced step counts from about `first` to exactly `last`."""
    count = int(EVALUATIONS_PER_DOUBLING * math.log2(max(last / first, 1))) + 1
    return sorted({round(last / 2 ** (i / EVALUATIONS_PER_DOUBLING)) for i in range(count)})


class CurveRecorder:
    """The clocks of one run. They stop during evaluation."""

    def __init__(self, get_cpu_time: Callable[[], float] = time.process_time) -> None:
        self.decisions = 0
        self.sim_seconds = 0.0
        self.env_cpu_seconds = 0.0
        self._get_cpu_time = get_cpu_time
        self._start_time = get_cpu_time()
        self._curves: dict[str, list[float]] = {}

    @property
    def cpu_seconds(self) -> float:
        """CPU time so far, that of the environment included."""
        return self._get_cpu_time() - self._start_time

    def rewind_cpu_clock(self, cpu_seconds: float) -> None:
        """Exclude all CPU time since the clock read `cpu_seconds`."""
        self._start_time = self._get_cpu_time() - cpu_seconds

    def record_point(self, evaluate: Callable[[], float]) -> None:
        """Append the clocks and the score that `evaluate` returns."""
        cpu_seconds = self.cpu_seconds
        point = {
            "decisions": self.decisions,
            "sim_seconds": self.sim_seconds,
            "cpu_seconds": cpu_seconds,
            "scores": evaluate(),
        }
        for name, value in point.items():
            self._curves.setdefault(name, []).append(value)
        self.rewind_cpu_clock(cpu_seconds)

    def get_result(self) -> Result:
        """Return the curves, the last score, and the CPU time up to the last point."""
        timings = {"cpu_seconds": self._curves["cpu_seconds"][-1]}
        if self.env_cpu_seconds:
            timings["learner_cpu_seconds"] = timings["cpu_seconds"] - self.env_cpu_seconds
        return {**self._curves, "score": self._curves["scores"][-1], "timings": timings}


class TimingWrapper(gymnasium.Wrapper):
    """Add an environment's steps, simulated time and CPU time to a recorder."""

    def __init__(self, env: gymnasium.Env, recorder: CurveRecorder) -> None:
        super().__init__(env)
        self._recorder = recorder

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        start_time = time.process_time()
        result = self.env.reset(seed=seed, options=options)
        self._recorder.env_cpu_seconds += time.process_time() - start_time
        return result

    def step(self, action: Any) -> Any:
        start_time = time.process_time()
        result = self.env.step(action)
        self._recorder.env_cpu_seconds += time.process_time() - start_time
        self._recorder.decisions += 1
        self._recorder.sim_seconds += result[-1].get("duration", 1.0)
        return result
