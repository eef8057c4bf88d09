"""Capsules (segments with a radius) as occluders, and the capsules of the 14-joint body."""

import math

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.skeleton import BODY14

# Capsule j runs from joint j to its parent; the head's is a sphere. The radii are in body lengths.
CAPSULE_RADII = np.array([0.06, 0.04, *np.repeat([0.05, 0.03, 0.025, 0.06, 0.045, 0.035], 2)])
CAPSULE_ENDS = np.maximum(BODY14.parents, 0)

_joint, _capsule = np.mgrid[:14, :14]
ENDS_AT_JOINT = (_capsule == _joint) | (CAPSULE_ENDS[_capsule] == _joint)
"""(joint, capsule) whether the capsule ends at the joint, and so always overlaps it."""

ENDS_AT_TWIN = ENDS_AT_JOINT[BODY14.twins] & ~ENDS_AT_JOINT
"""(joint, capsule) whether the capsule ends at the joint's twin."""


@njit(cache=True, fastmath=True, error_model="numpy")
def measure_axis_offsets(points: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return two (N, M) arrays: each point's distance in the image from each axis, and its depth behind it.

    `points` are (N, 3), and the M axes run from `starts` to `ends`; all are x, y and depth in one unit.
    """
    distances, depth_offsets = np.empty((len(points), len(starts))), np.empty((len(points), len(starts)))
    for m in range(len(starts)):
        x, y, z = starts[m, 0], starts[m, 1], starts[m, 2]
        axis_x, axis_y, axis_z = ends[m, 0] - x, ends[m, 1] - y, ends[m, 2] - z
        for n in range(len(points)):
            dx, dy = points[n, 0] - x, points[n, 1] - y
            t = min(max((dx * axis_x + dy * axis_y) / (axis_x * axis_x + axis_y * axis_y + 1e-12), 0.0), 1.0)
            distances[n, m] = math.sqrt((dx - t * axis_x) ** 2 + (dy - t * axis_y) ** 2)
            depth_offsets[n, m] = points[n, 2] - z - t * axis_z
    return distances, depth_offsets


@njit(cache=True, fastmath=True, error_model="numpy")
def measure_body_offsets(points: Array, body: Array) -> tuple[Array, Array]:
    """`measure_axis_offsets` for the capsules of a (14, 3) `body` in body lengths. Distances are in radii."""
    ends = np.empty(body.shape)
    for capsule in range(len(body)):
        for d in range(3):
            ends[capsule, d] = body[CAPSULE_ENDS[capsule], d]
    distances, depth_offsets = measure_axis_offsets(points, body, ends)
    for n in range(len(points)):
        for capsule in range(len(body)):
            distances[n, capsule] /= CAPSULE_RADII[capsule]
    return distances, depth_offsets


def measure_image_distances(points: Array, body: Array, size: float) -> Array:
    """Return (14, 14) radii from (14, 2) px `points` to the capsules of a (14, 2) `body` of `size` px."""
    planar = np.zeros((2, len(body), 3))
    planar[0, :, :2], planar[1, :, :2] = points / size, body / size
    return measure_body_offsets(planar[0], planar[1])[0]
