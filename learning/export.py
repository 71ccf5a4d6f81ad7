"""The deterministic policy of `replay` as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from learning.agents.base import Agent
from learning.agents.replay import ReplayPolicy
from learning.network import BIAS_INPUT, INPUT_LIMIT, RMS_EPSILON, NetworkParameters
from learning.onnx_graph import Graph, Tensor, concatenate
from learning.rng import draw_grid_point, draw_uniform
from learning.sampling.gibbs import ANNEALING_SCALES, ANNEALING_SWEEPS, Gibbs
from learning.spaces import ActionDecoder, ObservationEncoder
from learning.values.halfspace import HalfspaceValue
from learning.values.learned import LearnedTilesValue

INVALID_LOGIT = -1e30  # of a level that a dimension lacks
MIN_TEMPERATURE = 1e-30


class PolicyExporter:
    """Writes `agent.policy(deterministic=True)` into a graph.

    Attributes:
        observation_size: The entry count of a flattened observation.
        action_size: The entry count of a flattened action.
        state_size: The entry count of the policy's history, which is 0 if it has none.
    """

    def __init__(self, agent: Agent) -> None:
        if agent.settings.agent != "replay":
            raise ValueError(
                f"Only agent 'replay' can be exported, but got {agent.settings.agent!r}."
            )
        policy = agent.policy(deterministic=True)
        assert isinstance(policy, ReplayPolicy)
        if type(policy.value) not in (LearnedTilesValue, HalfspaceValue):
            raise ValueError(
                "Only the values 'learned-tiles' and 'halfspace-tiles' can be exported, but got "
                f"{agent.settings.value!r}."
            )
        self._policy, self._levels = policy, policy.action_decoder.levels
        self.observation_size = len(policy.observation_encoder.entries)
        self.action_size = len(self._levels)
        self.state_size = policy.layout.last_action.stop - policy.layout.last_action.start

    def add_policy(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the action and the next state. A state is all zeros at an episode's start.

        Args:
            observation: Shape (1, observation_size).
            state: Shape (1, state_size). If that size is 0, it is returned unchanged.
        """
        policy, initial_levels = self._policy, self._policy.layout.initial_action
        inputs = _encode_observation(observation, policy.observation_encoder)
        if self.state_size:
            inputs = concatenate([inputs, state + initial_levels])
        if isinstance(policy.value, HalfspaceValue):
            levels = self._maximize_tiles(self._compute_tile_weights(inputs, policy.value))
        else:
            network, logit_shape, logit_bias = policy.get_parameters()
            logits = _apply_network(inputs, network).reshape(*logit_shape) + logit_bias
            if policy.action_decoder.is_quantized:
                probabilities = logits.apply("Softmax", axis=1)
                levels = (probabilities @ np.arange(logit_shape[1])[:, None]).reshape(1, -1)
            else:
                levels = self._maximize_dimensions(logits)
        action = _decode_action(levels, policy.action_decoder)
        return action, levels - initial_levels if self.state_size else state

    def create_model(self, metadata: Mapping[str, Any]) -> onnx.ModelProto:
        """Return a model that maps `observation` and `state` to `action` and `next_state`."""
        graph, state_size = Graph(), max(self.state_size, 1)  # some runtimes refuse empty tensors
        action, next_state = self.add_policy(
            graph.add_input("observation", self.observation_size),
            graph.add_input("state", state_size),
        )
        graph.add_output("action", self.action_size, action)
        graph.add_output("next_state", state_size, next_state)
        return graph.create_model(metadata)

    def _compute_tile_weights(self, inputs: Tensor, value: HalfspaceValue) -> Tensor:
        features, size = value.features, value.features.policy_size
        slopes = features.slopes[: self._policy.layout.policy_size, :size]
        activations = (inputs @ slopes + features.intercepts[:size]).clip(-1, 1)
        return (activations * features.gains[:size]) @ value.advantage_weights

    def _maximize_dimensions(self, logits: Tensor) -> Tensor:
        """Map shape (dimensions, levels) to each row's best level. The middle level wins ties."""
        grid, middle = np.arange(self._levels.max()), self._levels[:, None] // 2
        logits += np.where(grid < self._levels[:, None], 0, INVALID_LOGIT)
        middle_logits = logits.apply(
            "GatherElements", logits.graph.add_constant(middle, np.int64), axis=1
        )
        is_better = logits.apply("ReduceMax", axes=[1]) > middle_logits
        return is_better.select(logits.apply("ArgMax", axis=1).to_float(), middle).reshape(1, -1)

    def _maximize_tiles(self, weights: Tensor) -> Tensor:
        """Return the levels that `Sampler.find_greedy_action` finds for the tiles' weights."""
        tiles, sampler = self._policy.value.actions, self._policy.sampler
        grid = np.arange(self._levels.max())[:, None]
        # [dimension, level, tile]: whether the level is outside the tile's interval
        is_outside = (grid < tiles.low.T[:, None]) | (grid > tiles.high.T[:, None])
        if (tiles.index.inverse_orders == 1).all():
            is_bounded = (tiles.low > 0) | (tiles.high < self._levels - 1)
            matrix = (~is_outside & is_bounded.T[:, None]).reshape(-1, len(tiles)).T
            return self._maximize_dimensions((weights @ matrix).reshape(self.action_size, -1))
        if type(sampler) is not Gibbs:
            raise ValueError("A policy with coupled_tiles > 0 needs selection 'gibbs' for export.")
        return _anneal_maximum(weights, is_outside, self._levels, sampler.restarts)


