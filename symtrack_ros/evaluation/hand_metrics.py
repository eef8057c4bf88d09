"""The metrics of hands: detection, the palm's pose, the shape and the pointing ray."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, compute_ratio, tally_finite
from symtrack_ros.evaluation.matching import find_frame_indices
from symtrack_ros.evaluation.metrics import Metrics
from symtrack_ros.evaluation.upper_body_metrics import tally_ellipsoids
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.io.labels.hands import HandLabel
from symtrack_ros.results import Hand, Hands
from symtrack_ros.results.hands import HAND_BONES, INDEX_TIP, PALM_POINTS
from symtrack_ros.skeleton import JointState

MIN_VISIBLE_POINTS = 8
FOUND_DISTANCE, FALSE_DISTANCE = 0.04, 0.08  # m at the label's depth
LONGEST_BONE = 0.09  # m, which gives the scale of a label without 3D
_SCALES = {
    "found": 100,
    "false": 100,
    "with_3d": 100,
    "palm_error_cm": 100,
    "point_error_cm": 100,
    "fingertip_error_cm": 100,
    "pinch_error_cm": 100,
    "inside_95": 100,
    "normal_error_deg": 1,
    "shape_right": 100,
    "hidden_right": 100,
    "pointing_found": 100,
    "pointing_error_deg": 1,
    "pointing_std_deg": 1,
}


def count_hand_metrics(labels: Labels, results: Sequence[Hands], stamps: Array) -> Counts:
    """`results` and the (F,) `stamps` are by input frame. Images without hand labels are skipped."""
    frames, by_frame = find_frame_indices(labels, stamps), defaultdict(list)
    for label in labels.hands:
        by_frame[int(frames[label.image_index])].append(label)
    samples: dict[str, list[float]] = defaultdict(list)
    for frame, frame_labels in by_frame.items():
        hands = results[frame].hands
        samples["false"] += [not any(_is_near(hand, label) for label in frame_labels) for hand in hands]
        for label in filter(is_scored, frame_labels):
            for name, value in _score_hand(find_hand(label, hands), label).items():
                samples[name].append(value)
    return Counts({name: tally_finite(np.array(values, float)) for name, values in samples.items()})


def compute_hand_metrics(counts: Counts) -> Metrics:
    """Rates are in percent."""
    ratios = {name: compute_ratio(counts[name], scale) for name, scale in _SCALES.items()}
    return {"labelled_hands": int(np.broadcast_to(counts["found"], 2)[1]), **ratios}


def is_scored(label: HandLabel) -> bool:
    return bool(label.flags.all() and np.count_nonzero(label.flags == 2) >= MIN_VISIBLE_POINTS)


def find_hand(label: HandLabel, hands: Sequence[Hand]) -> Hand | None:
    """Return the nearest visible hand of the label's side, unless it is FOUND_DISTANCE away."""
    eligible = [hand for hand in hands if hand.side == label.side and hand.state == JointState.VISIBLE]
    nearest = min(eligible, key=lambda hand: _measure_distance(hand, label), default=None)
    return nearest if nearest and _measure_distance(nearest, label) < FOUND_DISTANCE else None


def _measure_distance(hand: Hand, label: HandLabel) -> float:
    """Return the mean pixel error over the labeled points, in m at the label's depth; infinite for none."""
    is_labeled = label.flags > 0
    if np.count_nonzero(is_labeled) < 2:
        return math.inf
    xy, xyz = label.xy[is_labeled], label.xyz[is_labeled]
    if np.isfinite(xyz).all():
        meters_per_pixel = (
            xyz[:, 2].mean() * (xyz[:, :2] / xyz[:, 2:]).std(axis=0).sum() / xy.std(axis=0).sum()
        )
    else:
        first, second = label.xy[np.transpose(HAND_BONES)]
        meters_per_pixel = LONGEST_BONE / np.nan_to_num(np.linalg.norm(first - second, axis=1)).max(initial=1)
    return float(np.linalg.norm(hand.xy[is_labeled] - xy, axis=1).mean() * meters_per_pixel)


def _is_near(hand: Hand, label: HandLabel) -> bool:
    """A hand outside the image has no pixels to compare, so its palm's position counts too."""
    distance_3d = math.dist(hand.palm_position, label.xyz[PALM_POINTS].mean(axis=0))
    return hand.side == label.side and (
        _measure_distance(hand, label) < FALSE_DISTANCE or distance_3d < FALSE_DISTANCE
    )


def _measure_angle(first: Array, second: Array) -> float:
    """Return degrees; NaN if either vector is."""
    return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), first @ second))


def _score_hand(hand: Hand | None, label: HandLabel) -> dict[str, float]:
    scores: dict[str, float] = {"found": hand is not None}
    if label.shape is not None:
        scores["shape_right"] = hand is not None and hand.shape == label.shape
    if np.isfinite(label.pointing_at).all():
        scores["pointing_found"] = hand is not None and bool(np.isfinite(hand.pointing_direction).all())
    if not hand:
        return scores
    errors = np.linalg.norm(hand.xyz - label.xyz, axis=1)
    residual = hand.palm_position - label.xyz[PALM_POINTS].mean(axis=0)
    is_inside, is_valid = tally_ellipsoids(residual, hand.palm_covariance[:3, :3])
    if is_valid:
        scores["inside_95"] = is_inside
    pointing_error = _measure_angle(hand.pointing_direction, label.pointing_at - hand.xyz[INDEX_TIP])
    return scores | {
        "with_3d": bool(np.isfinite(hand.xyz).all()),
        "palm_error_cm": float(np.linalg.norm(residual)),
        "point_error_cm": errors.mean(),
        "fingertip_error_cm": errors[4::4].mean(),
        "pinch_error_cm": abs(hand.pinch_distance - math.dist(label.xyz[4], label.xyz[INDEX_TIP])),
        "normal_error_deg": _measure_angle(hand.palm_normal, label.palm_normal),
        "hidden_right": (hand.hidden == (label.flags == 1)).mean(),
        "pointing_error_deg": pointing_error,
        "pointing_std_deg": math.degrees(hand.pointing_std) + 0 * pointing_error,
    }
