"""The paper's independent trackers: an SSD template at each point, taken from the previous frame."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.templates.patches import NO_MAP, LimbSites, build_limb_masks, extract_patches
from symtrack_ros.templates.ssd import MatchOptions, TemplateMatches, match_templates

TEMPLATE_SIDE = 13  # cells
MIN_SEARCH_RADIUS, MAX_SEARCH_RADIUS = 6, 24  # cells


class TemplateSearch(NamedTuple):
    scale: float  # px/m
    cell: float  # m
    radius: float = 0.0  # m about the predicted position, within the two limits in cells
    radius_stds: float = 2.0  # standard deviations of the prior that the radius amounts to


class TemplateFlow(NamedTuple):
    """The image motion at P points between two frames."""

    origins: Array  # (P, 2) px in the earlier frame
    shifts: Array  # (P, 2) px
    covariances: Array  # (P, 2, 2) px²
    confidences: Array  # (P,) probability that the match is correct; 0 outside the image


def track_templates(
    images: tuple[Array, Array],
    points: Array,
    predicted: Array,
    sites: LimbSites,
    search: TemplateSearch,
    settings: UpperBodySettings,
) -> TemplateFlow:
    """Search the second of `images` around `predicted` for the `sites` on (P, 2) `points` of the first.

    The images come from `to_readonly`, and `predicted` is where each of `sites` is expected.
    """
    scale, step = search.scale, max(1, round(search.cell * search.scale))
    radius = min(max(round(search.radius * scale / step), MIN_SEARCH_RADIUS), MAX_SEARCH_RADIUS)
    window_side = TEMPLATE_SIDE + 2 * radius + 2
    origins, masks = build_limb_masks(points, sites, step, TEMPLATE_SIDE, scale)
    centers = (predicted + 0.5).astype(np.int64)
    templates = extract_patches(images[0], origins, step, TEMPLATE_SIDE, TEMPLATE_SIDE, NO_MAP)
    windows = extract_patches(images[1], centers, step, window_side, window_side, NO_MAP)
    options = MatchOptions(settings.image_noise, settings.match_sharpness, np.zeros(len(predicted)))
    matches = match_templates(
        templates, masks, windows, _build_penalties(len(predicted), radius, search.radius_stds), options
    )
    gains = settings.template_spread, settings.template_doubt
    _convert_matches(matches, origins, centers, step, images[0].shape, gains)
    return TemplateFlow(points, matches.shifts, matches.covariances, matches.confidences)


@cache
def _build_penalties(point_count: int, radius: int, radius_stds: float) -> Array:
    """Return a Gaussian prior on each search, in which `radius` is `radius_stds` standard deviations."""
    squared = np.linspace(-1, 1, 2 * radius + 1) ** 2
    return np.tile(radius_stds**2 / 2 * (squared[:, None] + squared), (point_count, 1, 1))


@njit(cache=True, fastmath=True, error_model="numpy")
def _convert_matches(
    matches: TemplateMatches,
    origins: Array,
    centers: Array,
    step: int,
    image_shape: tuple[int, ...],
    gains: tuple[float, float],
) -> None:
    """Convert `matches` in place, from cells relative to `centers` to px relative to `origins`.

    Confidences fall with the residuals, and are 0 where either end is outside the image.
    """
    (shifts, covariances, confidences, residuals, _), (std_gain, residual_gain) = matches, gains
    for p in range(len(origins)):
        confidences[p] /= 1 + residual_gain * residuals[p]
        for d in range(2):
            size = image_shape[1 - d]
            confidences[p] *= 0 <= origins[p, d] < size and 0 <= centers[p, d] < size
            shifts[p, d] = centers[p, d] - origins[p, d] + step * shifts[p, d]
            for e in range(2):
                covariances[p, d, e] *= (step * std_gain) ** 2
