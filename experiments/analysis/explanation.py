"""Select the pictures of `crawler explain` that apply to an agent, and write them."""

import math
from pathlib import Path

import numpy as np

from experiments.analysis import action_plots, stride_plots
from experiments.analysis.action_slice import ActionSlice, create_slice, select_dimensions
from experiments.analysis.decision_trace import DecisionTrace
from experiments.analysis.plots import save_figure
from learning import Gibbs
from learning.sampling.base import Sampler

NO_SAMPLER_REASON = "this agent does not draw its actions from a Boltzmann distribution over tiles"
NO_TEMPERATURE_REASON = "the temperature is still infinite, since learning has not started"


class NotApplicableError(Exception):
    """The agent lacks the mechanism that a picture shows. The message is the reason."""


class Explanation:
    """Each `write_` method writes one picture, or raises `NotApplicableError`.

    Args:
        dimensions: The two action dimensions to show. None: those that tiles couple most.
    """

    def __init__(self, trace: DecisionTrace, dimensions: list[int] | None = None) -> None:
        self.trace, self.dimensions = trace, dimensions
        self.draws = [decision.draw for decision in trace.decisions if decision.draw]

    def write_action_tiles(self, path: Path) -> None:
        """Show the action tiles over two dimensions, and their sum."""
        save_figure(action_plots.plot_action_tiles(*self._select_slice()), path)

    def write_boltzmann(self, path: Path) -> None:
        """Show the Boltzmann distribution at three temperatures."""
        save_figure(action_plots.plot_boltzmann(*self._select_sampled_slice()), path)

    def write_gibbs_chain(self, path: Path) -> None:
        """Animate a Gibbs chain."""
        sampler = self._require_sampler()
        if len(sampler.tiles.levels) == 1:
            raise NotApplicableError("the action has one dimension, so one draw is already exact")
        if not isinstance(sampler, Gibbs):
            raise NotApplicableError("this run's selection is not gibbs, so it runs no chain")
        frames = action_plots.render_gibbs_chain(*self._select_sampled_slice())
        action_plots.save_animation(frames, path)

    def write_active_tiles(self, path: Path) -> None:
        """Show which state tiles and action tiles are active over time."""
        activities = {}
        if self.trace.decisions[0].state_activity is not None:
            activities["state"] = np.array([item.state_activity for item in self.trace.decisions])
        if self.trace.sampler and self.draws:
            activities["action"] = self.trace.sampler.tiles.holds([d.action for d in self.draws])
        if not activities:
            raise NotApplicableError("this agent has no tiles")
        save_figure(stride_plots.plot_active_tiles(self.trace, activities), path)

    def write_temperature(self, path: Path) -> None:
        """Show R(s) and the temperature over time."""
        self._require_sampler()
        temperatures = {draw.temperature for draw in self.draws}
        if math.inf in temperatures:
            raise NotApplicableError(NO_TEMPERATURE_REASON)
        if len(temperatures) == 1 and not self.trace.decisions[0].reliability:
            raise NotApplicableError(
                f"T is {temperatures.pop():.3g} in every state, and only a run with --temperature "
                "reliability, reliability-rnn or reliability-running has an R(s)"
            )
        save_figure(stride_plots.plot_temperature(self.trace), path)

    def _require_sampler(self) -> Sampler:
        if not (self.trace.sampler and self.draws):
            raise NotApplicableError(NO_SAMPLER_REASON)
        return self.trace.sampler

    def _select_slice(self) -> tuple[ActionSlice, str]:
        """Return the slice of the decision with the median range of Q, and a caption."""
        tiles, trace = self._require_sampler().tiles, self.trace
        dimensions, candidates = self.dimensions or select_dimensions(tiles), []
        for time, draw, *_ in trace.decisions:
            action_slice = draw and create_slice(tiles, draw, dimensions, trace.dimension_names)
            if action_slice and np.ptp(action_slice.q_values) > 0:
                candidates.append((action_slice, time))
        if not candidates:
            raise NotApplicableError("Q is still the same for all actions shown; train for longer")
        candidates.sort(key=lambda candidate: np.ptp(candidate[0].q_values))
        action_slice, time = candidates[len(candidates) // 2]
        caption = f"The state at {time:.2f} s." if trace.gait else f"The state at decision {time}."
        if len(tiles.levels) > len(dimensions):
            others = "joints" if trace.gait else "action dimensions"
            caption += f" The other {others} are held at the levels that the policy drew."
        return action_slice, caption

    def _select_sampled_slice(self) -> tuple[ActionSlice, str]:
        action_slice, caption = self._select_slice()
        if action_slice.temperature == math.inf:
            raise NotApplicableError(NO_TEMPERATURE_REASON)
        if action_slice.temperature == 0:
            raise NotApplicableError("the temperature is 0, so the policy is greedy")
        return action_slice, caption


PICTURE_WRITERS = {
    "action_tiles.png": Explanation.write_action_tiles,
    "boltzmann.png": Explanation.write_boltzmann,
    "gibbs_chain.gif": Explanation.write_gibbs_chain,
    "active_tiles.png": Explanation.write_active_tiles,
    "temperature.png": Explanation.write_temperature,
}
