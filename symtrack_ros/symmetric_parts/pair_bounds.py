"""Upper and lower bounds on equation 6 by Lagrangian relaxation of the mutual exclusion constraints."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.symmetric_parts.lattice import FORBIDDEN, Lattice, find_best_path

TOLERANCE = 1e-6  # the gap between the bounds at which a solution counts as optimal
MIN_STEPS = 8  # of the subgradient method, which takes one for each frame: a long window has many conflicts
MAX_STEPS = 500
MAX_STALLED_STEPS = 8  # without progress, after which the step size is halved
STEP_SCALE = 1.7  # of Polyak's step size, so that the multipliers end up inside the optimal set


@njit(cache=True)
def compute_pair_bounds(
    node_scores: Array,
    motion_scores: Array,
    exclusions: Array,
    lower: float,
    best_paths: Array,
    penalized_scores: Array,
) -> tuple[float, float, int]:
    """An upper and a lower bound on a pair's score, and the exclusion row with the largest multiplier.

    With a multiplier on each exclusion, the two independent best paths give the upper bound (the Lagrangian
    dual); `penalized_scores` (2, F, N) receives the node scores less their multipliers. One part's path with
    the other's best compatible path gives a lower bound; if that exceeds `lower`, `best_paths` (2, F)
    receives both. The first three arguments are the fields of a `Lattice`, which numba types faster singly.
    """
    lattice = Lattice(node_scores, motion_scores, exclusions)
    _, frame_count, node_count = node_scores.shape
    arc_scores = np.empty((frame_count - 1, node_count, node_count))
    multipliers, subgradient = np.empty(len(exclusions)), np.empty(len(exclusions))
    paths = np.empty((2, frame_count), np.int64)
    upper, step_size, largest_row = 0.0, 0.0, 0
    min_upper, stalled_steps, step_scale = 1e30, 0, STEP_SCALE
    for step in range(min(max(frame_count, MIN_STEPS), MAX_STEPS)):
        upper = 0.0
        for row in range(len(exclusions)):
            multipliers[row] = max(multipliers[row] + step_size * subgradient[row], 0.0) if step else 0.0
            upper += multipliers[row]
            largest_row = row if multipliers[row] > multipliers[largest_row] or not row else largest_row
        for side in range(2):
            _penalize_nodes(node_scores[side], exclusions, side, multipliers, penalized_scores[side])
            upper += find_best_path(penalized_scores[side], motion_scores, arc_scores, paths[side])
        for side in range(2):
            lower = _update_lower_bound(lattice, side, paths[side], arc_scores, lower, best_paths)
            if upper - lower <= TOLERANCE:
                return upper, lower, largest_row
        squared_norm = 0.0
        for row in range(len(exclusions)):
            f, left_mask, right_mask = exclusions[row, 0], exclusions[row, 1], exclusions[row, 2]
            subgradient[row] = (left_mask >> paths[0, f] & 1) + (right_mask >> paths[1, f] & 1) - 1
            squared_norm += subgradient[row] > 0 or (subgradient[row] < 0 and multipliers[row] > 0)
        stalled_steps = stalled_steps + 1 if upper > min_upper - TOLERANCE else 0
        min_upper = min(min_upper, upper)
        if stalled_steps == MAX_STALLED_STEPS:
            stalled_steps, step_scale = 0, step_scale / 2
        step_size = step_scale * (upper - lower) / max(squared_norm, 1.0)
    return upper, lower, largest_row


@njit(cache=True)
def _penalize_nodes(node_scores: Array, exclusions: Array, side: int, penalties: Array, out: Array) -> None:
    """Write to `out` one side's (F, N) `node_scores`, less the (C,) `penalties` of their exclusions."""
    for f in range(len(node_scores)):
        for node in range(node_scores.shape[1]):
            out[f, node] = node_scores[f, node]
    for row in range(len(exclusions)):
        for node in range(node_scores.shape[1]):
            out[exclusions[row, 0], node] -= (exclusions[row, 1 + side] >> node & 1) * penalties[row]


@njit(cache=True)
def _update_lower_bound(
    lattice: Lattice, side: int, path: Array, arc_scores: Array, lower: float, best_paths: Array
) -> float:
    """Fix `side` to `path` and find the twin's best compatible path, which may use the occlusion state.

    Returns the new lower bound, and writes both paths to `best_paths` if it exceeds `lower`.
    """
    node_scores, motion_scores, exclusions = lattice
    penalties, twin_scores = np.empty(len(exclusions)), np.empty(node_scores.shape[1:])
    twin_path = np.empty(len(path), np.int64)
    for row in range(len(exclusions)):
        penalties[row] = -FORBIDDEN * (exclusions[row, 1 + side] >> path[exclusions[row, 0]] & 1)
    _penalize_nodes(node_scores[1 - side], exclusions, 1 - side, penalties, twin_scores)
    score = find_best_path(twin_scores, motion_scores, arc_scores, twin_path)
    for f in range(len(path)):
        motion_score = motion_scores[f - 2, path[f - 2], path[f - 1], path[f]] if f > 1 else 0.0
        score += node_scores[side, f, path[f]] + motion_score
    if score > lower:
        for f in range(len(path)):
            best_paths[side, f], best_paths[1 - side, f] = path[f], twin_path[f]
    return max(score, lower)
