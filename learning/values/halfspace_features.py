"""Fixed random half-space tiles with soft edges, scaled to the distribution of the inputs."""

import numpy as np

from learning.jit import finite_kernel
from learning.state import Stateful

OFFSET_STD = 0.7  # in standard deviations of the input
BIAS_GAIN = 1.4
MULTI_INPUT_GAIN = 0.43  # regularizes Q toward a sum of functions of single inputs
BIAS_FEATURE = 0
INTERCEPT_ROW = -1  # of `planes`; the rows before it are the slopes


class HalfspaceFeatures(Stateful):
    """Each feature is one side of a hyperplane: −1 outside, +1 inside, linear across the edge.

    The features are, in order: a bias; one for each policy input; random ones over several policy
    inputs; one for each other input; and random ones over all inputs. The first three groups are
    the `policy_size` features that may affect the action.
    """

    STATE = {"directions": "directions", "offsets": "offsets", "planes": "planes"}

    def __init__(
        self,
        input_weights: np.ndarray,
        policy_input_count: int,
        policy_tile_count: int,
        value_tile_count: int,
        max_dimensions: int,
        edge_width: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw the hyperplanes. All features are 0 until `fit` is called.

        Args:
            input_weights: The scale of each input's share of a random direction. Shape (inputs,).
            policy_input_count: How many of the first inputs may affect the action.
            policy_tile_count: The number of random features over those inputs.
            value_tile_count: The number of random features over all inputs.
            max_dimensions: The most inputs that one feature depends on.
            edge_width: Half the width of the linear part, in standard deviations.
            rng: The generator.
        """
        input_count = len(input_weights)
        value_input_count = input_count - policy_input_count
        self.policy_size = 1 + policy_input_count + policy_tile_count
        self.size = self.policy_size + value_input_count + value_tile_count
        self.edge_width = edge_width
        self.directions = np.zeros((input_count, self.size))
        self.offsets = np.zeros(self.size)
        single_input_features = np.r_[
            1 : 1 + policy_input_count, self.policy_size : self.policy_size + value_input_count
        ]
        self.directions[np.arange(input_count), single_input_features] = 1
        for feature in np.setdiff1d(np.arange(1, self.size), single_input_features):
            candidate_count = policy_input_count if feature < self.policy_size else input_count
            selected = rng.permutation(candidate_count)[: rng.integers(1, max_dimensions + 1)]
            direction = rng.normal(size=len(selected)) * input_weights[selected]
            self.directions[selected, feature] = direction / np.linalg.norm(direction)
            self.offsets[feature] = rng.normal(0, OFFSET_STD)
        self.gains = np.ones(self.size, np.float32)
        self.gains[BIAS_FEATURE] = BIAS_GAIN
        self.gains[1 + policy_input_count : self.policy_size] = MULTI_INPUT_GAIN
        self.planes = np.zeros((input_count + 1, self.size), np.float32)

    @property
    def slopes(self) -> np.ndarray:
        """A view of shape (inputs, features)."""
        return self.planes[:INTERCEPT_ROW]

    @property
    def intercepts(self) -> np.ndarray:
        """A view of shape (features,)."""
        return self.planes[INTERCEPT_ROW]

    def fit(self, inputs: np.ndarray) -> None:
        """Center and scale the hyperplanes on a sample of shape (batch, inputs)."""
        mean, std = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
        is_constant = std <= 1e-5 * np.abs(mean)
        slopes = self.directions / np.where(is_constant, np.inf, std)[:, None]
        self.slopes[:] = slopes / self.edge_width
        self.intercepts[:] = (-self.offsets - mean @ slopes) / self.edge_width
        self.intercepts[BIAS_FEATURE] = 1

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        """Map float32 inputs of shape (batch, inputs) to features of shape (batch, features)."""
        return activate(inputs @ self.slopes, self.intercepts, self.gains)


@finite_kernel
def activate(projections: np.ndarray, intercepts: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Compute gains × clip(projections + intercepts, −1, 1) in place."""
    one = np.float32(1)
    for row in projections:
        for feature in range(len(row)):
            row[feature] = gains[feature] * min(max(row[feature] + intercepts[feature], -one), one)
    return projections
