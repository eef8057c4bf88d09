"""Applies the depth readings that are on the body's own surface to the 3D filter."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel, DepthSiteTables
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.filter_3d import MIN_DEPTH, Estimate3D, SiteSurfaces
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements
from symtrack_ros.dbn.site_depths import predict_site_depths
from symtrack_ros.dbn.surfaces import OCCLUDER, OWN, UNRELATED, SurfaceEvidence, classify_surfaces
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE, DepthSampler

MIN_BODY_EVIDENCE = 0.7  # the sum of the sites' confidences from which the body counts as having a depth
CONFLICT_GATE = 2.0  # standard deviations between the grid's depth of a point and the filter's
JUMP_GATE = 3.0  # standard deviations from the prediction, beyond which the next frame must confirm a reading
OCCLUDER_PERSISTENCE = 0.85  # below 1, so that a body that was taken for an occluder is recovered


class _ReadingParameters(NamedTuple):
    """The settings of these names."""

    range_trust: float
    range_lost: float
    occluder_prior: float
    measured_above: float
    length_spread: float
    guess_spread: float


def apply_depths(
    estimate: Estimate3D,
    image_estimate: Estimate2D,
    sampler: DepthSampler,
    readings: Array,
    model: BodyModel,
    settings: UpperBodySettings,
) -> Estimate3D:
    """Apply each of the (S, 3) `readings` as far as it is on its site's own surface."""
    parameters = _ReadingParameters(
        settings.range_trust,
        settings.range_lost,
        settings.occluder_prior,
        settings.measured_above,
        settings.length_spread,
        settings.guess_spread,
    )
    (belief, scale), surfaces = estimate[:2], estimate.surfaces
    cues = (
        sampler.camera.unproject_pixels(image_estimate.belief.points),
        image_estimate.site_visibility,
        surfaces.occluded,
    )
    covariance, measurements, classified = _build_depth_measurements(
        belief, scale, readings, cues, model.depth_sites, parameters
    )
    belief, modes = apply_measurements(
        belief.replace_moments(belief.mean, covariance), LinearMeasurements(*measurements)
    )
    *fields, evidence = _summarize_surfaces(
        belief.mean, readings, modes, classified, surfaces.unmeasured_times
    )
    stamp = image_estimate.stamp if evidence >= MIN_BODY_EVIDENCE else estimate.depth_stamp
    return Estimate3D(belief, scale, sampler.camera, sampler.bias, stamp, SiteSurfaces(*fields))


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_depth_measurements(
    belief: Belief,
    scale: float,
    readings: Array,
    cues: tuple[Array, Array, Array],
    tables: DepthSiteTables,
    parameters: _ReadingParameters,
) -> tuple[Array, tuple[Array, Array, Array, Array], tuple[Array, Array, Array, Array]]:
    """Return the covariance to update, the fields of a LinearMeasurements, and the grid's results.

    Those are whether each site may be measured, its probability of an occluder, and the points' depth means
    and variances in m. `cues` are as for `_gather_evidence`.
    """
    (mean, _, point_count, _), locations, count = belief, tables.locations, len(readings)
    evidence = _gather_evidence(belief, scale, readings, cues, tables, parameters)
    surfaces, depths, variances = classify_surfaces(evidence, tables.chains)
    matrices, values = np.zeros((count, 1, len(mean))), np.zeros((count, 1))
    noise, priors = np.zeros((count, 2, 1, 1)), np.zeros((count, 2))
    is_own, occluded = np.zeros(count, np.bool_), cues[2].copy()
    for n in range(count):
        if readings[n, CONFIDENCE] > 0:
            occluded[n] = surfaces[n, OCCLUDER]
        inverse_depth = 0.0  # under perspective it is inverse depth that is linear along a limb's image
        for p in range(point_count):
            inverse_depth += locations[n, p] / max(mean[3 * p + 2], MIN_DEPTH)
        if surfaces[n, OWN] <= 0.5 or inverse_depth <= 0:
            continue
        for p in range(point_count):
            matrices[n, 0, 3 * p + 2] = locations[n, p] / max(mean[3 * p + 2], MIN_DEPTH) / inverse_depth
        variance, confidence = (
            evidence.readings[n, VARIANCE] * scale**2,
            parameters.range_trust * surfaces[n, OWN],
        )
        squared_residual = (readings[n, DEPTH] - 1 / inverse_depth) ** 2
        values[n, 0], priors[n, 0], priors[n, 1] = readings[n, DEPTH], confidence, 1 - confidence
        noise[n, 0, 0, 0] = variance
        noise[n, 1, 0, 0] = variance + (scale * parameters.range_lost) ** 2 + 100 * squared_residual
        is_expected = squared_residual < JUMP_GATE**2 * (variance + (scale * evidence.stds[n]) ** 2)
        is_own[n] = is_expected and surfaces[n, OWN] > parameters.measured_above
    covariance = _inflate_conflicts(
        belief, depths * scale, surfaces, evidence.rays, tables.chains.site_points
    )
    return (
        covariance,
        (matrices, values, noise, priors),
        (is_own, occluded, depths * scale, variances * scale**2),
    )


