"""Many simulations of the task `velocity` on `mujoco.batch`, with the task's own compiled terms."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch

from crawler import World, WorldSettings
from crawler.errors import UnstablePhysicsError
from crawler.jit import inline_kernel, kernel
from crawler.physics.accumulators import accumulate_effort
from crawler.physics.buffers import StepBuffers
from crawler.physics.contact_filter import update_touch_bits
from crawler.physics.step_loop import PERIOD
from crawler.robot.loading import get_robot_path, read_robot
from crawler.tasks.kernel import TermTables
from crawler.tasks.velocity.buffers import VelocityBuffers
from crawler.tasks.velocity.kernel import finish_step, start_step
from crawler.velocity_evaluation import require_velocity_task

CONTACTS_PER_GEOM, CONTACT_SIZE = 4, 6  # a contact's force and linear velocity, in its own frame
FORCE, VELOCITY = (
    1 << int(field)
    for field in (mujoco.mjtConDataField.mjCONDATA_FORCE, mujoco.mjtConDataField.mjCONDATA_LINVEL)
)
UNSORTED, NET_FORCE = 0, 3  # a contact sensor's `reduce`
RECORDED_FIELDS = ("qfrc_actuator", "actuator_velocity", "sensordata")


class BatchArrays(NamedTuple):
    """Arrays with one row per simulation, and how they map to the world that evaluates them."""

    qpos: np.ndarray
    qvel: np.ndarray
    ctrl: np.ndarray
    xpos: np.ndarray
    xmat: np.ndarray
    qfrc_actuator: np.ndarray  # this and the next two have a row for each physics step
    actuator_velocity: np.ndarray
    sensordata: np.ndarray
    task_words: np.ndarray  # the task's state
    world_words: tuple[np.ndarray, ...]  # the arrays of the world into which it is loaded
    foot_sensors: np.ndarray  # rows of a foot's geom and its sensor's address
    total_sensor: int  # the address of the net force on the whole robot
    non_foot_geom: int  # is given all load that is not on the feet


class BatchEnv:
    """Training episodes of the task `velocity` on a flat floor, which reset automatically.

    Args:
        settings: The keywords of `WorldSettings`.

    Attributes:
        observations: The latest observation of each simulation, shape (count, size).
        step_count: Steps so far over all simulations. It drives the task's penalty ramp.
    """

    def __init__(self, settings: Mapping[str, Any], count: int, rng: np.random.Generator) -> None:
        self.world = world = _create_world_with_sensors(settings)
        self._task = task = require_velocity_task(world)
        if task.config.randomize or task.has_python_terms:
            raise ValueError("BatchEnv supports neither randomize nor terms written in Python.")
        self._rng, self.step_count = rng, 0
        world_arrays = task.state | {
            "measurement": task.buffers.measurement,
            "step": world.buffers.state,
            "feet": world.buffers.feet,
        }
        dtype = np.dtype([(name, array.dtype, array.shape) for name, array in world_arrays.items()])

        # Resets draw from these starts, so that none runs Python code per simulation.
        observations, physics, task_states = [], [], np.zeros(count, dtype)
        for task_state in task_states:
            observations.append(world.reset(rng))
            physics.append(world.get_state()["physics"])
            for name, array in world_arrays.items():
                task_state[name] = array
        self._starts = np.array(observations), np.array(physics), task_states
        self.observations, self._task_states = np.array(observations), task_states.copy()
        self._counters = self._task_states["counters"][:, 0]

        # After a reset, the model has the training physics.
        self._batch = batch = Batch(world.model, count, nthread=1)
        batch.state[:] = physics
        self._substep_count = round(task.gait.control_period / world.model.opt.timestep)
        self._episode_steps = round(task.config.episode_seconds / task.gait.control_period)
        self._records = {
            name: np.zeros((count, self._substep_count, len(getattr(world.data, name))))
            for name in RECORDED_FIELDS
        }
        geoms = world.buffers.geoms
        foot_geoms = np.concatenate([leg.geoms for leg in task.morphology.legs])
        addresses = world.model.sensor_adr[-len(foot_geoms) - 1 :]
        self._arrays = BatchArrays(
            **{name: batch.bind(name) for name in ("qpos", "qvel", "ctrl", "xpos", "xmat")},
            **self._records,
            task_words=self._task_states.view(np.uint64).reshape(count, -1),
            world_words=tuple(array.view(np.uint64) for array in world_arrays.values()),
            foot_sensors=np.column_stack([foot_geoms, addresses[:-1]]),
            total_sensor=int(addresses[-1]),
            non_foot_geom=int(np.flatnonzero(geoms["foot"] < 0)[0]),
        )

    def stagger_episodes(self) -> None:
        """Shorten each current episode at random, so that the simulations do not reset together."""
        counters = self._counters
        counters["episode_steps"] = self._rng.integers(self._episode_steps, size=len(counters))

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Apply actions of shape (count, joints), and then reset the episodes that ended.

        Returns:
            The observations before those resets, the rewards, `terminated` and `truncated`.
        """
        world, task, count = self.world, self._task, len(self.observations)
        self._counters["training_steps"] = self.step_count
        self.step_count += count
        _start_steps(
            world.buffers, task.buffers, self._arrays, np.ascontiguousarray(actions, float)
        )
        self._batch.rollout(self._substep_count, record=RECORDED_FIELDS, out=self._records)
        if self._batch.warning.any():
            raise UnstablePhysicsError("MuJoCo raised a warning in a simulation of the batch.")
        observations = np.empty_like(self.observations)
        rewards, terminated = np.empty(count), np.empty(count, bool)
        _finish_steps(
            *(world.buffers, task.tables, task.buffers, self._arrays, world.model.opt.timestep),
            *(observations, rewards, terminated),
        )
        truncated = (self._counters["episode_steps"] >= self._episode_steps) & ~terminated

        ended = np.flatnonzero(terminated | truncated)
        starts, self.observations = self._rng.integers(count, size=len(ended)), observations.copy()
        targets = self.observations, self._batch.state, self._task_states
        for target, source in zip(targets, self._starts, strict=True):
            target[ended] = source[starts]
        self._counters["seed"][ended] = self._rng.integers(2**63, size=len(ended))
        return observations, rewards, terminated, truncated


