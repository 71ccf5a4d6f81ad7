"""Reversible edits of a model: cheaper physics for training, and domain randomization."""

import math
from typing import Any

import mujoco
import numpy as np

from crawler.robot.indices import Robot

MAX_TRAINING_TIMESTEP = 0.008  # s
MAX_SERVO_PHASE = 1.0  # rad of a servo's natural oscillation in one timestep; 2 is unstable
SURROUNDINGS_BIT = 1 << 30
FRICTION_RANGE, MASS_RANGE, GAIN_RANGE = (0.5, 1.25), (0.8, 1.2), (0.9, 1.1)

type ModelValues = dict[str, Any]
"""Values of a model's fields by name. The names of `model.opt` start with "opt."."""


def read_model_values(model: mujoco.MjModel, names: Any) -> dict[str, np.ndarray]:
    """Return copies of the fields `names`."""
    return {name: np.array(getattr(*_resolve_field(model, name))) for name in names}


def write_model_values(model: mujoco.MjModel, values: ModelValues) -> None:
    """Assign `values` to the model in place."""
    for name, value in values.items():
        setattr(*_resolve_field(model, name), np.asarray(value)[()])


def create_fast_physics(
    robot: Robot, control_period: float, max_timestep: float | None
) -> ModelValues:
    """Return a longer timestep, an implicit integrator, and bitmasks without self-collisions."""
    model, indices = robot.model, robot.indices
    if max_timestep is None:
        assert robot.morphology is not None
        frequency = math.sqrt(
            (robot.morphology.kp * model.dof_invweight0[indices.dof_address]).max()
        )
        max_timestep = max(
            min(MAX_TRAINING_TIMESTEP, MAX_SERVO_PHASE / frequency), model.opt.timestep
        )
    values: ModelValues = {
        "opt.timestep": control_period / math.ceil(control_period / max_timestep - 1e-6),
        "opt.integrator": int(mujoco.mjtIntegrator.mjINT_IMPLICITFAST),
    }
    is_robot = model.body_rootid[model.geom_bodyid] == indices.base
    contype, conaffinity = model.geom_contype.copy(), model.geom_conaffinity.copy()
    collides = (contype[is_robot, None] & conaffinity[~is_robot]) | (
        conaffinity[is_robot, None] & contype[~is_robot]
    ) != 0
    rows, columns = collides.any(axis=1), collides.any(axis=0)
    # One bit can only describe a set of robot geoms that all collide with the same surroundings.
    if model.nflex or not np.array_equal(collides, np.outer(rows, columns)):
        return values
    contype[is_robot], conaffinity[is_robot] = rows * SURROUNDINGS_BIT, 0
    conaffinity[~is_robot] |= columns * np.int32(SURROUNDINGS_BIT)
    for name, masks in {"contype": contype, "conaffinity": conaffinity}.items():
        values[f"geom_{name}"], values[f"body_{name}"] = masks, np.zeros(model.nbody, masks.dtype)
        np.bitwise_or.at(values[f"body_{name}"], model.geom_bodyid, masks)
    return values


def draw_variation(rng: np.random.Generator) -> np.ndarray:
    """Return a friction coefficient, a factor on the mass and a factor on the gains."""
    return rng.uniform(*np.transpose([FRICTION_RANGE, MASS_RANGE, GAIN_RANGE]))


def create_varied_physics(robot: Robot, variation: np.ndarray) -> ModelValues:
    """Return the model's friction, masses and gains under a variation from `draw_variation`."""
    model, (friction, mass_factor, gain_factor) = robot.model, variation
    values = read_model_values(model, ("geom_friction", "pair_friction"))
    values["geom_friction"][:, 0] = values["pair_friction"][:, :2] = friction
    factors = np.where(model.body_rootid == robot.indices.base, mass_factor, 1.0)
    subtree_mass = model.body_subtreemass * factors
    subtree_mass[0] += (mass_factor - 1) * robot.indices.mass
    return values | {
        "body_mass": model.body_mass * factors,
        "body_inertia": model.body_inertia * factors[:, None],
        "body_subtreemass": subtree_mass,
        "actuator_gainprm": model.actuator_gainprm * gain_factor,
        "actuator_biasprm": model.actuator_biasprm * gain_factor,
    }


def _resolve_field(model: mujoco.MjModel, name: str) -> tuple[Any, str]:
    return (model.opt, name.removeprefix("opt.")) if name.startswith("opt.") else (model, name)
