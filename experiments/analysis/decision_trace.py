"""Record the tiles, weights and temperature behind each decision of an agent's policy."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from crawler import Rollout, World, get_world
from experiments.training.env_state import freeze_normalization
from experiments.training.environments import reset_env
from learning import Agent, Policy, Tiling
from learning.agents.actor_critic import ActorPolicy, GibbsActorPolicy
from learning.agents.online_config import POLICY_TEMPERATURE_SCALE
from learning.agents.replay import ReplayPolicy
from learning.agents.td import TDPolicy
from learning.network import compute_outputs
from learning.sampling.base import Sampler
from learning.temperature.reliability import ReliabilityTemperature
from learning.values.bilinear import BilinearValue
from learning.values.halfspace import HalfspaceValue
from learning.values.learned import LearnedTilesValue

ROLLOUT_SECONDS, STEADY_SECONDS, SAMPLE_SECONDS = 8.0, 5.0, 0.005
STRIDE_COUNT, APERIODIC_SECONDS = 3, 2.0
MIN_AUTOCORRELATION, MIN_PEAK_RATIO = 0.2, 0.7  # of a stride's peak; to the highest peak
MAX_EPISODE_DECISIONS = 100


class Draw(NamedTuple):
    """One call of the sampler.

    Attributes:
        weights: Shape (action tiles,).
        temperature: The value that training would use in this state.
        action: Levels. Shape (dimensions,).
    """

    weights: np.ndarray
    temperature: float
    action: np.ndarray


class Reliability(NamedTuple):
    """R(s) of one decision, the mean of R in training, its lower bound, and `floor_rule`."""

    value: float
    mean: float
    floor: float
    rule: str


class Decision(NamedTuple):
    """What one decision was computed from. A field is None if the agent has no such mechanism.

    Attributes:
        time: Simulated seconds on a robot, and else the index of the decision.
        state_activity: Booleans. Shape (state tiles,).
        reliability: None unless the temperature is set by reliability.
    """

    time: float
    draw: Draw | None
    state_activity: np.ndarray | None
    reliability: Reliability | None


class Gait(NamedTuple):
    """The foot contacts of a robot.

    Attributes:
        times: Seconds. Shape (samples,).
        contacts: Booleans. Shape (samples, feet).
        stride_seconds: The period of the joint positions, or None if they have none.
    """

    times: np.ndarray
    contacts: np.ndarray
    foot_names: list[str]
    stride_seconds: float | None
    has_fallen: bool


class DecisionTrace(NamedTuple):
    """Consecutive decisions: a few strides of a robot, or the start of an episode."""

    decisions: list[Decision]
    end_time: float
    sampler: Sampler | None
    dimension_names: list[str]
    gait: Gait | None


class _RecordingSampler(Sampler):
    """Delegates to a sampler, and keeps its latest draw."""

    def __init__(self, sampler: Sampler, temperature_scale: float) -> None:
        super().__init__(sampler.tiles)
        self.sampler, self.temperature_scale = sampler, temperature_scale
        self.latest_draw: Draw | None = None

    def draw(
        self,
        weights: np.ndarray,
        offset: float,
        temperature: float,
        rng_state: np.ndarray,
        action: np.ndarray,
    ) -> float:
        q_value = self.sampler.draw(weights, offset, temperature, rng_state, action)
        self.latest_draw = Draw(weights.copy(), temperature / self.temperature_scale, action.copy())
        return q_value

    def maximize(self, *arguments: Any) -> float:
        return self.sampler.maximize(*arguments)


def record_decisions(agent: Agent, env: gymnasium.Env) -> DecisionTrace:
    """Run the agent's sampling policy, with learning off. This resets `env`."""
    policy, world = agent.policy(deterministic=False), get_world(env)
    recorder, decisions = _attach_recorder(policy), list[Decision]()

    def select_and_record(observation: Any) -> Any:
        action = policy(observation)
        decisions.append(
            Decision(
                world.data.time if world else len(decisions),
                recorder.latest_draw if recorder else None,
                compute_state_activity(policy, observation),
                _get_reliability(policy),
            )
        )
        return action

    names = [f"action {index}" for index in range(len(agent.action_decoder.levels))]
    sampler = recorder.sampler if recorder else None
    with freeze_normalization(env):
        if world is None:
            observation = reset_env(env, 0)
            for _ in range(MAX_EPISODE_DECISIONS):
                observation, _, terminated, truncated, _ = env.step(select_and_record(observation))
                if terminated or truncated:
                    break
            return DecisionTrace(decisions, len(decisions), sampler, names, None)
        gait = _record_gait(Rollout(env, select_and_record))
    first_index = max(sum(decision.time <= gait.times[0] for decision in decisions) - 1, 0)
    names = world.indices.servo_names if len(names) == world.joint_count else names
    return DecisionTrace(decisions[first_index:], world.data.time, sampler, names, gait)