def _create_world_with_sensors(settings: Mapping[str, Any]) -> World:
    """Add contact sensors for the feet and the whole robot, since a batch exposes no contacts."""
    world = World(WorldSettings(**settings))
    spec, _ = read_robot(get_robot_path(world.settings.world_config))

    def add_sensor(element: Any, object_type: mujoco.mjtObj, parameters: list[int]) -> None:
        element.name = element.name or f"batch_contact_{len(spec.sensors)}"
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=object_type,
            objname=element.name,
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname="world",
            intprm=parameters,
        )

    for leg in require_velocity_task(world).morphology.legs:
        for geom in leg.geoms:
            body = world.model.geom_bodyid[geom]
            element = spec.bodies[body].geoms[geom - world.model.body_geomadr[body]]
            parameters = [FORCE | VELOCITY, UNSORTED, CONTACTS_PER_GEOM]
            add_sensor(element, mujoco.mjtObj.mjOBJ_GEOM, parameters)
    add_sensor(spec.bodies[world.indices.base], mujoco.mjtObj.mjOBJ_XBODY, [FORCE, NET_FORCE, 1])
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = str(Path(temporary_directory) / "robot.mjz")
        spec.encode(path, spec.compile())
        return World(WorldSettings(**world.settings.to_dict() | {"model": path, "robot": None}))


@kernel
def _start_steps(
    buffers: StepBuffers, velocity: VelocityBuffers, batch: BatchArrays, actions: np.ndarray
) -> None:
    for index, action in enumerate(actions):
        _swap_task_state(batch, index)
        _copy_values(batch.qpos[index], buffers.qpos)
        _copy_values(batch.ctrl[index], buffers.ctrl)
        start_step(buffers, velocity, action, 0.0)
        _copy_values(buffers.ctrl, batch.ctrl[index])
        _swap_task_state(batch, index)


@kernel
def _finish_steps(
    buffers: StepBuffers,
    tables: TermTables,
    velocity: VelocityBuffers,
    batch: BatchArrays,
    timestep: float,
    observations: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
) -> None:
    for index, observation in enumerate(observations):
        _swap_task_state(batch, index)
        _copy_values(batch.qpos[index], buffers.qpos)
        _copy_values(batch.qvel[index], buffers.qvel)
        _copy_values(batch.ctrl[index], buffers.ctrl)
        for body in range(len(velocity.body_positions)):
            _copy_values(batch.xpos[index, body], velocity.body_positions[body])
            _copy_values(batch.xmat[index, body], velocity.body_rotations[body])
        for geom in buffers.geoms:
            geom.load = geom.slip = 0.0
        for substep, sensordata in enumerate(batch.sensordata[index]):
            _copy_values(batch.qfrc_actuator[index, substep], buffers.qfrc_actuator)
            _copy_values(batch.actuator_velocity[index, substep], buffers.actuator_velocity)
            accumulate_effort(buffers, timestep)
            _accumulate_sensor_loads(buffers, batch, sensordata, timestep)
            update_touch_bits(buffers, timestep)
        state = buffers.state[0]
        state.duration = batch.sensordata.shape[1] * timestep
        state.distance = buffers.qpos[buffers.parameters[0].base_qpos] - state.start_x
        result = finish_step(buffers, tables, velocity, PERIOD, observation)
        rewards[index], terminated[index] = result[1], result[3]
        _swap_task_state(batch, index)


@inline_kernel
def _accumulate_sensor_loads(
    buffers: StepBuffers, batch: BatchArrays, sensordata: np.ndarray, timestep: float
) -> None:
    """The counterpart of `accumulate_contact_loads`."""
    for foot in range(len(buffers.foot_forces)):
        buffers.foot_forces[foot] = 0.0
    non_foot_force = abs(sensordata[batch.total_sensor + 2])
    for row in batch.foot_sensors:
        geom = buffers.geoms[row[0]]
        for slot in range(CONTACTS_PER_GEOM):
            contact = sensordata[row[1] + slot * CONTACT_SIZE :]
            force = abs(contact[0])
            non_foot_force -= force
            buffers.foot_forces[geom.foot] += force
            geom.load += timestep * force
            geom.slip += timestep * force * np.sqrt(contact[4] ** 2 + contact[5] ** 2)
    buffers.geoms[batch.non_foot_geom].load += timestep * max(non_foot_force, 0.0)


@inline_kernel
def _swap_task_state(batch: BatchArrays, index: int) -> None:
    stored, offset = batch.task_words[index], 0
    for words in batch.world_words:
        for word in range(len(words)):
            words[word], stored[offset + word] = stored[offset + word], words[word]
        offset += len(words)


@inline_kernel
def _copy_values(source: np.ndarray, target: np.ndarray) -> None:
    for index, value in enumerate(source):
        target[index] = value
