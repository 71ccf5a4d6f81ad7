import mujoco
import numpy as np
import pytest

from crawler import Rollout
from crawler.evaluation import evaluate_robot, measure_outcome
from crawler.velocity_evaluation import get_commands, trace_velocity


def create_gait_policy(world):
    """Return a policy that turns while it walks: its action depends only on the clock."""
    weights = np.random.default_rng(3).normal(size=(world.joint_count, 2))
    return lambda observation: weights @ observation[world.task.layout.slices["clock"]]


@pytest.mark.parametrize("robot", ["crawler", "hexapod"])
def test_velocity_is_the_mean_over_physics_steps_in_the_heading_frame(create_world, robot):
    world = create_world(task="velocity", robot=robot, symmetry=False)
    policy, rotation = create_gait_policy(world), world.task.morphology.heading_rotation
    trace = trace_velocity(Rollout(world, policy), 3.0)
    rollout, samples = Rollout(world, policy), []
    for step in range(1, 601):
        rollout.run_until(step * 0.005)
        base_rotation = np.empty(9)
        mujoco.mju_quat2Mat(base_rotation, world.data.qpos[3:7])
        linear = rotation @ base_rotation.reshape(3, 3).T @ world.data.qvel[:3]
        samples.append([*linear[:2], (rotation @ world.data.qvel[3:6])[2]])
    assert np.abs(np.mean(samples, axis=0)).max() > 0.02
    np.testing.assert_allclose(trace.velocity.mean(axis=0), np.mean(samples, axis=0), 0.005, 0.001)


def test_standing_robot_scores_the_mean_command(create_world):
    world = create_world(task="velocity", command_range=[1, 0.375, 1], lift_feedforward=False)
    traces = []
    report = evaluate_robot(
        world, lambda seed: lambda observation: np.zeros(8), 1.2, on_velocity_trace=traces.append
    )
    assert report["linear_error"] == pytest.approx(2.5 / 7, abs=1e-3)
    assert report["yaw_error"] == pytest.approx(1.3 / 7, abs=1e-3)
    assert (report["falls"], report["episodes"], report["non_foot_load"]) == (0, 35, 0)
    assert report["tilt_degrees"] < 0.5 and report["standing_joint_speed"] < 0.01
    assert [trace.command[0].tolist() for trace in traces] == report["commands"]
    assert not world.task.state["counters"]["is_command_held"]


def test_fallen_robot_has_velocity_zero(create_world):
    world = create_world(task="velocity", fall_degrees=0.5)
    report = measure_outcome(world, lambda seed: create_gait_policy(world), 1.2)
    assert report["falls"] == 30
    assert not np.any(report["velocities"][:6])
    expected = np.linalg.norm(get_commands(world.task)[:, :2], axis=1).mean()
    assert report["linear_error"] == pytest.approx(expected, abs=1e-3)


def test_duration_must_exceed_the_unmeasured_first_second(create_world):
    with pytest.raises(ValueError, match="first second"):
        measure_outcome(create_world(task="velocity"), lambda seed: None, 1.0)
