"""The joint Gaussian over all parts, and inference in it (equations 5 and 6)."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

_index = np.uint64  # numba emits no wraparound check for an unsigned index
_BLOCK_RANK = 4  # products that one pass over the covariance subtracts


class Belief(NamedTuple):
    """A Gaussian over P positions, then their P velocities, then the L lengths of the parts.

    Positions are in px for D = 2 and in m for D = 3. Lengths are always in m.
    """

    mean: Array  # (n,) with n = 2 P D + L
    covariance: Array  # (n, n)
    point_count: int = 0
    dimensions: int = 0

    @property
    def points(self) -> Array:
        """(P, D)"""
        return self.mean[: self.point_count * self.dimensions].reshape(self.point_count, self.dimensions)

    @property
    def motion(self) -> Array:
        """(2, P, D) the positions and the velocities."""
        return self.mean[: 2 * self.point_count * self.dimensions].reshape(2, self.point_count, -1)

    def replace_moments(self, mean: Array, covariance: Array) -> "Belief":
        return Belief(mean, covariance, self.point_count, self.dimensions)

    def permute_points(self, order: Array) -> "Belief":
        """Return the belief in which point i is the former point `order[i]`."""
        index, size = np.arange(len(self.mean)), 2 * self.point_count * self.dimensions
        index[:size] = index[:size].reshape(2, self.point_count, -1)[:, order].ravel()
        return self.replace_moments(self.mean[index], self.covariance[np.ix_(index, index)])


class LinearMeasurements(NamedTuple):
    """F independent measurements `values = matrices @ state + noise`, whose noise has one of M modes."""

    matrices: Array  # (F, m, n)
    values: Array  # (F, m)
    noise: Array  # (F, M, m, m) the covariance in each mode
    mode_priors: Array  # (F, M) probabilities; a measurement whose row is all 0 is skipped


def apply_measurements(belief: Belief, measurements: LinearMeasurements) -> tuple[Belief, Array]:
    """Condition on each measurement in each of its modes, and collapse the mixture to one Gaussian.

    Also returns the (F, M) posterior probabilities of the modes.
    """
    mean, covariance, posteriors = _apply_measurements(belief.mean, belief.covariance, *measurements)
    return belief.replace_moments(mean, covariance), posteriors


@njit(cache=True, fastmath=True, error_model="numpy")
def _apply_measurements(
    mean: Array, covariance: Array, matrices: Array, values: Array, noise: Array, mode_priors: Array
) -> tuple[Array, Array, Array]:
    """The covariance is kept as `covariance - crosses' @ gains`, so that it is written only once."""
    mean, posteriors = mean.copy(), np.zeros(mode_priors.shape)
    count, m, n = matrices.shape
    mode_count, rank = mode_priors.shape[1], 0
    crosses, gains = np.zeros((count * m + _BLOCK_RANK, n)), np.zeros((count * m + _BLOCK_RANK, n))
    residual, mean_step = np.empty(m), np.empty(m)
    projected_covariance, covariance_step = np.empty((m, m)), np.empty((m, m))
    modes = np.zeros((mode_count, m, m)), np.zeros((mode_count, m))
    for f in range(count):
        total = 0.0
        for mode in range(mode_count):
            total += mode_priors[f, mode]
        if total <= 0:
            continue
        _project_state(
            mean, (covariance, crosses, gains, rank), matrices[f], values[f], (projected_covariance, residual)
        )
        _compute_mode_weights(projected_covariance, residual, noise[f], mode_priors[f], modes, posteriors[f])
        _collapse_mixture(modes, posteriors[f], mean_step, covariance_step)
        for a in range(m):
            for j in range(n):
                mean[j] += mean_step[a] * crosses[_index(rank + a), j]
            for b in range(m):
                for j in range(n):
                    gains[_index(rank + a), j] += covariance_step[a, b] * crosses[_index(rank + b), j]
        rank += m
    return mean, _downdate_covariance(covariance, crosses, gains, rank), posteriors


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _subtract_products(total: Array, length: int, factors: Array, rows: Array, rank: int) -> None:
    """Subtract `factors[:rank] @ rows[:rank]` from `total[:length]`. Both are 0 from `rank` on."""
    for k in range(0, rank, _BLOCK_RANK):
        a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        p, q, r, s = _index(k), _index(k + 1), _index(k + 2), _index(k + 3)
        for j in range(_index(length)):
            total[j] -= a * rows[p, j] + b * rows[q, j] + c * rows[r, j] + d * rows[s, j]


@njit(cache=True, fastmath=True, error_model="numpy")
def _downdate_covariance(covariance: Array, crosses: Array, gains: Array, rank: int) -> Array:
    """Return the symmetric `covariance - crosses' @ gains`, from its lower triangle in blocks of 16."""
    result, n = covariance.copy(), len(covariance)
    for i in range(n):
        _subtract_products(result[i], min(i // 16 * 16 + 16, n), crosses[:, i], gains, rank)
    for i in range(n):
        for j in range(_index(i + 1), _index(n)):
            result[i, j] = result[j, i]
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def _project_state(
    mean: Array,
    factors: tuple[Array, Array, Array, int],
    matrix: Array,
    values: Array,
    out: tuple[Array, Array],
) -> None:
    """For a sparse `matrix` H, put H P after the `rank` crosses, and fill `out`: H P H', z - H x."""
    (covariance, crosses, gains, rank), (projected_covariance, residual) = factors, out
    m, n = matrix.shape
    projections = np.empty(rank + _BLOCK_RANK)
    for a in range(m):
        cross, residual[a], projections[:] = crosses[rank + a], values[a], 0.0
        for i in range(n):
            weight = matrix[a, i]
            if weight != 0.0:
                residual[a] -= weight * mean[i]
                for j in range(n):
                    cross[j] += weight * covariance[i, j]
                for k in range(rank):
                    projections[k] += weight * crosses[k, i]
        _subtract_products(cross, n, projections, gains, rank)
        for b in range(m):
            total = 0.0
            for j in range(n):
                total += cross[j] * matrix[b, j]
            projected_covariance[a, b] = total


