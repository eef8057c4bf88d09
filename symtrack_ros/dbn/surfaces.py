"""Decides whose surface each depth reading is on: the site's own, an occluder's, or an unrelated one.

A Gaussian accepts whatever it has been pulled towards, such as a parcel in front of the wrist. So in each
frame the depths along every limb are also inferred on a grid, by sum-product over the limb's chain, in which
a part is straight and has its length. That posterior may have several modes.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.depth.sampler import CONFIDENCE, DEPTH, VARIANCE

GRID_RADIUS = 25  # cells on either side of a site's predicted depth
GRID_SIZE = 2 * GRID_RADIUS + 1
GRID_STEP = 0.02  # m
MIN_GRID_DEPTH = 0.02  # m
OWN, OCCLUDER, UNRELATED = range(3)
PRUNING_RATIO = 1e-5  # of a point's most probable cell, below which a cell has no children
LENGTH_FLOOR = 1e-3  # of the length term's peak, for a point that is misplaced in the image
OCCLUDER_GAP = 0.05  # m: the least distance of an occluder in front of the site's own surface
OCCLUDER_RANGE = 0.25  # m: the median of its further distance
UNRELATED_RANGE = 1.0  # m over which an unrelated reading is uniform
LIMB_TAIL_STD, LIMB_TAIL_WEIGHT = 0.2, 0.6  # m, and relative mass, of the heavy tail of a limb's prediction


class LimbChains(NamedTuple):
    """The parts of limbs, each between a point and its parent point, and the sites along them."""

    parents: Array  # (P,) the parent point of a point on a limb, else -1
    parts: Array  # (P,) the part between the two
    site_points: Array  # (S,) the distal point of the part that a site lies along, or -1
    site_fractions: Array  # (S,) the site's position on that part: 0 at the parent, 1 at the point


class SurfaceEvidence(NamedTuple):
    """Depths and lengths are in m at the model's stature."""

    rays: Array  # (P, 2)
    depths: Array  # (S,) predicted
    stds: Array  # (S,) of the predictions
    lengths: Array  # (L,)
    length_stds: Array  # (P,) of the distance between a point and its parent
    readings: Array  # (S, 3) as `DepthSampler.measure_depths` returns them
    priors: Array  # (S, 3) probabilities of OWN, OCCLUDER and UNRELATED


@njit(cache=True, fastmath=True, error_model="numpy")
def classify_surfaces(evidence: SurfaceEvidence, chains: LimbChains) -> tuple[Array, Array, Array]:
    """Return the (S, 3) posterior of each reading's surface, and the (P,) mean and variance of depth."""
    site_count, point_count = len(evidence.depths), len(evidence.rays)
    likelihoods = compute_likelihoods(evidence)
    totals = likelihoods[:, OWN] + likelihoods[:, OCCLUDER] + likelihoods[:, UNRELATED]
    marginals = compute_depth_priors(evidence, chains) * totals
    _propagate_chains(marginals, totals, evidence, chains)
    posteriors, means, variances = np.zeros((site_count, 3)), np.zeros(point_count), np.zeros(point_count)
    for site in range(site_count):
        total = marginals[site].sum() + 1e-300
        for k in range(GRID_SIZE):
            weight = marginals[site, k] / total
            if evidence.readings[site, CONFIDENCE] > 0:
                for surface in range(3):
                    posteriors[site, surface] += weight * likelihoods[site, surface, k] / totals[site, k]
            if site < point_count:
                means[site] += weight * _get_offset(k)
                variances[site] += weight * _get_offset(k) ** 2
    return posteriors, evidence.depths[:point_count] + means, variances - means**2


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_likelihoods(evidence: SurfaceEvidence) -> Array:
    """Return the (S, 3, GRID_SIZE) joint density of each reading and its surface, given the site's depth."""
    readings, priors = evidence.readings, evidence.priors
    likelihoods = np.zeros((len(readings), 3, GRID_SIZE))
    for site in range(len(readings)):
        likelihoods[site, UNRELATED] = priors[site, UNRELATED] / UNRELATED_RANGE
        if readings[site, CONFIDENCE] <= 0:
            continue
        variance = readings[site, VARIANCE] + GRID_STEP**2 / 12
        peak = priors[site, OWN] / np.sqrt(2 * np.pi * variance)
        for k in range(GRID_SIZE):
            gap = evidence.depths[site] + _get_offset(k) - readings[site, DEPTH]
            if gap * gap < 30 * variance:
                likelihoods[site, OWN, k] = peak * np.exp(-0.5 * gap * gap / variance)
            if gap > OCCLUDER_GAP:
                excess = 1 + (gap - OCCLUDER_GAP) / OCCLUDER_RANGE
                likelihoods[site, OCCLUDER, k] = priors[site, OCCLUDER] / OCCLUDER_RANGE / excess**2
    return likelihoods


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_depth_priors(evidence: SurfaceEvidence, chains: LimbChains) -> Array:
    """Return the (S, GRID_SIZE) unnormalized prediction; 0 for a site along a part."""
    priors = np.zeros((len(evidence.depths), GRID_SIZE))
    for site in range(len(priors)):
        if chains.site_points[site] >= 0:
            continue
        variance = evidence.stds[site] ** 2 + GRID_STEP**2
        is_on_limb = site < len(chains.parents) and chains.parents[site] >= 0
        tail = LIMB_TAIL_WEIGHT * is_on_limb / LIMB_TAIL_STD
        for k in range(GRID_SIZE):
            squared = _get_offset(k) ** 2
            if evidence.depths[site] + _get_offset(k) >= MIN_GRID_DEPTH:
                priors[site, k] = tail / (1 + squared / (2 * LIMB_TAIL_STD**2)) ** 2
                if squared < 30 * variance:
                    priors[site, k] += np.exp(-0.5 * squared / variance) / np.sqrt(variance)
    return priors


