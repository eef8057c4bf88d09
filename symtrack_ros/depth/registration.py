"""Checks that a depth image is aligned with the colour image, and relates their pixels."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera
from symtrack_ros.geometry.camera_model import (
    CameraModel,
    get_rectified_matrix,
    has_distortion,
    validate_calibration,
)
from symtrack_ros.geometry.regions import is_inside_image


class DepthWarp(Protocol):
    """Relates a colour and a depth image of which only one has the lens's distortion."""

    def map_pixels(self, pixels: Array) -> tuple[Array, Array]:
        """Return (N, 2) depth pixels at the colour image's scale, and (N,) factors on their depths.

        The factor is 0 outside the depth image.
        """


class _RectifiedDepthWarp:
    def __init__(self, color: Camera, depth_matrix: Array) -> None:
        self._camera = CameraModel(replace(color, projection=depth_matrix @ np.eye(3, 4)), raw=True)

    def map_pixels(self, pixels: Array) -> tuple[Array, Array]:
        rectified = self._camera.rectify_pixels(pixels)
        return rectified, self._camera.compute_depth_ratios(rectified) * is_inside_image(
            rectified, *self._camera.size
        )


class _RawDepthWarp:
    def __init__(self, color: Camera, depth: Camera) -> None:
        """`depth` is scaled to the size of `color`."""
        self._camera = CameraModel(replace(depth, projection=color.matrix @ np.eye(3, 4)), raw=True)
        self._map = self._camera.build_rectification_map()

    def map_pixels(self, pixels: Array) -> tuple[Array, Array]:
        x, y = (pixels + 0.5).astype(int).clip(0, np.array(self._camera.size) - 1).T
        raw = self._map[y, x]
        return raw, is_inside_image(raw, *self._camera.size) / self._camera.compute_depth_ratios(pixels)


def register_depth(
    color: Camera, depth_camera: Camera | None, depth_size: tuple[int, ...]
) -> DepthWarp | None:
    """Return None if the two images' pixels correspond. Raises InputError unless the depth is aligned.

    Aligned depth covers the same view, at any resolution. Its calibration may be for either size.
    """
    color_size = color.width, color.height
    if abs(depth_size[0] * color.height / color.width - depth_size[1]) >= 1:
        actual, expected = ("x".join(map(str, size)) for size in (depth_size, color_size))
        raise InputError(f"the depth image is {actual}, not a multiple of {expected}: use aligned depth")
    if not depth_camera:
        return None
    is_for_color_size = (depth_camera.width, depth_camera.height) == color_size
    validate_calibration(depth_camera, color_size if is_for_color_size else depth_size, "depth")
    zoom = color.width / depth_camera.width

    def is_same_view(color_matrix: Array, depth_matrix: Array) -> bool:
        # Drivers scale the principal point about the corner or about the center of the first pixel.
        tolerance = 0.01 + abs(zoom - 1) / 2
        return np.allclose(zoom * depth_matrix[:2], color_matrix[:2], rtol=2e-3, atol=tolerance)

    if has_distortion(color) == has_distortion(depth_camera) and is_same_view(
        color.matrix, depth_camera.matrix
    ):
        return None
    if not has_distortion(depth_camera):
        for matrix in (color.matrix, get_rectified_matrix(color)):
            if is_same_view(matrix, depth_camera.matrix):
                return _RectifiedDepthWarp(color, matrix)
    elif not has_distortion(color) and any(
        is_same_view(color.matrix, matrix)
        for matrix in (depth_camera.matrix, get_rectified_matrix(depth_camera))
    ):
        matrix = np.diag([zoom, zoom, 1]) @ depth_camera.matrix
        return _RawDepthWarp(
            color, replace(depth_camera, width=color.width, height=color.height, matrix=matrix)
        )
    raise InputError("the depth camera's intrinsics differ from the colour camera's: use aligned depth")
