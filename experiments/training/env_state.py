"""Save and restore the state of an environment and of its wrappers.

An environment or a wrapper opts in with `get_state() -> dict` of arrays and `set_state(state)`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from experiments.training.environments import iterate_layers
from learning.state import add_prefix, strip_prefix

type State = dict[str, np.ndarray]

NORMALIZERS = {wrappers.NormalizeObservation: "obs_rms", wrappers.NormalizeReward: "return_rms"}
STATELESS_WRAPPERS = (
    wrappers.NormalizeObservation,  # its statistics outlive episodes, and are stored separately
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RepeatAction,
    wrappers.TransformAction,
    wrappers.TransformObservation,
    wrappers.TransformReward,
)


def get_env_state(env: gymnasium.Env) -> State:
    """Return the state of every layer that exposes one, and the normalization statistics."""
    state = get_normalization_state(env)
    for prefix, layer in _name_layers(env):
        state |= add_prefix(prefix, _get_layer_state(layer) or {})
    if strip_prefix("env", state):
        rng_state = json.dumps(env.np_random.bit_generator.state, default=np.ndarray.tolist)
        state["env_rng"] = np.array(rng_state)
    return state


def set_env_state(env: gymnasium.Env, state: Mapping[str, np.ndarray]) -> bool:
    """Restore what `get_env_state` stored. Return whether the episode can continue exactly."""
    is_exact = bool(strip_prefix("env", state))
    if any(strip_prefix(prefix, state) for prefix, _ in _name_layers(env)):
        env.reset(seed=0)  # wrappers refuse to step before a reset
        for prefix, layer in _name_layers(env):
            if layer_state := strip_prefix(prefix, state):
                _set_layer_state(layer, layer_state)
            else:
                is_exact &= _get_layer_state(layer) == {}
    if "env_rng" in state:
        env.np_random.bit_generator.state = json.loads(state["env_rng"].item())
    set_normalization_state(env, state)
    return is_exact


def get_normalization_state(env: gymnasium.Env) -> State:
    """Return the running statistics of Gymnasium's normalization wrappers."""
    return {
        f"{prefix}.{name}": np.asarray(getattr(statistics, name))
        for prefix, statistics in _name_running_statistics(env)
        for name in ("mean", "var", "count")
    }


def set_normalization_state(env: gymnasium.Env, state: Mapping[str, np.ndarray]) -> None:
    """Restore the running statistics, which are part of the policy that was trained on them."""
    for prefix, statistics in _name_running_statistics(env):
        for name, value in strip_prefix(prefix, state).items():
            # A float64 array as the count would promote float32 statistics.
            setattr(statistics, name, value.item() if name == "count" else value.copy())


@contextmanager
def freeze_normalization(env: gymnasium.Env) -> Iterator[None]:
    """Keep evaluation episodes out of the running statistics."""
    layers: list[Any] = [
        layer for layer in iterate_layers(env) if getattr(layer, "update_running_mean", False)
    ]
    for layer in layers:
        layer.update_running_mean = False
    try:
        yield
    finally:
        for layer in layers:
            layer.update_running_mean = True


def _name_layers(env: gymnasium.Env) -> list[tuple[str, Any]]:
    layers = reversed(list(iterate_layers(env)))
    return [(f"wrapper{index}" if index else "env", layer) for index, layer in enumerate(layers)]


def _name_running_statistics(env: gymnasium.Env) -> Iterator[tuple[str, Any]]:
    for wrapper_class, attribute in NORMALIZERS.items():
        layers = [layer for layer in iterate_layers(env) if isinstance(layer, wrapper_class)]
        for index, layer in enumerate(layers):
            yield f"{attribute}{index}", getattr(layer, attribute)


def _get_layer_state(layer: Any) -> State | None:
    """Return a layer's state within an episode: empty if it has none, and None if unknown."""
    match layer:
        case wrappers.TimeLimit():
            return {"elapsed_steps": np.array(layer._elapsed_steps or 0)}
        case wrappers.FrameStackObservation():
            space = layer.env.observation_space
            return {"frames": np.array([spaces.flatten(space, frame) for frame in layer.obs_queue])}
        case wrappers.NormalizeReward():
            return {"discounted_reward": layer.discounted_reward}
    if hasattr(layer, "get_state") and hasattr(layer, "set_state"):
        # Some third-party environments have methods of these names with another meaning.
        if isinstance(state := layer.get_state(), Mapping):
            arrays = {name: np.asarray(value) for name, value in state.items()}
            return None if any(array.dtype == object for array in arrays.values()) else arrays
    elif isinstance(layer, gymnasium.Wrapper):
        has_no_attributes = vars(layer).keys() <= vars(gymnasium.Wrapper(layer.env)).keys()
        return {} if has_no_attributes or isinstance(layer, STATELESS_WRAPPERS) else None
    return None


def _set_layer_state(layer: Any, state: State) -> None:
    match layer:
        case wrappers.TimeLimit():
            layer._elapsed_steps = state["elapsed_steps"].item()
        case wrappers.FrameStackObservation():
            space = layer.env.observation_space
            layer.obs_queue.extend(spaces.unflatten(space, frame) for frame in state["frames"])
        case wrappers.NormalizeReward():
            layer.discounted_reward = state["discounted_reward"].copy()
        case _:
            layer.set_state(state)
