"""The inverse depths of many points on one surface, precise enough to show a relief of a few centimeters."""

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.depth.depth_image import MAX_DEPTH, DepthImageSampler
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.depth.stereo import StereoSampler
from symtrack_ros.geometry.regions import is_inside_image

WINDOW_RADIUS = 3  # cells
CELLS_PER_BODY = 400  # at most; a cell is at least a pixel
MAX_DISPARITY = 0.4  # of the image's width
ITERATION_COUNT = 4
MIN_GRADIENT = 1.0  # gray levels per cell, root mean square
MIN_CORRELATION = 0.7
# With this many matches, the surface may be slanted: the search restarts from their plane.
MIN_SLANT_POINTS, MAX_SLANT_FRACTION = 20, 0.85
_OFFSETS = np.arange(-WINDOW_RADIUS, WINDOW_RADIUS + 1)
_WINDOW = np.add.outer(1j * _OFFSETS, _OFFSETS).ravel().astype(np.complex64)


def measure_inverse_depths(sampler: DepthSampler, points: Array, size: float) -> Array:
    """Return (N,) 1/m at the (N, 2) px `points` of a body of `size` px; NaN where there is no reading.

    In stereo, a textured point has 0 if it has no match near the disparity of the others.
    """
    if isinstance(sampler, StereoSampler):
        return _match_points(sampler, points, max(1.0, size / CELLS_PER_BODY))
    assert isinstance(sampler, DepthImageSampler)
    depths, is_inside = sampler.sample_depths(points), is_inside_image(points, *sampler.camera.size)
    return 1 / np.where(is_inside & (depths > 0) & (depths < MAX_DEPTH), depths, np.nan)


def _match_points(sampler: StereoSampler, points: Array, step: float) -> Array:
    """Refine a disparity for each point by Lucas-Kanade, from the one that suits all of them best."""
    centers = sampler.camera.rectify_pixels(points)
    pixels = centers.astype(np.float32).view(np.complex64).T  # x + iy, which NumPy broadcasts faster
    windows = pixels.T + np.float32(step) * _WINDOW
    left, right = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in sampler.images)
    gain = float(sampler.alignment.gains.mean())

    def sample_left(shift: float) -> Array:
        return gain * _sample_windows(left, sampler.remaps[0], windows + np.float32(shift))

    def sample_right(positions: Array, disparities: Array) -> Array:
        shifts = (1j * sampler.alignment.row_offset - disparities).astype(np.complex64)
        return _sample_windows(right, sampler.remaps[1], positions + shifts[:, None])

    templates, gradients = sample_left(0), (sample_left(step) - sample_left(-step)) / (2 * step)
    energies = (gradients**2).mean(axis=1)
    candidates = np.arange(0, MAX_DISPARITY * sampler.camera.size[0], step) + sampler.disparity_offset
    differences = sample_right(pixels, candidates) - gain * _sample_windows(left, sampler.remaps[0], pixels)
    costs = np.abs(differences).mean(axis=1)
    is_textured = is_inside_image(points, *sampler.camera.size) & (energies * step**2 > MIN_GRADIENT**2)

    def refine_disparities(initial: Array) -> tuple[Array, Array]:
        """Return them and a mask of matches. A point that does not converge keeps an alternating offset."""
        disparities = initial + 0.5 * step * (-1) ** np.arange(len(points))
        for _ in range(ITERATION_COUNT):
            matches = sample_right(windows, disparities)
            errors = (gradients * (matches - templates)).mean(axis=1) / (energies + 1e-6)
            disparities += errors.clip(-step, step)
        norms = np.linalg.norm(matches, axis=1) * np.linalg.norm(templates, axis=1)
        return disparities, is_textured & ((matches * templates).sum(axis=1) > MIN_CORRELATION * norms)

    disparities, is_matched = refine_disparities(candidates[costs.argmin()])
    if MIN_SLANT_POINTS <= is_matched.sum() < MAX_SLANT_FRACTION * is_textured.sum():
        design = np.column_stack([centers, np.ones(len(centers))])
        plane = np.linalg.lstsq(design[is_matched], disparities[is_matched], rcond=None)[0]
        disparities, is_matched = refine_disparities(design @ plane)
    disparities = (disparities - sampler.disparity_offset).clip(0)
    focal_baselines = sampler.focal_baseline * sampler.camera.compute_depth_ratios(centers)
    return np.where(is_textured, is_matched * disparities / focal_baselines, np.nan)


def _sample_windows(image: Array, remap: Array, positions: Array) -> Array:
    """Return (N, M) gray levels at the complex rectified `positions`, less the mean of each row."""
    coordinates = positions.view(np.float32).reshape(*positions.shape, 2)
    if len(remap):
        coordinates = _interpolate_image(remap, coordinates)
    values = _interpolate_image(image, coordinates).astype(np.float32)
    return values - values.mean(axis=1, keepdims=True)


def _interpolate_image(image: Array, coordinates: Array) -> Array:
    x, y = cv2.split(coordinates)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
