"""Clothing color descriptors for re-identification."""

import math

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.skeleton import JOINTS

# (zones, 4) the corner joints of the torso and of the thighs.
ZONE_CORNERS = np.array(
    [
        [JOINTS.index(f"{side}_{joint}") for joint in ends for side in ("left", "right")]
        for ends in (("shoulder", "hip"), ("hip", "knee"))
    ]
)
# (points, 4) the bilinear weights of the corners in each sample point of a zone.
CORNER_WEIGHTS = np.array(
    [
        np.outer((1 - v, v), (u, 1 - u)).ravel()
        for v in np.linspace(0.15, 0.85, 6)
        for u in (0.1, 0.25, 0.75, 0.9)
    ]
)
MIN_EVIDENCE = 0.3  # interpolated joint evidence above which a point is sampled
MIN_SAMPLE_COUNT = 8
BRIGHTNESS_WEIGHT = 0.5  # less than that of chroma, since brightness varies with the illumination
MATCH_FRACTION = 0.3  # of the samples must match: the rest may lie on an occluder


@njit(cache=True)
def sample_colors(image: Array, pose: Array, joint_evidence: Array) -> Array:
    """(zones, points, 3) brightness and two opponent colors in gray levels; NaN where not visible.

    `image` is BGR, `pose` (14, 2) px and `joint_evidence` (14,) 0 to 1.
    """
    samples = np.empty((len(ZONE_CORNERS), len(CORNER_WEIGHTS), 3))
    for zone in range(len(ZONE_CORNERS)):
        for point in range(len(CORNER_WEIGHTS)):
            x = y = evidence = 0.0
            for corner in range(4):
                weight, joint = CORNER_WEIGHTS[point, corner], ZONE_CORNERS[zone, corner]
                x += weight * pose[joint, 0]
                y += weight * pose[joint, 1]
                evidence += weight * joint_evidence[joint]
            blue = green = red = math.nan
            if evidence > MIN_EVIDENCE and 0 <= x < image.shape[1] - 0.5 and 0 <= y < image.shape[0] - 0.5:
                pixel = image[round(y), round(x)]
                blue, green, red = float(pixel[0]), float(pixel[1]), float(pixel[2])
            samples[zone, point, 0] = BRIGHTNESS_WEIGHT * (blue + green + red) / 3
            samples[zone, point, 1] = red - green
            samples[zone, point, 2] = (red + green) / 2 - blue
    return samples


def compute_color_descriptor(samples: Array) -> Array:
    """(zones, 3) the median of each zone; NaN where it has fewer than MIN_SAMPLE_COUNT samples."""
    return _compute_quantile(samples, 0.5)


def compute_color_distances(descriptor: Array, samples: Array) -> list[float]:
    """The MATCH_FRACTION quantile of each zone's distances from `descriptor` to `samples`, in gray levels.

    A zone that is missing from either is omitted.
    """
    distances = np.hypot.reduce(samples - descriptor[:, None], axis=2, keepdims=True)
    quantiles = _compute_quantile(distances, MATCH_FRACTION).ravel().tolist()
    return [distance for distance in quantiles if not math.isnan(distance)]


def blend_descriptors(old: Array, new: Array, new_weight: float) -> Array:
    """Interpolate linearly. A zone that is NaN in one descriptor is taken from the other."""
    blended = old + new_weight * (new - old)
    return np.where(np.isnan(blended), np.fmax(old, new), blended)


@njit(cache=True)
def _compute_quantile(values: Array, fraction: float) -> Array:
    """Along axis 1 of (zones, samples, channels), ignoring NaN. `np.nanquantile` is too slow here."""
    zone_count, sample_count, channel_count = values.shape
    quantile, ordered = np.full((zone_count, channel_count), np.nan), np.empty(sample_count)
    for zone in range(zone_count):
        for channel in range(channel_count):
            count = 0
            for value in values[zone, :, channel]:  # insertion sort: `np.sort` is slow to compile
                if not math.isnan(value):
                    index, count = count, count + 1
                    while index and ordered[index - 1] > value:
                        ordered[index], index = ordered[index - 1], index - 1
                    ordered[index] = value
            if count >= MIN_SAMPLE_COUNT:
                quantile[zone, channel] = ordered[int(fraction * count)]
    return quantile
