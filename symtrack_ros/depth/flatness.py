"""Tests whether a body that the appearance model has found is a plane: a poster, a screen or a cutout.

Lengths are in body lengths, so the result does not depend on the scale of the depths.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.depth.point_depths import measure_inverse_depths
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.skeleton import JOINTS

# A site's evidence is the mean of that of the joints that it lies between.
MIN_EVIDENCE, MIN_SITE_COUNT = 0.15, 14  # with a depth
MIN_PART_EVIDENCE, MIN_PART_COUNT = 0.4, 3  # so that the sites are not all on an occluder
MIN_COVERAGE = 0.5  # of the visible sites, with a depth
RELIEF_QUANTILE = 0.75  # of the sites' distances from the plane; people have 0.017 to 0.1
MIN_TOLERANCE = 0.004  # of the relief of a plane, to which the sensor's resolution is added
MAX_TOLERANCE = 0.014
MAX_RESOLUTION = 0.025  # a coarser sensor may flatten a person
MIN_SIZE = 150  # px: on a smaller person, a sensor's smoothing removes the relief
# A person stands at least 0.1 in front of a wall, so a picture level with it needs less resolution.
MAX_WALL_TOLERANCE, MAX_WALL_RESOLUTION, MIN_WALL_SIZE = 0.03, 0.05, 80
WALL_OFFSETS = (-0.32, -0.24, 0.24, 0.32)  # from the torso's axis
MIN_WALL_SITE_COUNT = 6
OUTLIER_SCALES = (0.1, 0.05, 0.03, 0.02, 0.02)  # of the iterations of the plane fit
_SITE_OFFSETS = 0.012 * np.array([(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)])


class Shape(Enum):
    UNKNOWN = 0  # the depths are too few or too coarse
    FLAT = 1
    SOLID = 2
    DOUBTFUL = 3  # flatter than a person, but rougher than the sensor explains; another reading may decide


class Body(NamedTuple):
    """The fields of an `Observation`."""

    pose: Array  # (14, 2) px
    seen: Array  # (14,)
    size: float  # px


def _build_sites() -> tuple[Array, Array]:
    """Return (S, 14) weights on the joints, and the (S,) index of the body part of each site."""
    joints = dict(zip(JOINTS, np.eye(len(JOINTS)), strict=True))
    shoulders, hips = (
        np.array([joints[f"left_{name}"], joints[f"right_{name}"]]) for name in ("shoulder", "hip")
    )
    rows = [(1 - y) * shoulders + y * hips for y in (0.1, 0.35, 0.6, 0.85)]
    parts = [
        [np.array([x, 1 - x]) @ row for row in rows for x in (0.05, 0.5, 0.95)],
        [joints["head"], 0.75 * joints["head"] + 0.25 * joints["neck"]],
    ]
    for side in ("left", "right"):
        for chain in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")):
            upper, middle, lower = (joints[f"{side}_{name}"] for name in chain)
            bones = (upper, middle), (middle, lower)
            parts.append([start + t * (end - start) for start, end in bones for t in (0.3, 0.6, 0.9)])
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


_SITE_WEIGHTS, _SITE_PARTS = _build_sites()
_AXIS_WEIGHTS = _SITE_WEIGHTS[1:12:3]  # the torso's central sites, from the shoulders to the hips


def classify_shape(sampler: DepthSampler, body: Body) -> Shape:
    """Return FLAT only if the sensor could have resolved a person's relief, and finds none."""
    centers, evidence = _SITE_WEIGHTS @ body.pose, _SITE_WEIGHTS @ body.seen
    is_seen = (evidence > MIN_EVIDENCE) & is_inside_image(centers, *sampler.camera.size)
    if body.size < MIN_WALL_SIZE or is_seen.sum() < MIN_SITE_COUNT:
        return Shape.UNKNOWN
    sites = _measure_sites(sampler, centers[is_seen], body.size)
    has_depth = ~np.isnan(sites.inverse_depths)
    parts = _SITE_PARTS[is_seen][has_depth]
    part_count = len(set(parts[evidence[is_seen][has_depth] > MIN_PART_EVIDENCE]))
    min_count = max(MIN_SITE_COUNT, MIN_COVERAGE * len(has_depth))
    if np.count_nonzero(sites.inverse_depths > 0) < min_count or part_count < MIN_PART_COUNT:
        return Shape.UNKNOWN
    depth = 1 / float(np.nanmedian(sites.inverse_depths))
    scale = depth * sampler.camera.focal_length / body.size  # body lengths per 1/m of inverse depth
    plane, resolution = _fit_plane(sites, scale), sampler.bias * scale
    distances = _measure_distances(sites, plane, scale)
    # A board in front of a person covers many sites, but not every part.
    worst_part = max(float(np.median(distances[parts == part])) for part in set(parts))
    relief = max(float(np.quantile(distances, RELIEF_QUANTILE)), worst_part / 2)
    tolerance = MIN_TOLERANCE + resolution
    is_flatter_than_person = relief < MAX_TOLERANCE and resolution < MAX_RESOLUTION and body.size >= MIN_SIZE
    if is_flatter_than_person and relief < tolerance:
        return Shape.FLAT
    wall_tolerance = min(1.5 * tolerance, MAX_WALL_TOLERANCE)
    if relief > wall_tolerance:
        return Shape.SOLID
    if resolution > MAX_WALL_RESOLUTION:
        return Shape.UNKNOWN
    wall = _measure_sites(sampler, _place_wall_sites(body), body.size)
    plane = _fit_plane(_Sites(*map(np.concatenate, zip(sites, wall, strict=True))), scale)
    is_level = np.count_nonzero(wall.inverse_depths > 0) >= MIN_WALL_SITE_COUNT and all(
        np.quantile(_measure_distances(group, plane, scale), RELIEF_QUANTILE) < wall_tolerance
        for group in (sites, wall)
    )
    return Shape.FLAT if is_level else Shape.DOUBTFUL if is_flatter_than_person else Shape.UNKNOWN


