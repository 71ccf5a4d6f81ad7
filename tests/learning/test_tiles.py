import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning import Tiling


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(1, 200), st.integers(0, 99))
def test_membership_and_coverage_match_the_box_definition(levels, count, seed):
    tiles = Tiling.random(levels, count, np.random.default_rng(seed), 0.7)
    points = np.array(list(np.ndindex(*levels)))
    expected = ((tiles.low <= points[:, None]) & (points[:, None] <= tiles.high)).all(axis=2)
    np.testing.assert_array_equal(tiles.holds(points), expected)
    np.testing.assert_allclose(tiles.compute_coverage(), expected.mean(axis=0), rtol=1e-6)


def test_dimensions_bound_tiles_at_the_papers_rate():
    tiles = Tiling.random([4000] * 8, 4000, np.random.default_rng(0))
    is_bounded = (tiles.low > 0) | (tiles.high < 3999)
    assert is_bounded.any(axis=1).all()
    assert is_bounded.mean() == pytest.approx(0.3 / (1 - 0.7**8), abs=0.01)
