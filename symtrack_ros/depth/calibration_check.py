"""Tests a stereo calibration against the images, which may be swapped, misaligned or already rectified."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.camera_model import CameraModel

TEST_WIDTH = 320  # px: larger images are downscaled to about this width
MAX_CORNERS = 60
MIN_MATCHES = 12
SWAPPED_DISPARITY = -1.0  # px: a lower median is beyond any calibration error


class StereoAlignment(NamedTuple):
    hypothesis: int = 0  # the index of the pair of camera models that fits the images
    row_offset: float = 0.0  # px by which the right image's rows are too low
    gains: Array = np.ones((3, 1, 1), np.float32)  # its blue, green and red over the left image's


def estimate_alignment(
    left: Array, right: Array, hypotheses: Sequence[tuple[CameraModel, CameraModel]], max_row_error: float
) -> StereoAlignment | None:
    """Match corners across the pair; return None if fewer than MIN_MATCHES match.

    Raises InputError if no hypothesis aligns their rows to `max_row_error` px.
    """
    factor = max(1, round(left.shape[1] / TEST_WIDTH))
    small_images = [_downscale_image(image, factor) for image in (left, right)]
    corners = _match_corners(*small_images)
    if len(corners[0]) < MIN_MATCHES:
        return None
    left_xy, right_xy = ((points + 0.5) * factor - 0.5 for points in corners)
    offsets = [
        b.rectify_pixels(right_xy)
        - b.rectified_matrix[:2, 2]
        - a.rectify_pixels(left_xy)
        + a.rectified_matrix[:2, 2]
        for a, b in hypotheses
    ]
    row_errors = [float(np.median(np.abs(offset[:, 1]))) for offset in offsets]
    best = int(np.argmin(row_errors))
    if np.median(-offsets[best][:, 0]) < SWAPPED_DISPARITY:
        raise InputError("the left and right images are swapped")
    if np.abs(right_xy - left_xy).max() < 0.05:
        raise InputError("the right image is the same as the left")
    if row_errors[best] > max_row_error:
        raise InputError(f"the stereo calibration doesn't fit: rows are {row_errors[best]:.1f} px apart")
    left_colors, right_colors = map(_sample_colors, small_images, corners)
    gains = np.median(right_colors / left_colors, axis=0).astype(np.float32)[:, None, None]
    return StereoAlignment(best, float(np.median(offsets[best][:, 1])), gains)


def _downscale_image(image: Array, factor: int) -> Array:
    if factor > 2:  # INTER_AREA would read every pixel
        return cv2.blur(cv2.resize(image, None, fx=1 / factor, fy=1 / factor), (3, 3))
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _match_corners(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the (N, 2) left and right positions of the corners that pass a forward-backward flow check."""
    left, right = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (left, right))
    right = cv2.convertScaleAbs(right, alpha=cv2.mean(left)[0] / max(cv2.mean(right)[0], 1.0))
    corners = cv2.goodFeaturesToTrack(left, MAX_CORNERS, 0.01, min(left.shape) / 16)
    if corners is None:
        return np.empty((0, 2)), np.empty((0, 2))
    forward, found, _ = cv2.calcOpticalFlowPyrLK(
        left, right, corners, corners.copy(), winSize=(11, 11), maxLevel=4
    )
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(
        right, left, forward, forward.copy(), winSize=(11, 11), maxLevel=4
    )
    valid = np.logical_and(found, found_back).ravel() & (
        np.abs(back - corners).reshape(-1, 2).max(axis=1) < 0.3
    )
    return corners.reshape(-1, 2)[valid].astype(float), forward.reshape(-1, 2)[valid].astype(float)


def _sample_colors(image: Array, points: Array) -> Array:
    """Return the (N, 3) mean color around each point, plus 1 so that ratios are finite."""
    return np.array([cv2.mean(cv2.getRectSubPix(image, (7, 7), point))[:3] for point in points.tolist()]) + 1
