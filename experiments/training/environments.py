"""Create Gymnasium environments by id, and diagnose those that use the old Gym API."""

import difflib
import inspect
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Any

import gymnasium

from crawler.envs.dm_control_support import require_dm_control
from learning.registry import REPEATED_PROFILE

OLD_API_MESSAGE = "The environment uses the old Gym API: its {}. Port it to Gymnasium's API."


class ActionRepeat(gymnasium.wrappers.RepeatAction):
    """Gymnasium's wrapper, which also sums `duration` and `reward_terms` in `info`."""

    def __init__(self, env: gymnasium.Env, num_repeats: int) -> None:
        self._recorder = _InfoRecorder(env)
        super().__init__(self._recorder, num_repeats)
        self.metadata = {"defaults_profile": REPEATED_PROFILE, **env.metadata}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        infos = self._recorder.infos = []
        observation, reward, terminated, truncated, info = super().step(action)
        info = info | {"duration": sum(step.get("duration", 1.0) for step in infos)}
        if "reward_terms" in info:
            info["reward_terms"] = Counter()
            for step in infos:
                info["reward_terms"].update(step["reward_terms"])
        return observation, reward, terminated, truncated, info


class _InfoRecorder(gymnasium.Wrapper):
    infos: list[dict[str, Any]]

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.infos.append(result[-1])
        return result

    def get_state(self) -> dict[str, Any]:
        return {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """`infos` does not outlive a decision."""


def make_env(
    env_id: str, env_kwargs: Mapping[str, Any] | None = None, action_repeat: int = 1
) -> gymnasium.Env:
    """Call `gymnasium.make`, with dm_control's suite registered and bad input as ValueError."""
    if env_id.startswith("dm_control/"):
        require_dm_control()
        # Without labmaze, shimmy prints a warning that would corrupt `eval --json`. It also imports
        # dm_control.composer, which turns on every DeprecationWarning.
        with redirect_stdout(None), warnings.catch_warnings():
            import shimmy.dm_control_compatibility

        gymnasium.register_envs(shimmy)
    try:
        env = gymnasium.make(env_id, **{"disable_env_checker": True, **(env_kwargs or {})})
    except gymnasium.error.UnregisteredEnv:
        nearest = difflib.get_close_matches(env_id, gymnasium.registry, n=1, cutoff=0)[0]
        raise ValueError(
            f"Unknown environment {env_id!r}; the nearest is {nearest!r}. "
            "If it is your own, name the module that registers it with --plugin."
        ) from None
    except gymnasium.error.Error as error:
        raise ValueError(f"Cannot make environment {env_id!r}: {error}") from None
    except TypeError as error:
        keyword = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        if keyword and keyword[1] in (env_kwargs or {}):
            raise ValueError(f"Environment {env_id} has no argument {keyword[1]!r}.") from None
        raise
    validate_reset_signature(env)
    return ActionRepeat(env, action_repeat) if action_repeat > 1 else env


def iterate_layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    """Yield the wrappers from the outermost inward, and then the base environment."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def validate_reset_signature(env: gymnasium.Env) -> None:
    """Raise ValueError if a layer's `reset` does not take the keywords that it will be given."""
    keywords: dict[str, None] = {"seed": None}
    for layer in iterate_layers(env):
        try:
            inspect.signature(layer.reset).bind(**keywords)
        except TypeError:
            problem = f"{type(layer).__name__}.reset() lacks the keywords seed and options"
            raise ValueError(OLD_API_MESSAGE.format(problem)) from None
        keywords["options"] = None


def reset_env(env: gymnasium.Env, seed: int) -> Any:
    """Start an episode and return its first observation."""
    match env.reset(seed=seed):
        case tuple((observation, Mapping())):
            return observation
    raise ValueError(OLD_API_MESSAGE.format("reset() does not return (observation, info)"))


def raise_if_old_step_api(error: ValueError) -> None:
    """Explain a failure to unpack the result of `step`, which any wrapper may have raised."""
    if "(expected 5, got 4)" in str(error):
        problem = "step() returns 4 values, not (observation, reward, terminated, truncated, info)"
        raise ValueError(OLD_API_MESSAGE.format(problem)) from None
