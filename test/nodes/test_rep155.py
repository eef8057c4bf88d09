from dataclasses import replace

import builders
import numpy as np
import pytest
import synthetic_scene as scene

from symtrack_ros.nodes import rep155
from symtrack_ros.results import DepthSource, Person
from symtrack_ros.skeleton import JOINTS, JointState


def build_person():
    xy = np.array([(10 * index + 99.5, 20 * index + 49.5) for index in range(14)])
    state = np.full(14, JointState.VISIBLE)
    state[JOINTS.index("left_ankle")] = JointState.OUTSIDE
    xy[JOINTS.index("right_ankle")], state[JOINTS.index("right_ankle")] = np.nan, JointState.UNKNOWN
    return Person(7, xy, state, np.full(14, 0.8), np.zeros(14, int), np.zeros(14, int))


def build_body():
    """Upright, 2 m away and facing the camera, so the person's left is at positive x."""
    xyz = scene.build_pose(position=(0, 0, 2))
    xyz[scene.LEFT_WRIST] = 0.3, 0.2, 1.7
    body = builders.build_body(7, xyz)
    body.depth_source[scene.RIGHT_WRIST] = DepthSource.ABSENT
    return body


def test_points_are_normalized_in_rep_155_order():
    points = rep155.to_skeleton_2d(build_person(), 400, 500)
    joint_indices = [0, 1, 3, 5, 7, 2, 4, 6, 9, 11, None, 8, 10, None, None, None, None, None]
    expected = [
        (0, 0, 0) if index is None else ((100 + 10 * index) / 400, (50 + 20 * index) / 500, 0.8)
        for index in joint_indices
    ]
    assert points == pytest.approx(np.array(expected))


def test_roi_encloses_the_joints_in_the_image_with_a_margin():
    roi = rep155.compute_roi(build_person(), 400, 280)
    assert roi == pytest.approx([78 / 400, 28 / 280, 232 / 400, 1, 0.8])
    assert rep155.crop_image(np.zeros((280, 400, 3)), roi).shape[:2] == pytest.approx((252, 154), abs=1)
    assert (
        rep155.compute_roi(replace(build_person(), state=np.full(14, JointState.OUTSIDE)), 400, 280) is None
    )


def test_the_body_frame_is_between_the_hips_with_x_forward_and_z_to_the_head():
    transforms = {
        child: (parent, pose) for parent, child, pose in rep155.build_transforms(build_body(), "camera")
    }
    parent, body_pose = transforms["body_b7"]
    assert parent == "camera"
    assert pytest.approx(np.array([(0, 0, -1), (1, 0, 0), (0, -1, 0), (0, 0.5, 2)])) == body_pose[:3].T
    assert transforms["l_wrist_b7"][0] == "body_b7"
    assert transforms["l_wrist_b7"][1][:3, 3] == pytest.approx((0.3, 0.3, 0.3))
    assert transforms["head_b7"][1][:3, 3] == pytest.approx((0, 0, 0.705))
    assert transforms["r_knee_b7"][1][:3] == pytest.approx(np.column_stack([np.eye(3), (0, -0.1, -0.4)]))
    assert transforms["l_ankle_b7"][1][:3, 3] == pytest.approx((0, 0.1, -0.8))
    assert "r_wrist_b7" not in transforms


def build_transforms_with_inferred_joint(joint, deviation):
    """Return (parent, pose) by child frame."""
    body = build_body()
    body.depth_source[JOINTS.index(joint)] = DepthSource.INFERRED
    body.covariance[JOINTS.index(joint), 2, 2] = deviation**2
    return {child: (parent, pose) for parent, child, pose in rep155.build_transforms(body, "camera")}


def test_an_inferred_joint_has_a_frame_only_if_its_position_is_precise():
    assert "l_wrist_b7" in build_transforms_with_inferred_joint("left_wrist", 0.05)
    assert "l_wrist_b7" not in build_transforms_with_inferred_joint("left_wrist", 0.4)


def test_a_measured_wrist_keeps_its_frame_if_a_hip_is_not_located():
    transforms = build_transforms_with_inferred_joint("left_hip", 0.4)
    assert not {"body_b7", "l_hip_b7"} & set(transforms)
    parent, pose = transforms["l_wrist_b7"]
    assert parent == "camera" and pose[:3, 3] == pytest.approx((0.3, 0.2, 1.7))


def test_a_body_without_3d_has_no_transforms():
    assert rep155.build_transforms(builders.build_body(7, np.full((14, 3), np.nan)), "camera") == []
