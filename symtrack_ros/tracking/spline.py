"""A cubic smoothing spline that numba kernels can call."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array


@njit(cache=True)
def fit_smoothing_spline(times: Array, values: Array, weights: Array, penalty: float) -> Array:
    """At `times`, the f that minimizes Σ weight·|value - f|² + penalty·∫|f''|², for (n, d) `values`.

    This is the cubic B-spline of `scipy.interpolate.make_smoothing_spline`, by Reinsch's banded system, in
    microseconds rather than a millisecond.
    """
    inner_count, axis_count = len(times) - 2, values.shape[1]
    q = np.zeros((inner_count + 2, 3))  # Reinsch's Q; row m: the second difference over knots m to m + 2
    for m in range(inner_count):
        q[m, 0], q[m, 2] = 1 / (times[m + 1] - times[m]), 1 / (times[m + 2] - times[m + 1])
        q[m, 1] = -q[m, 0] - q[m, 2]
    band, curvature = np.zeros((inner_count + 2, 3)), np.zeros((inner_count + 2, axis_count))
    for m in range(inner_count):
        band[m, 0] = (times[m + 2] - times[m]) / 3
        band[m, 1] = (times[m + 2] - times[m + 1]) / 6 if m + 1 < inner_count else 0
        for knot in range(3):
            for offset in range(knot + 1):
                band[m, offset] += penalty * q[m, knot] * q[m + offset, knot - offset] / weights[m + knot]
            for axis in range(axis_count):
                curvature[m, axis] += q[m, knot] * values[m + knot, axis]
    _solve_banded_system(band, curvature, inner_count)
    fitted = values.copy()
    for m in range(inner_count):
        for knot in range(3):
            for axis in range(axis_count):
                fitted[m + knot, axis] -= penalty * q[m, knot] * curvature[m, axis] / weights[m + knot]
    return fitted


@njit(cache=True)
def _solve_banded_system(band: Array, rhs: Array, row_count: int) -> None:
    """Solve a positive definite system in place in `rhs`. `band` holds its diagonal and the two above it."""
    for m in range(row_count):
        for offset in (1, 2):
            factor = band[m, offset] / band[m, 0]
            for column in range(offset, 3):
                band[m + offset, column - offset] -= factor * band[m, column]
            for axis in range(rhs.shape[1]):
                rhs[m + offset, axis] -= factor * rhs[m, axis]
    for m in range(row_count - 1, -1, -1):
        for axis in range(rhs.shape[1]):
            solved_terms = band[m, 1] * rhs[m + 1, axis] + band[m, 2] * rhs[m + 2, axis]
            rhs[m, axis] = (rhs[m, axis] - solved_terms) / band[m, 0]
