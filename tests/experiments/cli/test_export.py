import json
import re
import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest

from crawler import Rollout, get_world, model_path
from crawler.velocity_evaluation import trace_velocity
from experiments import Run, make_config
from experiments.training.export import export_policy

onnxruntime = pytest.importorskip("onnxruntime")

MANUAL = (Path(__file__).parents[3] / "docs" / "deployment.md").read_text("utf-8")
SCRIPT = re.search(r'```python title="drive.py"\n(.*?)```', MANUAL, re.DOTALL)[1]
SHORT_RUN = {"decisions": 500, "learning_starts": 400, "task": "velocity"}


def read_sensors(world):
    model, data, indices = world.model, world.data, world.indices
    rotation = np.zeros((3, 3))
    mujoco.mju_quat2Mat(rotation.ravel(), data.qpos[3:7])
    return {
        "joint_position": data.qpos[model.jnt_qposadr[indices.joints]],
        "joint_velocity": data.qvel[model.jnt_dofadr[indices.joints]],
        "angular_velocity": data.qvel[3:6],
        "projected_gravity": rotation.T @ [0, 0, -1],
        "linear_velocity": rotation.T @ data.qvel[:3],
        "touch": world.touch_bits,
        "command": world.task.command,
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"robot": "hexapod", "action_smoothing": 0.3, "sees_last_action": True},
        {"observe": ["touch", "joint_position", "last_action"], "sees_last_action": False},
    ],
)
def test_velocity_graph_gives_the_targets_of_the_task(cli, train_run, settings):
    directory = train_run("run", **SHORT_RUN, **settings)
    cli("export", directory, "--out", "policies/a.onnx")
    session, run = onnxruntime.InferenceSession("policies/a.onnx"), Run.open(directory)
    world, policy = get_world(run.env), run.agent.policy()
    gait, morphology = world.task.gait, world.robot.morphology
    shapes = {value.name: value.shape for value in session.get_inputs()}
    assert shapes.keys() == {*run.config.observe, "command", "state"} - {"clock", "last_action"}
    metadata = session.get_modelmeta().custom_metadata_map
    assert {key: json.loads(value) for key, value in metadata.items()} == {
        "joint_names": [world.model.joint(joint).name for joint in world.indices.joints],
        "control_period": world.control_period,
        "kp": world.model.actuator_gainprm[:, 0].tolist(),
        "kd": (-world.model.actuator_biasprm[:, 2]).tolist(),
        "default_joint_position": morphology.default_joint_position.tolist(),
        "command_range": gait.command_range.tolist(),
    }

    world.task.set_command((0, 0, 0))
    observation, state, targets = run.env.reset(seed=0)[0], np.zeros(shapes["state"]), []
    for shares, cycle_count in [((1, -0.5, 0.3), 2.3), ((0, 0, 0), 5), ((0, 0, -1), 2)]:
        world.task.set_command(gait.command_range * shares)
        for _ in range(round(cycle_count * gait.cycle_steps)):
            values = read_sensors(world) | {"state": state}
            inputs = {name: np.float32(values[name]).reshape(1, -1) for name in shapes}
            (target,), state = session.run(["joint_target", "next_state"], inputs)
            observation = run.env.step(policy(observation))[0]
            np.testing.assert_allclose(target, world.data.ctrl, rtol=0, atol=1e-4)
            targets.append(target)
    assert np.ptp(targets, axis=0).min() > 1e-3


@pytest.mark.parametrize("has_motors", [False, True])
def test_manual_script_reproduces_the_rollout(cli, train_run, monkeypatch, capsys, has_motors):
    assert SCRIPT.count("\n") <= 30 and "crawler" not in SCRIPT
    spec = mujoco.MjSpec.from_file(str(model_path("scene.xml")))
    for actuator in spec.actuators if has_motors else ():
        actuator.set_to_motor()
        actuator.gear[0], actuator.inheritrange, actuator.ctrlrange = 2, 0, (-1, 1)
    Path("robot.xml").write_text(spec.to_xml())
    gains = {} if has_motors else {"kp": [12.0]}
    run = Run.open(train_run("run", **SHORT_RUN, model="robot.xml", **gains))
    cli("export", "run", "--out", "a.onnx")
    world, namespace = get_world(run.env), {}
    world.task.set_command(command := world.task.gait.command_range * (0.8, 0, 0.5))
    monkeypatch.setattr(sys, "argv", ["drive.py", "robot.xml", "a.onnx", *map(str, command)])

    # From the same state, the script's controller and physics give the same trajectory.
    rollout = Rollout(run.env, run.agent.policy())
    setup, loop = SCRIPT.replace("time < 6", "time < 1.5").split("rotation, velocities = ")
    exec(setup, namespace)
    namespace["data"].qpos = world.data.qpos
    exec("rotation, velocities = " + loop, namespace)
    trace = trace_velocity(rollout, namespace["data"].time)
    np.testing.assert_allclose(namespace["data"].qpos, world.data.qpos, atol=2e-3)
    assert trace.joint_speed.mean() > 0.05
    velocity = list(map(float, capsys.readouterr().out.split()))
    np.testing.assert_allclose(velocity, trace.velocity[trace.time > 1.01].mean(0), atol=0.02)


@pytest.mark.parametrize("name", ["replay", "pendulum"])
def test_stored_run_exports_its_deterministic_policy(cli, v1_directory, name):
    directory = (v1_directory / "runs" / name).copy("run")
    cli("export", directory, "--out", "a.onnx")
    session, run = onnxruntime.InferenceSession("a.onnx"), Run.open(directory)
    policy, observation = run.agent.policy(deterministic=True), run.env.reset(seed=0)[0]
    state = np.zeros(session.get_inputs()[1].shape, np.float32)
    for _ in range(100):
        inputs = {"observation": np.float32([observation]), "state": state}
        (action,), state = session.run(["action", "next_state"], inputs)
        np.testing.assert_allclose(action, policy(observation), rtol=0, atol=1e-4)
        observation = run.env.step(action)[0]


def test_existing_file_needs_overwrite(cli, v1_directory):
    directory, path = (v1_directory / "runs" / "replay").copy("run"), Path("a.onnx")
    path.write_text("notes")
    assert "--overwrite" in cli("export", directory, "--out", path, status=2).err
    assert ".onnx" in cli("export", directory, "--out", "run/config.toml", status=2).err
    assert path.read_text() == "notes"
    cli("export", directory, "--out", path, "--overwrite", "--snapshot", 1000)
    assert onnxruntime.InferenceSession(path).get_outputs()[0].shape == [1, 8]


@pytest.mark.parametrize(
    ("settings", "wrapper", "message"),
    [
        ({"env": "Pendulum-v1"}, gymnasium.wrappers.NormalizeObservation, "NormalizeObservation"),
        ({"task": "velocity", "action_repeat": 2}, None, "action_repeat = 2"),
        ({"task": "velocity", "observe": ["heading", "clock"]}, None, "'heading'"),
    ],
)
def test_environment_without_a_graph_is_refused(settings, wrapper, message):
    config = make_config(**settings)
    env = wrapper(config.make_env()) if wrapper else config.make_env()
    with pytest.raises(ValueError, match=message):
        export_policy(config.make_agent(env), env)
