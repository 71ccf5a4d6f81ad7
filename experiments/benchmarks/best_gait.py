"""The fastest open-loop gait that CMA-ES has found for the crawler."""

import json
from importlib import resources
from typing import Any

from crawler import OpenLoopGait


def read_best_gait() -> dict[str, Any]:
    """Return the gait's `poses` and `period`, the arguments of `OpenLoopGait`."""
    return json.loads((resources.files(__package__) / "best_gait.json").read_bytes())


def create_best_gait(seed: int = 0) -> OpenLoopGait:
    """Return the gait as a policy. It is deterministic, so `seed` has no effect."""
    return OpenLoopGait(**read_best_gait())
