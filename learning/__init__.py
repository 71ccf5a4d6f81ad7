"""Reinforcement learning with tile coding and Boltzmann exploration in large action spaces."""

# Importing a module registers the agents or components that it defines.
from learning.agents import actor_critic, random, replay, td  # noqa: F401
from learning.agents.base import Agent, DivergedError
from learning.checkpoint import initialize_agent, load_agent, save_agent
from learning.config import config_dataclass
from learning.context import Context
from learning.factory import make_agent
from learning.policy import Policy
from learning.registry import (
    register_agent,
    register_sampler,
    register_temperature,
    register_value,
)
from learning.sampling.base import Sampler
from learning.sampling.flat import Flat
from learning.sampling.gibbs import Gibbs
from learning.settings import AgentSettings, resolve_settings
from learning.spaces import Observation
from learning.temperature import diversity, reliability, scheduled  # noqa: F401
from learning.temperature.base import Temperature
from learning.tiles import Tiling
from learning.values import adaptive, bilinear, halfspace, learned, recurrent, tabular  # noqa: F401
from learning.values.base import BatchValue, Value

__all__ = [
    "Agent",
    "AgentSettings",
    "BatchValue",
    "Context",
    "DivergedError",
    "Flat",
    "Gibbs",
    "Observation",
    "Policy",
    "Sampler",
    "Temperature",
    "Tiling",
    "Value",
    "config_dataclass",
    "initialize_agent",
    "load_agent",
    "make_agent",
    "register_agent",
    "register_sampler",
    "register_temperature",
    "register_value",
    "resolve_settings",
    "save_agent",
]
