"""Fits the hand model to rays, depth readings and priors, by Levenberg-Marquardt with robust weights.

A step has the components: translation in m, rotation about the optical frame's axes in rad, logarithm of
the palm length, and the joint angles.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.hands.model import (
    ANGLE_COUNT,
    ANGLE_PRECISION,
    MAX_ANGLES,
    MEAN_ANGLES,
    MIN_ANGLES,
    SITE_RADII,
    SITE_WEIGHTS,
    compute_points,
    rotate_vector,
)
from symtrack_ros.results.hands import POINT_COUNT

ROTATION, LENGTH, ANGLES = 3, 6, 7  # the first index of each in a step
STEP_SIZE = ANGLES + ANGLE_COUNT
LIMIT_STD = 0.05  # rad beyond a joint's limit
MIN_IMPROVEMENT = 0.3  # of the cost, below which the iteration ends
MIN_DEPTH = 0.02  # m
# The squared residuals, in variances, at which the weights have fallen to a half or, for depths, a quarter.
RAY_SCALE, RELIEF_SCALE, DEPTH_SCALE, MOTION_SCALE = 6.0, 3.0, 6.0, 4.0


class HandPose(NamedTuple):
    position: Array  # (3,) m of the wrist, in the optical frame
    axes: Array  # (3, 3) the model's x, y and z as columns; a reflection for a left hand
    length: float  # m of the palm
    angles: Array  # (ANGLE_COUNT,) rad


class HandEvidence(NamedTuple):
    rays: Array  # (21, 2) at z = 1
    ray_std: float
    reliefs: Array  # (21,) the network's depths from their mean, over the distance
    relief_std: float
    depths: Array  # (S,) m to the surface at each site's pixel
    depth_stds: Array  # (S,) m
    confidences: Array  # (S,) 0 for no reading
    bulges: Array  # (S, S) of site j's sphere toward the camera at site i's pixel, in radii; 0 beside it


class HandPrior(NamedTuple):
    pose: HandPose
    precisions: Array  # (4,) of the wrist's depth, the rotation, the logarithm of the length, and each angle


@njit(cache=True, error_model="numpy")
def fit_pose(
    start: HandPose, evidence: HandEvidence, prior: HandPrior, max_iterations: int
) -> tuple[HandPose, float, Array]:
    """Return the pose at a local minimum of the cost, that cost, and its Gauss-Newton Hessian."""
    pose, damping = start, 0.01
    cost, gradient, hessian = linearize_cost(pose, evidence, prior)
    for _ in range(max_iterations):
        damped = hessian.copy()
        for k in range(STEP_SIZE):
            damped[k, k] += damping * hessian[k, k] * (1.0 if k >= ROTATION else 0.01) + 1e-6
        trial = apply_step(pose, _solve_system(damped, gradient))
        trial_cost, trial_gradient, trial_hessian = linearize_cost(trial, evidence, prior)
        if trial_cost < cost:
            improvement = cost - trial_cost
            pose, cost, gradient, hessian = trial, trial_cost, trial_gradient, trial_hessian
            damping /= 5
            if improvement < MIN_IMPROVEMENT:
                break
        else:
            damping = 10 * damping + 0.01
    return pose, cost, hessian


@njit(cache=True, fastmath=True, error_model="numpy")
def apply_step(pose: HandPose, step: Array) -> HandPose:
    position, axes, angles, axis = pose.position.copy(), pose.axes.copy(), pose.angles.copy(), np.empty(3)
    angle = np.sqrt(step[ROTATION] ** 2 + step[ROTATION + 1] ** 2 + step[ROTATION + 2] ** 2) + 1e-12
    for d in range(3):
        position[d], axis[d] = position[d] + step[d], step[ROTATION + d] / angle
    for d in range(3):
        rotate_vector(axes[:, d], axis, np.cos(angle), np.sin(angle))
    for k in range(ANGLE_COUNT):
        angles[k] += step[ANGLES + k]
    return HandPose(position, axes, pose.length * np.exp(min(max(step[LENGTH], -0.5), 0.5)), angles)


@njit(cache=True, fastmath=True, error_model="numpy")
def locate_sites(pose: HandPose) -> tuple[Array, Array]:
    """Return the (S, 3) m of the sites, and their (S, 3, STEP_SIZE) derivatives."""
    local, local_derivatives = compute_points(pose.angles)
    sites, derivatives = np.zeros((len(SITE_RADII), 3)), np.zeros((len(SITE_RADII), 3, STEP_SIZE))
    for p in range(POINT_COUNT):
        for d in range(3):
            for e in range(3):
                factor = pose.length * pose.axes[d, e]
                sites[p, d] += factor * local[p, e]
                for k in range(ANGLE_COUNT):
                    derivatives[p, d, ANGLES + k] += factor * local_derivatives[k, p, e]
        for d in range(3):
            e, f = (d + 1) % 3, (d + 2) % 3
            derivatives[p, d, d], derivatives[p, d, LENGTH] = 1.0, sites[p, d]
            derivatives[p, d, ROTATION + e], derivatives[p, d, ROTATION + f] = sites[p, f], -sites[p, e]
        for d in range(3):
            sites[p, d] += pose.position[d]
        for site in range(POINT_COUNT, len(sites)):
            weight = SITE_WEIGHTS[site, p]
            if weight > 0:
                for d in range(3):
                    sites[site, d] += weight * sites[p, d]
                    for k in range(STEP_SIZE):
                        derivatives[site, d, k] += weight * derivatives[p, d, k]
    return sites, derivatives


@njit(cache=True, fastmath=True, error_model="numpy")
def find_surfaces(sites: Array, length: float, bulges: Array) -> tuple[Array, Array]:
    """Return the (S,) m to the hand's nearest surface at each site's pixel, and whose sphere that is."""
    depths, owners = np.full(len(sites), 1e9), np.arange(len(sites))
    for i in range(len(sites)):
        for j in range(len(sites)):
            depth = sites[j, 2] - length * SITE_RADII[j] * bulges[i, j]
            if bulges[i, j] > 0 and depth < depths[i]:
                depths[i], owners[i] = depth, j
    return depths, owners


@njit(cache=True, fastmath=True, error_model="numpy")
def linearize_cost(pose: HandPose, evidence: HandEvidence, prior: HandPrior) -> tuple[float, Array, Array]:
    """Return twice the negative log posterior, and half its negative gradient and its Hessian."""
    sites, derivatives = locate_sites(pose)
    system, row = (np.zeros(STEP_SIZE), np.zeros((STEP_SIZE, STEP_SIZE))), np.zeros(STEP_SIZE)
    cost, mean_depth, mean_row = 0.0, 0.0, np.zeros(STEP_SIZE)
    for p in range(POINT_COUNT):
        mean_depth += sites[p, 2] / POINT_COUNT
        for k in range(STEP_SIZE):
            mean_row[k] += derivatives[p, 2, k] / POINT_COUNT
    mean_depth = max(mean_depth, MIN_DEPTH)
    for p in range(POINT_COUNT):
        depth = max(sites[p, 2], MIN_DEPTH)
        residuals = evidence.rays[p, 0] - sites[p, 0] / depth, evidence.rays[p, 1] - sites[p, 1] / depth
        ratio = 1 + (residuals[0] ** 2 + residuals[1] ** 2) / evidence.ray_std**2 / RAY_SCALE
        cost += RAY_SCALE * np.log(ratio)
        for d in range(2):
            for k in range(STEP_SIZE):
                row[k] = (derivatives[p, d, k] - sites[p, d] / depth * derivatives[p, 2, k]) / depth
            _add_row(system, row, residuals[d], 1 / (ratio * evidence.ray_std**2))
        residual = evidence.reliefs[p] - (sites[p, 2] / mean_depth - 1)
        ratio = 1 + (residual / evidence.relief_std) ** 2 / RELIEF_SCALE
        cost += RELIEF_SCALE * np.log(ratio)
        for k in range(STEP_SIZE):
            row[k] = (derivatives[p, 2, k] - sites[p, 2] / mean_depth * mean_row[k]) / mean_depth
        _add_row(system, row, residual, 1 / (ratio * evidence.relief_std**2))
    surfaces, owners = find_surfaces(sites, pose.length, evidence.bulges)
    for site in range(len(sites)):
        confidence = evidence.confidences[site]
        if confidence > 0:
            # Geman-McClure: a reading on a table or on a held object has a bounded cost, and no pull.
            residual, variance = evidence.depths[site] - surfaces[site], evidence.depth_stds[site] ** 2
            ratio = 1 + residual**2 / variance / DEPTH_SCALE
            cost += confidence * DEPTH_SCALE * (1 - 1 / ratio)
            for k in range(STEP_SIZE):
                row[k] = derivatives[owners[site], 2, k]
            row[LENGTH] += surfaces[site] - sites[owners[site], 2]
            _add_row(system, row, residual, confidence / (ratio**2 * variance))
    return cost + _add_priors(system, pose, prior), system[0], system[1]


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_priors(system: tuple[Array, Array], pose: HandPose, prior: HandPrior) -> float:
    """Add the priors of anatomy and of the previous pose to `system`, and return their cost."""
    (gradient, hessian), (previous, precisions), cost = system, prior, 0.0
    for k in range(ANGLE_COUNT):
        index, angle = ANGLES + k, pose.angles[k]
        for other in range(ANGLE_COUNT):
            pull = ANGLE_PRECISION[k, other] * (MEAN_ANGLES[other] - pose.angles[other])
            gradient[index] += pull
            hessian[index, ANGLES + other] += ANGLE_PRECISION[k, other]
            cost += pull * (MEAN_ANGLES[k] - angle)
        excess = min(max(angle, MIN_ANGLES[k]), MAX_ANGLES[k]) - angle
        if excess != 0:
            cost += _add_residual(system, index, excess, 1 / LIMIT_STD**2, 1e6)
        cost += _add_residual(system, index, previous.angles[k] - angle, precisions[3], MOTION_SCALE / 2)
    cost += _add_residual(system, 2, previous.position[2] - pose.position[2], precisions[0], MOTION_SCALE)
    cost += _add_residual(system, LENGTH, np.log(previous.length / pose.length), precisions[2], 1e6)
    squared_chord = 0.0  # about the squared angle between the two rotations
    for d in range(3):
        for e in range(3):
            squared_chord += (previous.axes[d, e] - pose.axes[d, e]) ** 2 / 2
    ratio = 1 + precisions[1] * squared_chord / MOTION_SCALE
    for d in range(3):
        e, f = (d + 1) % 3, (d + 2) % 3
        for column in range(3):
            torque = pose.axes[e, column] * previous.axes[f, column]
            torque -= pose.axes[f, column] * previous.axes[e, column]
            gradient[ROTATION + d] += precisions[1] / ratio * torque / 2
        hessian[ROTATION + d, ROTATION + d] += precisions[1] / ratio
    return cost + MOTION_SCALE * np.log(ratio)


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_residual(
    system: tuple[Array, Array], index: int, residual: float, precision: float, scale: float
) -> float:
    """Add the `residual` of one component with a Cauchy weight, and return its cost."""
    ratio = 1 + precision * residual**2 / scale
    system[0][index] += precision / ratio * residual
    system[1][index, index] += precision / ratio
    return scale * np.log(ratio)


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_row(system: tuple[Array, Array], row: Array, residual: float, weight: float) -> None:
    gradient, hessian = system
    for i in range(STEP_SIZE):
        factor = weight * row[i]
        if factor != 0:
            gradient[i] += factor * residual
            for j in range(STEP_SIZE):
                hessian[i, j] += factor * row[j]


@njit(cache=True, fastmath=True, error_model="numpy")
def _solve_system(matrix: Array, vector: Array) -> Array:
    """Solve a positive definite system by elimination, which overwrites `matrix`."""
    solution = vector.copy()
    for k in range(STEP_SIZE):
        for i in range(STEP_SIZE):
            if i != k:
                factor = matrix[i, k] / matrix[k, k]
                solution[i] -= factor * solution[k]
                for j in range(STEP_SIZE):
                    matrix[i, j] -= factor * matrix[k, j]
    for k in range(STEP_SIZE):
        solution[k] /= matrix[k, k]
    return solution
