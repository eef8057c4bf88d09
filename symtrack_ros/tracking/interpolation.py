"""Occlusion interpolation (section 3.3): a spline through each part's track and across its gaps."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.tracker import TrackerSettings
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.symmetric_parts.lattice import PINNED_FRAMES
from symtrack_ros.tracking.algorithm import PartTracks
from symtrack_ros.tracking.spline import fit_smoothing_spline
from symtrack_ros.tracking.window import HISTORY_LENGTH, CandidateStack, Window

MIN_WEIGHT = 1e-6  # of a knot: the spline divides by it
REFERENCE_INTERVAL = 1 / 30  # s: the frame interval at which `smoothing_time` is the spline's bandwidth
MAX_SWAP_GAIN = 10.0  # limits one frame's evidence for or against a left-right swap


class SplineKnots(NamedTuple):
    xy: Array  # (P, H + F, 2) px: the tracked candidates, or in a gap the spline
    weight: Array  # (P, H + F)
    detected: Array  # (P, F) whether the part is on a candidate and not in the occlusion state


class Trajectories(NamedTuple):
    """P parts over the F frames of a window. In a gap, the scores are those of the best candidate."""

    xy: Array  # (P, H + F, 2) px, history first
    knots: SplineKnots
    evidence: Array  # (P, F) 0 to 1
    visibility: Array  # (P, F) 0 to 1
    depth: Array  # (P, F) body lengths behind the hips
    swap_gain: Array  # (P, F) the increase in score if the part and its twin exchanged nodes


class _SplineParameters(NamedTuple):
    penalty: float  # s³, on the curvature
    guess_time: float  # s
    guess_reach: float  # px


def interpolate_tracks(
    window: Window, tracks: PartTracks, skeleton: Skeleton, settings: TrackerSettings
) -> Trajectories:
    xy, weight, attributes = _gather_tracked_candidates(
        tracks.slots, tracks.node_scores, window.candidates, skeleton.twins, settings.guess_weight
    )
    xy[:, :HISTORY_LENGTH], weight[:, :HISTORY_LENGTH] = window.history.xy, window.history.weight
    knots = SplineKnots(xy, weight, detected=tracks.slots < window.candidates.xy.shape[2])
    penalty = settings.smoothing_time**4 / REFERENCE_INTERVAL
    parameters = _SplineParameters(penalty, settings.guess_time, settings.guess_reach * window.size)
    fitted = _fit_splines(window.times, knots, window.torso, skeleton.parents, parameters)
    return Trajectories(fitted, knots, *attributes)


@njit(cache=True)
def _gather_tracked_candidates(
    slots: Array, node_scores: Array, candidates: CandidateStack, twins: Array, guess_weight: float
) -> tuple[Array, Array, Array]:
    """The knots' `xy` and `weight`, with the history left unset, and the last four fields of `Trajectories`.

    In a gap the knot is the best-scoring candidate (the guess), with `guess_weight`.
    """
    part_count, frame_count, slot_count, type_count = candidates.appearance.shape
    xy = np.empty((part_count, HISTORY_LENGTH + frame_count, 2))
    weight = np.empty((part_count, HISTORY_LENGTH + frame_count))
    attributes = np.empty((4, part_count, frame_count))
    evidence, visibility, depth, swap_gain = attributes[0], attributes[1], attributes[2], attributes[3]
    for part in range(part_count):
        for f in range(frame_count):
            node, scores = slots[part, f], node_scores[part, PINNED_FRAMES + f]
            twin_node, twin_scores = slots[twins[part], f], node_scores[twins[part], PINNED_FRAMES + f]
            slot, appearance = node % slot_count, -1e30
            for k in range(slot_count if node == slot_count else 0):
                slot = k if scores[k] > scores[slot] else slot
            for t in range(type_count):
                appearance = max(appearance, candidates.appearance[part, f, slot, t])
            evidence[part, f], knot = math.exp(min(appearance, 0.0)), HISTORY_LENGTH + f
            for axis in range(2):
                xy[part, knot, axis] = candidates.xy[part, f, slot, axis]
            weight[part, knot] = max(evidence[part, f] ** 2 if node < slot_count else 0.0, guess_weight)
            gain = scores[twin_node] - scores[node] + twin_scores[node] - twin_scores[twin_node]
            swap_gain[part, f] = min(max(gain, -MAX_SWAP_GAIN), MAX_SWAP_GAIN)
            visibility[part, f] = candidates.visibility[part, f, slot]
            depth[part, f] = candidates.depth[part, f, slot]
    return xy, weight, attributes


@njit(cache=True)
def _fit_splines(
    times: Array, knots: SplineKnots, torso: Array, parents: Array, parameters: _SplineParameters
) -> Array:
    """(P, H + F, 2) px, from splines of each part's offset from its parent, so that gaps follow the parent.

    A gap that is open at the end of the window has no end point: the part keeps its last offset, and
    converges to the guess with the time constant `guess_time`. The weight of a guess falls with its distance
    from that offset, on the scale of `guess_reach`, since a distant guess is often the twin.
    Knots in gaps are overwritten with the result.
    """
    xy, weight, detected = knots
    knot_count = len(times)
    fitted, offsets, fit_weight = np.empty(xy.shape), np.empty((knot_count, 2)), np.empty(knot_count)
    for part in range(len(parents)):
        origin = fitted[parents[part]] if part else torso
        open_gap_start = knot_count
        while open_gap_start > HISTORY_LENGTH and not detected[part, open_gap_start - HISTORY_LENGTH - 1]:
            open_gap_start -= 1
        for f in range(knot_count - 1, -1, -1):
            fit_weight[f] = max(weight[part, f], MIN_WEIGHT)
            for axis in range(2):
                offsets[f, axis] = (
                    xy[part, f, axis] - origin[f, axis] if weight[part, f] else offsets[f + 1, axis]
                )
        held_x, held_y = offsets[HISTORY_LENGTH - 1, 0], offsets[HISTORY_LENGTH - 1, 1]
        for f in range(HISTORY_LENGTH, knot_count):
            dx, dy, gain = offsets[f, 0] - held_x, offsets[f, 1] - held_y, 1.0
            if not detected[part, f - HISTORY_LENGTH] and weight[part, f - 1]:
                proximity = math.exp(-(dx * dx + dy * dy) / parameters.guess_reach**2)
                gain = -math.expm1(proximity * (times[f - 1] - times[f]) / parameters.guess_time)
                if f < open_gap_start:
                    fit_weight[f] = max(proximity * fit_weight[f], MIN_WEIGHT)
                else:
                    fit_weight[f] = max(fit_weight[f], fit_weight[open_gap_start - 1])
            held_x, held_y = held_x + gain * dx, held_y + gain * dy
            if f >= open_gap_start:
                offsets[f, 0], offsets[f, 1] = held_x, held_y
        spline = fit_smoothing_spline(times, offsets, fit_weight, parameters.penalty)
        for f in range(knot_count):
            for axis in range(2):
                fitted[part, f, axis] = spline[f, axis] + origin[f, axis]
                if f >= HISTORY_LENGTH and not detected[part, f - HISTORY_LENGTH]:
                    xy[part, f, axis] = fitted[part, f, axis]
    return fitted
