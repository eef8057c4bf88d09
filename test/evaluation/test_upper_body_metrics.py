"""Expected values are derived analytically. Every labelled joint is at (0, 0, 2) m."""

import numpy as np
import pytest
from builders import (
    build_annotation,
    build_coco,
    build_upper_bodies,
    build_upper_body,
    move_joints,
    save_labels,
)

from symtrack_ros.evaluation.metrics import compute_metrics, score_upper_bodies
from symtrack_ros.results import DepthSource

LABEL_XYZ = np.tile([0, 0, 2.0], (8, 1))


def build_3d_labels(frame_count, **fields):
    annotations = [build_annotation(i, keypoints_3d=[0, 0, 2] * 14, **fields) for i in range(frame_count)]
    return build_coco(frame_count, annotations)


def offset_depth(joint, meters):
    xyz = LABEL_XYZ.copy()
    xyz[joint, 2] += meters
    return xyz


@pytest.fixture
def scorer(tmp_path):
    def score_frames(*frames, labels=None):
        saved_labels = save_labels(tmp_path, labels or build_3d_labels(len(frames)))
        return compute_metrics(score_upper_bodies(saved_labels, build_upper_bodies(*frames)))

    return score_frames


def test_errors_average_seven_joints_without_the_neck(scorer):
    metrics = scorer(
        build_upper_body(
            offset_depth([1, 6], 0.14) + np.array([0, 0, 0.01]), move_joints(head=(0, 7), neck=(0, 30))
        )
    )
    assert (metrics["error_2d_px"], metrics["error_3d_cm"], metrics["median_error_3d_cm"]) == (1, 3, 1)


def test_frames_with_fewer_than_three_visible_joints_are_skipped(scorer):
    labels = build_3d_labels(2)
    labels["annotations"][1]["visible_fraction"] = [1, 1, 1] + [0] * 11
    metrics = scorer(build_upper_body(LABEL_XYZ), build_upper_body(offset_depth(6, 1)), labels=labels)
    assert (metrics["error_3d_cm"], metrics["coverage"]) == (0, 100)


def test_coverage_requires_a_found_person_with_all_seven_joints_in_3d(scorer):
    metrics = scorer(
        build_upper_body(LABEL_XYZ),
        build_upper_body(offset_depth(4, np.nan)),
        (),
        build_upper_body(offset_depth(1, np.nan)),
    )
    assert metrics["coverage"] == 50


def test_confidently_wrong_requires_large_wrist_error_and_small_std(scorer):
    frames = (
        build_upper_body(offset_depth(6, 0.11), sigma=0.029),
        build_upper_body(offset_depth(6, 0.11), sigma=[0.031, 0.01, 0.01]),
    )
    metrics = scorer(*frames, build_upper_body(offset_depth(7, 0.09)), build_upper_body(offset_depth(4, 0.5)))
    assert metrics["confidently_wrong"] == 12.5


def test_inside_95_boundary_is_2_795_std_along_a_principal_axis(scorer):
    sigma = [0.001, 0.001, 0.1]
    assert scorer(build_upper_body(offset_depth(0, 0.279), sigma=sigma))["inside_95"] == 100
    assert scorer(build_upper_body(offset_depth(0, 0.280), sigma=sigma))["inside_95"] == round(600 / 7, 4)


def test_head_occlusion_is_scored_for_any_forearm_and_per_forearm(scorer):
    frames = [build_upper_body(head_occluded_by=arms) for arms in (("left_forearm",), ("right_forearm",), ())]
    metrics = scorer(*frames, labels=build_3d_labels(3, head_occluded_by=["left_forearm"]))
    assert (metrics["head_occlusion_f1"], metrics["head_occluder_f1"]) == (0.8, 0.4)


def test_label_velocity_includes_camera_motion(scorer):
    labels = build_3d_labels(3)
    for frame, image in enumerate(labels["images"]):  # the person moves with the camera, at 1 m/s along z
        image["camera_to_world"] = [[0, 0, 1, frame / 10], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]]
    metrics = scorer(*[build_upper_body(LABEL_XYZ, velocity=[0, 0, 0.75])] * 3, labels=labels)
    assert metrics["velocity_error_cm_s"] == 25


def test_false_claim_is_beyond_10_cm_and_three_standard_deviations_of_every_person(scorer):
    labels = build_3d_labels(4) | {"info": {"everyone_labelled": True}}
    inferred = build_upper_body(offset_depth(6, 0.5))
    inferred.depth_source[6] = DepthSource.INFERRED
    metrics = scorer(
        build_upper_body(offset_depth([0, 6, 7], np.array([0.5, 0.11, 0.09]))),  # the head is not scored
        build_upper_body(offset_depth(6, 0.2), sigma=0.07),
        inferred,
        (build_upper_body(LABEL_XYZ), build_upper_body(LABEL_XYZ + 1)),
        labels=labels,
    )
    assert metrics["false_claims"] == pytest.approx(100 * (1 + 6) / (6 + 6 + 5 + 12), abs=1e-3)


def test_false_claims_need_everyone_labelled(scorer):
    assert scorer(build_upper_body(LABEL_XYZ + 1))["false_claims"] is None


def test_wrists_within_5_cm_counts_seen_wrists_of_any_reported_person(scorer):
    labels = build_3d_labels(3, visible_fraction=[1] * 6 + [1, 0.5] + [1] * 6)
    metrics = scorer(
        (build_upper_body(LABEL_XYZ + 1), build_upper_body(offset_depth(6, 0.04))),
        build_upper_body(offset_depth(6, 0.06)),
        (),
        labels=labels,
    )
    assert metrics["wrists_within_5_cm"] == pytest.approx(100 / 3, abs=1e-3)
