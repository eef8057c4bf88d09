"""A linear SVM on row-sparse features, solved by dual coordinate descent."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

MAX_INACTIVE_SWEEPS = 3  # a constraint is dropped once its dual variable has been 0 for this many updates


@dataclass(frozen=True)
class SparseRows:
    """An (R, L) matrix that is zero except in B distinct rows."""

    rows: Array  # (B,) indices
    values: Array  # (B, L) float32

    def __neg__(self) -> "SparseRows":
        return SparseRows(self.rows, -self.values)

    def __sub__(self, other: "SparseRows") -> "SparseRows":
        rows = np.union1d(self.rows, other.rows)
        values = np.zeros((len(rows), self.values.shape[1]), np.float32)
        values[np.searchsorted(rows, self.rows)] = self.values
        values[np.searchsorted(rows, other.rows)] -= other.values
        is_nonzero = values.any(axis=1)
        return SparseRows(rows[is_nonzero], values[is_nonzero])


@dataclass
class _MarginConstraint:
    features: SparseRows
    margin: float
    squared_norm: float  # of `features`
    alpha: float = 0.0  # the dual variable
    inactive_sweeps: int = 0


class Svm:
    """Minimizes |w - prior|² / 2 + cost · Σ max(0, margin - w · features), subject to w ≥ lower_bound."""

    def __init__(self, prior: Array, lower_bound: Array, cost: float) -> None:
        """`prior` is (R, L). `lower_bound` (L,) applies to every row."""
        self._unclipped_weights = prior.astype(np.float32)
        self._lower_bound, self._cost = lower_bound.astype(np.float32), cost
        self._constraints: list[_MarginConstraint] = []

    @property
    def weights(self) -> Array:
        return np.maximum(self._unclipped_weights, self._lower_bound)

    def add_constraint(self, features: SparseRows, margin: float) -> None:
        """Add the constraint w · `features` ≥ `margin`, and optimize its dual variable once."""
        if squared_norm := float(np.vdot(features.values, features.values)):
            self._constraints.append(constraint := _MarginConstraint(features, margin, squared_norm))
            self._optimize_dual(constraint)

    def run_sweep(self, random: np.random.Generator) -> None:
        """Optimize each dual variable once, in random order, and drop the inactive constraints."""
        for index in random.permutation(len(self._constraints)).tolist():
            self._optimize_dual(self._constraints[index])
        self._constraints = [item for item in self._constraints if item.inactive_sweeps < MAX_INACTIVE_SWEEPS]

    def _optimize_dual(self, constraint: _MarginConstraint) -> None:
        rows, values = constraint.features.rows, constraint.features.values
        score = _compute_score(self._unclipped_weights, self._lower_bound, rows, values)
        step = (constraint.margin - score) / constraint.squared_norm
        alpha = min(max(constraint.alpha + step, 0.0), self._cost)
        if alpha != constraint.alpha:
            _add_scaled_rows(self._unclipped_weights, rows, values, alpha - constraint.alpha)
        constraint.alpha = alpha
        constraint.inactive_sweeps = 0 if alpha else constraint.inactive_sweeps + 1


@njit(cache=True, fastmath=True)
def _compute_score(weights: Array, lower_bound: Array, rows: Array, values: Array) -> float:
    """Return the dot product of max(`weights`[`rows`], `lower_bound`) and `values`."""
    score = np.float32(0)
    for index in range(len(rows)):
        row_weights, row_values = weights[rows[index]], values[index]
        for i in range(len(lower_bound)):
            score += max(row_weights[i], lower_bound[i]) * row_values[i]
    return float(score)


@njit(cache=True, fastmath=True)
def _add_scaled_rows(weights: Array, rows: Array, values: Array, scale: float) -> None:
    for index in range(len(rows)):
        row_weights, row_values = weights[rows[index]], values[index]
        for i in range(len(row_values)):
            row_weights[i] += np.float32(scale) * row_values[i]
