"""The measurement nodes (equation 4), in two or three dimensions."""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import ROOT, BodyModel
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements
from symtrack_ros.dbn.selection import SelectedCandidates

RESIDUAL_GATE = 3.0  # times the expected squared residual; 5% of correct measurements exceed it
MIN_MODE_PRIOR = 1e-3  # a joint mode with a smaller prior is pruned


class Projection(NamedTuple):
    """The camera linearized at the mean: `pixel = jacobians @ point + offsets`."""

    jacobians: Array  # (P, 2, D)
    offsets: Array  # (P, 2) px


class TemplateVelocities(NamedTuple):
    """What the template trackers measure."""

    velocities: Array  # (P, 2) px/s
    covariances: Array  # (P, 2, 2) px²/s²
    confidences: Array  # (P,) probability that the tracker is not lost; with 0 it is skipped
    node_prior: Array  # (2^K,) from `occlusion.compute_node_prior`
    lost_variance: float  # px²/s², added for a tracker that is lost


def apply_templates(
    belief: Belief,
    jacobians: Array,
    measured: TemplateVelocities,
    model: BodyModel,
    settings: UpperBodySettings,
) -> tuple[Belief, Array]:
    """Equation 4: apply the velocities, those under the occlusion nodes jointly for each state of the nodes.

    Also returns the (K,) posterior probability that each node's part occludes the root.
    """
    matrices, noise, priors, *coupled = _build_velocity_measurements(
        len(belief.mean), jacobians, measured, model.node_points, settings.occluded_spread**2
    )
    belief, _ = apply_measurements(belief, LinearMeasurements(matrices, measured.velocities, noise, priors))
    belief, posteriors = apply_measurements(belief, LinearMeasurements(*coupled))
    return belief, _marginalize_nodes(posteriors[0], len(model.node_points))


def apply_candidates(
    belief: Belief,
    projection: Projection,
    selected: SelectedCandidates,
    scale: float,
    settings: UpperBodySettings,
) -> Belief:
    """Apply candidates as positions. A large residual means an outlier, or else a diverged point."""
    values, outlier_variance = selected.pixels - projection.offsets, (settings.lost_spread * scale) ** 2
    covariance, matrices, noise, priors = _build_position_measurements(
        belief,
        projection.jacobians,
        values,
        (selected.variances, selected.confidences),
        outlier_variance,
        settings.jump,
    )
    inflated = belief.replace_moments(belief.mean, covariance)
    return apply_measurements(inflated, LinearMeasurements(matrices, values, noise, priors))[0]


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_matrices(state_size: int, jacobians: Array, first_vector: int) -> Array:
    """Return (P, 2, n) matrices that project the state's P vectors from the index `first_vector` on."""
    count, _, dims = jacobians.shape
    matrices = np.zeros((count, 2, state_size))
    for p in range(count):
        for a in range(2):
            for d in range(dims):
                matrices[p, a, (first_vector + p) * dims + d] = jacobians[p, a, d]
    return matrices


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_position_measurements(
    belief: Belief,
    jacobians: Array,
    values: Array,
    uncertainty: tuple[Array, Array],
    outlier_variance: float,
    inflation_gain: float,
) -> tuple[Array, Array, Array, Array]:
    """Return the covariance, inflated where a residual exceeds the gate, and inlier and outlier modes."""
    (mean, covariance, count, dims), (variances, confidences) = belief, uncertainty
    covariance, noise, priors = covariance.copy(), np.zeros((count, 2, 2, 2)), np.zeros((count, 2))
    for p in range(count):
        if confidences[p] > 0:
            priors[p, 0], priors[p, 1] = confidences[p], 1 - confidences[p]
            squared_zoom, squared_residual, expected = jacobians[p, 0, 0] ** 2, 0.0, 0.0
            for a in range(2):
                noise[p, 0, a, a], noise[p, 1, a, a] = variances[p], variances[p] + outlier_variance
                residual = values[p, a]
                for d in range(dims):
                    residual -= jacobians[p, a, d] * mean[p * dims + d]
                squared_residual += residual**2
                expected += variances[p] + squared_zoom * covariance[p * dims + a, p * dims + a]
            excess = max(0.0, squared_residual - RESIDUAL_GATE * expected)
            for d in range(dims):
                covariance[p * dims + d, p * dims + d] += inflation_gain * excess / squared_zoom
    return covariance, _build_matrices(len(mean), jacobians, 0), noise, priors


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_velocity_measurements(
    state_size: int, jacobians: Array, measured: TemplateVelocities, node_points: Array, k0: float
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """Return matrices, noise and priors of the independent points, then the one coupled measurement.

    That stacks the root and the K nodes' points. In its mode index, the low K + 1 bits say which of their
    trackers are lost, and the high K bits which nodes occlude.
    """
    velocities, covariances, confidences, node_prior, lost_variance = measured
    count = len(confidences)
    matrices = _build_matrices(state_size, jacobians, count)
    noise, priors = np.zeros((count, 2, 2, 2)), np.zeros((count, 2))
    for p in range(count):
        if confidences[p] > 0:
            priors[p, 0], priors[p, 1] = confidences[p], 1 - confidences[p]
        for a in range(2):
            for b in range(2):
                noise[p, 0, a, b] = covariances[p, a, b]
                noise[p, 1, a, b] = covariances[p, a, b] + lost_variance * (a == b)

    coupled_count = len(node_points) + 1
    m, mode_count = 2 * coupled_count, len(node_prior) << coupled_count
    coupled_matrix, coupled_values = np.zeros((1, m, state_size)), np.zeros((1, m))
    coupled_noise, coupled_priors = np.zeros((1, mode_count, m, m)), np.ones((1, mode_count))
    for k in range(coupled_count):
        p = node_points[k - 1] if k else ROOT
        confidence = confidences[p]
        if confidence > 0:
            for a in range(2):
                coupled_values[0, 2 * k + a] = velocities[p, a]
                for i in range(state_size):
                    coupled_matrix[0, 2 * k + a, i] = matrices[p, a, i]
        for mode in range(mode_count):
            state, is_lost = mode >> coupled_count, (mode >> k) & 1
            is_widened = confidence > 0 and ((state >> (k - 1)) & 1 if k else state) > 0
            factor = (np.sqrt(k0) if k else k0) if is_widened else 1.0
            coupled_priors[0, mode] *= (1 - confidence if is_lost else confidence) * (
                1.0 if k else node_prior[state]
            )
            for a in range(2):
                for b in range(2):
                    extra = (factor - 1) * covariances[p, a, b]
                    coupled_noise[0, mode, 2 * k + a, 2 * k + b] = noise[p, is_lost, a, b] + extra
        priors[p, 0] = priors[p, 1] = 0.0
    for mode in range(mode_count):
        coupled_priors[0, mode] *= coupled_priors[0, mode] > MIN_MODE_PRIOR
    return matrices, noise, priors, coupled_matrix, coupled_values, coupled_noise, coupled_priors


@njit(cache=True)
def _marginalize_nodes(mode_posterior: Array, node_count: int) -> Array:
    """Return the (K,) probability that each node occludes, from the coupled measurement's posterior."""
    probabilities = np.zeros(node_count)
    for mode in range(len(mode_posterior)):
        for k in range(node_count):
            probabilities[k] += mode_posterior[mode] * ((mode >> (node_count + 1 + k)) & 1)
    return probabilities
