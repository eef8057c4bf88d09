"""The metrics that need no labels."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, compute_quantile, compute_ratio, tally_finite, tally_masked
from symtrack_ros.evaluation.gaps import compute_frame_times, find_gaps
from symtrack_ros.evaluation.matching import LIMBS, compute_distance
from symtrack_ros.evaluation.metrics import Metrics
from symtrack_ros.evaluation.pose_table import PoseTable, SystemOutput
from symtrack_ros.results import Status
from symtrack_ros.skeleton import BODY14, JOINTS, JointState

BONE_JOINTS = np.array([4, 5, 6, 7, 10, 11, 12, 13])  # the distal joint of each arm and leg bone
MAX_LATENCY_MS = 10_000  # a larger or negative latency comes from two different clocks, and is ignored


def count_unlabeled_metrics(output: SystemOutput) -> Counts:
    skeletons, xyz = output.skeletons, output.upper_bodies.xyz
    frame_count, state = len(skeletons.stamps), skeletons.state[:-1]
    latencies_ms = np.rint(output.latencies / 1e6).astype(int)
    return Counts(
        frames=frame_count,
        dropped=output.dropped_count,
        people=len(np.unique(skeletons.id[:-1])),
        coverage=np.array([len(np.unique(skeletons.frame)), frame_count]),
        coverage_3d=tally_masked(np.isfinite(xyz[:-1, :8].sum(axis=(1, 2))), np.isfinite(xyz).any()),
        occluded=tally_masked(state == JointState.OCCLUDED, state != JointState.UNKNOWN, axis=0),
        vanishings=_count_vanishings(skeletons),
        full_occlusions=_measure_full_occlusions(skeletons).round(4).tolist(),
        bone_change=_tally_bone_change(skeletons),
        bone_deviation=_tally_bone_deviation(output.upper_bodies),
        latency=np.bincount(latencies_ms[(latencies_ms >= 0) & (latencies_ms < MAX_LATENCY_MS)], minlength=1),
    )


def compute_unlabeled_metrics(counts: Counts) -> Metrics:
    occluded = counts["occluded"]
    return {
        "frames": counts["frames"],
        "dropped_frames": counts["dropped"],
        "people": counts["people"],
        "coverage": compute_ratio(counts["coverage"], 100),
        "coverage_3d": compute_ratio(counts["coverage_3d"], 100),
        "time_occluded": compute_ratio(occluded[:, LIMBS], 100),
        "time_occluded_per_joint": {
            joint: compute_ratio(tally, 100) for joint, tally in zip(JOINTS, occluded.T, strict=True)
        },
        "vanishings": counts["vanishings"],
        "full_occlusions": len(counts["full_occlusions"]),
        "longest_full_occlusion_s": max(counts["full_occlusions"], default=None),
        "bone_length_change": compute_ratio(counts["bone_change"], 100),
        "bone_length_spread_3d": compute_ratio(counts["bone_deviation"], 100),
        "latency_ms": compute_quantile(counts["latency"], 0.5),
        "latency_p95_ms": compute_quantile(counts["latency"], 0.95),
    }


def _find_observed_frames(poses: PoseTable) -> Array:
    """Return (F,) False for a dropped frame or an unusable image. LOST with an empty list also sets BLIND."""
    return poses.status & (Status.BLIND | Status.LOST).value != Status.BLIND.value


def _count_vanishings(poses: PoseTable) -> int:
    """Count the observed frames in which the status LOST begins."""
    is_lost = np.sign(poses.status[_find_observed_frames(poses)] & Status.LOST.value)
    return int((np.diff(is_lost, prepend=0) > 0).sum())


def _measure_full_occlusions(poses: PoseTable) -> Array:
    """Return the durations (s) for which an id stays listed without a visible joint, and then has one."""
    is_observed = _find_observed_frames(poses)
    rows = np.argsort(poses.id[:-1], kind="stable")
    rows = rows[is_observed[poses.frame[rows]]]
    frames, continues = poses.frame[rows], np.zeros(len(rows), bool)
    continues[1:] = (np.diff(poses.id[rows]) == 0) & (np.diff(np.cumsum(is_observed)[frames]) == 1)
    is_visible = (poses.state[rows] == JointState.VISIBLE).any(axis=1)
    gaps = find_gaps(continues, is_visible, compute_frame_times(poses.stamps)[frames])
    return gaps.durations[gaps.is_recovered]


def _compute_bone_lengths(points: Array) -> Array:
    """Return (M, 8) from the (M + 1, 14, 2 or 3) points of a PoseTable."""
    return compute_distance(points[:-1, BONE_JOINTS], points[:-1, BODY14.parents[BONE_JOINTS]])


def _tally_bone_change(poses: PoseTable) -> Array:
    """Tally the change in 2D bone length between consecutive frames, over the person's mean bone length.

    The deviation over the whole clip would measure foreshortening instead.
    """
    order = np.argsort(poses.id[:-1], kind="stable")
    lengths = _compute_bone_lengths(poses.xy)[order]
    is_consecutive = (np.diff(poses.id[order]) == 0) & (np.diff(poses.frame[order]) == 1)
    total_length, bone_count = tally_finite(lengths, axis=1)
    mean_length = np.where(total_length > 0, total_length, np.nan) / bone_count
    return tally_finite((abs(np.diff(lengths, axis=0)) / mean_length[1:, None])[is_consecutive])


def _tally_bone_deviation(poses: PoseTable) -> Array:
    """Tally the absolute deviation of a bone's 3D length from its mean for that person, over that mean."""
    lengths = _compute_bone_lengths(poses.xyz)
    person_index, is_valid = np.unique(poses.id[:-1], return_inverse=True)[1], lengths > 0
    bone_index = (person_index[:, None] * len(BONE_JOINTS) + np.arange(len(BONE_JOINTS)))[is_valid]
    means = np.bincount(bone_index, lengths[is_valid])[bone_index] / np.bincount(bone_index)[bone_index]
    return tally_finite(abs(lengths[is_valid] / means - 1))
