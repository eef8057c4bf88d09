"""Frames of a textured wall, on which the stages compile their kernels."""

from dataclasses import replace

import cv2
import numpy as np

from symtrack_ros.frames import Camera, Frame, RobotLink

IMAGE_SIDE, FOCAL_LENGTH, DISPARITY = 96, 80.0, 4  # px
DISTANCE = 2.0  # m


def build_wall_frames() -> tuple[Frame, ...]:
    """Return one frame each in mono, depth, rectified stereo and raw stereo."""
    wall = cv2.blur(np.random.default_rng(0).integers(0, 256, (IMAGE_SIDE, IMAGE_SIDE, 3), np.uint8), (3, 3))
    matrix = np.array([[FOCAL_LENGTH, 0, IMAGE_SIDE / 2], [0, FOCAL_LENGTH, IMAGE_SIDE / 2], [0, 0, 1]])
    left = Camera(
        IMAGE_SIDE, IMAGE_SIDE, matrix, np.zeros(5), np.eye(3), np.column_stack([matrix, np.zeros(3)])
    )
    right = replace(left, projection=np.column_stack([matrix, [-DISPARITY * DISTANCE, 0, 0]]))
    link = RobotLink("", np.zeros((6, 1), np.float32), 0.0, np.eye(4))
    mono = Frame(0, wall, camera=left, pose=np.eye(4), robot_links=(link,))
    stereo = replace(mono, right=np.roll(wall, -DISPARITY, axis=1), right_camera=right)
    raw = replace(stereo, camera=replace(left, distortion=np.full(5, 1e-9)))
    return (mono, replace(mono, depth=np.full((IMAGE_SIDE, IMAGE_SIDE), DISTANCE)), stereo, raw)