def _encode_observation(observation: Tensor, encoder: ObservationEncoder) -> Tensor:
    entries = encoder.entries
    counts = np.where(entries["categorical"], entries["levels"], 1)
    sources = np.repeat(np.arange(len(entries)), counts)
    low, span, is_categorical = (entries[name][sources] for name in ("low", "span", "categorical"))
    if not is_categorical.any():
        return (observation - (low + span / 2)) * (2 / span)
    values, categories = observation.take(sources), np.concatenate(list(map(np.arange, counts)))
    one_hot = values.apply("Equal", low + categories).to_float()
    return one_hot * is_categorical + (values - (low + span / 2)) * (
        2 / span * (1 - is_categorical)
    )


def _apply_network(inputs: Tensor, network: NetworkParameters) -> Tensor:
    normalized = ((inputs - network.input_mean) * network.input_scale).clip(
        -INPUT_LIMIT, INPUT_LIMIT
    )
    activations = concatenate([normalized, inputs.graph.add_constant([[BIAS_INPUT]])])
    for weights in network.hidden_weights:
        sums = activations @ weights
        rms = ((sums * sums).apply("ReduceMean", axes=[1]) + RMS_EPSILON).apply("Sqrt")
        activations = (sums / rms).apply("Relu")
    return activations @ network.output_weights


def _decode_action(levels: Tensor, decoder: ActionDecoder) -> Tensor:
    low, high = (
        np.ravel(decoder.interpolate(bound)).astype(float)
        for bound in (np.zeros_like(decoder.levels), decoder.levels - 1)
    )
    action = (levels * ((high - low) / np.maximum(decoder.levels - 1, 1)) + low).clip(low, high)
    return action if decoder.is_continuous else action.apply("Round")


def _anneal_maximum(
    weights: Tensor, is_outside: np.ndarray, levels: np.ndarray, restarts: int
) -> Tensor:
    """Unroll `anneal_maximum`, with one row for each chain. Its random numbers are constants."""
    graph, dimension_count = weights.graph, len(levels)
    scales = np.repeat(ANNEALING_SCALES, ANNEALING_SWEEPS)
    starts = np.zeros((restarts, dimension_count), np.int64)
    uniforms = np.zeros((len(scales), dimension_count, restarts, 1))
    rng_state = np.zeros(1, np.uint64)
    for chain, start in enumerate(starts):
        draw_grid_point(levels, rng_state, start)
        for sweep, dimension in np.ndindex(uniforms.shape[:2]):
            uniforms[sweep, dimension, chain] = draw_uniform(rng_state)

    tables = [graph.add_constant(table) for table in is_outside]
    chains = [graph.add_constant(column, np.int64) for column in starts.T]
    # For each chain and tile, the number of dimensions in which the action is outside the tile.
    outside_counts = graph.add_constant(is_outside[np.arange(dimension_count), starts].sum(axis=1))
    rms = (weights * weights).apply("ReduceMean", axes=[1]).apply("Sqrt")
    for scale, sweep_uniforms in zip(scales, uniforms, strict=True):
        temperature = (rms * scale).apply("Max", MIN_TEMPERATURE)
        for dimension, table in enumerate(tables):
            count = levels[dimension]
            outside_counts -= table.take(chains[dimension], axis=0)
            # Subtracting the outside tiles omits those that no level of this dimension changes.
            open_weights = (outside_counts > 0).select(0, weights)
            logits = open_weights @ (-1.0 * is_outside[dimension, :count].T)
            logits = (logits - logits.apply("ReduceMax", axes=[1])) / temperature
            cumulative = logits.apply("Softmax", axis=1) @ np.tri(count).T
            is_reached = cumulative > np.append(np.ones(count - 1), 0) * sweep_uniforms[dimension]
            chains[dimension] = is_reached.to_float().apply("ArgMax", axis=1, keepdims=0)
            outside_counts += table.take(chains[dimension], axis=0)

    # The middle action comes first, since it wins ties.
    middle_counts = is_outside[np.arange(dimension_count), levels // 2].sum(axis=0, keepdims=True)
    outside_counts = concatenate([graph.add_constant(middle_counts), outside_counts], axis=0)
    q_values = (outside_counts > 0).select(0, weights).apply("ReduceMean", axes=[1], keepdims=0)
    actions = concatenate([chain.to_float().reshape(-1, 1) for chain in chains])
    actions = concatenate([graph.add_constant([levels // 2]), actions], axis=0)
    return actions.take(q_values.apply("ArgMax", axis=0), axis=0)
