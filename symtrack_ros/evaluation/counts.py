"""Statistics that are additive over clips, and the metrics derived from them."""

from typing import Any

import numpy as np

from symtrack_ros.arrays import Array


class Counts(dict[str, Any]):
    """Named numbers, arrays and lists of samples. `sum(counts, Counts())` adds them key by key."""

    def __missing__(self, name: str) -> int:
        return 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts({name: _add_values(self[name], other[name]) for name in {**self, **other}})


def _add_values(first: Any, second: Any) -> Any:
    """A histogram ends at its last non-empty bin, so the shorter one is padded. Lists are concatenated."""
    if isinstance(first, list) or isinstance(second, list):
        return (first or []) + (second or [])
    if np.ndim(first) == np.ndim(second) == 1 and len(first) != len(second):
        length = max(len(first), len(second))
        first, second = (np.pad(histogram, (0, length - len(histogram))) for histogram in (first, second))
    return first + second


def tally_masked(values: Array, mask: Any, axis: int | None = None) -> Array:
    """Return a tally: the (2, ...) sum and count of `values` where `mask` is true."""
    mask = np.broadcast_to(mask, values.shape)
    return np.array([np.where(mask, values, 0).sum(axis), mask.sum(axis)], float)


def tally_finite(values: Array, axis: int | None = None) -> Array:
    return tally_masked(values, np.isfinite(values), axis)


def count_confusion(predicted: Any, actual: Any, mask: Array) -> Array:
    """Return (3,) true positives, false positives and false negatives where `mask` is true."""
    cases = predicted & actual, predicted & ~actual, ~predicted & actual
    return np.array([(case & mask).sum() for case in cases])


def compute_ratio(tally: Any, scale: float = 1.0) -> float | None:
    """Return `scale` * sum / count of a tally, to four decimals; None if the count is 0."""
    total, count = np.broadcast_to(tally, 2) if np.ndim(tally) < 2 else np.sum(tally, axis=1)
    return round(float(scale * total / count), 4) if count else None


def compute_precision_recall(confusion: Any) -> tuple[float | None, float | None]:
    true_positives, false_positives, false_negatives = np.broadcast_to(confusion, 3)
    return (
        compute_ratio((true_positives, true_positives + false_positives)),
        compute_ratio((true_positives, true_positives + false_negatives)),
    )


def compute_f1(confusion: Any) -> float | None:
    true_positives, false_positives, false_negatives = np.broadcast_to(confusion, 3)
    return compute_ratio((2 * true_positives, 2 * true_positives + false_positives + false_negatives))


def compute_quantile(histogram: Array, fraction: float) -> int | None:
    """Return the index of the bin at that quantile; None for an empty histogram."""
    cumulative = np.cumsum(histogram)
    return int(np.searchsorted(cumulative, fraction * cumulative[-1])) if cumulative[-1] else None
