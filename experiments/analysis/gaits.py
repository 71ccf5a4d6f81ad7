"""Record gaits of the built-in crawler, and show them as footfall diagrams and as a video."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from crawler import Rollout, World
from crawler.gait_metrics import record_trace
from crawler.video import film
from experiments.analysis import plots

GAIT_SECONDS = 5.0
FOOTFALL_START_SECONDS = 3.0

type Actions = list[list[float]]


def record_actions(env: Any, policy: Callable[[Any], Any]) -> Actions:
    """Return a policy's actions over `GAIT_SECONDS`. Replaying them repeats its gait exactly."""
    actions = []

    def select_and_record(observation: np.ndarray) -> np.ndarray:
        action = np.asarray(policy(observation))
        actions.append(action.tolist())
        return action

    Rollout(env, select_and_record).run_until(GAIT_SECONDS)
    return actions


def plot_footfalls(gaits: Mapping[str, Actions]) -> Figure:
    """Plot when each foot is on the ground, with one panel for each titled gait."""
    figure, all_axes = plots.create_figure(len(gaits))
    figure.set_figheight(2.2)
    for axes, (title, actions) in zip(all_axes, gaits.items(), strict=True):
        world = World()
        trace = record_trace(world, _create_playback_policy(actions), GAIT_SECONDS)
        for foot, forces in enumerate(trace.touch_forces.T):
            axes.fill_between(
                trace.time, foot - 0.35, foot + 0.35, forces > 0, color=plots.COLORS[0]
            )
        names = [
            name.removesuffix("_touch").replace("_", " ") for name in world.indices.touch_names
        ]
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(FOOTFALL_START_SECONDS, GAIT_SECONDS), ylim=(len(names) - 0.5, -0.5))
        plots.label_axes(axes, "simulated time (s)", "", f"Feet on the ground: {title}")
    return figure


def render_side_by_side(gaits: Mapping[str, Actions], seconds: float) -> Iterator[np.ndarray]:
    """Yield the frames of a video with one panel for each titled gait."""
    videos = [
        film(World(), _create_playback_policy(actions), seconds, width=360, height=270, title=title)
        for title, actions in gaits.items()
    ]
    return map(np.hstack, zip(*videos, strict=True))


def _create_playback_policy(actions: Actions) -> Callable[[Any], np.ndarray]:
    remaining = iter(actions)
    return lambda _: np.array(next(remaining, actions[-1]))
