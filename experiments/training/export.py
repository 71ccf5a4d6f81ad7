"""Export a run's policy, together with the part of its environment that is the controller."""

from typing import Any

import gymnasium
import numpy as np
import onnx
from gymnasium import wrappers

from crawler import get_world
from crawler.tasks.base import Task
from crawler.tasks.velocity import VelocityTask
from crawler.velocity_evaluation import get_velocity_task
from experiments.training.environments import ActionRepeat, iterate_layers
from learning import Agent
from learning.export import PolicyExporter
from learning.onnx_graph import Graph, Tensor, concatenate

# These change no observation and no action.
TRANSPARENT_WRAPPERS = (
    gymnasium.RewardWrapper,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)
INPUT_TERMS = (
    *("joint_position", "joint_velocity", "angular_velocity", "projected_gravity"),
    *("linear_velocity", "touch", "command"),
)
STATE_TERMS = ("last_action", "clock")


def export_policy(agent: Agent, env: gymnasium.Env) -> onnx.ModelProto:
    """Return `agent.policy(deterministic=True)` as the ONNX model of docs/deployment.md.

    Raises:
        ValueError: The agent, a wrapper of `env` or an observation term has no graph.
    """
    exporter, action_repeat = PolicyExporter(agent), 1
    if isinstance(env, ActionRepeat):
        action_repeat, env = env.num_repeats, env.env.env  # type: ignore[attr-defined]
    for layer in iterate_layers(env):
        if isinstance(layer, gymnasium.Wrapper) and not isinstance(layer, TRANSPARENT_WRAPPERS):
            raise ValueError(
                f"Cannot export: the environment's wrapper {type(layer).__name__} may change "
                "observations or actions, and would be missing from the graph."
            )
    if task := get_velocity_task(env):
        _validate_velocity_task(task, action_repeat)
        return _create_velocity_model(exporter, task)
    metadata: dict[str, Any] = {"action_repeat": action_repeat}
    if world := get_world(env):
        metadata["control_period"] = world.control_period
    return exporter.create_model(metadata)


def _validate_velocity_task(task: VelocityTask, action_repeat: int) -> None:
    if action_repeat > 1:
        raise ValueError(
            f"Cannot export a velocity run with action_repeat = {action_repeat}, since its clock "
            "advances between decisions. Train with a longer control_period instead."
        )
    if type(task).map_action is not Task.map_action:
        raise ValueError(f"Cannot export {type(task).__name__}.map_action, which is Python code.")
    for name, term in task.layout.terms.items():
        if callable(term.function) or name not in (*INPUT_TERMS, *STATE_TERMS):
            raise ValueError(
                f"Cannot export a policy that observes {name!r}. The graph supports the built-in "
                f"terms {', '.join((*INPUT_TERMS, *STATE_TERMS))}."
            )


def _create_velocity_model(exporter: PolicyExporter, task: VelocityTask) -> onnx.ModelProto:
    """Wrap the policy in the controller of `finish_step` and `start_step`."""
    graph, layout, morphology = Graph(), task.layout, task.morphology
    parameters, joint_count = task.buffers.parameters[0], exporter.action_size
    sizes = {name: entries.stop - entries.start for name, entries in layout.slices.items()}
    # The command also decides when to stand still, so it is an input even if it is not observed.
    terms = {
        name: graph.add_input(name, size)
        for name, size in (sizes | {"command": 3}).items()
        if name in INPUT_TERMS
    }
    state_size = 2 + joint_count + exporter.state_size
    state = graph.add_input("state", state_size)
    clock_step, active_steps = state.take([0]), state.take([1])
    last_action = state.take(2 + np.arange(joint_count))
    history = state.take(np.arange(2 + joint_count, state_size)) if exporter.state_size else state

    cycle_steps, command = int(parameters["cycle_steps"]), terms["command"]
    angles = 2 * np.pi * np.arange(cycle_steps) / cycle_steps
    clock_table = graph.add_constant(np.column_stack([np.sin(angles), np.cos(angles)]))
    clock_index = clock_step.reshape(1).to_index()
    terms["clock"] = clock_table.take(clock_index, axis=0)
    terms["last_action"] = last_action
    if "joint_position" in terms:
        terms["joint_position"] -= morphology.default_joint_position
    observation = concatenate([terms[name] for name in layout.slices])
    if task.mirror_matrix is not None:
        is_mirrored = clock_step > (cycle_steps - 1) / 2
        observation = is_mirrored.select(observation @ task.mirror_matrix.T, observation)
    action, history = exporter.add_policy(observation.clip(layout.low, layout.high), history)
    if task.mirror_matrix is not None and (symmetry := morphology.symmetry):
        action = is_mirrored.select(action @ symmetry.mirror_joints(np.eye(joint_count)), action)

    is_moving = _is_any(command.apply("Abs") > parameters["dead_band"])
    active_steps = is_moving.select(parameters["stop_steps"], (active_steps - 1).apply("Relu"))
    gain = (active_steps / parameters["fade_steps"]).apply("Min", 1)
    action = gain * (action + (last_action - action) * parameters["smoothing"])
    clock_step = (clock_step > cycle_steps - 1.5).select(0, clock_step + 1)
    clock_step = (active_steps > 0).select(clock_step, 0)
    target = action * task.gait.action_scale + morphology.default_joint_position
    target += gain * graph.add_constant(task.gait.lift_offsets).take(clock_index, axis=0)
    graph.add_output("joint_target", joint_count, target.clip(*morphology.joint_ranges.T))
    next_state = [clock_step, active_steps, action, *[history] * bool(exporter.state_size)]
    graph.add_output("next_state", state_size, concatenate(next_state))
    return graph.create_model(
        {
            "joint_names": morphology.joint_names,
            "control_period": task.gait.control_period,
            "kp": morphology.kp,
            "kd": morphology.kd,
            "default_joint_position": morphology.default_joint_position,
            "command_range": task.gait.command_range,
        }
    )


def _is_any(condition: Tensor) -> Tensor:
    return condition.to_float().apply("ReduceMax", axes=[1]) > 0
