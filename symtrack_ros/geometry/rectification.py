"""Computes the R and P of a stereo pair whose calibration gives only intrinsics and a relative pose."""

from dataclasses import replace

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera
from symtrack_ros.geometry.camera_model import CameraModel, validate_calibration

MIN_ZOOM = 0.6  # of the rectified image; a fisheye's whole view would leave few pixels for its center


def rectify_pair(first: Camera, second: Camera, rotation: Array, translation: Array) -> tuple[Camera, Camera]:
    """`rotation` and `translation` (m) map points from the frame of `first` to that of `second`."""
    for camera, name in ((first, "first"), (second, "second")):
        validate_calibration(camera, (camera.width, camera.height), name)
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2):
        raise InputError("the rotation between the cameras is not orthonormal")
    if np.linalg.norm(translation) < 1e-6:
        raise InputError("the translation between the cameras is zero")
    # The rotations depend on the pose alone, so this call serves every distortion model.
    ideal = np.eye(3), np.zeros(5)
    first_rotation, second_rotation, *_ = cv2.stereoRectify(
        *ideal, *ideal, (2, 2), rotation.copy(), translation.reshape(3, 1).copy()
    )
    first, second = (
        replace(first, rectification=first_rotation),
        replace(second, rectification=second_rotation),
    )
    matrix = _fit_rectified_matrix(first)
    return (
        replace(first, projection=matrix @ np.eye(3, 4)),
        replace(second, projection=matrix @ np.column_stack([np.eye(3), second_rotation @ translation])),
    )


def _fit_rectified_matrix(camera: Camera) -> Array:
    """Return the intrinsics that keep the image's center in place, and the midpoints of its edges in view."""
    center = (np.array([camera.width, camera.height]) - 1) / 2
    pixels = center * np.array([[1, 1], [0, 1], [2, 1], [1, 0], [1, 2]])
    rays = CameraModel(replace(camera, projection=np.eye(3, 4)), raw=True).rectify_pixels(pixels)
    focal_lengths = camera.matrix.diagonal()[:2]
    extents = np.abs(rays - rays[0]).max(axis=0) * focal_lengths
    fx, fy = focal_lengths / np.clip((extents / center.clip(1)).max(), 1, 1 / MIN_ZOOM)
    cx, cy = center - rays[0] * (fx, fy)
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