def create_caption_formatter(policy: Policy) -> Callable[[Rollout], str]:
    """Return a function that describes the policy's latest decision, for a video or the viewer."""
    recorder = _attach_recorder(policy)

    def format_caption(rollout: Rollout) -> str:
        parts = [f"decision {rollout.decisions}"]
        if recorder and recorder.latest_draw:
            parts.append(f"T = {recorder.latest_draw.temperature * recorder.temperature_scale:.3g}")
        if rollout.event:
            parts.append(f"last event: {rollout.event}")
        return "   ".join(parts)

    return format_caption


def compute_state_activity(policy: Policy, observation: Any) -> np.ndarray | None:
    """Return which state tiles were active in the policy's latest decision, if it has any."""
    tiles: Tiling | None = policy.state_tiles if isinstance(policy, ActorPolicy) else None
    if isinstance(policy, TDPolicy) and isinstance(policy.value, BilinearValue):
        tiles = policy.value.states
    if tiles is not None:
        return tiles.holds(policy.observation_encoder.encode(observation).grid)
    if isinstance(policy, ReplayPolicy) and isinstance(policy.value, HalfspaceValue):
        features = policy.value.features
        return features.transform(policy.inputs[None])[0, 1 : features.policy_size] > 0
    if isinstance(policy, ReplayPolicy) and isinstance(policy.value, LearnedTilesValue):
        network = policy.value.network.parameters
        identity = np.eye(len(network.output_weights), dtype=np.float32)
        return compute_outputs(policy.inputs, *network._replace(output_weights=identity)) > 0
    return None


def estimate_period(samples: np.ndarray) -> int | None:
    """Return the period in samples of a signal of shape (samples, channels), if it has one."""
    from scipy import signal  # slow to import, and `crawler view` imports this module

    centered = samples - samples.mean(axis=0)
    correlations = signal.fftconvolve(centered, centered[::-1], axes=0).sum(axis=1)
    correlations = correlations[len(samples) - 1 :][: len(samples) // 2 + 1]
    threshold = MIN_AUTOCORRELATION * correlations[0]
    lags, peaks = signal.find_peaks(correlations, height=threshold, prominence=threshold)
    if not len(lags):
        return None
    heights = peaks["peak_heights"]
    return int(lags[np.argmax(heights >= MIN_PEAK_RATIO * heights.max())])


def _attach_recorder(policy: Any) -> _RecordingSampler | None:
    if not isinstance(getattr(policy, "sampler", None), Sampler):
        return None
    default_scale = POLICY_TEMPERATURE_SCALE if isinstance(policy, GibbsActorPolicy) else 1.0
    scale = getattr(policy, "temperature_scale", default_scale)
    policy.sampler = recorder = _RecordingSampler(policy.sampler, scale)
    return recorder


def _get_reliability(policy: Policy) -> Reliability | None:
    controller = getattr(policy, "temperature_controller", None)
    if not isinstance(controller, ReliabilityTemperature):
        return None
    squares = controller.r_squared, controller.mean_r_squared, controller.get_squared_floor()
    return Reliability._make((*map(math.sqrt, squares), controller.config.floor_rule))


def _record_gait(rollout: Rollout) -> Gait:
    """Run a rollout, and return its last strides."""
    world = rollout.world
    samples: deque[tuple] = deque(maxlen=round(STEADY_SECONDS / SAMPLE_SECONDS))

    def iterate_sample_times() -> Iterator[float]:
        for time in np.arange(0, ROLLOUT_SECONDS, SAMPLE_SECONDS):
            yield time
            joint_positions = world.data.qpos[world.indices.qpos_address]
            samples.append((world.data.time, world.touch_bits, joint_positions))
            if rollout.fallen:
                return

    rollout.run(iterate_sample_times())
    times, contacts, joint_positions = map(np.array, zip(*samples, strict=True))
    period = estimate_period(joint_positions)
    start = -(STRIDE_COUNT * period + 1 if period else round(APERIODIC_SECONDS / SAMPLE_SECONDS))
    stride_seconds = period * SAMPLE_SECONDS if period else None
    names = _get_foot_names(world)
    return Gait(times[start:], contacts[start:], names, stride_seconds, rollout.fallen)


def _get_foot_names(world: World) -> list[str]:
    if morphology := world.robot.morphology:
        return [leg.name for leg in morphology.legs]
    return [name.removesuffix("_touch") for name in world.indices.touch_names]
