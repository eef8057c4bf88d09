"""The lattice of tracklets, and equation 3: its best path (section 3.1)."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array

FORBIDDEN = -1e9  # the score of a node that a part may not take
PINNED_FRAMES = 2  # at the start of a lattice, fixed to what was published


class Lattice(NamedTuple):
    """The networks of a singleton (S = 1) or a symmetric pair (S = 2) over F frames of N nodes.

    The last node of each frame is the occlusion state. Tracklet (i, j, k) over frames f, f + 1 and f + 2
    scores `motion_scores[f, i, j, k] + node_scores[s, f + 2, k]`: equation 10 in logarithms, with each
    detection counted once rather than in three tracklets.
    """

    node_scores: Array  # (S, F, N)
    motion_scores: Array  # (F - 2, N, N, N)
    exclusions: Array  # (C, 3) a frame, and bit masks of the left and the right nodes that share a location


def track_singleton(lattice: Lattice) -> Array:
    """The (1, F) path that maximizes equation 3."""
    return _run_forward_pass(lattice.node_scores[0], lattice.motion_scores)[0][None]


@njit(cache=True, fastmath=True)
def find_best_path(node_scores: Array, motion_scores: Array, arc_scores: Array, path: Array) -> float:
    """Equation 3 by dynamic programming, for one part's (F, N) `node_scores`. Returns the best score.

    Writes each frame's node to `path` (F,), and to `arc_scores` (F - 1, N, N) the best score of a path up to
    each arc from frame f to f + 1.
    """
    frame_count, node_count = node_scores.shape
    for f in range(frame_count - 1):
        for j in range(node_count):
            for k in range(node_count):
                arc_scores[f, j, k] = FORBIDDEN if f else node_scores[0, j] + node_scores[1, k]
    for f in range(frame_count - 2):
        for i in range(node_count):
            for j in range(node_count):
                if arc_scores[f, i, j] > FORBIDDEN / 2:
                    for k in range(node_count):
                        score = arc_scores[f, i, j] + motion_scores[f, i, j, k] + node_scores[f + 2, k]
                        if score > arc_scores[f + 1, j, k]:
                            arc_scores[f + 1, j, k] = score
    path_score = -1e30
    for j in range(node_count):
        for k in range(node_count):
            if arc_scores[-1, j, k] > path_score:
                path_score, path[-2], path[-1] = arc_scores[-1, j, k], j, k
    for f in range(frame_count - 3, -1, -1):
        best_score = -1e30
        for i in range(node_count):
            score = arc_scores[f, i, path[f + 1]] + motion_scores[f, i, path[f + 1], path[f + 2]]
            if score > best_score:
                best_score, path[f] = score, i
    return path_score


def compute_tracklet_bounds(node_scores: Array, motion_scores: Array) -> Array:
    """(F - 2, N, N, N) the best score of a whole path through each tracklet, for (F, N) `node_scores`."""
    _, forward = _run_forward_pass(node_scores, motion_scores)
    _, reverse = _run_forward_pass(node_scores[::-1].copy(), motion_scores[::-1].transpose(0, 3, 2, 1).copy())
    backward = reverse[::-1].transpose(0, 2, 1)
    middle = node_scores[1:-1, None, :, None]  # included in both passes
    return forward[:-1, :, :, None] + motion_scores + backward[1:, None] - middle


def _run_forward_pass(node_scores: Array, motion_scores: Array) -> tuple[Array, Array]:
    """The `path` and the `arc_scores` of `find_best_path`."""
    frame_count, node_count = node_scores.shape
    arc_scores, path = np.empty((frame_count - 1, node_count, node_count)), np.empty(frame_count, np.int64)
    find_best_path(node_scores, motion_scores, arc_scores, path)
    return path, arc_scores


@njit(cache=True)
def build_exclusions(xy: Array, used: Array, radius: float) -> Array:
    """Equation 6's mutual exclusion: the `Lattice.exclusions` that keep two parts `radius` apart.

    `xy` (F, N, D) locates the nodes, and `used` (F, N) marks those that a part may take. Each row is maximal,
    with every left node in it near every right one: with smaller rows the LP is mostly fractional. Occlusion
    nodes are exempt, since both parts may be occluded.
    """
    frame_count, node_count = used.shape
    rows, row_count = np.empty((2 * frame_count * node_count, 3), np.int64), 0
    neighbors = np.empty(node_count, np.int64)  # bit masks
    for f in range(PINNED_FRAMES, frame_count):
        for i in range(node_count - 1):
            neighbors[i] = 0
            for j in range(node_count - 1):
                squared_distance = 0.0
                for d in range(xy.shape[2]):
                    squared_distance += (xy[f, i, d] - xy[f, j, d]) ** 2
                neighbors[i] |= (squared_distance < radius**2 and used[f, i] and used[f, j]) << j
        for i in range(node_count - 1):
            opposite, is_new = 0, neighbors[i] != 0  # `opposite`: the nodes near all of `neighbors[i]`
            for j in range(node_count - 1):
                opposite |= (neighbors[j] & neighbors[i] == neighbors[i]) << j
                is_new &= j >= i or neighbors[j] != neighbors[i]
            for side in range(is_new * (1 + (opposite != neighbors[i]))):
                rows[row_count, 0] = f
                rows[row_count, 1 + side], rows[row_count, 2 - side] = opposite, neighbors[i]
                row_count += 1
    return rows[:row_count]
