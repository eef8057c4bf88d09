"""Computes the labelled metrics of `metrics.json` from labels and results.

counts = sum((score_skeletons(labels, skeletons) for labels, skeletons in clips), Counts())
compute_metrics(counts)["pck@0.1"]
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.counts import (
    Counts,
    compute_f1,
    compute_precision_recall,
    compute_quantile,
    compute_ratio,
)
from symtrack_ros.evaluation.matching import ARMS, LIMBS, match_people
from symtrack_ros.evaluation.pose_metrics import (
    CONFIDENCE_BIN_COUNT,
    PARTS,
    PCK_THRESHOLDS,
    count_pose_metrics,
)
from symtrack_ros.evaluation.pose_table import PoseResults, PoseTable
from symtrack_ros.evaluation.upper_body_metrics import UPPER_BODY_JOINTS, count_upper_body_metrics
from symtrack_ros.io.labels.coco import Labels
from symtrack_ros.results import UpperBodies
from symtrack_ros.skeleton import JOINTS

OUR_SYSTEM = "symtrack"  # its key under `systems`
NEVER = "never"  # the value of an infinite duration, for which JSON has no number

Metrics = dict[str, Any]


def score_skeletons(labels: Labels, skeletons: PoseResults, joints: Array = LIMBS) -> Counts:
    """`skeletons` has one entry per input frame."""
    return count_pose_metrics(match_people(labels, PoseTable.from_results(skeletons), joints))


def score_upper_bodies(labels: Labels, upper_bodies: Iterable[UpperBodies], first_frame: int = 0) -> Counts:
    """`upper_bodies` has one entry per input frame. Frames before `first_frame` are not scored."""
    match = match_people(labels, PoseTable.from_results(upper_bodies), ARMS)
    return count_upper_body_metrics(match.select_rows(match.frame >= first_frame))


def compute_metrics(counts: Counts) -> Metrics:
    """Rates are in percent; precision, recall and F1 are fractions. None means not measurable."""
    pck_names = [
        f"{prefix}pck@{threshold}" for prefix in ("", "found_") for threshold in PCK_THRESHOLDS[::-1]
    ]
    precision, recall = compute_precision_recall(counts["occlusion"])
    return {
        "labelled_people": int(np.broadcast_to(counts["found"], 2)[1]),
        **{name: compute_ratio(counts[name], 100) for name in ("found", *pck_names, "extra_person")},
        **{name: int(counts[name]) for name in ("double_counts", "swaps", "id_switches")},
        "occlusion_precision": precision,
        "occlusion_recall": recall,
        "occlusion_f1": compute_f1(counts["occlusion"]),
        "least_found": min(np.flatnonzero(counts["found_histogram"]).tolist(), default=None),
        "jitter": compute_ratio(counts["jitter"], 100),
        **(_compute_upper_body_metrics(counts) if "coverage" in counts else {}),
        **_compute_part_metrics(counts),
        "per_joint": {
            f"pck@{threshold}": compute_joint_ratios(counts[f"pck@{threshold}"], 100)
            for threshold in PCK_THRESHOLDS
        },
        **_compute_reliability(np.broadcast_to(counts["reliability"], (3, CONFIDENCE_BIN_COUNT))),
    }


def get_metric(metrics: Any, path: str) -> Any:
    """Return the value at a path such as `upper_body/coverage`; None if it is absent."""
    for key in path.split("/"):
        metrics = (metrics or {}).get(key)
    return metrics


def compute_joint_ratios(tallies: Any, scale: float, joint_names: Iterable[str] = JOINTS) -> Metrics:
    columns = zip(joint_names, np.reshape(tallies, (2, -1)).T, strict=True) if np.ndim(tallies) else ()
    return {joint: compute_ratio(tally, scale) for joint, tally in columns if tally[1]}


def _compute_part_metrics(counts: Counts) -> Metrics:
    metrics: Metrics = {}
    for name, scale in (("pcp", 100), ("pcp_best", 100), ("kle", 1), ("kle_best", 1)):
        tallies = {part: counts[f"{name}/{part}"] for part in PARTS}
        metrics[name] = compute_ratio(sum(tallies.values()), scale)
        metrics[f"{name}_per_part"] = {part: compute_ratio(tally, scale) for part, tally in tallies.items()}
    return metrics


def _compute_reliability(bins: Array) -> Metrics:
    joint_counts, confidence_sums, hit_counts = bins
    return {
        "calibration_error": compute_ratio(
            (abs(confidence_sums - hit_counts).sum(), joint_counts.sum()), 100
        ),
        "reliability": [
            {
                "joints": int(joint_count),
                "confidence": compute_ratio((confidence_sum, joint_count)),
                "within_0.1": compute_ratio((hit_count, joint_count)),
            }
            for joint_count, confidence_sum, hit_count in bins.T
            if joint_count
        ],
    }


def _compute_upper_body_metrics(counts: Counts) -> Metrics:
    median_mm = compute_quantile(counts["error_3d_histogram"], 0.5)
    joint_names = [JOINTS[joint] for joint in UPPER_BODY_JOINTS]
    return {
        "error_2d_px": compute_ratio(counts["error_2d"]),
        "error_3d_cm": compute_ratio(counts["error_3d"], 100),
        "median_error_3d_cm": median_mm and median_mm / 10,
        "error_3d_cm_per_joint": compute_joint_ratios(counts["error_3d"], 100, joint_names),
        "velocity_error_cm_s": compute_ratio(counts["velocity_error"], 100),
        **{name: compute_ratio(counts[name], 100) for name in ("coverage", "inside_95", "confidently_wrong")},
        **{name: compute_ratio(counts[name], 100) for name in ("false_claims", "wrists_within_5_cm")},
        "head_occlusion_f1": compute_f1(counts["head_occlusion"]),
        "head_occluder_f1": compute_f1(counts["head_occluder"]),
    }