@njit(cache=True, fastmath=True, error_model="numpy")
def _propagate_chains(marginals: Array, totals: Array, evidence: SurfaceEvidence, chains: LimbChains) -> None:
    """Turn the unary terms in `marginals` into unnormalized marginals. A parent precedes its children."""
    points = np.flatnonzero(chains.parents >= 0)
    terms, forward = np.zeros((len(points), GRID_SIZE, GRID_SIZE)), marginals.copy()
    for index, point in enumerate(points):
        parent = chains.parents[point]
        _fill_part_terms(terms[index], int(point), forward[parent], totals, evidence, chains)
        incoming = np.zeros(GRID_SIZE)
        for a in range(GRID_SIZE):
            for b in range(GRID_SIZE):
                incoming[b] += forward[parent, a] * terms[index, a, b]
        forward[point] *= incoming
    messages = np.zeros((len(points), GRID_SIZE))
    for index in range(len(points) - 1, -1, -1):
        for a in range(GRID_SIZE):
            for b in range(GRID_SIZE):
                messages[index, a] += terms[index, a, b] * marginals[points[index], b]
        marginals[chains.parents[points[index]]] *= messages[index]
    for index, point in enumerate(points):
        parent, subtree = chains.parents[point], marginals[point].copy()
        sites = np.flatnonzero(chains.site_points == point)
        marginals[point], threshold = 0.0, PRUNING_RATIO * marginals[parent].max()
        for a in range(GRID_SIZE):
            if marginals[parent, a] <= threshold:
                continue
            for b in range(GRID_SIZE):
                weight = marginals[parent, a] / messages[index, a] * terms[index, a, b] * subtree[b]
                marginals[point, b] += weight
                if weight > threshold:
                    near, far = (
                        evidence.depths[parent] + _get_offset(a),
                        evidence.depths[point] + _get_offset(b),
                    )
                    for site in sites:
                        cell = _find_cell(near, far, chains.site_fractions[site], evidence.depths[site])
                        marginals[site, cell] += weight


@njit(cache=True, fastmath=True, error_model="numpy")
def _fill_part_terms(
    terms: Array,
    point: int,
    parent_weights: Array,
    totals: Array,
    evidence: SurfaceEvidence,
    chains: LimbChains,
) -> None:
    """Fill the (GRID_SIZE, GRID_SIZE) factor of the part's length and of the readings along it."""
    parent, threshold = chains.parents[point], PRUNING_RATIO * parent_weights.max()
    ax, ay = evidence.rays[parent, 0], evidence.rays[parent, 1]
    bx, by = evidence.rays[point, 0], evidence.rays[point, 1]
    sites = np.flatnonzero((chains.site_points == point) & (evidence.readings[:, CONFIDENCE] > 0))
    precision = 1 / evidence.length_stds[point] ** 2
    sine_squared = 1 - (ax * bx + ay * by + 1) ** 2 / (ax * ax + ay * ay + 1) / (bx * bx + by * by + 1)
    for a in range(GRID_SIZE):
        if parent_weights[a] <= threshold:
            continue
        near = evidence.depths[parent] + _get_offset(a)
        shortest = near * np.sqrt(max(sine_squared, 0.0) * (ax * ax + ay * ay + 1))  # to the point's ray
        length = max(evidence.lengths[chains.parts[point]], shortest)
        for b in range(GRID_SIZE):
            far = evidence.depths[point] + _get_offset(b)
            distance = np.sqrt((ax * near - bx * far) ** 2 + (ay * near - by * far) ** 2 + (near - far) ** 2)
            bump = max(0.0, 1 - (distance - length) ** 2 * precision / 16) ** 2
            terms[a, b] = (bump * bump) ** 2 + LENGTH_FLOOR * (
                distance < 1.5 * length
            )  # bump⁸ is near Gaussian
        for site in sites:
            for b in range(GRID_SIZE):
                if terms[a, b] > 0:
                    far = evidence.depths[point] + _get_offset(b)
                    terms[a, b] *= totals[
                        site, _find_cell(near, far, chains.site_fractions[site], evidence.depths[site])
                    ]


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _find_cell(near: float, far: float, fraction: float, center: float) -> int:
    """Return the cell of a site at `fraction` of a part's image, along which inverse depth is linear."""
    depth = near * far / max((1 - fraction) * far + fraction * near, MIN_GRID_DEPTH)
    return int(min(max((depth - center) / GRID_STEP + GRID_RADIUS + 0.5, 0), GRID_SIZE - 1))


@njit(cache=True, inline="always")
def _get_offset(cell: int) -> float:
    return (cell - GRID_RADIUS) * GRID_STEP
