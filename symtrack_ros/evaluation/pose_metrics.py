"""The 2D metrics. Lengths are in label sizes: the longer side of the label's box."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, count_confusion, tally_finite, tally_masked
from symtrack_ros.evaluation.matching import LIMBS, Match, compute_distance
from symtrack_ros.skeleton import BODY14, JointState

PCK_THRESHOLDS = (0.05, 0.1, 0.2)
LEFT_PAIR_JOINTS = np.array([4, 6, 10, 12])  # elbow, wrist, knee and ankle; the right twin is index + 1
# A joint whose visible fraction lies between these two counts as neither occluded nor visible.
MAX_OCCLUDED_FRACTION = 0.2
MIN_VISIBLE_FRACTION = 0.6
CONFIDENCE_BIN_COUNT = 10
# The end points of each part, per side. Points 14 and 15 are the midpoints of the shoulders and of the hips.
PARTS = {
    "head": [(0, 1)],
    "torso": [(14, 15)],
    "upper_leg": [(8, 10), (9, 11)],
    "lower_leg": [(10, 12), (11, 13)],
    "upper_arm": [(2, 4), (3, 5)],
    "forearm": [(4, 6), (5, 7)],
}


def count_pose_metrics(match: Match) -> Counts:
    counts = Counts(
        found=tally_masked(match.found, True),
        found_histogram=_build_found_histogram(match),
        double_counts=find_double_counts(match).sum(),
        swaps=_find_swaps(match).sum(),
        id_switches=_find_changes(match, match.poses.id[match.row], match.found).sum(),
        extra_person=_tally_extra_people(match),
        jitter=_tally_jitter(match),
        occlusion=_count_occlusion_confusion(match),
        reliability=_bin_by_confidence(match),
        **_tally_parts(match),
    )
    for threshold in PCK_THRESHOLDS:
        is_hit = match.error <= threshold
        counts[f"pck@{threshold}"] = tally_masked(is_hit, match.scored, axis=0)
        counts[f"found_pck@{threshold}"] = tally_masked(is_hit, match.scored & match.found[:, None])
    return counts


def find_double_counts(match: Match) -> Array:
    """Return (N, pairs) whether both joints of a pair are reported on one of two distant labels."""
    left = _select_left_joints(match)
    label_gap, reported_gap = (
        compute_distance(xy[:, left], xy[:, left + 1]) for xy in (match.label_xy, match.reported_xy)
    )
    is_collapsed = (label_gap > 0.15 * match.label_size) & (reported_gap < 0.05 * match.label_size)
    is_on_label = np.minimum(match.error, match.crossed_error[:, BODY14.twins]) <= 0.1
    return match.found[:, None] & is_collapsed & is_on_label[:, left] & is_on_label[:, left + 1]


def _select_left_joints(match: Match) -> Array:
    return LEFT_PAIR_JOINTS[np.isin(LEFT_PAIR_JOINTS, match.joints)]


def _find_swaps(match: Match) -> Array:
    """Return (N, pairs) whether a pair's better assignment of sides changed since it was last unambiguous."""
    left = _select_left_joints(match)
    direct, crossed = (error[:, left] + error[:, left + 1] for error in (match.error, match.crossed_error))
    is_unambiguous = (
        match.found[:, None] & (abs(direct - crossed) > 0.1) & (np.minimum(direct, crossed) < 0.2)
    )
    pairs = zip((crossed < direct).T, is_unambiguous.T, strict=True)
    return np.stack([_find_changes(match, is_crossed, mask) for is_crossed, mask in pairs], axis=1)


def _find_changes(match: Match, values: Array, mask: Array) -> Array:
    """Return (N,) whether `values` differs from the same track's previous row within `mask`."""
    rows, has_changed = np.flatnonzero(mask), np.zeros(len(values), bool)
    has_changed[rows[1:]] = (values[rows[1:]] != values[rows[:-1]]) & (np.diff(match.label_track[rows]) == 0)
    return has_changed


