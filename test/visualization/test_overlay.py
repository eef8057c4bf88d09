from dataclasses import replace

import numpy as np
from builders import JOINT_INDEX, POSE, build_body, build_person, move_joints
from synthetic_scene import build_pose

from symtrack_ros.results import Record, Skeletons, UpperBodies
from symtrack_ros.visualization.overlay import (
    BACKGROUND_COLOR,
    LEFT_COLOR,
    RIGHT_COLOR,
    downscale_image,
    draw_overlay,
    draw_record,
)

GRAY_IMAGE = np.full((480, 640, 3), 128, np.uint8)


def get_joint_pixel(canvas, joint):
    x, y = (2 * POSE[JOINT_INDEX[joint]]).astype(int)
    return tuple(canvas[y, x])


def test_sides_differ_in_color_and_occluded_joints_are_hollow():
    canvas = draw_overlay(GRAY_IMAGE, [build_person(2 * POSE, occluded=["left_ankle"])])
    pixels = [get_joint_pixel(canvas, joint) for joint in ("left_knee", "right_knee", "left_ankle")]
    assert pixels == [LEFT_COLOR, RIGHT_COLOR, BACKGROUND_COLOR]
    assert (GRAY_IMAGE == 128).all()


def test_nan_and_out_of_range_coordinates_are_tolerated():
    assert np.array_equal(draw_overlay(GRAY_IMAGE, [build_person(POSE * np.nan)]), GRAY_IMAGE)
    canvas = draw_overlay(GRAY_IMAGE, [build_person(move_joints(2 * POSE, head=np.nan, left_ankle=1e12))])
    assert get_joint_pixel(canvas, "left_knee") == LEFT_COLOR


def test_a_body_without_a_skeleton_is_drawn():
    canvas = draw_overlay(GRAY_IMAGE, [], [replace(build_body(1, build_pose()), xy=2 * POSE)])
    assert get_joint_pixel(canvas, "right_wrist") == RIGHT_COLOR


def test_a_warning_is_drawn_in_the_top_left_corner():
    rows, columns = np.nonzero((draw_overlay(GRAY_IMAGE, warning="lost") != GRAY_IMAGE).any(axis=2))
    assert len(rows) and rows.max() < 30 and columns.max() < 60


def test_image_beyond_the_codec_limit_is_drawn_at_a_smaller_scale():
    record = Record(0, Skeletons(0, (build_person(2 * POSE),)), UpperBodies(0))
    overlay = draw_record(downscale_image(np.zeros((480, 8192, 3), np.uint8)), record)
    assert np.array_equal(overlay, draw_overlay(np.zeros((240, 4096, 3), np.uint8), [build_person(POSE)]))
