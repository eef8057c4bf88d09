"""The model's output joints, with covariances that include the errors that filtering cannot remove."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.dbn.step import PersonEstimate
from symtrack_ros.dbn.visibility import UNKNOWN, VISIBLE
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.results import DepthSource
from symtrack_ros.results.poses import FilteredJoints

_ABSENT, _MEASURED, _INFERRED = (int(source) for source in DepthSource)


class JointMoments(NamedTuple):
    """NaN for a joint without an estimate."""

    positions: Array  # (J, D)
    velocities: Array  # (J, D)
    covariances: Array  # (J, D, D)


def compute_joints(
    person_id: int, estimate: PersonEstimate, model: BodyModel, settings: UpperBodySettings
) -> FilteredJoints:
    image = estimate.image
    in_image, in_space, depth_sources = _compute_joint_moments(estimate, model, settings)
    unseen = (image.stamp - image.visible_stamps) / NANOSECONDS
    return FilteredJoints(person_id, *in_image, image.joint_states.copy(), unseen, depth_sources, *in_space)


def _compute_joint_moments(
    estimate: PersonEstimate, model: BodyModel, settings: UpperBodySettings
) -> tuple[JointMoments, JointMoments, Array]:
    """Return the joints in px, the joints in m, and their (J,) DepthSource."""
    (image, space, _), locations = estimate, model.visibility.joint_locations
    states, proposed = image.joint_states, image.proposed
    floors = settings.lateral_floor, settings.hidden_floor, settings.ambiguous_above
    min_stds = _compute_min_stds(
        locations, image.site_visibility, proposed.ambiguities, proposed.scale, floors
    )
    in_image = JointMoments(
        *_compute_moments(image.belief, locations, states, settings.inflation, min_stds * proposed.scale)
    )
    if not space:
        absent = JointMoments(*(values.copy() for values in _build_absent_joints(len(states))))
        return in_image, absent, np.zeros(len(states), np.uint8)
    surfaces, drift = space.surfaces, (settings.inferred_floor, settings.inferred_time)
    _add_drift(min_stds, model.drift_weights, surfaces.unmeasured_times, drift, space.scale)
    in_space = JointMoments(*_compute_moments(space.belief, locations, states, settings.inflation, min_stds))
    is_measured = surfaces.measured[model.joint_sites] & (states == VISIBLE)
    limits = space.scale * settings.depth_floor, space.depth_bias, settings.max_spread
    return (
        in_image,
        in_space,
        _add_depth_error(in_space, is_measured, locations @ surfaces.variances, *limits),
    )


@njit(cache=True, error_model="numpy")
def _compute_min_stds(
    locations: Array, visibility: Array, ambiguities: Array, scale: float, floors: tuple[float, float, float]
) -> Array:
    """Return the (J,) m of lateral error that is the same in every frame, and of the candidates' scatter."""
    stds, (floor, hidden_floor, ambiguous_above) = np.empty(len(locations)), floors
    for j in range(len(locations)):
        hidden = ambiguity = 0.0
        for p in range(len(ambiguities)):
            hidden += locations[j, p] * (1 - visibility[p])
            ambiguity += locations[j, p] * ambiguities[p]
        stds[j] = np.hypot(
            floor + hidden_floor * hidden, max(np.sqrt(ambiguity) / scale - ambiguous_above, 0.0)
        )
    return stds


@njit(cache=True, error_model="numpy")
def _add_drift(
    stds: Array, weights: Array, unmeasured_times: Array, drift: tuple[float, float], scale: float
) -> None:
    """Add to (J,) `stds` the error of joints that rest on the network's guess alone, and apply `scale`."""
    max_std, time_constant = drift
    fractions = -np.expm1(-unmeasured_times / time_constant)
    for j in range(len(stds)):
        fraction = 0.0
        for p in range(len(fractions)):
            fraction = max(fraction, weights[j, p] * fractions[p])
        stds[j] = scale * np.hypot(stds[j], max_std * fraction)


@cache
def _build_absent_joints(count: int) -> JointMoments:
    return JointMoments(*(np.full((count, *shape), np.nan) for shape in ((3,), (3,), (3, 3))))


@njit(cache=True, error_model="numpy")
def _compute_moments(
    belief: Belief, locations: Array, states: Array, inflation: float, min_stds: Array
) -> tuple[Array, Array, Array]:
    mean, covariance, point_count, dims = belief
    count = len(locations)
    positions, velocities = np.zeros((count, dims)), np.zeros((count, dims))
    covariances = np.zeros((count, dims, dims))
    for j in range(count):
        for p in range(point_count):
            weight = np.nan if states[j] == UNKNOWN else locations[j, p]
            if weight == 0:
                continue
            for d in range(dims):
                positions[j, d] += weight * mean[p * dims + d]
                velocities[j, d] += weight * mean[(point_count + p) * dims + d]
                for q in range(point_count):
                    for e in range(dims):
                        factor = weight * locations[j, q] * inflation**2
                        covariances[j, d, e] += factor * covariance[p * dims + d, q * dims + e]
        for d in range(dims):
            covariances[j, d, d] += min_stds[j] ** 2
    return positions, velocities, covariances


@njit(cache=True, error_model="numpy")
def _add_depth_error(
    joints: JointMoments, is_measured: Array, variances: Array, min_std: float, bias: float, max_std: float
) -> Array:
    """Add the systematic error along each ray in place, and return the (J,) DepthSource.

    The variance in depth is first raised to the (J,) `variances`, which cover other explanations of the
    readings. A joint whose depth has a standard deviation over `max_std` is set to NaN.
    """
    positions, velocities, covariances = joints
    sources = np.empty(len(positions), np.uint8)
    for j in range(len(positions)):
        depth = positions[j, 2]
        is_known = depth > 0 and covariances[j, 2, 2] <= max_std**2
        sources[j] = (_MEASURED if is_measured[j] else _INFERRED) if is_known else _ABSENT
        variance = max(variances[j] - covariances[j, 2, 2], 0.0) + min_std**2
        relative_variance = variance / depth**2 + (bias * depth) ** 2 if is_known else np.nan
        for d in range(3):
            for e in range(3):
                covariances[j, d, e] += relative_variance * positions[j, d] * positions[j, e]
        if not is_known:
            for d in range(3):
                positions[j, d] = velocities[j, d] = np.nan
    return sources
