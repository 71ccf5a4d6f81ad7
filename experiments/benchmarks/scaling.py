"""How the cost of an agent alone grows with the numbers of joints, observations and tiles."""

import time
from typing import Any

import gymnasium
import numpy as np

from experiments.analysis.tables import Table
from experiments.training.trainer import train
from learning import make_agent

WARM_UP_DECISIONS = 1100
# The agent, the joint count, the observation size and other settings.
CASES: list[tuple[str, int, int, dict[str, Any]]] = [
    ("sarsa", 8, 8, {}),
    ("sarsa", 80, 80, {}),
    ("sarsa", 8, 8, {"state_tiles": 1000, "action_tiles": 1000}),
    ("replay", 8, 8, {}),
    ("replay", 80, 80, {}),
    ("replay", 8, 400, {}),
]


class InstantJointsEnv(gymnasium.Env):
    """Joints with no physics, which reach their targets at once. Moving the first one pays."""

    def __init__(self, joint_count: int, observation_size: int) -> None:
        self.action_space = gymnasium.spaces.Box(0, 1, (joint_count,), np.float64)
        self.observation_space = gymnasium.spaces.Box(0, 1, (observation_size,), np.float64)
        self._observed_joints = np.arange(observation_size) % joint_count
        self._positions = np.zeros(joint_count)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self._positions[self._observed_joints], {}

    def step(self, action: Any) -> Any:
        reward, self._positions = abs(action[0] - self._positions[0]), action
        return action[self._observed_joints], reward, False, False, {}


def measure_scaling(decisions: int) -> Table:
    """Return the time per decision and the size of the checkpointed state for each case."""
    table = [["agent alone", "joints", "observations", "µs per decision", "state (MB)"]]
    for name, joint_count, observation_size, settings in CASES:
        env = InstantJointsEnv(joint_count, observation_size)
        agent = make_agent(env, name, **settings)
        train(agent, env, WARM_UP_DECISIONS)
        start_time = time.process_time()
        train(agent, env, decisions)
        microseconds = 1e6 * (time.process_time() - start_time) / decisions
        megabytes = sum(array.nbytes for array in agent.get_state().values()) / 1e6
        label = ", ".join([name, *(f"{key} {value}" for key, value in settings.items())])
        sizes = str(joint_count), str(observation_size)
        table.append([label, *sizes, f"{microseconds:.0f}", f"{megabytes:.1f}"])
    return table
