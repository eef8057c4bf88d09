from dataclasses import replace

import cv2
import numpy as np
import pytest
from synthetic_scene import LEFT, MATRIX

from symtrack_ros.config import Settings
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.frames import Frame

RAW = replace(
    LEFT,
    distortion=np.array([-0.25, 0.08, 0, 0, 0]),
    projection=np.c_[MATRIX * [[0.9], [0.9], [1]], [0, 0, 0]],
)
RECTIFIED = replace(RAW, matrix=RAW.projection[:, :3], distortion=np.zeros(5))
POINTS = np.array([[-1.0, -0.6, 2], [1.2, 0.9, 3], [0, 0, 1]])


def project_points(camera):
    return cv2.projectPoints(POINTS, np.zeros(3), np.zeros(3), camera.matrix, camera.distortion)[0][:, 0]


def create_sampler(color_camera, depth_camera, depth):
    frame = Frame(
        0, np.zeros((240, 320, 3), np.uint8), camera=color_camera, depth=depth, depth_camera=depth_camera
    )
    return DepthRig().create_sampler(frame, Settings().upper_body)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    ("color_camera", "depth_camera"),
    [(RAW, RAW), (RAW, LEFT), (RAW, RECTIFIED), (RECTIFIED, RAW), (LEFT, RAW)],
    ids=["both raw", "undistorted depth", "rectified depth", "rectified colour", "undistorted colour"],
)
def test_depth_is_sampled_on_the_ray_of_the_color_pixel(color_camera, depth_camera, step):
    depth = np.zeros((240, 320), np.float32)
    for (x, y), z in zip(project_points(depth_camera).round().astype(int), POINTS[:, 2], strict=True):
        depth[y - 2 : y + 3, x - 2 : x + 3] = z
    sampler = create_sampler(color_camera, depth_camera, depth[::step, ::step])
    assert np.allclose(sampler.sample_depths(project_points(color_camera)), POINTS[:, 2])


def test_a_ray_outside_the_undistorted_depth_image_is_a_hole():
    sampler = create_sampler(RAW, LEFT, np.ones((240, 320), np.float32))
    assert np.allclose(sampler.sample_depths(np.array([[2.0, 2], [160, 120]])), [0, 1])
