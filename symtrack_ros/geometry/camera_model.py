"""Validation of one camera's calibration, and unprojection of raw and rectified pixels."""

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera

_FISHEYE_MODELS = ("equidistant", "fisheye")
_COEFFICIENT_COUNTS = {
    "plumb_bob": (4, 5, 8, 12, 14),
    "rational_polynomial": (8, 12, 14),
    **dict.fromkeys(_FISHEYE_MODELS, (4,)),
}
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3)


def validate_calibration(camera: Camera | None, size: tuple[int, ...], name: str) -> Camera:
    """Return `camera`, or raise InputError if it cannot describe images of `size`, a width and a height."""
    if camera is None:
        raise InputError(f"the {name} camera's calibration is missing")
    if not all(np.isfinite(values).all() for values in get_calibration_arrays(camera)):
        raise InputError(f"the {name} camera's calibration holds NaN or infinity")
    if min(camera.matrix[0, 0], camera.matrix[1, 1]) <= 0:
        raise InputError(f"the {name} camera's calibration is zero: the camera is not calibrated")
    width, height = size
    if (camera.width, camera.height) != (width, height):
        raise InputError(
            f"the {name} camera's calibration is for {camera.width}x{camera.height}, "
            f"but its image is {width}x{height}"
        )
    count = len(_get_coefficients(camera))
    if camera.distortion.any() and count not in _COEFFICIENT_COUNTS.get(camera.model, ()):
        raise InputError(
            f"the {name} camera's distortion model {camera.model!r} with {count} values is unknown"
        )
    matrices = {"K": camera.matrix, "R": _get_rotation(camera), "P": get_rectified_matrix(camera)}
    for symbol, matrix in matrices.items():
        if np.linalg.matrix_rank(matrix) < 3 or (symbol != "R" and matrix[2, :2].any()):
            raise InputError(f"the {name} camera's matrix {symbol} is singular or transposed")
    return camera


def has_distortion(camera: Camera) -> bool:
    """An equidistant lens is not a pinhole, even if its four coefficients are zero."""
    return bool(camera.distortion.any()) or (camera.model in _FISHEYE_MODELS and len(camera.distortion) == 4)


def get_rectified_matrix(camera: Camera) -> Array:
    """Return the (3, 3) intrinsics of the rectified image: those of P or, if that is unset, K."""
    return camera.projection[:, :3] if camera.projection[0, 0] > 0 else camera.matrix


def _get_rotation(camera: Camera) -> Array:
    return camera.rectification if camera.rectification.any() else np.eye(3)


def _get_coefficients(camera: Camera) -> Array:
    """Return D without the zeros with which drivers pad the four coefficients of a fisheye."""
    is_padded = camera.model in _FISHEYE_MODELS and not camera.distortion[4:].any()
    return camera.distortion[:4] if is_padded else camera.distortion


def get_calibration_arrays(camera: Camera) -> tuple[Array, ...]:
    return camera.matrix, camera.distortion, camera.rectification, camera.projection


class CameraModel:
    """A validated camera whose images are `raw`, or else rectified. A ray is (x, y) at z = 1 in its frame."""

    def __init__(self, camera: Camera, raw: bool) -> None:
        self.size = camera.width, camera.height
        self._matrix, self._distortion = camera.matrix.astype(float), _get_coefficients(camera).astype(float)
        self._is_fisheye = camera.model in _FISHEYE_MODELS and has_distortion(camera)
        self._rotation = _get_rotation(camera).astype(float)
        self.rectified_matrix = get_rectified_matrix(camera).astype(float)
        self._is_distorted = raw and has_distortion(camera)
        self._ray_to_rectified = self.rectified_matrix @ self._rotation
        self._pixel_to_ray = np.linalg.inv(self._matrix if raw else self._ray_to_rectified)
        self.is_rectified = not self._is_distorted and np.allclose(
            self._ray_to_rectified @ self._pixel_to_ray, np.eye(3), atol=1e-6
        )
        self.focal_length = float((self._matrix if raw else self.rectified_matrix)[0, 0])  # px
        self.rectified_zoom = float(self.rectified_matrix[0, 0]) / self.focal_length
        self._depth_ratio_plane = np.linalg.inv(self._ray_to_rectified)[2]

    def unproject_pixels(self, pixels: Array) -> Array:
        """Return the (N, 2) rays through (N, 2) pixels."""
        if not self._is_distorted:
            return _apply_homography(self._pixel_to_ray, pixels)
        # The distortion polynomial is not monotonic far outside the image: extrapolate from a 5% margin.
        clipped = pixels.clip(-0.05 * np.array(self.size), 1.05 * np.array(self.size))
        arguments = clipped[:, None], self._matrix, self._distortion
        if self._is_fisheye:
            rays = cv2.fisheye.undistortPoints(*arguments)
        else:
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function in OpenCV 5
            rays = undistort(*arguments, R=None, P=None, criteria=_UNDISTORT_CRITERIA)
        return rays.reshape(-1, 2) + (pixels - clipped) / self.focal_length

    def rectify_pixels(self, pixels: Array) -> Array:
        """Return the positions of (N, 2) pixels in the rectified image."""
        if self.is_rectified:
            return pixels
        return _apply_homography(self._ray_to_rectified, self.unproject_pixels(pixels))

    def compute_depth_ratios(self, rectified_pixels: Array) -> Array:
        """Return (N,) depth along the camera's optical axis over depth along the rectified axis."""
        return rectified_pixels @ self._depth_ratio_plane[:2] + self._depth_ratio_plane[2]

    def build_rectification_map(self) -> Array:
        """Return the (H, W, 2) float32 source pixel of each rectified pixel."""
        build = cv2.fisheye.initUndistortRectifyMap if self._is_fisheye else cv2.initUndistortRectifyMap
        maps = build(
            self._matrix, self._distortion, self._rotation, self.rectified_matrix, self.size, cv2.CV_32FC1
        )
        return np.nan_to_num(np.dstack(maps))


def _apply_homography(homography: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(points[None], homography)[0]
