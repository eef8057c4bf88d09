"""Samples the surfaces of the capsules, for consumers of point clouds."""

import cmath
import math

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.envelope import measure_distances
from symtrack_ros.results import Bodies, Body, Status

MAX_CAPSULE_POINTS = 2000  # above this the spacing grows, so that a very uncertain body costs no more
GOLDEN_TURN = cmath.exp(1j * math.pi * (3 - math.sqrt(5)))


def sample_bodies(bodies: Bodies, spacing: float, target_pose: Array | None = None) -> Array | None:
    """Return (N, 3) m in the optical frame, or None if the points could leave out a person.

    `target_pose` is (4, 4) from that frame to the one of `bodies`. MoveIt clears the space between a cloud's
    origin and its points, which is free only if that is the camera.
    """
    if bodies.status & (Status.BLIND | Status.NO_3D):
        return None
    clouds = (_sample_body(body, spacing) for body in bodies.people)
    points = np.concatenate([np.zeros((0, 3)), *clouds])
    return points if target_pose is None else (points - target_pose[:3, 3]) @ target_pose[:3, :3]


def _sample_body(body: Body, spacing: float) -> Array:
    """Points deep inside another capsule are left out."""
    ends, radii, _ = body.capsules
    points = _sample_capsules(ends, _build_capsule_axes(ends[:, 1] - ends[:, 0]), radii, spacing)
    return points[measure_distances(points, ends, radii) > -spacing / 2]


def _build_capsule_axes(spans: Array) -> Array:
    """Return (C, 3, 3) orthonormal rows: the direction of each of the (C, 3) `spans`, then two across it."""
    lengths = np.linalg.norm(spans, axis=1, keepdims=True)
    axis = np.where(lengths > 1e-9, spans / np.maximum(lengths, 1e-9), (0.0, 0.0, 1.0))
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([axis, first, np.cross(axis, first)], axis=1)


@njit(cache=True, fastmath=True, error_model="numpy")
def _sample_capsules(ends: Array, axes: Array, radii: Array, spacing: float) -> Array:
    """A Fibonacci lattice. It is uniform, since equal steps along a capsule's axis have equal areas."""
    points, size = np.empty((len(radii) * MAX_CAPSULE_POINTS, 3)), 0
    for capsule, radius in enumerate(radii):
        length = 0.0
        for d in range(3):
            length += (ends[capsule, 1, d] - ends[capsule, 0, d]) * axes[capsule, 0, d]
        extent, phase = length + 2 * radius, 1 + 0j
        count = min(int(2 * np.pi * radius * extent / spacing**2) + 1, MAX_CAPSULE_POINTS)
        for index in range(count):
            along = extent * (index + 0.5) / count - radius
            across = np.sqrt(max(radius**2 - max(-along, along - length, 0.0) ** 2, 0.0))
            phase *= GOLDEN_TURN
            for d in range(3):
                lateral = across * (phase.real * axes[capsule, 1, d] + phase.imag * axes[capsule, 2, d])
                points[size + index, d] = ends[capsule, 0, d] + along * axes[capsule, 0, d] + lateral
        size += count
    return points[:size]
