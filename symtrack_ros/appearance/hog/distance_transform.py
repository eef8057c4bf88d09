"""The generalized distance transform, and max-sum messages between dense score maps."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array


class CellSprings(NamedTuple):
    """The fields of `Springs`, with lengths in cells."""

    bias: Array  # (P, T, T)
    rest: Array  # (P, T, 2)
    stiffness: Array  # (P, T, 2)


def compute_dense_message(springs: CellSprings, part: int, scores: Array, is_upward: bool) -> Array:
    """The message function of `max_marginals` for (T, H, W) float32 `scores`."""
    bias, rest, stiffness = (values[part] for values in springs)
    if is_upward:
        return _maximize_over_types(compute_distance_transform(scores, rest, stiffness), bias.T.copy())
    return compute_distance_transform(_maximize_over_types(scores, bias), -rest, stiffness)


@njit(cache=True, fastmath=True)
def compute_distance_transform(maps: Array, rest: Array, stiffness: Array) -> Array:
    """Return, at each p of the (T, H, W) `maps`, the maximum over q of map(q) - stiffness · (q - p - rest)².

    `rest` and `stiffness` are (T, 2), for x and y.
    """
    type_count, height, width = maps.shape
    result = np.empty_like(maps)
    vertical, transposed = np.empty((height, width), np.float32), np.empty((2, width, height), np.float32)
    for t in range(type_count):
        _transform_columns(maps[t], rest[t, 1], stiffness[t, 1], vertical)
        _transpose_into(vertical, transposed[0])
        _transform_columns(transposed[0], rest[t, 0], stiffness[t, 0], transposed[1])
        _transpose_into(transposed[1], result[t])
    return result


@njit(cache=True, fastmath=True)
def _transform_columns(scores: Array, rest: float, stiffness: float, out: Array) -> None:
    """Write the transform in y to `out`, as the maximum over shifts of `scores` by whole rows.

    A shift is skipped if its cost exceeds another's by the range of `scores`. About a dozen vectorized passes
    remain, which are faster than the branching algorithm for the lower envelope of parabolas.
    """
    height, width = scores.shape
    flat_scores, maxima = scores.reshape(-1), out.reshape(-1)
    score_range = _compute_range_bound(flat_scores)
    for cell in range(len(maxima)):
        maxima[cell] = -1e30
    for shift in range(1 - height, height):
        # Where `shift` stays inside the map, so does the shift between it and 0 that is nearest to `rest`.
        cheapest_shift = min(max(round(rest), min(shift, 0)), max(shift, 0))
        cost = np.float32(stiffness * (shift - rest) ** 2)
        if cost - stiffness * (cheapest_shift - rest) ** 2 > score_range:
            continue
        _update_maxima(maxima[max(-shift, 0) * width :], flat_scores[max(shift, 0) * width :], -cost)


@njit(cache=True, fastmath=True)
def _compute_range_bound(values: Array) -> float:
    """Return an upper bound of max - min. It uses integers, whose min and max the compiler can vectorize."""
    low = high = np.int32(values[0] * np.float32(16))
    for cell in range(len(values)):
        value = np.int32(values[cell] * np.float32(16))
        low, high = min(low, value), max(high, value)
    return (high - low + 2) / 16


@njit(cache=True, fastmath=True)
def _update_maxima(maxima: Array, scores: Array, offset: np.float32) -> None:
    for cell in range(min(len(maxima), len(scores))):
        maxima[cell] = max(maxima[cell], scores[cell] + offset)


@njit(cache=True)
def _transpose_into(source: Array, out: Array) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = source[x, y]


@njit(cache=True, fastmath=True)
def _maximize_over_types(maps: Array, bias: Array) -> Array:
    """Return, for each type t, the maximum over u of bias[t, u] + maps[u]."""
    result = np.full(maps.shape, -1e30, np.float32)
    for t in range(len(maps)):
        for u in range(len(maps)):
            _update_maxima(result[t].reshape(-1), maps[u].reshape(-1), np.float32(bias[t, u]))
    return result
