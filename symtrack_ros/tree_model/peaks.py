"""Non-maximum suppression of score maps (section 3.4)."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array


@njit(cache=True)
def find_peaks(maps: Array, count: int, floor: float) -> Array:
    """(M, count, 3) the highest local maxima of the (M, H, W) `maps`: sub-pixel x, y and score.

    Only maxima above `floor` are returned; the remaining rows are (0, 0, `floor`).
    """
    map_count, height, width = maps.shape
    all_peaks = np.empty((map_count, count, 3))
    for m in range(map_count):
        scores, peaks, threshold = maps[m], all_peaks[m], floor
        for row in range(count):
            peaks[row, 0], peaks[row, 1], peaks[row, 2] = 0, 0, floor
        for y in range(height):
            if not _has_score_above(scores[y], threshold):
                continue
            for x in range(width):
                score = scores[y, x]
                if score <= threshold or not _is_peak(scores, x, y):
                    continue
                row = count - 1
                while row and peaks[row - 1, 2] < score:
                    for column in range(3):
                        peaks[row, column] = peaks[row - 1, column]
                    row -= 1
                dx = _fit_peak_offset(scores[y, x - 1], score, scores[y, x + 1]) if 0 < x < width - 1 else 0
                dy = _fit_peak_offset(scores[y - 1, x], score, scores[y + 1, x]) if 0 < y < height - 1 else 0
                peaks[row, 0], peaks[row, 1], peaks[row, 2] = x + dx, y + dy, score
                threshold = peaks[-1, 2]
    return all_peaks


@njit(cache=True)
def _has_score_above(row: Array, threshold: float) -> bool:
    """Without an early exit the loop is vectorized, and most rows have no such score."""
    count = 0
    for x in range(len(row)):
        count += row[x] > threshold
    return count > 0


@njit(cache=True, inline="always")
def _is_peak(scores: Array, x: int, y: int) -> bool:
    """Of equal neighbors, which are common in bf16, the first in row-major order is the peak."""
    for row in range(max(y - 1, 0), min(y + 2, scores.shape[0])):
        for column in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
            earlier = row < y or (row == y and column < x)
            if scores[row, column] > scores[y, x] or (earlier and scores[row, column] == scores[y, x]):
                return False
    return True


@njit(cache=True)
def _fit_peak_offset(before: float, center: float, after: float) -> float:
    """The vertex of the parabola through three adjacent samples, in cells from `center`."""
    return 0.5 * (before - after) / ((before - center) + (after - center))
