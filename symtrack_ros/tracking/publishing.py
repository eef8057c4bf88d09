"""Finalizes the oldest frames of a solved window into skeleton estimates and published history."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.tracking.confidence import load_confidence_model
from symtrack_ros.tracking.interpolation import Trajectories
from symtrack_ros.tracking.window import HISTORY_LENGTH, PublishedHistory, Window

CONFIDENCE_FEATURE_COUNT = 12
CONFIDENCE_DECAY_TIME = 4.0  # s: in a gap, confidence decays at least with this time constant


@dataclass(frozen=True)
class SkeletonEstimate:
    """One person's 14 joints in one frame."""

    id: int
    size: float  # px
    xy: Array  # (14, 2) px
    visible: Array  # (14,) bool
    confidence: Array  # (14,) 0 to 1
    depth: Array  # (14,) body lengths behind the hips
    confidence_features: Array  # (14, CONFIDENCE_FEATURE_COUNT) the input of the confidence model
    probability: float = math.nan  # as in `Person`


class _PartStates(NamedTuple):
    """The (P,) state of the parts in the frame that is being published, as in `PublishedHistory`."""

    detected: Array
    visibility: Array
    gap_duration: Array
    swap_evidence: Array


def generate_estimates(
    person_id: int, window: Window, trajectories: Trajectories, skeleton: Skeleton, settings: Settings
) -> Iterator[tuple[SkeletonEstimate, PublishedHistory]]:
    """For each frame of `window`, oldest first: its estimate, and the history once it is published."""
    history, knots, joints, parents = window.history, trajectories.knots, skeleton.joints, skeleton.parents
    for f, stamp in enumerate(window.stamps):
        knot = HISTORY_LENGTH + f
        times, detected = window.times - window.times[knot], knots.detected[:, f]
        elapsed = -times[knot - 1]
        gap_duration = (history.gap_duration + elapsed) * ~detected
        visibility = _smooth_visibility(
            trajectories.visibility,
            history.visibility,
            times[knot - 1 :],
            f,
            settings.tracker.visibility_time,
        )
        swap_evidence = _accumulate_swap_evidence(
            history.swap_evidence, trajectories.swap_gain[:, f], elapsed, settings.tracker.recovery, parents
        )
        states = _PartStates(detected, visibility, gap_duration, swap_evidence)
        features = _compute_features(trajectories.evidence, trajectories.swap_gain, f, states, parents)
        confidence = expit(load_confidence_model(settings.appearance)(features))
        max_gap_confidence = history.confidence * math.exp(-elapsed / CONFIDENCE_DECAY_TIME)
        confidence = np.where(detected, confidence, np.minimum(confidence, max_gap_confidence))
        visible = detected & (visibility >= settings.tracker.visible_above)
        estimate = SkeletonEstimate(
            person_id,
            window.size,
            trajectories.xy[:, knot].take(joints, axis=0),
            visible[joints],
            confidence[joints],
            trajectories.depth[:, f][joints],
            features.take(joints, axis=0),
        )
        unpinned, recent = swap_evidence < 0, slice(knot + 1 - HISTORY_LENGTH, knot + 1)
        weight = np.concatenate([history.weight[:, 1:], knots.weight[:, knot, None]], axis=1)
        weight[unpinned] = swap_evidence[unpinned] = 0
        history = PublishedHistory(
            stamp,
            times[recent],
            window.torso[recent],
            knots.xy[:, recent].copy(),
            weight,
            gap_duration,
            swap_evidence,
            confidence,
            visibility,
        )
        yield estimate, history


@njit(cache=True)
def _smooth_visibility(
    visibility: Array, previous: Array, times: Array, f: int, time_constant: float
) -> Array:
    """(P,) the (P, F) `visibility` in frame `f`, averaged with the `previous` published and later frames.

    `times` (s) start at the last published frame, and are 0 at `f`.
    """
    smoothed = np.empty(len(visibility))
    for part in range(len(visibility)):
        weighted_sum = total_weight = 0.0
        for step in range(len(times)):
            value = visibility[part, f + step - 1] if step else previous[part]
            weight = math.exp(-abs(times[step]) / time_constant) if value >= 0 else 0.0
            weighted_sum, total_weight = weighted_sum + weight * value, total_weight + weight
        smoothed[part] = weighted_sum / total_weight
    return smoothed


@njit(cache=True)
def _accumulate_swap_evidence(
    previous: Array, swap_gain: Array, elapsed: float, threshold: float, parents: Array
) -> Array:
    """(P,) the running sum, in log·s, of the evidence that left and right are swapped.

    One window's scores are too small to outweigh a wrong initial assignment. So above `threshold`, a pair
    and its descendants get -1, which unpins them from the published history.
    """
    evidence = np.empty(len(previous))
    for part in range(len(previous)):
        evidence[part] = max(previous[part] + elapsed * swap_gain[part], 0.0)
        if evidence[part] > threshold or (part and evidence[parents[part]] < 0):
            evidence[part] = -1
    return evidence


@njit(cache=True)
def _compute_features(
    evidence: Array, swap_gain: Array, f: int, states: _PartStates, parents: Array
) -> Array:
    """(P, CONFIDENCE_FEATURE_COUNT) the input of the confidence model in frame `f`."""
    features, mean_evidence = np.empty((len(parents), CONFIDENCE_FEATURE_COUNT), np.float32), 0.0
    next_frame = min(f + 1, evidence.shape[1] - 1)
    for part in range(len(parents)):
        mean_evidence += evidence[part, f] / len(parents)
    for part in range(len(parents)):
        row, parent = features[part], max(parents[part], 0)
        row[0], row[1], row[2] = 1, 2 * mean_evidence - 1, 2 * evidence[part, f] - 1
        row[3], row[4] = 2 * evidence[parent, f] - 1, 2 * evidence[part, next_frame] - 1
        row[5], row[6] = states.detected[part], 2 * states.visibility[part] - 1
        row[7], row[8] = math.log(1 + states.gap_duration[part] / 0.1), math.tanh(swap_gain[part, f] / 4)
        row[9] = math.tanh(3 * abs(states.swap_evidence[part]))
        row[10], row[11] = math.tanh(3 * abs(states.swap_evidence[parent])), evidence[part, f] == 0
    return features
