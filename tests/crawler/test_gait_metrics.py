import numpy as np
import pytest

from crawler import Hold, Rollout, World
from crawler.gait_metrics import compute_gait_metrics, format_trace_csv, record_trace, trace_rollout

STAND = np.tile([0.5, 0.7], 4)


@pytest.fixture
def standing_rollout():
    rollout = Rollout(World(), lambda _: Hold(STAND, 1.0))
    rollout.run_until(2)
    return rollout


def measure_gait(rollout, seconds):
    return compute_gait_metrics(rollout.world, [trace_rollout(rollout, seconds)])


def test_standing_has_no_slip_and_no_flight(standing_rollout):
    trace = trace_rollout(standing_rollout, 1)
    metrics = compute_gait_metrics(standing_rollout.world, [trace])
    assert metrics["foot_slip"] < 0.002 and metrics["airborne"] == metrics["on_belly"] == 0
    assert trace.leg_load.mean() == pytest.approx(standing_rollout.world.weight, rel=0.01)


def test_frictionless_slip_equals_base_speed(standing_rollout):
    standing_rollout.world.model.geom_friction[:, 0] = 1e-4
    standing_rollout.world.data.joint("guide_x").qvel = 0.3
    assert measure_gait(standing_rollout, 0.5)["foot_slip"] == pytest.approx(0.3, rel=0.05)


def test_airborne_share_equals_free_fall_time(standing_rollout):
    standing_rollout.world.data.joint("guide_z").qpos += 0.5 * 9.81 * 0.2**2
    assert measure_gait(standing_rollout, 0.25)["airborne"] == pytest.approx(0.2 / 0.25, abs=0.04)


def test_torque_and_power_respect_the_joint_force_limit(load_quadruped):
    world = load_quadruped(('damping="0.2"', 'damping="0.2" actuatorfrcrange="-0.3 0.3"'))
    rng = np.random.default_rng(0)
    trace = record_trace(world, lambda _: rng.random(8), 1)
    header, *rows = format_trace_csv(world, trace).splitlines()
    assert header.split(",")[10] == "torque_hip0" and len(rows) == 250
    assert np.abs(np.loadtxt(rows, delimiter=",")[:, 10:18]).max() == 0.3
    # A step's force acts at the velocity that the previous step ended with.
    velocities = np.diff(trace.angles, axis=0)[:-1] / 0.004
    expected_power = np.maximum(trace.torques[2:] * velocities, 0).sum(axis=1)
    np.testing.assert_allclose(trace.power[2:], expected_power, atol=1e-9)
