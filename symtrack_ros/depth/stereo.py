"""Depth from a stereo pair, by matching a patch at each site. Only those patches are rectified."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.depth.calibration_check import StereoAlignment
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, OWN_PART, VARIANCE, DepthPrior, DepthQuery
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.templates.patches import build_limb_masks, extract_patches
from symtrack_ros.templates.ssd import MatchOptions, TemplateMatches, match_templates

PATCH_SIDE = 17  # cells
MIN_CONFIDENCE = 0.3  # below this a match depends more on the prior than on the images
MAX_SEARCH_RADIUS = 64  # cells
OUTLINE_RADIUS = 0.06  # m, of a site that has the bias `stereo_outline`
SKEW_SPEED_STD, SKEW_RELATIVE_STD = 0.1, 0.15  # the error of a site's velocity: m/s, and a fraction of it


class _DisparitySearch(NamedTuple):
    centers: Array  # (N, 2) px in the rectified left image
    focal_baselines: Array  # (N,) px of disparity at a depth of 1 m
    center_disparities: Array  # (N,) px, at the center of each search window
    skew_stds: Array  # (N,) px of disparity that the motion between the two exposures leaves unknown
    outline_factors: Array  # (N,) times the depth: the factor on `outline_offset`, larger on a thin limb
    step: int  # px per cell
    image_width: int  # px


class _StereoNoise(NamedTuple):
    match_std_gain: float  # px for each cell of a match's standard deviation
    min_disparity_std: float  # px
    outline_offset: float  # m
    skin_relative_std: float
    slant_relative_std: float
    slant_doubt: float
    residual_gain: float
    max_cost_ratio: float


@dataclass(frozen=True)
class StereoSampler:
    images: tuple[Array, Array]  # left and right, from `to_readonly`
    remaps: tuple[Array, Array]  # as `extract_patches` takes them
    camera: CameraModel  # the left one
    focal_baseline: float  # px of disparity at a depth of 1 m
    disparity_offset: float  # px of disparity at infinity
    alignment: StereoAlignment
    bias: float
    skew: float  # s by which the right image is later than the left

    def measure_depths(self, query: DepthQuery, settings: UpperBodySettings) -> Array:
        camera, prior, (left, right) = self.camera, query.prior, self.images
        scale = query.scale * camera.rectified_zoom
        step = max(1, round(settings.stereo_cell * scale))
        points = camera.rectify_pixels(query.motion[0])
        centers, masks = build_limb_masks(points, query.sites, step, PATCH_SIDE, scale)
        focal_baselines = self.focal_baseline * camera.compute_depth_ratios(centers)
        disparity, penalties = _plan_search(prior, focal_baselines, step)
        motions = query.sites.weights[:, 0] @ query.motion[1] * (self.skew * camera.rectified_zoom)
        shift = -disparity - self.disparity_offset, self.alignment.row_offset
        window_centers, remainders = _place_windows(centers, motions, shift)
        window_width = PATCH_SIDE + penalties.shape[2] + 1
        windows = extract_patches(right, window_centers, step, window_width, PATCH_SIDE + 2, self.remaps[1])
        templates = extract_patches(left, centers, step, PATCH_SIDE, PATCH_SIDE, self.remaps[0])
        templates *= self.alignment.gains
        options = MatchOptions(settings.image_noise, settings.match_sharpness, remainders[1] / step)
        matches = match_templates(templates, masks, windows, penalties, options)

        skew_stds = np.hypot(SKEW_RELATIVE_STD * motions[:, 0], SKEW_SPEED_STD * scale * self.skew)
        search = _DisparitySearch(
            centers,
            focal_baselines,
            disparity + remainders[0],
            skew_stds,
            query.scale / camera.focal_length * OUTLINE_RADIUS / query.sites.radii,
            step,
            camera.size[0],
        )
        noise = _StereoNoise(
            settings.stereo_spread * step,
            settings.disparity_noise,
            settings.stereo_outline,
            settings.skin_spread,
            settings.slant_spread,
            settings.slant_doubt,
            settings.stereo_doubt,
            settings.stereo_ratio,
        )
        return _triangulate_matches(matches, search, prior, noise)


@njit(cache=True, fastmath=True, error_model="numpy")
def _place_windows(centers: Array, motions: Array, shift: tuple[float, float]) -> tuple[Array, Array]:
    """Return `centers + motions + shift`, rounded to (N, 2) px, and the (2, N) px that rounding removed."""
    rounded, remainders = np.empty_like(centers), np.empty((2, len(centers)))
    for n in range(len(centers)):
        for d in range(2):
            position = centers[n, d] + motions[n, d] + shift[d]
            rounded[n, d] = np.floor(position + 0.5)
            remainders[d, n] = position - rounded[n, d]
    return rounded, remainders


@njit(cache=True, fastmath=True, error_model="numpy")
def _plan_search(prior: DepthPrior, focal_baselines: Array, step: int) -> tuple[float, Array]:
    """Return the center disparity of a search from infinity to before the body, and a heavy-tailed prior."""
    depths, stds, nearest_fraction, max_disparity = prior.depths, prior.stds, prior.nearest_fraction, 0.0
    for n in range(len(depths)):
        max_disparity = max(max_disparity, focal_baselines[n] / depths[n])
    radius = min(int(max_disparity / nearest_fraction / 2 / step) + 1, MAX_SEARCH_RADIUS)
    center = max(max_disparity / nearest_fraction / 2, max_disparity - radius * step / 2)
    penalties = np.empty((len(depths), 1, 2 * radius + 1))
    for n in range(len(depths)):
        expected = focal_baselines[n] / depths[n]
        variance = (expected * stds[n] / depths[n]) ** 2 + step**2
        for i in range(2 * radius + 1):
            penalties[n, 0, i] = np.log(1 + (center - (i - radius) * step - expected) ** 2 / (2 * variance))
    return center, penalties


@njit(cache=True, fastmath=True, error_model="numpy")
def _triangulate_matches(
    matches: TemplateMatches, search: _DisparitySearch, prior: DepthPrior, noise: _StereoNoise
) -> Array:
    skin_offsets = prior.skin_offsets
    readings = np.zeros((len(skin_offsets), 3))
    for n in range(len(skin_offsets)):
        disparity, skin = search.center_disparities[n] - matches.shifts[n, 0] * search.step, skin_offsets[n]
        if disparity > 1.0 and 0 <= search.centers[n, 0] - disparity < search.image_width:
            depth = search.focal_baselines[n] / disparity
            disparity_variance = (
                matches.covariances[n, 0, 0] * noise.match_std_gain**2
                + noise.min_disparity_std**2
                + search.skew_stds[n] ** 2
            )
            readings[n, DEPTH] = depth + skin - noise.outline_offset * depth * search.outline_factors[n]
            readings[n, VARIANCE] = (depth / disparity) ** 2 * disparity_variance + (
                noise.skin_relative_std * skin
            ) ** 2
            readings[n, VARIANCE] += (noise.slant_relative_std * prior.slants[n, OWN_PART] * skin) ** 2
            confidence = matches.confidences[n] / (1 + (noise.residual_gain * matches.residuals[n]) ** 2)
            confidence /= 1 + (matches.cost_ratios[n] / noise.max_cost_ratio) ** 6
            readings[n, CONFIDENCE] = (
                confidence
                * (confidence > MIN_CONFIDENCE)
                * (1 - noise.slant_doubt * prior.slants[n, OWN_PART])
            )
    return readings
