"""The proposals' coarse relative depths, as weak measurements of which end of each link is nearer."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements


def apply_relative_depth(
    belief: Belief, depths: tuple[Array, Array], scale: float, model: BodyModel, settings: UpperBodySettings
) -> Belief:
    """Apply the points' (P,) `depths` behind the hips, of this frame and as a running mean, to a 3D `belief`.

    They are in units of `scale` m, and 0 means unknown.

    A part fits its length and its image whether it points towards the camera or away, and the Gaussian holds
    only one of the two. Where both `depths` contradict that direction,
    the part's depth variance is inflated so that it can flip.
    """
    parameters = (
        (scale * settings.relief_noise * model.relief_factors) ** 2,
        scale * settings.relief_gate,
        settings.relief_jump,
    )
    covariance, *measurements = _build_depth_differences(
        belief,
        scale * depths[0],
        scale * depths[1],
        model.link_tables.spans,
        model.link_displacements,
        parameters,
    )
    return apply_measurements(
        belief.replace_moments(belief.mean, covariance), LinearMeasurements(*measurements)
    )[0]


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_depth_differences(
    belief: Belief,
    depths: Array,
    mean_depths: Array,
    spans: Array,
    displacements: Array,
    parameters: tuple[Array, float, float],
) -> tuple[Array, Array, Array, Array, Array]:
    """Return the inflated covariance, and the fields of a LinearMeasurements with a row for each link."""
    variances, gate, inflation_gain = parameters
    (count, point_count), covariance = spans.shape, belief.covariance.copy()
    matrices, values = np.zeros((count, 1, len(belief.mean))), np.zeros((count, 1))
    noise, priors = np.zeros((count, 1, 1, 1)), np.zeros((count, 1))
    for link in range(count):
        predicted, mean_value, is_known = 0.0, 0.0, True
        for p in range(point_count):
            weight = spans[link, p]
            matrices[link, 0, 3 * p + 2] = weight
            values[link, 0] += weight * depths[p]
            predicted += weight * belief.mean[3 * p + 2]
            mean_value += weight * mean_depths[p]
            is_known = is_known and (weight == 0 or depths[p] != 0)
        noise[link, 0, 0, 0], priors[link, 0] = variances[link], is_known
        if is_known and max(predicted * values[link, 0], predicted * mean_value) < -(gate**2):
            extra = (inflation_gain * predicted) ** 2
            for p in range(point_count):
                for q in range(point_count):
                    covariance[3 * p + 2, 3 * q + 2] += (
                        extra * displacements[link, p] * displacements[link, q]
                    )
    return covariance, matrices, values, noise, priors
