from dataclasses import replace

import builders
import cv2
import numpy as np
import pytest
import synthetic_scene as scene

from symtrack_ros.evaluation.body_metrics import compute_body_metrics, count_body_metrics
from symtrack_ros.evaluation.body_views import draw_body_case, find_body_cases
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.results import Bodies
from symtrack_ros.visualization.overlay import LABEL_COLOR

POSE = scene.build_pose()


def match_bodies(directory, *poses):
    """Each of `poses` is one frame's reported joints, or None. The labels are POSE."""
    annotations = [
        builders.build_annotation(i, keypoints_3d=POSE.ravel().tolist()) for i in range(len(poses))
    ]
    labels = builders.save_labels(directory, builders.build_coco(len(poses), annotations))
    people = [
        () if xyz is None else (replace(builders.build_body(1, xyz), xy=builders.POSE),) for xyz in poses
    ]
    return match_people(labels, PoseTable.from_results(Bodies(*item) for item in enumerate(people)))


def test_a_shifted_body_has_no_relative_error_and_overstates_the_clearance(tmp_path):
    metrics = compute_body_metrics(count_body_metrics(match_bodies(tmp_path, POSE, np.add(POSE, (0, 0, 1)))))
    assert (metrics["error_3d_cm"], metrics["relative_error_3d_cm"], metrics["coverage"]) == (50, 0, 100)
    assert metrics["inside_95"] == metrics["inside_capsules"] == metrics["clearance_overstated"] == 50
    assert metrics["clearance_error_cm"] == pytest.approx(50, abs=2)


def test_coverage_requires_every_labelled_joint(tmp_path):
    without_ankle = POSE.copy()
    without_ankle[13] = np.nan
    metrics = compute_body_metrics(
        count_body_metrics(match_bodies(tmp_path, POSE, POSE, without_ankle, None))
    )
    assert (metrics["coverage"], metrics["error_3d_cm"]) == (50, 0)


def test_the_worst_frame_is_drawn_with_its_label(tmp_path):
    (case,) = find_body_cases(
        match_bodies(tmp_path, POSE, np.add(POSE, (0, 0.3, 0)), np.add(POSE, (0, 0.1, 0)))
    )
    assert (case.frame, case.error) == (1, pytest.approx(0.3))
    image = cv2.imdecode(np.frombuffer(draw_body_case(case), np.uint8), cv2.IMREAD_COLOR)
    assert all(
        (np.abs(panel - np.array(LABEL_COLOR)).max(axis=2) < 40).sum() > 50 for panel in np.hsplit(image, 3)
    )
