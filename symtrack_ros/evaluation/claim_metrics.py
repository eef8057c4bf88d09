"""Scores what upper bodies claim as measured. Every reported person counts, matched to a label or not."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, tally_masked
from symtrack_ros.evaluation.matching import ARMS, Match, compute_distance
from symtrack_ros.evaluation.pose_metrics import MIN_VISIBLE_FRACTION
from symtrack_ros.results import DepthSource
from symtrack_ros.skeleton import JointState

WRISTS = ARMS[-2:]
MAX_CLAIM_ERROR = 0.10  # m
MAX_CLAIM_STDS = 3.0  # of the largest standard deviation
MAX_WRIST_ERROR = 0.05  # m


def count_claim_metrics(match: Match) -> Counts:
    labels, poses = match.labels, match.poses
    label_frames = match.image_frames[labels.image_index]
    label_rows, pose_rows = _pair_rows(label_frames, poses.frame)
    errors = compute_distance(labels.unmasked_xyz[label_rows], poses.xyz[pose_rows])
    label_errors, pose_errors = np.full(labels.xy.shape[:2], np.inf), np.full(poses.xy.shape[:2], np.inf)
    np.fmin.at(label_errors, label_rows, errors)
    np.fmin.at(pose_errors, pose_rows, errors)

    is_visible = (labels.visible_fraction >= MIN_VISIBLE_FRACTION) & np.isfinite(labels.xyz[..., 0])
    is_claim = (poses.state == JointState.VISIBLE) & (poses.depth_source == DepthSource.MEASURED)
    is_claim &= np.isin(np.append(poses.frame, -1), match.image_frames)[:, None]
    is_claim &= labels.everyone_labeled and np.isfinite(labels.xyz).any()
    max_stds = np.sqrt(np.linalg.eigvalsh(np.nan_to_num(poses.covariance[:, ARMS]))[..., -1].clip(0))
    is_false = pose_errors[:, ARMS] > np.maximum(MAX_CLAIM_ERROR, MAX_CLAIM_STDS * max_stds)
    has_3d = np.isfinite(poses.xyz).any()
    return Counts(
        false_claims=tally_masked(is_false, is_claim[:, ARMS]),
        wrists_within_5_cm=tally_masked(
            label_errors[:, WRISTS] <= MAX_WRIST_ERROR, is_visible[:, WRISTS] & has_3d
        ),
    )


def _pair_rows(label_frames: Array, pose_frames: Array) -> tuple[Array, Array]:
    """Return the label row and the pose row of every pair in one frame. `pose_frames` is ascending."""
    start, stop = np.searchsorted(pose_frames, [label_frames, label_frames + 1])
    label_rows, offsets = np.nonzero(np.arange((stop - start).max(initial=0)) < (stop - start)[:, None])
    return label_rows, start[label_rows] + offsets
