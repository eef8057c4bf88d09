"""Brightens the crop of a person who is a silhouette, as against a window."""

import cv2
import numpy as np

from symtrack_ros.appearance.blazepose.landmarks import CROP_PIXELS
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, apply_affine

# (N, 2) px of the crop, from the head down to the hips.
SPINE_POINTS = np.mgrid[122:135:6, 52:125:8].reshape(2, -1).T
SURROUND_POINTS = np.mgrid[38:219:36, 40:113:24].reshape(2, -1).T  # beside the head and the torso
BRIGHT_LEVELS = (130, 200)  # of those, between which the gain sets in
LEVEL_QUANTILE = 0.6
DARK_LEVELS, SHADOW_GAINS = (15, 30, 55), (8.0, 4.0, 1.0)  # the gain at black, by the gray level of the spine


def compute_shadow_gain(image: Array, region: Region) -> float:
    """Return 1 unless the body is dark and its surroundings are bright."""
    spine = _sample_level(image, region, SPINE_POINTS)
    gain = float(np.interp(spine, DARK_LEVELS, SHADOW_GAINS))
    if gain > 1:
        gain **= float(np.interp(_sample_level(image, region, SURROUND_POINTS), BRIGHT_LEVELS, (0, 1)))
    return gain


def _sample_level(image: Array, region: Region, crop_points: Array) -> int:
    """Return LEVEL_QUANTILE of the brightest channel at the points, which are clamped to the image."""
    points = apply_affine(region.compute_crop_to_image(CROP_PIXELS), crop_points)
    x, y = points.clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).T
    return int(np.sort(image[y, x].max(axis=1))[int(LEVEL_QUANTILE * len(x))])


def render_crop(image: Array, region: Region, gain: float) -> Array:
    """Return the crop under a tone curve whose slope is `gain` at black, and which keeps white."""
    levels = np.arange(256) / 255
    curve = np.rint(255 * gain * levels / (1 + (gain - 1) * levels)).astype(np.uint8)
    return cv2.LUT(region.crop_image(image, CROP_PIXELS, border_mode=cv2.BORDER_REPLICATE), curve)
