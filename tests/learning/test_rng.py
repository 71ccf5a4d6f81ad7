import numpy as np
import pytest
from scipy import stats

from learning.rng import create_rng_state, draw_normal, draw_uniform


@pytest.mark.parametrize(("draw", "name"), [(draw_uniform, "uniform"), (draw_normal, "norm")])
def test_draws_have_their_distribution(draw, name):
    rng_state = create_rng_state(np.random.default_rng(0))
    assert stats.kstest([draw(rng_state) for _ in range(20_000)], name).pvalue > 1e-3
