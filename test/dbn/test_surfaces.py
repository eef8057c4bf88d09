"""The grid inference on a limb, against enumeration of all joint depths."""

import numpy as np
import pytest

from symtrack_ros.dbn import surfaces
from symtrack_ros.dbn.surfaces import OCCLUDER, OWN, UNRELATED, LimbChains, SurfaceEvidence

# Sites: shoulder, elbow, wrist, mid upper arm, mid forearm, palm.
CHAINS = LimbChains(
    np.array([-1, 0, 1]),
    np.array([-1, 0, 1]),
    np.array([-1, -1, -1, 1, 2, 2]),
    np.array([0, 0, 0, 0.5, 0.55, 1.4]),
)
LENGTHS = np.array([0.275, 0.25])
OFFSETS = (np.arange(surfaces.GRID_SIZE) - surfaces.GRID_RADIUS) * surfaces.GRID_STEP


def interpolate_depth(start, end, fraction):
    return 1 / ((1 - fraction) / start + fraction / end)


def compute_site_depths(depths):
    along_parts = zip(CHAINS.site_points[3:], CHAINS.site_fractions[3:], strict=True)
    return [*depths, *(interpolate_depth(depths[p - 1], depths[p], t) for p, t in along_parts)]


def build_evidence(directions, reading_errors=0.0, prediction_errors=0.0):
    """An arm at 2 m whose two parts have the (2, 3) `directions`."""
    spans = LENGTHS[:, None] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    points = np.cumsum([(0.1, 0, 2.0), *spans], axis=0)
    measured = np.array(compute_site_depths(points[:, 2])) + reading_errors
    return SurfaceEvidence(
        points[:, :2] / points[:, 2:],
        np.array(compute_site_depths(points[:, 2] + prediction_errors)),
        np.full(6, 0.03),
        LENGTHS,
        np.full(3, 0.03),
        np.column_stack([measured, np.full(6, 0.015**2), np.ones(6)]),
        np.tile([0.85, 0.05, 0.1], (6, 1)),
    )


def enumerate_posterior(evidence):
    likelihoods = surfaces.compute_likelihoods(evidence)
    priors, totals = surfaces.compute_depth_priors(evidence, CHAINS), likelihoods.sum(axis=1)
    depths = np.meshgrid(*(evidence.depths[:3, None] + OFFSETS), indexing="ij")
    cells = [
        np.rint((depth - center - OFFSETS[0]) / surfaces.GRID_STEP).clip(0, len(OFFSETS) - 1).astype(int)
        for depth, center in zip(compute_site_depths(depths), evidence.depths, strict=True)
    ]
    joint = np.prod([totals[s, cells[s]] for s in range(6)] + [priors[p, cells[p]] for p in range(3)], axis=0)
    rays = np.column_stack([evidence.rays, np.ones(3)])
    for p in (1, 2):
        start, end = (depths[q][..., None] * rays[q] for q in (p - 1, p))
        shortest = np.linalg.norm(np.cross(start, rays[p]), axis=-1) / np.linalg.norm(rays[p])
        length, distance = np.maximum(LENGTHS[p - 1], shortest), np.linalg.norm(end - start, axis=-1)
        bump = (1 - ((distance - length) / evidence.length_stds[p] / 4) ** 2).clip(0) ** 8
        joint *= bump + surfaces.LENGTH_FLOOR * (distance < 1.5 * length)
    joint /= joint.sum()
    posteriors = [((likelihoods[s] / totals[s])[:, cells[s]] * joint).sum(axis=(1, 2, 3)) for s in range(6)]
    means = np.array([(joint * depth).sum() for depth in depths])
    return np.array(posteriors), means, np.array([(joint * depth**2).sum() for depth in depths]) - means**2


@pytest.mark.parametrize("seed", range(10))
def test_sum_product_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(0, 0.015, 6) + rng.choice([0, 0, -0.15, 0.3], 6)
    evidence = build_evidence(rng.normal(size=(2, 3)), errors, rng.normal(0, 0.04, 3))
    results = zip(surfaces.classify_surfaces(evidence, CHAINS), enumerate_posterior(evidence), strict=True)
    for (actual, expected), tolerance in zip(results, (1e-2, 1e-3, 2e-4), strict=True):  # pruning costs these
        np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize(("wrist_error", "expected"), [(0.0, OWN), (-0.12, OCCLUDER), (1.0, UNRELATED)])
def test_the_forearm_decides_the_wrists_surface_even_if_the_filter_has_followed_it(wrist_error, expected):
    followed = np.array([0, 0, min(wrist_error, 0.0)])
    evidence = build_evidence(np.array([(1.0, 1, 0), (1, 0, 0)]), np.eye(6)[2] * wrist_error, followed)
    posteriors, depths, _ = surfaces.classify_surfaces(evidence, CHAINS)
    assert posteriors[2].argmax() == expected
    assert abs(depths[2] - 2.0) < 0.03


def test_variance_covers_both_directions_of_an_unread_forearm():
    evidence = build_evidence(np.array([(1.0, 1, 0), (1, 0, -2)]))
    evidence.readings[[2, 4, 5]], evidence.stds[2] = 0, 0.3
    _, _, variances = surfaces.classify_surfaces(evidence, CHAINS)
    assert variances[1] < 0.02**2 and variances[2] > 0.15**2