@njit(cache=True, fastmath=True, error_model="numpy")
def _compute_mode_weights(
    projected_covariance: Array,
    residual: Array,
    noise: Array,
    priors: Array,
    modes: tuple[Array, Array],
    weights: Array,
) -> None:
    """Fill `modes` with each inverse innovation covariance and that times `residual`, and `weights`."""
    precisions, scaled_residuals = modes
    mode_count, m = scaled_residuals.shape
    max_log_weight = -1e300
    for mode in range(mode_count):
        weights[mode] = -1e300
        if priors[mode] <= 0:
            continue
        for a in range(m):
            for b in range(m):
                precisions[mode, a, b] = projected_covariance[a, b] + noise[mode, a, b]
        weights[mode] = np.log(priors[mode]) - 0.5 * _invert_in_place(precisions[mode])
        for a in range(m):
            scaled_residuals[mode, a] = 0.0
            for b in range(m):
                scaled_residuals[mode, a] += precisions[mode, a, b] * residual[b]
            weights[mode] -= 0.5 * residual[a] * scaled_residuals[mode, a]
        max_log_weight = max(max_log_weight, weights[mode])
    total = 0.0
    for mode in range(mode_count):
        weights[mode] = np.exp(weights[mode] - max_log_weight) if weights[mode] > max_log_weight - 30 else 0.0
        total += weights[mode]
    for mode in range(mode_count):
        weights[mode] /= total


@njit(cache=True, fastmath=True, error_model="numpy")
def _collapse_mixture(
    modes: tuple[Array, Array], weights: Array, mean_step: Array, covariance_step: Array
) -> None:
    """Match moments: the mean gains P H' `mean_step`, and the covariance loses P H' `covariance_step` H P."""
    precisions, scaled_residuals = modes
    mode_count, m = scaled_residuals.shape
    for a in range(m):
        mean_step[a] = 0.0
        for mode in range(mode_count):
            mean_step[a] += weights[mode] * scaled_residuals[mode, a]
        for b in range(m):
            covariance_step[a, b] = 0.0
    for mode in range(mode_count):
        if weights[mode] > 0:
            for a in range(m):
                for b in range(m):
                    scatter = (scaled_residuals[mode, a] - mean_step[a]) * (
                        scaled_residuals[mode, b] - mean_step[b]
                    )
                    covariance_step[a, b] += weights[mode] * (precisions[mode, a, b] - scatter)


@njit(cache=True, fastmath=True, error_model="numpy")
def _invert_in_place(matrix: Array) -> float:
    """Invert a small positive definite `matrix`, and return the logarithm of its determinant."""
    m, determinant = len(matrix), 1.0
    for k in range(m):
        pivot = matrix[k, k]
        determinant *= pivot
        matrix[k, k] = 1.0
        for j in range(m):
            matrix[k, j] /= pivot
        for i in range(m):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(m):
                    matrix[i, j] -= factor * matrix[k, j]
    return np.log(determinant)
