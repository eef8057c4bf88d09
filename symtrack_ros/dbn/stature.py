"""A person's height from the depth of the trunk, and the start of the 3D filter at that depth."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn import motion
from symtrack_ros.dbn.body_model import BodyModel, LinkTables
from symtrack_ros.dbn.depth_update import MIN_BODY_EVIDENCE
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.filter_3d import MIN_DEPTH, Estimate3D, SiteSurfaces, compute_model_scale
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, DepthPrior, DepthQuery, DepthSampler

MIN_STATURE, MAX_STATURE = 0.35, 2.4  # m: a body outside these is a fault of the calibration or the unit
MIN_ADULT_STATURE, TALL_STATURE = 1.2, 1.9  # m
CHILD_PRIOR, IMPOSSIBLE_PRIOR = 0.3, 0.1  # over an adult's: an occluder of the trunk implies a small stature
LINK_MARGIN = 0.9  # on the stature that one part implies, for the noise of its two joints
STATURE_MEMORY = 1.0  # s: the time constant of the running mean
STATURE_JUMP = 1.5  # the ratio to the running mean beyond which a new start replaces it


class TrunkDepth(NamedTuple):
    depth: float  # m, of the hips
    stature: float  # m


def is_possible_stature(stature: float) -> bool:
    return MIN_STATURE <= stature <= MAX_STATURE


def describe_impossible_stature(statures: Iterable[float]) -> str:
    """Return the fault if one of `statures` is impossible. It has no varying number, so it is logged once."""
    for stature in statures:
        if stature > MAX_STATURE or stature < MIN_STATURE:
            limit = f"over {MAX_STATURE:g}" if stature > MAX_STATURE else f"under {MIN_STATURE:g}"
            return f"a body has an impossible size, {limit} m tall: check the baseline or the depth's unit"
    return ""


def measure_trunk(
    image_estimate: Estimate2D, sampler: DepthSampler, model: BodyModel, settings: UpperBodySettings
) -> TrunkDepth | None:
    """Return the depth on which the trunk sites agree best, or None if they give too little evidence."""
    proposed, trunk = image_estimate.proposed, model.trunk_sites
    if len(model.fallback_sites) and image_estimate.site_visibility[trunk].sum() < MIN_BODY_EVIDENCE:
        trunk = model.fallback_sites
    nominal = sampler.camera.focal_length / proposed.scale  # the depth of a person of the model's stature
    count, nearest_fraction = len(trunk), MIN_STATURE / model.stature
    prior = DepthPrior(
        np.full(count, nominal),
        np.full(count, nominal / 2),
        np.zeros(count),
        np.zeros((count, 2)),
        nearest_fraction,
    )
    sites = model.limb_sites.select_sites(trunk)
    readings = sampler.measure_depths(
        DepthQuery(image_estimate.belief.motion, proposed.scale, sites, prior), settings
    )
    offsets = model.occlusion.skin_offsets[trunk] - model.site_locations[trunk] @ proposed.relative_depths
    ratios = readings[:, DEPTH] / np.maximum(nominal - offsets, nominal / 2)  # of the model's stature
    confidences = readings[:, CONFIDENCE] * image_estimate.site_visibility[trunk]
    tolerances = 2 * settings.relief_spread * ratios[:, None]
    agreement = (np.abs(ratios[:, None] - ratios) * nominal < tolerances) * confidences * (confidences > 0.2)
    evidence, statures = agreement.sum(axis=1), ratios * model.stature
    is_adult = (statures >= MIN_ADULT_STATURE) & (statures <= MAX_STATURE)
    priors = [
        1.0 if adult else CHILD_PRIOR if is_possible_stature(stature) else IMPOSSIBLE_PRIOR
        for adult, stature in zip(is_adult, statures, strict=True)
    ]
    best = np.argmax(evidence * priors * (evidence >= MIN_BODY_EVIDENCE))
    if evidence[best] < MIN_BODY_EVIDENCE or not (is_adult[best] or np.count_nonzero(agreement[best]) > 1):
        return None
    ratio = float(agreement[best] @ ratios / evidence[best])
    return TrunkDepth(ratio * nominal, _verify_stature(ratio * model.stature, image_estimate, model))


def update_stature(stature: float, sample: float, elapsed: float) -> float:
    """Return the running mean `stature`, NaN at first, after a `sample` that is `elapsed` s newer."""
    if not 1 / STATURE_JUMP < sample / stature < STATURE_JUMP:
        return sample
    return stature - math.expm1(-elapsed / STATURE_MEMORY) * (sample - stature)


def compute_stature(estimate: Estimate3D, image_estimate: Estimate2D, model: BodyModel) -> float:
    """Return the m that the proposals' size in px amounts to at the estimate's depth."""
    proposed, trunk = image_estimate.proposed, model.body_site.weights[0, 0]
    depth = trunk @ (estimate.belief.points[:, 2] - estimate.scale * proposed.relative_depths)
    ratio = max(depth.item(), MIN_DEPTH) * proposed.scale / estimate.camera.focal_length
    return _verify_stature(ratio * model.stature, image_estimate, model)


def _verify_stature(stature: float, image_estimate: Estimate2D, model: BodyModel) -> float:
    """Correct `stature` by the least foreshortened visible part, a lower bound that is seldom far below.

    The proposals' size of a truncated person is an extrapolation, which must not cause a fault.
    """
    proposed, links = image_estimate.proposed, model.link_tables
    ratio = _find_longest_link(image_estimate.belief.points, proposed.visibility, links, model.motion.lengths)
    confirmed = stature * (ratio / proposed.scale or 1.0)
    return max(min(stature, max(confirmed, TALL_STATURE)), min(LINK_MARGIN * confirmed, TALL_STATURE))


@njit(cache=True, fastmath=True, error_model="numpy")
def _find_longest_link(points: Array, visibility: Array, links: LinkTables, lengths: Array) -> float:
    """Return the most px for each m of the model among the links between visible points; 0 without any."""
    longest = 0.0
    for link in range(len(links.parts)):
        x, y, is_visible = 0.0, 0.0, True
        for p in range(len(points)):
            weight = links.spans[link, p]
            x, y = x + weight * points[p, 0], y + weight * points[p, 1]
            is_visible &= weight == 0 or visibility[p] > 0.5
        longest = max(longest, is_visible * np.hypot(x, y) / links.ratios[link] / lengths[links.parts[link]])
    return longest


def initialize_estimate(
    image_estimate: Estimate2D,
    trunk: TrunkDepth,
    sampler: DepthSampler,
    model: BodyModel,
    settings: UpperBodySettings,
) -> Estimate3D:
    pixels, camera = image_estimate.belief.points, sampler.camera
    scale, count, site_count = compute_model_scale(trunk.stature, model), len(pixels), len(model.sites)
    rays = np.column_stack([camera.unproject_pixels(pixels), np.ones(count)])
    radial = (
        np.kron(np.eye(count) + 1, np.ones((3, 3)))
        * np.outer(rays, rays)
        * (scale * settings.relief_spread) ** 2
    )
    pixel_variances = image_estimate.belief.covariance.diagonal()[: 2 * count : 2]
    lateral = np.diag(pixel_variances.repeat(3)) * (trunk.depth / camera.focal_length) ** 2
    depths = np.maximum(trunk.depth + scale * image_estimate.proposed.relative_depths, MIN_DEPTH)
    belief = motion.create_belief(rays * depths[:, None], radial + lateral, scale, model, settings)
    surfaces = SiteSurfaces(
        np.zeros(site_count, bool), np.zeros(site_count), np.zeros(count), np.zeros(count)
    )
    return Estimate3D(belief, scale, camera, sampler.bias, image_estimate.stamp, surfaces)