def _build_found_histogram(match: Match) -> Array:
    """Count the labelled tracks by the percentage of their frames in which they are found, rounded down."""
    frame_counts = np.bincount(match.label_track)
    found_counts = np.bincount(match.label_track, match.found).astype(int)
    return np.bincount(100 * found_counts[frame_counts > 0] // frame_counts[frame_counts > 0], minlength=1)


def _tally_extra_people(match: Match) -> Array:
    """Tally the fully labelled frames that have more reported than labelled people."""
    reported_counts = np.bincount(match.poses.frame, minlength=len(match.poses.stamps))[match.image_frames]
    label_counts = np.bincount(match.labels.image_index, minlength=len(match.image_frames))
    return tally_masked(reported_counts > label_counts, match.labels.everyone_labeled)


def _tally_jitter(match: Match) -> Array:
    """Tally the norm of the second difference of the error vector."""
    second_difference = np.diff(match.reported_xy - match.label_xy, 2, axis=0)
    jitter = np.linalg.norm(second_difference, axis=-1) / match.label_size[1:-1]
    return tally_finite(jitter[match.is_consecutive_triple][:, match.joints])


def _count_occlusion_confusion(match: Match) -> Array:
    """A joint is flagged if its state is not VISIBLE, or if its person is not found."""
    is_flagged = (match.poses.state[match.row] != JointState.VISIBLE) | ~match.found[:, None]
    visible_fraction = match.labels.visible_fraction[match.label_row]
    is_occluded, is_visible = (
        visible_fraction <= MAX_OCCLUDED_FRACTION,
        visible_fraction >= MIN_VISIBLE_FRACTION,
    )
    return count_confusion(is_flagged, is_occluded, match.scored & (is_occluded | is_visible))


def _bin_by_confidence(match: Match) -> Array:
    """Return (3, CONFIDENCE_BIN_COUNT) over found people: joint count, summed confidence, hits within 0.1."""
    confidence = match.poses.confidence[match.row]
    mask = match.scored & match.found[:, None] & np.isfinite(confidence)
    bins = np.clip(confidence[mask] * CONFIDENCE_BIN_COUNT, 0, CONFIDENCE_BIN_COUNT - 1).astype(int)
    row_weights = None, confidence[mask], match.error[mask] <= 0.1
    return np.array([np.bincount(bins, weights, CONFIDENCE_BIN_COUNT) for weights in row_weights])


def _tally_parts(match: Match) -> Counts:
    """Tally PCP and KLE of each of PARTS, with sides as labelled and for the better assignment of sides."""
    label_xy, reported_xy = (
        np.hstack([xy, (xy[:, [2, 8]] + xy[:, [3, 9]]) / 2]) for xy in (match.label_xy, match.reported_xy)
    )
    head_size = compute_distance(label_xy[:, 0], label_xy[:, 1])
    head_size = np.where(match.found & (head_size > 0), head_size, np.nan)[:, None]
    counts = Counts()
    for part in PARTS if len(match.joints) >= len(LIMBS) else ("upper_arm", "forearm"):
        ends = np.array(PARTS[part])
        length = compute_distance(label_xy[:, ends[:, 0]], label_xy[:, ends[:, 1]])  # (N, sides)
        # (2, N, sides, 2): as labelled, then with the sides crossed
        errors = np.array(
            [compute_distance(reported_xy[:, i], label_xy[:, ends]) for i in (ends, ends[::-1])]
        )
        pcp, crossed_pcp = errors.max(axis=3) <= length / 2
        kle, crossed_kle = errors.mean(axis=3) / head_size
        best_pcp = np.where((crossed_pcp.sum(axis=1) > pcp.sum(axis=1))[:, None], crossed_pcp, pcp)
        best_kle = np.where((np.nansum(crossed_kle - kle, axis=1) < 0)[:, None], crossed_kle, kle)
        counts[f"pcp/{part}"] = tally_masked(pcp, np.isfinite(length))
        counts[f"pcp_best/{part}"] = tally_masked(best_pcp, length >= 0)
        counts[f"kle/{part}"] = tally_finite(kle)
        counts[f"kle_best/{part}"] = tally_finite(best_kle)
    return counts
