"""Equations 9 to 14: the scores of tracklets, as logarithms (sections 3.2 and 3.5)."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.tracker import TrackerSettings
from symtrack_ros.results import EMPTY_SCORE
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.symmetric_parts.lattice import FORBIDDEN, PINNED_FRAMES, Lattice, build_exclusions
from symtrack_ros.tracking.window import Window

MIN_PROBABILITY = 0.05  # of foreground and of occlusion, so that their logarithms are bounded


class _TreeScores(NamedTuple):
    """The inputs and outputs of equations 9, 11 and 14, for all P parts."""

    parents: Array  # (P,)
    links: Array  # (P, F, K, T, K, T)
    subtree: Array  # (P, F, K, T)
    foreground: Array  # (P, F, K)
    visibility: Array  # (P, F, K)
    beliefs: Array  # (P, F, K, T) appearance scores, conditioned in place
    node_scores: Array  # (P, PINNED_FRAMES + F, K + 1) output


class _WindowGeometry(NamedTuple):
    """The inputs of equation 13: the fields of `Window` and of its history that locate the nodes."""

    size: float
    times: Array
    torso: Array
    xy: Array
    history_xy: Array
    history_weight: Array
    gap_duration: Array


class _ScoreParameters(NamedTuple):
    """The fields of `TrackerSettings` that the kernels read."""

    subtree_weight: float
    foreground_weight: float
    occlusion_cost: float
    visibility_weight: float
    motion_weight: float
    onset_cost: float
    position_noise: float
    acceleration: float
    speed: float
    exclusion_radius: float  # 0 without mutual exclusion


class LatticeBuilder:
    """Builds the lattices of one window. A part's lattice must be built after its parent's."""

    def __init__(self, window: Window, skeleton: Skeleton, settings: TrackerSettings) -> None:
        candidates, history = window.candidates, window.history
        part_count, frame_count, slot_count = candidates.xy.shape[:3]
        self.untracked_slots = np.full((part_count, frame_count), slot_count)  # the occlusion state
        self.node_scores = np.full((part_count, PINNED_FRAMES + frame_count, slot_count + 1), FORBIDDEN)
        self._tree = _TreeScores(
            skeleton.parents,
            candidates.links,
            candidates.subtree,
            candidates.foreground,
            candidates.visibility,
            candidates.appearance.copy(),
            self.node_scores,
        )
        self._geometry = _WindowGeometry(
            window.size,
            window.times,
            window.torso,
            candidates.xy,
            history.xy,
            history.weight,
            history.gap_duration,
        )
        self._parameters = _ScoreParameters(
            settings.subtree_weight,
            settings.foreground_weight,
            settings.occlusion_cost,
            settings.visibility_weight,
            settings.motion_weight,
            settings.onset_cost,
            settings.position_noise,
            settings.acceleration,
            settings.speed,
            settings.exclusion_radius if settings.exclusion else 0.0,
        )

    def build_lattice(self, group: tuple[int, ...], slots: Array) -> Lattice:
        """The lattice of a singleton or a pair, given the tracked (P, F) `slots` of its parents."""
        start, stop = group[0], group[-1] + 1
        motion_scores, exclusions = _score_tracklets(
            start, stop, slots, self._tree, self._geometry, self._parameters
        )
        return Lattice(self.node_scores[start:stop], motion_scores, exclusions)


@njit(cache=True)
def _score_tracklets(
    start: int,
    stop: int,
    slots: Array,
    tree: _TreeScores,
    geometry: _WindowGeometry,
    parameters: _ScoreParameters,
) -> tuple[Array, Array]:
    """Equation 10 for the parts in [`start`, `stop`).

    Updates their beliefs and node scores in `tree`, and returns their motion scores and exclusions.
    """
    for part in range(start, stop):
        if part:
            condition_on_parent(tree.beliefs, tree.links, slots, part, tree.parents[part])
        _score_nodes(tree, part, parameters)
    xy, variance, used = _locate_nodes(tree.node_scores[start:stop], geometry, start, parameters.speed)
    times = geometry.times[len(geometry.times) - len(xy) :]
    motion_scores = _score_motion(xy, variance, used, times, parameters)
    return motion_scores, build_exclusions(xy, used, parameters.exclusion_radius)


@njit(cache=True, fastmath=True)
def condition_on_parent(beliefs: Array, links: Array, slots: Array, part: int, parent: int) -> None:
    """Equation 9: add to the (F, K, T) beliefs of `part` the spring score to the tracked slot of `parent`.

    Where the parent is in the occlusion state, the spring score is maximized over all its slots.
    """
    _, frame_count, slot_count, type_count = beliefs.shape
    for f in range(frame_count):
        slot = slots[parent, f]
        start, stop = (slot, slot + 1) if slot < slot_count else (0, slot_count)
        parent_score = EMPTY_SCORE / 2
        for j in range(start, stop):
            for u in range(type_count):
                parent_score = max(parent_score, beliefs[parent, f, j, u])
        for k in range(slot_count if parent_score > EMPTY_SCORE / 2 else 0):
            for t in range(type_count):
                message = -1e30
                for j in range(start, stop):
                    for u in range(type_count):
                        message = max(message, beliefs[parent, f, j, u] + links[part, f, k, t, j, u])
                beliefs[part, f, k, t] += message - parent_score


@njit(cache=True, fastmath=True)
def _score_nodes(tree: _TreeScores, part: int, parameters: _ScoreParameters) -> None:
    """Equations 11 and 12 (detection) and 14 (foreground): fill the unpublished node scores of `part`.

    Scores are not normalized per frame, so that an occluded part's best peak loses to the occlusion state.
    """
    beliefs, subtree, scores = tree.beliefs[part], tree.subtree[part], tree.node_scores[part, PINNED_FRAMES:]
    foreground, visibility = tree.foreground[part], tree.visibility[part]
    frame_count, slot_count, type_count = beliefs.shape
    for f in range(frame_count):
        best_subtree, best_score, best_visibility = -1e30, FORBIDDEN, 0.0
        for k in range(slot_count):
            for t in range(type_count):
                if beliefs[f, k, t] > EMPTY_SCORE / 2:
                    best_subtree = max(best_subtree, subtree[f, k, t])
        for k in range(slot_count):
            scores[f, k] = FORBIDDEN
            for t in range(type_count):
                if beliefs[f, k, t] > EMPTY_SCORE / 2:
                    descendants = max(subtree[f, k, t] - best_subtree, EMPTY_SCORE / 100)
                    detection_score = beliefs[f, k, t] + parameters.subtree_weight * descendants
                    scores[f, k] = max(scores[f, k], detection_score)
            foreground_score = math.log(2 * max(foreground[f, k], MIN_PROBABILITY))
            scores[f, k] += parameters.foreground_weight * foreground_score
            if scores[f, k] > best_score:
                best_score, best_visibility = scores[f, k], visibility[f, k]
        occlusion_score = math.log(max(1 - best_visibility, MIN_PROBABILITY))
        scores[f, slot_count] = parameters.visibility_weight * occlusion_score - parameters.occlusion_cost


@njit(cache=True, fastmath=True)
def _score_motion(
    xy: Array, node_variance: Array, used: Array, times: Array, parameters: _ScoreParameters
) -> Array:
    """Equation 13 with measured `times` and heavy tails: (F - 2, N, N, N), the last node being occlusion.

    `xy` (F, N, 2) is in body lengths from the torso, and `node_variance` (F, N) is its additional variance.
    A tracklet with one occlusion node has only one velocity, which is scored against `speed`.
    """
    noise, acceleration, speed = parameters.position_noise, parameters.acceleration, parameters.speed
    frame_count, node_count = used.shape
    occluded = node_count - 1
    scores = np.zeros((frame_count - 2, node_count, node_count, node_count), np.float32)
    for f in range(frame_count - 2):
        dt_ij, dt_jk = times[f + 1] - times[f], times[f + 2] - times[f + 1]
        ratio = dt_jk / dt_ij
        model_variance = (
            noise**2 * (1 + (1 + ratio) ** 2 + ratio**2) / 6
            + (acceleration * dt_jk * (dt_ij + dt_jk) / 2) ** 2
        )
        model_variance = min(model_variance, (noise * (1 + ratio)) ** 2 + (2 * speed * dt_jk) ** 2)
        for i in range(node_count):
            for j in range(node_count):
                if not (used[f, i] and used[f + 1, j]):
                    continue
                for k in range(node_count):
                    if not used[f + 2, k]:
                        continue
                    is_onset = (j == occluded) != (k == occluded) and f >= PINNED_FRAMES - 1
                    cost = parameters.onset_cost if is_onset else 0.0
                    if k != occluded and (i != occluded or j != occluded):
                        if i != occluded and j != occluded:
                            x = xy[f + 1, j, 0] + ratio * (xy[f + 1, j, 0] - xy[f, i, 0])
                            y = xy[f + 1, j, 1] + ratio * (xy[f + 1, j, 1] - xy[f, i, 1])
                            variance = model_variance + node_variance[f, i] + node_variance[f + 1, j]
                        else:
                            g, n = (f, i) if j == occluded else (f + 1, j)
                            x, y = xy[g, n, 0], xy[g, n, 1]
                            elapsed = times[f + 2] - times[g]
                            variance = noise**2 + (speed * elapsed) ** 2 + node_variance[g, n]
                        squared_error = (xy[f + 2, k, 0] - x) ** 2 + (xy[f + 2, k, 1] - y) ** 2
                        cost += parameters.motion_weight * math.log(np.float32(1 + squared_error / variance))
                    scores[f, i, j, k] = -cost
    return scores


@njit(cache=True)
def _locate_nodes(
    node_scores: Array, geometry: _WindowGeometry, first_part: int, speed: float
) -> tuple[Array, Array, Array]:
    """Pin the first frames of a group's (S, F, N) `node_scores` to the published history.

    Returns the `xy`, `node_variance` and `used` arguments of `_score_motion`.
    """
    size, _, torso, candidate_xy, history_xy, history_weight, gap_duration = geometry
    side_count, frame_count, node_count = node_scores.shape
    xy, variance = np.zeros((frame_count, node_count, 2)), np.zeros((frame_count, node_count))
    used = np.zeros((frame_count, node_count), np.bool_)
    for f in range(frame_count):
        index = f - PINNED_FRAMES  # into the window, or if negative, from the end of the history
        for side in range(side_count):
            if index < 0:
                node = side if history_weight[first_part + side, index] > 0 else node_count - 1
                node_scores[side, f, node] = 0
                variance[f, node] = (speed * gap_duration[first_part + side]) ** 2
            for node in range(node_count):
                used[f, node] |= node_scores[side, f, node] > FORBIDDEN / 2
        for node in range(side_count if index < 0 else node_count - 1):
            for axis in range(2):
                if index < 0:
                    position = history_xy[first_part + node, index, axis]
                else:
                    position = candidate_xy[first_part, index, node, axis]
                xy[f, node, axis] = (position - torso[f - frame_count, axis]) / size
    return xy, variance, used
