"""The capsules that enclose a body, and the distance to them."""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.orientation import FOREARMS, SHINS
from symtrack_ros.results.bodies import CAPSULES, NO_CAPSULES, Capsules
from symtrack_ros.skeleton import BODY14

# Lengths are in m, for a clothed adult. By CAPSULES: the joints at the two ends, and the radius.
END_JOINTS = np.array(
    [
        *((0, 1), (1, 8), (2, 8), (3, 9)),
        *((joint, joint + 2) for joint in (2, 3, 4, 5, 8, 9, 10, 11)),
        *((joint, joint) for joint in (6, 7, 12, 13)),
    ]
)
RADII = np.array([0.13, 0.15, *np.repeat([0.11, 0.065, 0.055, 0.095, 0.07, 0.11, 0.085], 2)])
SPINE, HANDS, FEET = map(CAPSULES.index, ("spine", "left_hand", "left_foot"))
HAND_OFFSETS = 0.05, 0.10  # of its two ends from the wrist, along the forearm
FOOT_LENGTH, FOOT_DROP = 0.13, 0.02  # of its far end, before and below the ankle
BONE_LENGTHS = np.array(
    [0.0, 0.22, *np.repeat([0.2, 0.33, 0.3, 0.58, 0.47, 0.47], 2)]
)  # long ones, by JOINTS
_PARENTS = BODY14.parents


def build_capsules(joints: Array, covariances: Array, orientations: Array, std_count: float) -> Capsules:
    """Enclose (14, 3) `joints`, with a margin of `std_count` of their largest standard deviations."""
    ends, margins = _place_capsules(joints, covariances, orientations, std_count)
    return Capsules(ends, RADII + margins, margins) if len(margins) else NO_CAPSULES


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def measure_distances(points: Array, ends: Array, radii: Array) -> Array:
    """Return the (N,) m from (N, 3) `points` to the nearest capsule: negative inside, inf without any."""
    distances, (xs, ys, zs) = np.full(len(points), np.inf), points.T.copy()
    for capsule, radius in enumerate(radii):
        (x0, y0, z0), (x1, y1, z1) = ends[capsule, 0], ends[capsule, 1]
        dx, dy, dz = x1 - x0, y1 - y0, z1 - z0
        inverse_squared_length = 1 / (dx * dx + dy * dy + dz * dz + 1e-12)
        for n in range(len(distances)):
            x, y, z = xs[n] - x0, ys[n] - y0, zs[n] - z0
            t = min(max((x * dx + y * dy + z * dz) * inverse_squared_length, 0.0), 1.0)
            distance = np.sqrt((x - t * dx) ** 2 + (y - t * dy) ** 2 + (z - t * dz) ** 2) - radius
            distances[n] = distance if distance < distances[n] else distances[n]
    return distances


def measure_clearance(capsules: Capsules) -> float:
    """Return the m from the origin to the nearest capsule: 0 inside one, NaN without any."""
    distance = measure_distances(np.zeros((1, 3)), capsules.ends, capsules.radii).item()
    return max(distance, 0.0) if len(capsules.radii) else np.nan


@njit(cache=True, error_model="numpy")
def _place_capsules(
    joints: Array, covariances: Array, orientations: Array, std_count: float
) -> tuple[Array, Array]:
    """Return the ends and the margins, which are empty if no joint is known."""
    centers, reaches = _bound_joints(joints, covariances, std_count)
    count = len(END_JOINTS) * np.isfinite(reaches[0])
    ends, margins = np.empty((count, 2, 3)), np.empty(count)
    for capsule in range(count):
        start, end = END_JOINTS[capsule, 0], END_JOINTS[capsule, 1]
        margins[capsule] = max(reaches[start], reaches[end])
        for d in range(3):
            ends[capsule, 0, d], ends[capsule, 1, d] = centers[start, d], centers[end, d]
    for side in range(2 if count else 0):
        forearm, shin = orientations[FOREARMS + side], orientations[SHINS + side]
        has_forearm, has_shin = np.isfinite(forearm[0, 0]), np.isfinite(shin[0, 0])
        margins[HANDS + side] += 0.0 if has_forearm else HAND_OFFSETS[1]
        margins[FEET + side] += 0.0 if has_shin else FOOT_LENGTH
        margins[SPINE] = max(margins[SPINE], reaches[8 + side])
        for d in range(3):
            ends[SPINE, 1, d] = (centers[8, d] + centers[9, d]) / 2
            for k in range(2 if has_forearm else 0):
                ends[HANDS + side, k, d] -= HAND_OFFSETS[k] * forearm[d, 2]
            if has_shin:
                ends[FEET + side, 1, d] += FOOT_LENGTH * shin[d, 0] - FOOT_DROP * shin[d, 2]
    return ends, margins


@njit(cache=True, error_model="numpy")
def _bound_joints(joints: Array, covariances: Array, std_count: float) -> tuple[Array, Array]:
    """Return the center and radius of a sphere around each joint. An unknown joint is a bone from another."""
    centers, reaches = joints.copy(), np.full(len(joints), np.inf)
    for j in range(len(joints)):
        if np.isfinite(joints[j, 0]):
            # The Frobenius norm bounds the largest eigenvalue, and is near it for an elongated ellipsoid.
            squared_norm = 0.0
            for value in covariances[j].flat:
                squared_norm += value * value
            reaches[j] = std_count * squared_norm**0.25
    for step in range(2 * len(joints) - 2):  # up the tree, then down
        child = abs(len(joints) - 1 - step) + (step >= len(joints) - 1)
        source, target = (child, _PARENTS[child]) if step < len(joints) - 1 else (_PARENTS[child], child)
        if np.isnan(joints[target, 0]) and reaches[source] + BONE_LENGTHS[child] < reaches[target]:
            reaches[target] = reaches[source] + BONE_LENGTHS[child]
            for d in range(3):
                centers[target, d] = centers[source, d]
    return centers, reaches
