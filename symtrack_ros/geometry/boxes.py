"""Axis-aligned boxes, each the (2, 2) px of its top left and its bottom right corner."""

import numpy as np

from symtrack_ros.arrays import Array


def compute_area(boxes: Array) -> Array:
    """Return (...,) px² for (..., 2, 2) `boxes`; 0 for one whose corners are out of order."""
    return np.maximum(boxes[..., 1, :] - boxes[..., 0, :], 0).prod(axis=-1)


def compute_intersections(box: Array, others: Array) -> Array:
    """Return the (N,) areas that `box` shares with each of the (N, 2, 2) `others`."""
    return compute_area(np.stack([np.maximum(box[0], others[:, 0]), np.minimum(box[1], others[:, 1])], 1))


def compute_overlaps(box: Array, others: Array) -> Array:
    """Return the (N,) intersections over union of `box` with each of the (N, 2, 2) `others`."""
    intersections = compute_intersections(box, others)
    return intersections / np.maximum(compute_area(box) + compute_area(others) - intersections, 1e-9)


def compute_coverage(box: Array, others: Array) -> float:
    """Return the sum of the fractions of `box` that each of the (N, 2, 2) `others` covers, at most 1."""
    return min(float(compute_intersections(box, others).sum() / max(compute_area(box), 1e-9)), 1)


def stack_boxes(boxes: list[Array]) -> Array:
    """Return (N, 2, 2), also for an empty list."""
    return np.reshape(boxes, (-1, 2, 2))
