"""Reads the depth at each visible site of a body, near the depth that the 3D filter predicts."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import ROOT, BodyModel, DepthSiteTables
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.filter_3d import MIN_DEPTH, Estimate3D
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.depth.sampler import NEXT_PART, OWN_PART, DepthPrior, DepthQuery, DepthSampler


def read_depths(
    estimate: Estimate3D,
    image_estimate: Estimate2D,
    sampler: DepthSampler,
    model: BodyModel,
    settings: UpperBodySettings,
) -> Array:
    """Return (S, 3) readings as `DepthSampler.measure_depths` does. An occluded site is not read."""
    visible = np.flatnonzero(image_estimate.site_visibility > settings.clear_above)
    readings, scale = np.zeros((len(model.sites), 3)), image_estimate.proposed.scale
    if len(visible):
        inverse_nominal_depth = scale / sampler.camera.focal_length
        prior = DepthPrior(
            *_build_prior(estimate.belief, estimate.scale, inverse_nominal_depth, model.depth_sites, visible)
        )
        query = DepthQuery(image_estimate.belief.motion, scale, model.limb_sites.select_sites(visible), prior)
        readings[visible] = sampler.measure_depths(query, settings)
    return readings


@njit(cache=True, fastmath=True, error_model="numpy")
def predict_site_depths(belief: Belief, locations: Array) -> tuple[Array, Array]:
    """Return the (S,) means and standard deviations in m."""
    mean, covariance, count, _ = belief
    depths, stds = np.zeros(len(locations)), np.zeros(len(locations))
    for site in range(len(locations)):
        variance = 0.0
        for p in range(count):
            depths[site] += locations[site, p] * mean[3 * p + 2]
            for q in range(count):
                variance += locations[site, p] * locations[site, q] * covariance[3 * p + 2, 3 * q + 2]
        depths[site], stds[site] = max(depths[site], MIN_DEPTH), np.sqrt(max(variance, 0.0))
    return depths, stds


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_prior(
    belief: Belief, scale: float, inverse_nominal_depth: float, tables: DepthSiteTables, sites: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the arrays of a DepthPrior for the indices `sites`, with skin offsets scaled to the person."""
    depths, stds = predict_site_depths(belief, tables.locations)
    mean, chains = belief.mean, tables.chains
    offsets = tables.skin_offsets * min(
        max(mean[3 * ROOT + 2] * inverse_nominal_depth, 0.8 * scale), 1.1 * scale
    )
    slants = np.zeros((len(offsets), 2))
    for site in range(len(offsets)):
        point = site if site < belief.point_count else chains.site_points[site]
        if point >= 0 and chains.parents[point] >= 0:
            along = squared_length = squared_range = 1e-12
            for d in range(3):
                span = mean[3 * point + d] - mean[3 * chains.parents[point] + d]
                along -= span * mean[3 * point + d]
                squared_length, squared_range = (
                    squared_length + span**2,
                    squared_range + mean[3 * point + d] ** 2,
                )
            cosine = max(along, 0.0) / np.sqrt(squared_length * squared_range)
            slants[site, OWN_PART] = cosine**6
            if site == point:
                slants[chains.parents[point], NEXT_PART] = cosine**12
    return depths[sites], stds[sites], offsets[sites], slants[sites]
