import numpy as np
import pytest

from learning.elman import ElmanNetwork


@pytest.mark.parametrize(
    ("step_count", "bptt_steps", "recurrent"),
    [(5, 5, True), (3, 8, True), (9, 4, True), (4, 4, False)],
)
def test_bptt_matches_finite_differences(step_count, bptt_steps, recurrent):
    rng = np.random.default_rng(0)
    network = ElmanNetwork(3, 5, 2, bptt_steps, rng, recurrent)
    network.parameters[45:] = rng.normal(size=12)
    inputs, histories = rng.normal(size=(step_count, 3)), [network.create_history()]
    for row in inputs:
        histories.append(network.advance(histories[-1], row))
    truncation = max(0, step_count - bptt_steps)

    def compute_output(parameters):
        hidden_layer, output_layer = parameters[:45].reshape(5, 9), parameters[45:].reshape(2, 6)
        hidden = histories[truncation][0, -5:]
        for row in inputs[truncation:]:
            hidden = np.tanh(hidden_layer @ np.r_[row, 1, hidden * recurrent])
        return output_layer[1] @ np.r_[hidden, 1]

    parameters = network.parameters
    assert network.compute_outputs(histories[-1])[1] == pytest.approx(compute_output(parameters))
    expected = [
        (compute_output(parameters + step) - compute_output(parameters - step)) / 2e-6
        for step in 1e-6 * np.eye(len(parameters))
    ]
    gradient = network.compute_gradient(histories[-1], np.array([0.0, 1.0]))
    np.testing.assert_allclose(gradient, expected, atol=1e-7)
