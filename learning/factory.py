"""Construction of an agent for an environment."""

from typing import Any

import gymnasium
import numpy as np

from learning.agents.base import Agent
from learning.context import Context
from learning.registry import AGENTS, COMPONENT_REGISTRIES, REPEATED_PROFILE
from learning.settings import AgentSettings, resolve_settings, select_components
from learning.spaces import ActionDecoder, ObservationEncoder

DEFAULT_LEVELS = 2  # for agents that use no grid


def make_agent(env: gymnasium.Env, agent: str = "replay", **settings: Any) -> Agent:
    """Create an untrained agent.

    Args:
        env: The environment, of which only the spaces and the metadata are read.
        agent: The name of a registered agent.
        **settings: Flat settings of the agent and its components.

    Raises:
        ValueError: A setting is unknown, is invalid or would have no effect.
    """
    profile = get_profile(env)
    resolved = resolve_settings({"agent": agent, **settings}, profile)
    instance = build_agent(resolved, env)
    # Defaults are accepted, because every stored config lists them.
    values = resolved.to_dict()
    names = {kind: values[kind] for kind in ("agent", *COMPONENT_REGISTRIES) if kind in values}
    defaults = select_components(names, profile).defaults
    for name, reason in _find_unused_by_spaces(instance).items():
        if name in values and values[name] != defaults[name]:
            raise ValueError(f"{name} would have no effect, because {reason}")
    return instance


def build_agent(settings: AgentSettings, env: gymnasium.Env) -> Agent:
    """Create an untrained agent from resolved settings."""
    spec = AGENTS[settings.agent]
    encoder = ObservationEncoder(
        env.observation_space,
        settings.observation_levels or DEFAULT_LEVELS,
        # Replayed inputs need a fixed scale, so batch learners normalize them themselves.
        adaptive=spec.update_mode != "batch",
        trust_unit_bounds=get_profile(env) not in (None, REPEATED_PROFILE),
    )
    decoder = ActionDecoder(env.action_space, settings.levels or DEFAULT_LEVELS)
    return spec.build(Context(settings, encoder, decoder, np.random.default_rng(settings.seed)))


def get_profile(env: gymnasium.Env) -> str | None:
    """Return the name of the set of defaults that an environment asks for."""
    return env.metadata.get("defaults_profile")


def _find_unused_by_spaces(agent: Agent) -> dict[str, str]:
    reasons = {}
    if not agent.action_decoder.is_quantized:
        reasons["levels"] = "the action space is discrete"
    if not agent.observation_encoder.is_quantized:
        reasons["observation_levels"] = "the observation space is discrete"
    if len(agent.action_decoder.levels) == 1:
        reasons["sweeps"] = "one sweep samples a one-dimensional action exactly"
        reasons["coupled_tiles"] = "the action has one dimension"
    return reasons