@njit(cache=True, fastmath=True, error_model="numpy")
def _gather_evidence(
    belief: Belief,
    scale: float,
    readings: Array,
    cues: tuple[Array, Array, Array],
    tables: DepthSiteTables,
    parameters: _ReadingParameters,
) -> SurfaceEvidence:
    """`cues` are the (P, 2) rays, and the (S,) probabilities of visibility and of an occluder so far."""
    (rays, visibility, occluded), parents = cues, tables.chains.parents
    depths, stds = predict_site_depths(belief, tables.locations)
    scaled, priors = readings.copy(), np.zeros((len(readings), 3))
    for site in range(len(readings)):
        scaled[site, DEPTH] /= scale
        scaled[site, VARIANCE] = readings[site, VARIANCE] / scale**2 + tables.bend_stds[site] ** 2
        on_site = parameters.range_trust * tables.hit_rates[site] * readings[site, CONFIDENCE]
        exposed = (1 - parameters.occluder_prior) * (1 - tables.grasp_rates[site]) * visibility[site]
        exposed *= 1 - OCCLUDER_PERSISTENCE * occluded[site]
        priors[site, OWN], priors[site, OCCLUDER] = on_site * exposed, on_site * (1 - exposed)
        priors[site, UNRELATED] = 1 - on_site
    length_stds = np.ones(len(rays))
    for point in range(len(rays)):
        if parents[point] >= 0:
            hidden = 1 - min(visibility[point], visibility[parents[point]])
            length_stds[point] = np.hypot(parameters.length_spread, hidden * parameters.guess_spread)
    lengths = belief.mean[6 * belief.point_count :]
    return SurfaceEvidence(rays, depths / scale, stds / scale, lengths, length_stds, scaled, priors)


@njit(cache=True, fastmath=True, error_model="numpy")
def _inflate_conflicts(
    belief: Belief, depths: Array, surfaces: Array, rays: Array, site_points: Array
) -> Array:
    """Return the covariance, inflated along the ray of each point that readings put at other `depths`."""
    mean, covariance = belief.mean, belief.covariance.copy()
    for p in range(belief.point_count):
        excess = (depths[p] - mean[3 * p + 2]) ** 2 - CONFLICT_GATE**2 * covariance[3 * p + 2, 3 * p + 2]
        has_reading = False
        for site in range(len(surfaces)):
            has_reading |= (site == p or site_points[site] == p) and surfaces[site, OWN] > 0.5
        if excess > 0 and has_reading:
            ray = rays[p, 0], rays[p, 1], 1.0
            for d in range(3):
                for e in range(3):
                    covariance[3 * p + d, 3 * p + e] += excess * ray[d] * ray[e]
    return covariance


@njit(cache=True, fastmath=True, error_model="numpy")
def _summarize_surfaces(
    mean: Array,
    readings: Array,
    modes: Array,
    classified: tuple[Array, Array, Array, Array],
    unmeasured_times: Array,
) -> tuple[Array, Array, Array, Array, float]:
    """Return the fields of SiteSurfaces, and the sum of the measured sites' confidences."""
    is_own, occluded, depths, variances = classified
    measured, variances, times, evidence = is_own.copy(), variances.copy(), unmeasured_times.copy(), 0.0
    for site in range(len(readings)):
        measured[site] &= modes[site, 0] > 0.5
        evidence += measured[site] * readings[site, CONFIDENCE]
    for p in range(len(depths)):
        variances[p] += (depths[p] - mean[3 * p + 2]) ** 2
        times[p] *= not measured[p]
    return measured, occluded, variances, times, evidence
