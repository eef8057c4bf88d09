"""The links between frames (equation 7), with velocities and real time steps.

`scale` is the number of state units per metre: px/m in 2D, and 1 in 3D.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.upper_body import UpperBodySettings
from symtrack_ros.dbn.body_model import BodyModel, MotionTables
from symtrack_ros.dbn.gaussian import Belief
from symtrack_ros.dbn.links import compute_length_prior


class _MotionParameters(NamedTuple):
    """The settings of these names."""

    torso_agility: float
    arm_agility: float
    body_agility: float
    depth_agility: float
    swerve: float
    creep: float
    limb_memory: float
    body_memory: float
    length_memory: float


def create_belief(
    points: Array, point_covariance: Array, scale: float, model: BodyModel, settings: UpperBodySettings
) -> Belief:
    """Return a belief at rest at the (P, D) `points`, which have the (P D, P D) `point_covariance`."""
    size, (_, noise_sources, _, lengths) = points.size, model.motion
    covariance = np.zeros((2 * size + len(lengths),) * 2)
    covariance[:size, :size] = point_covariance
    velocity_covariance = noise_sources @ noise_sources.T * (settings.start_speed * scale) ** 2
    covariance[size : 2 * size, size : 2 * size] = np.kron(velocity_covariance, np.eye(points.shape[1]))
    covariance[2 * size :, 2 * size :] = _get_length_prior(model, settings)
    return Belief(np.concatenate([points.ravel(), np.zeros(size), lengths]), covariance, *points.shape)


def build_transition(
    belief: Belief, scale: float, elapsed: float, model: BodyModel, settings: UpperBodySettings
) -> tuple[Array, Array, Array]:
    """Return F, b and Q of `state = F @ state + b + noise` over `elapsed` seconds."""
    gain = max(1.0, elapsed / settings.smooth_time)  # a turn lasts that long, so it is not white noise
    parameters = _MotionParameters(
        settings.torso_agility * gain,
        settings.arm_agility,
        settings.body_agility * gain,
        settings.depth_agility,
        settings.swerve,
        settings.creep,
        settings.limb_memory,
        settings.body_memory,
        settings.length_memory,
    )
    return _build_transition(
        belief.mean, scale, elapsed, model.motion, parameters, _get_length_prior(model, settings)
    )


def predict_belief(
    belief: Belief, scale: float, elapsed: float, model: BodyModel, settings: UpperBodySettings
) -> Belief:
    transition = build_transition(belief, scale, elapsed, model, settings)
    return belief.replace_moments(*_transform_gaussian(belief.mean, belief.covariance, *transition))


def shift_prediction(belief: Belief, shifts: Array, elapsed: float) -> Belief:
    """Move the points of a prediction over `elapsed` s by (P, D) `shifts`, and their velocities with them."""
    shifted = belief.replace_moments(belief.mean.copy(), belief.covariance)
    shifted.motion[:] += shifts, shifts / elapsed
    return shifted


def apply_camera_motion(belief: Belief, camera_motion: Array) -> Belief:
    """Transform a 3D `belief` by the (4, 4) `camera_motion`, from the old optical frame to the new one."""
    n, vectors = len(belief.mean), np.arange(6 * belief.point_count).reshape(-1, 3)
    matrix, offset = np.eye(n), np.zeros(n)
    matrix[vectors[:, :, None], vectors[:, None]] = camera_motion[:3, :3]
    offset[vectors[: belief.point_count]] = camera_motion[:3, 3]
    return belief.replace_moments(
        *_transform_gaussian(belief.mean, belief.covariance, matrix, offset, np.zeros((n, n)))
    )


def _get_length_prior(model: BodyModel, settings: UpperBodySettings) -> Array:
    return compute_length_prior(model, settings.stature_spread, settings.ratio_spread, settings.asymmetry)


@njit(cache=True, fastmath=True, error_model="numpy")
def _build_transition(
    mean: Array,
    scale: float,
    dt: float,
    tables: MotionTables,
    parameters: _MotionParameters,
    length_prior: Array,
) -> tuple[Array, Array, Array]:
    """A new velocity is eta times the point's own plus 1 - eta times its parent's; the point moves by it."""
    parents, noise_sources, on_limb, lengths = tables
    n, count = len(mean), len(parents)
    dims = (n - len(lengths)) // (2 * count)
    size = count * dims  # of the positions, and of the velocities
    matrix, offset, noise = np.zeros((n, n)), np.zeros(n), np.zeros((n, n))
    for i in range(size):
        matrix[i, i] = 1.0
    eta, velocity_decay = np.exp(-dt / parameters.limb_memory), np.exp(-dt / parameters.body_memory)
    densities = np.empty(count + 1)  # the spectral density of each source of acceleration
    densities[count] = (parameters.body_agility * scale) ** 2
    for p in range(count):
        densities[p] = ((parameters.arm_agility if on_limb[p] else parameters.torso_agility) * scale) ** 2
        for d in range(dims):
            relative_velocity = mean[size + p * dims + d]
            for q in range(count):
                relative_velocity -= parents[p, q] * mean[size + q * dims + d]
            densities[p] += (parameters.swerve * relative_velocity) ** 2
    for p in range(count):
        for q in range(count):
            weight = velocity_decay * (eta * (p == q) + (1 - eta) * parents[p, q])
            variance = 0.0
            for source in range(count + 1):
                variance += noise_sources[p, source] * noise_sources[q, source] * densities[source] * dt
            for d in range(dims):
                i, j = p * dims + d, q * dims + d
                variance *= parameters.depth_agility**2 if d == 2 else 1.0
                matrix[size + i, size + j], matrix[i, size + j] = weight, weight * dt
                noise[size + i, size + j] = variance
                noise[i, size + j] = noise[size + i, j] = variance * dt
                noise[i, j] = variance * dt * dt + (p == q) * (parameters.creep * scale) ** 2 * dt
    length_decay = np.exp(-dt / parameters.length_memory)
    for a in range(len(lengths)):
        matrix[2 * size + a, 2 * size + a] = length_decay
        offset[2 * size + a] = (1 - length_decay) * lengths[a]
        for b in range(len(lengths)):
            noise[2 * size + a, 2 * size + b] = (1 - length_decay**2) * length_prior[a, b]
    return matrix, offset, noise


@njit(cache=True, fastmath=True, error_model="numpy")
def _transform_gaussian(
    mean: Array, covariance: Array, matrix: Array, offset: Array, noise: Array
) -> tuple[Array, Array]:
    """Return F x + b and F P F' + Q, for a sparse `matrix` F."""
    n = len(mean)
    new_mean, product, new_covariance = offset.copy(), np.zeros((n, n)), noise.copy()
    _add_product(matrix, covariance, product)
    _add_product(matrix, product.T.copy(), new_covariance)
    for i in range(n):
        for k in range(n):
            new_mean[i] += matrix[i, k] * mean[k]
    return new_mean, new_covariance


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_product(sparse: Array, dense: Array, total: Array) -> None:
    n = len(total)
    for i in range(n):
        for k in range(n):
            weight = sparse[i, k]
            if weight != 0.0:
                for j in range(n):
                    total[i, j] += weight * dense[k, j]
