import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from symtrack_ros.tracking.spline import fit_smoothing_spline


@pytest.mark.parametrize("seed", range(8))
def test_the_spline_equals_scipy_make_smoothing_spline(seed):
    rng = np.random.default_rng(seed)
    knot_count = rng.integers(5, 20)
    times, values = np.cumsum(rng.uniform(0.01, 0.1, knot_count)), rng.normal(size=(knot_count, 2))
    weights, penalty = 10 ** rng.uniform(-4, 0, knot_count), 10 ** rng.uniform(-7, -3)
    expected = [make_smoothing_spline(times, axis, weights, penalty)(times) for axis in values.T]
    actual = fit_smoothing_spline(times, values, weights, penalty).T
    assert actual == pytest.approx(np.array(expected), abs=1e-6)
