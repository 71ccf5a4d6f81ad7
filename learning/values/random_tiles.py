"""The tiling paper's random tiles: their settings and their construction."""

from typing import Annotated

import numpy as np
from pydantic import Field

from learning.config import LevelCount, Seed, TileCount, config_dataclass
from learning.context import Context
from learning.tiles import Tiling

# At the paper's density, a tile in 80 dimensions would be bounded in 24 and never be active.
FULL_DENSITY_DIMENSIONS = 16
STATE_STREAM, ACTION_STREAM = 1, 2


@config_dataclass
class StateTilesConfig:
    """Settings of random state tiles."""

    observation_levels: LevelCount = 10
    """Levels for each continuous observation entry."""
    state_tiles: TileCount = 100
    """Number of state tiles."""
    tile_density: Annotated[float, Field(ge=0.001, le=1)] = 0.3
    """The probability that a dimension bounds a tile. It is scaled down past 16 dimensions."""
    tile_seed: Seed | None = None
    """A separate seed for the tile layout. By default, the run's seed."""


@config_dataclass
class RandomTilesConfig(StateTilesConfig):
    """Settings of random state tiles and action tiles."""

    action_tiles: TileCount = 100
    """Number of action tiles."""


def create_state_tiles(context: Context) -> Tiling:
    """Draw `state_tiles` random tiles over the observation grid."""
    levels = context.observations.levels
    return _create_tiles(context, levels, context.settings.state_tiles, STATE_STREAM)


def create_action_tiles(context: Context) -> Tiling:
    """Draw `action_tiles` random tiles over the action grid."""
    levels = context.actions.levels
    return _create_tiles(context, levels, context.settings.action_tiles, ACTION_STREAM)


def _create_tiles(context: Context, levels: np.ndarray, count: int, stream: int) -> Tiling:
    config = context.settings.get_config(StateTilesConfig)
    seed = context.settings.seed if config.tile_seed is None else config.tile_seed
    density = config.tile_density * min(1, FULL_DENSITY_DIMENSIONS / len(levels))
    return Tiling.random(levels, count, np.random.default_rng([seed, stream]), density)