def measure_elevation(sampler: DepthSampler, points: Array, surroundings: Array, size: float) -> float:
    """Return how far the (N, 2) px `points` are off the plane of `surroundings`; NaN without enough depths.

    The result is the median distance, in body lengths of `size` px.
    """
    pixels = np.vstack([points, surroundings])
    rays = np.column_stack([sampler.camera.unproject_pixels(pixels), np.ones(len(pixels))])
    inverse_depths = measure_inverse_depths(sampler, pixels, size)
    inner, outer = (_Sites(rays[rows], inverse_depths[rows]) for rows in np.s_[: len(points), len(points) :])
    if min(np.count_nonzero(sites.inverse_depths > 0) for sites in (inner, outer)) < MIN_WALL_SITE_COUNT:
        return np.nan
    scale = sampler.camera.focal_length / size / np.median(inner.inverse_depths[inner.inverse_depths > 0])
    plane = _fit_plane(outer, scale)
    return float(max(np.median(_measure_distances(sites, plane, scale)) for sites in (inner, outer)))


class _Sites(NamedTuple):
    rays: Array  # (N, 3) at z = 1; a plane's inverse depth is linear in them
    inverse_depths: Array  # (N,) as from `measure_inverse_depths`


def _measure_sites(sampler: DepthSampler, centers: Array, size: float) -> _Sites:
    """Each site takes the median of the readings around its center, if most of its points have one."""
    points = (centers[:, None] + size * _SITE_OFFSETS).reshape(-1, 2)
    readings = np.sort(measure_inverse_depths(sampler, points, size).reshape(len(centers), -1), axis=1)
    counts = np.count_nonzero(~np.isnan(readings), axis=1)
    medians = np.where(2 * counts > len(_SITE_OFFSETS), readings[np.arange(len(counts)), counts // 2], np.nan)
    return _Sites(np.column_stack([sampler.camera.unproject_pixels(centers), np.ones(len(centers))]), medians)


def _fit_plane(sites: _Sites, scale: float) -> Array:
    """Return the (3,) coefficients of the rays, by iteratively reweighted least squares."""
    rays, values = (array[sites.inverse_depths > 0] for array in sites)
    plane = np.array([0, 0, np.median(values)])
    for outlier_scale in OUTLIER_SCALES:
        weights = 1 / (1 + ((values - rays @ plane) * scale / outlier_scale) ** 2)
        plane = np.linalg.lstsq(rays * weights[:, None], values * weights, rcond=None)[0]
    return plane


def _measure_distances(sites: _Sites, plane: Array, scale: float) -> Array:
    """Return the distance from `plane` of each site that has a reading."""
    distances = np.abs(sites.inverse_depths - sites.rays @ plane) * scale
    return distances[~np.isnan(distances)]


def _place_wall_sites(body: Body) -> Array:
    """Return (N, 2) px on both sides of the torso."""
    axis = _AXIS_WEIGHTS @ body.pose
    x, y = axis[-1] - axis[0]
    across = np.array([-y, x]) * body.size / max(np.hypot(x, y), 1e-6)
    return (axis[:, None] + np.outer(WALL_OFFSETS, across)).reshape(-1, 2)
