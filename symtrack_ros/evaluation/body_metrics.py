"""The 3D metrics of whole bodies: errors, covariances, capsules and the clearance."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import Counts, compute_ratio, tally_finite, tally_masked
from symtrack_ros.evaluation.matching import LIMBS, Match
from symtrack_ros.evaluation.metrics import Metrics, compute_joint_ratios
from symtrack_ros.evaluation.pose_metrics import MIN_VISIBLE_FRACTION
from symtrack_ros.evaluation.upper_body_metrics import tally_ellipsoids
from symtrack_ros.skeleton import JOINTS

MIN_VISIBLE_JOINTS = 4  # for a frame to be scored
CLEARANCE_TOLERANCE = 0.02  # m


def select_scored_rows(match: Match) -> Match:
    """Return the rows with enough visible limb joints that have 3D labels."""
    labels = match.labels
    is_hidden = labels.visible_fraction[match.label_row][:, LIMBS] < MIN_VISIBLE_FRACTION  # False if NaN
    is_visible = np.isfinite(labels.xyz[match.label_row][:, LIMBS, 0]) & ~is_hidden
    return match.select_rows(is_visible.sum(axis=1) >= MIN_VISIBLE_JOINTS)


def compute_residuals(match: Match) -> Array:
    """Return (N, 12, 3) m from the labelled limb joints to the reported ones; NaN unless `found`."""
    residuals = (match.poses.xyz[match.row] - match.labels.xyz[match.label_row])[:, LIMBS]
    return np.where(match.found[:, None, None], residuals, np.nan)


def count_body_metrics(match: Match) -> Counts:
    """`match` is on the limbs."""
    match = select_scored_rows(match)
    residuals, is_labeled = (
        compute_residuals(match),
        np.isfinite(match.labels.xyz[match.label_row][:, LIMBS, 0]),
    )
    totals, joint_counts = tally_finite(residuals, axis=1)
    offsets = totals / np.maximum(joint_counts, 1)
    is_covered = ~(np.isnan(residuals[..., 0]) & is_labeled).any(axis=1)
    return Counts(
        body_error=tally_finite(np.linalg.norm(residuals, axis=2), axis=0),
        body_relative_error=tally_finite(np.linalg.norm(residuals - offsets[:, None], axis=2)),
        body_coverage=tally_masked(is_covered, True),
        body_inside_95=tally_ellipsoids(residuals, match.poses.covariance[match.row][:, LIMBS]),
        **_count_capsule_metrics(match.select_rows(match.found)),
    )


def compute_body_metrics(counts: Counts) -> Metrics:
    """Rates are in percent."""
    return {
        "error_3d_cm": compute_ratio(counts["body_error"], 100),
        "relative_error_3d_cm": compute_ratio(counts["body_relative_error"], 100),
        "error_3d_cm_per_joint": compute_joint_ratios(counts["body_error"], 100, (JOINTS[j] for j in LIMBS)),
        "coverage": compute_ratio(counts["body_coverage"], 100),
        "inside_95": compute_ratio(counts["body_inside_95"], 100),
        "inside_capsules": compute_ratio(counts["inside_capsules"], 100),
        "clearance_error_cm": compute_ratio(counts["clearance_error"], 100),
        "clearance_overstated": compute_ratio(counts["clearance_overstated"], 100),
    }


def _count_capsule_metrics(match: Match) -> Counts:
    """The true clearance is that of the same capsules, without margins, around the labelled joints."""
    # Imported here, because scoring without 3D labels does not need Numba.
    from symtrack_ros.bodies.envelope import build_capsules, measure_distances
    from symtrack_ros.bodies.orientation import compute_orientations

    inside, errors, origin = Counts(), [], np.zeros((1, 3))
    for label_row, row in zip(match.label_row, match.row, strict=True):
        ends, radii, _ = match.poses.capsules[row]
        if not len(radii):
            continue
        joints = match.labels.unmasked_xyz[label_row]
        joints = np.where(joints.any(axis=1, keepdims=True), joints, np.nan)  # COCO's unlabelled joint is 0
        is_labeled = np.isfinite(match.labels.xyz[label_row, :, 0])
        inside += Counts(
            inside_capsules=tally_masked(measure_distances(joints, ends, radii) <= 0, is_labeled)
        )
        joints[1] = joints[2:4].mean(axis=0)
        truth = build_capsules(joints, np.zeros((len(joints), 3, 3)), compute_orientations(joints), 0.0)
        is_known = truth.margins == 0
        clearance = measure_distances(origin, truth.ends[is_known], truth.radii[is_known]).item()
        errors.append(match.poses.distance[row] - max(clearance, 0.0))
    signed = np.array(errors)
    return inside + Counts(
        clearance_error=tally_finite(np.abs(signed)),
        clearance_overstated=tally_masked(signed > CLEARANCE_TOLERANCE, np.isfinite(signed)),
    )
