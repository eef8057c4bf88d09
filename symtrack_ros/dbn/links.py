"""The links within one frame: connection (equations 1 and 8), length ratios (3) and symmetry (2)."""

from functools import lru_cache

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel, LinkTables
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements


@lru_cache(maxsize=8)
def compute_length_prior(
    model: BodyModel, stature_std: float, ratio_std: float, asymmetry_std: float
) -> Array:
    """Return the (L, L) covariance of the parts' lengths, given the symmetry nodes C1 and C2.

    Each length is a fixed ratio of its parent's plus noise (equation 3), and the difference within each
    symmetric pair is observed as 0 (equation 2). This is prior knowledge, so it is applied once per person.
    `stature_std` and `ratio_std` are fractions of a length, and `asymmetry_std` is in m.
    """
    lengths, identity = model.motion.lengths, np.eye(len(model.parts))
    ratios = np.zeros_like(identity)
    for index, part in enumerate(model.parts):
        if part.parent is not None:
            parent = model.get_part_index(part.parent)
            ratios[index, parent] = lengths[index] / lengths[parent]
    stds = np.where(ratios.any(axis=1), ratio_std, stature_std) * lengths
    factor = np.linalg.inv(identity - ratios) * stds
    count = len(model.symmetric_parts)
    differences = np.zeros((count, 1, len(lengths)))
    for row, pair in zip(differences, model.symmetric_parts, strict=True):
        row[0, [model.get_part_index(name) for name in pair]] = -1, 1
    noise = np.full((count, 1, 1, 1), asymmetry_std**2)
    symmetry = LinearMeasurements(differences, np.zeros((count, 1)), noise, np.ones((count, 1)))
    return apply_measurements(Belief(lengths, factor @ factor.T), symmetry)[0].covariance


def apply_links(
    belief: Belief, scale: float, elapsed: float, model: BodyModel, settings: UpperBodySettings
) -> Belief:
    """Equations 1 and 8: constrain each link's span to its part's length. `scale` is state units per metre.

    The constraint is weighted by the `elapsed` seconds, so that its effect is independent of the frame rate.
    """
    variance_gain = max(1.0, settings.link_time / elapsed)
    slack = settings.link_slack_2d if belief.dimensions == 2 else settings.link_slack
    constraints = _linearize_links(belief, model.link_tables, scale, slack, variance_gain)
    return apply_measurements(belief, LinearMeasurements(*constraints))[0]


@njit(cache=True, fastmath=True, error_model="numpy")
def _linearize_links(
    belief: Belief, links: LinkTables, scale: float, slack: float, variance_gain: float
) -> tuple[Array, Array, Array, Array]:
    """Return the measurements `direction . span - length = 0`, with each direction taken at the mean."""
    mean, covariance, point_count, dims = belief
    count, n = len(links.parts), len(mean)
    matrices, noise, priors = np.zeros((count, 1, n)), np.zeros((count, 1, 1, 1)), np.zeros((count, 1))
    span = np.empty(dims)
    for link in range(count):
        weights, length_index = links.spans[link], 2 * point_count * dims + links.parts[link]
        norm = 1e-12
        for d in range(dims):
            span[d] = 0.0
            for p in range(point_count):
                span[d] += weights[p] * mean[p * dims + d] / scale
            norm += span[d] ** 2
        norm, length = np.sqrt(norm), links.ratios[link] * mean[length_index]
        if dims == 2 and norm < length:
            continue  # foreshortening: in the image the length is only an upper bound
        lateral_variance = 0.0
        for p in range(point_count):
            for d in range(dims):
                matrices[link, 0, p * dims + d] = weights[p] * span[d] / norm / scale
            for q in range(point_count):
                if weights[p] * weights[q] != 0.0:
                    for d in range(dims):
                        for e in range(dims):
                            projector = (d == e) - span[d] * span[e] / norm**2
                            lateral_variance += (
                                weights[p] * weights[q] * projector * covariance[p * dims + d, q * dims + e]
                            )
        matrices[link, 0, length_index] = -links.ratios[link]
        linearization_variance = 0.5 * (lateral_variance / scale**2 / max(norm, 0.25 * length)) ** 2
        noise[link, 0, 0, 0] = ((slack * links.slacks[link]) ** 2 + linearization_variance) * variance_gain
        priors[link, 0] = 1.0
    return matrices, np.zeros((count, 1)), noise, priors
