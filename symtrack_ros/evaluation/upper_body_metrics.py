"""The metrics of upper bodies: 2D and 3D errors, and the consistency of the covariances."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.claim_metrics import count_claim_metrics
from symtrack_ros.evaluation.counts import Counts, count_confusion, tally_finite, tally_masked
from symtrack_ros.evaluation.matching import Match, compute_distance
from symtrack_ros.evaluation.pose_metrics import MIN_VISIBLE_FRACTION, count_pose_metrics
from symtrack_ros.frames import NANOSECONDS

UPPER_BODY_JOINTS = np.array([0, 2, 3, 4, 5, 6, 7])  # head, shoulders, elbows, wrists
WRISTS = slice(5, 7)  # within UPPER_BODY_JOINTS
MIN_VISIBLE_JOINTS = 3  # for a frame to be scored
CHI_SQUARE_95 = 7.8147  # with three degrees of freedom
MAX_ERROR_MM = 10_000  # the last bin of the histogram that gives the median error


def count_upper_body_metrics(match: Match) -> Counts:
    """Includes the 2D pose metrics of `match.joints`."""
    labels, poses = match.labels, match.poses
    is_labeled = np.isfinite(match.label_xy[:, UPPER_BODY_JOINTS, 0])
    is_occluded = (
        labels.visible_fraction[match.label_row][:, UPPER_BODY_JOINTS] < MIN_VISIBLE_FRACTION
    )  # False if NaN
    is_in_view = (is_labeled & ~is_occluded).sum(axis=1) >= MIN_VISIBLE_JOINTS
    is_scored = is_in_view & match.found
    label_xyz = labels.xyz[match.label_row][:, UPPER_BODY_JOINTS]
    reported_xyz = poses.xyz[match.row][:, UPPER_BODY_JOINTS]
    residual = (reported_xyz - label_xyz)[is_scored]
    error_2d = compute_distance(match.reported_xy, match.label_xy)[is_scored][:, UPPER_BODY_JOINTS]
    error_3d = np.linalg.norm(residual, axis=-1)
    error_mm = np.minimum(error_3d[np.isfinite(error_3d)] * 1000, MAX_ERROR_MM).round().astype(int)
    counts = count_pose_metrics(match) + count_claim_metrics(match)
    return counts + Counts(
        error_2d=tally_finite(error_2d),
        error_3d=tally_finite(error_3d, axis=0),
        error_3d_histogram=np.bincount(error_mm, minlength=1),
        coverage=tally_masked(
            is_scored & np.isfinite(reported_xyz).all(axis=(1, 2)),
            is_in_view & np.isfinite(label_xyz).any(axis=(1, 2)),
        ),
        velocity_error=_tally_velocity_error(match, is_scored),
        **_count_head_occlusion(match),
        **_tally_consistency(residual, poses.covariance[match.row[is_scored]][:, UPPER_BODY_JOINTS]),
    )


def _count_head_occlusion(match: Match) -> Counts:
    """Return the confusion counts for occlusion by any forearm, and by each forearm."""
    label_flags = match.labels.head_occluded[match.label_row]
    actual, is_labeled = label_flags == 1, np.isfinite(label_flags)
    predicted = match.poses.head_occluders[match.row] & match.found[:, None]
    return Counts(
        head_occlusion=count_confusion(predicted.any(axis=1), actual.any(axis=1), is_labeled[:, 0]),
        head_occluder=count_confusion(predicted, actual, is_labeled),
    )


def tally_ellipsoids(residual: Array, covariance: Array) -> Array:
    """Tally the (..., 3) m `residual` inside the 95% ellipsoid of its (..., 3, 3) m² `covariance`."""
    is_valid = np.isfinite(residual.sum(axis=-1) + covariance.sum(axis=(-2, -1)))
    variances, axes = np.linalg.eigh(np.where(is_valid[..., None, None], covariance, np.eye(3)))
    principal_residual = np.einsum("...ik,...i->...k", axes, residual)
    return tally_masked(
        (principal_residual**2 / np.maximum(variances, 1e-12)).sum(axis=-1) <= CHI_SQUARE_95, is_valid
    )


def _tally_consistency(residual: Array, covariance: Array) -> Counts:
    """`residual` is (n, 7, 3) m, and `covariance` (n, 7, 3, 3) m²."""
    errors, wrist_covariance = np.linalg.norm(residual[:, WRISTS], axis=2), covariance[:, WRISTS]
    is_overconfident = (errors > 0.10) & (
        np.linalg.eigvalsh(np.nan_to_num(wrist_covariance))[..., -1] < 0.03**2
    )
    return Counts(
        inside_95=tally_ellipsoids(residual, covariance),
        confidently_wrong=tally_masked(
            is_overconfident, np.isfinite(errors + wrist_covariance.sum(axis=(2, 3)))
        ),
    )


def _tally_velocity_error(match: Match, is_scored: Array) -> Array:
    """The reference is the labels' central difference in the world frame, along the camera's axes."""
    image_poses = [np.eye(4) if image.pose is None else image.pose for image in match.labels.images]
    camera_to_world = np.reshape(image_poses, (-1, 4, 4))[match.labels.image_index[match.label_row]]
    rotation, translation = camera_to_world[:, :3, :3], camera_to_world[:, None, :3, 3]
    world_xyz = match.labels.xyz[match.label_row] @ rotation.transpose(0, 2, 1) + translation
    stamps = match.poses.stamps[match.frame]
    rows = 1 + np.flatnonzero(match.is_consecutive_triple & is_scored[1:-1] & (stamps[2:] > stamps[:-2]))
    seconds = (stamps[rows + 1] - stamps[rows - 1]) / NANOSECONDS
    label_velocity = (world_xyz[rows + 1] - world_xyz[rows - 1]) / seconds[:, None, None] @ rotation[rows]
    error = compute_distance(match.poses.velocity[match.row[rows]], label_velocity)
    return tally_finite(error[:, UPPER_BODY_JOINTS])
