"""Integrals over the physics steps of one environment step."""

import math

import numpy as np

from crawler.jit import inline_kernel, kernel
from crawler.physics.buffers import StepBuffers
from crawler.physics.mujoco_calls import mj_contactForce


@inline_kernel
def accumulate_effort(buffers: StepBuffers, timestep: float) -> None:
    """Add one physics step to `state.work` and `state.squared_torque`."""
    power = squared_torque = 0.0
    for index, servo in enumerate(buffers.servos):
        # Unlike actuator_force, qfrc_actuator is clamped by the joint's actuatorfrcrange.
        torque = buffers.qfrc_actuator[servo.dof]
        speed = buffers.actuator_velocity[index] / servo.gear
        power += servo.effort_share * max(torque * speed, 0.0)
        squared_torque += servo.effort_share * torque * torque
    state = buffers.state[0]
    state.work += power * timestep
    state.squared_torque += squared_torque * timestep


@inline_kernel
def clear_contact_loads(geoms: np.ndarray) -> None:
    """Set `load` and `slip` of every geom to 0."""
    for geom in geoms:
        geom.load = geom.slip = 0.0


@inline_kernel
def accumulate_contact_loads(buffers: StepBuffers, geoms: np.ndarray, scale: float) -> None:
    """Add the contacts between the robot and its surroundings to the robot's `geoms`.

    `load` gains `scale` × normal force, and `slip` gains that × the tangential speed. Also
    writes each foot's normal force to `buffers.foot_forces`.
    """
    for index in range(len(buffers.foot_forces)):
        buffers.foot_forces[index] = 0.0
    parameters, force = buffers.parameters[0], buffers.state[0].contact_force
    for index in range(buffers.contact_count[0]):
        contact = buffers.contacts[index]
        first, second = contact.geom[0], contact.geom[1]  # -1 for a flex
        is_first_robot = first >= 0 and geoms[first].is_robot != 0
        if is_first_robot == (second >= 0 and geoms[second].is_robot != 0):
            continue
        geom = geoms[first if is_first_robot else second]
        mj_contactForce(parameters.model, parameters.data, index, force.ctypes.data)
        # cvel holds the angular velocity, then the linear velocity at the center of mass.
        velocity, center = buffers.cvel[geom.body], buffers.center_of_mass
        first_tangent = second_tangent = 0.0
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            component = (
                velocity[3 + i]
                + velocity[j] * (contact.pos[k] - center[k])
                - velocity[k] * (contact.pos[j] - center[j])
            )
            first_tangent += component * contact.frame[3 + i]
            second_tangent += component * contact.frame[6 + i]
        if geom.foot >= 0:
            buffers.foot_forces[geom.foot] += force[0]
        geom.load += scale * force[0]
        geom.slip += scale * force[0] * math.sqrt(first_tangent**2 + second_tangent**2)


@inline_kernel
def sum_contact_loads(geoms: np.ndarray) -> tuple[float, float, float]:
    """Return the legs' total `load`, the legs' total `slip`, and the base's total `load`."""
    leg_load = leg_slip = base_load = 0.0
    for geom in geoms:
        if geom.is_base:
            base_load += geom.load
        else:
            leg_load += geom.load
            leg_slip += geom.slip
    return leg_load, leg_slip, base_load


@kernel
def measure_contact_loads(buffers: StepBuffers, geoms: np.ndarray) -> tuple[float, float, float]:
    """Write the latest physics step's loads to `geoms`, and return `sum_contact_loads` of it."""
    clear_contact_loads(geoms)
    accumulate_contact_loads(buffers, geoms, 1.0)
    return sum_contact_loads(geoms)
