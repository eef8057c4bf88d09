"""A right hand as a kinematic tree with 21 joint angles, and the prior on those angles.

Lengths are in palm lengths, from the wrist to the base of the middle finger. That direction is y, z points
out of the palm, and x to the thumb's side. A left hand is its mirror image in x.
"""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.results.hands import HAND_BONES, POINT_COUNT

PALM_LENGTH, PALM_LENGTH_STD = 0.088, 0.15  # m of an adult, and the standard deviation of its logarithm
FINGER_BASES = np.arange(5, POINT_COUNT, 4)  # without the thumb
THUMB_ANGLE_COUNT = 5

_BASES = [(0.3, 0.22, 0.08), (0.27, 0.98, 0.03), (0, 1, 0), (-0.23, 0.93, 0), (-0.44, 0.8, 0.04)]
_PHALANX_LENGTHS = [
    (0.42, 0.38, 0.29),
    (0.44, 0.28, 0.24),
    (0.49, 0.31, 0.25),
    (0.45, 0.29, 0.24),
    (0.35, 0.21, 0.2),
]
_THUMB_DIRECTION, _THUMB_PAD = np.array([0.55, 0.75, 0.37]), np.array([-0.8, 0.35, 0.48])
_FINGER_SPREADS = (0.08, 0.0, -0.1, -0.25)  # rad toward the thumb, at rest

# The radius of the flesh around each point: the wrist, the thumb, and four fingers.
POINT_RADII = np.array([0.22, 0.18, 0.14, 0.11, 0.08, *[0.14, 0.105, 0.09, 0.07] * 4])


def _build_tree() -> tuple[Array, Array, Array]:
    """Return the (21, 3) points at rest, and each angle's pivot point and (3,) axis, proximal ones first."""
    points, joints = [np.zeros(3)], []
    for finger, (base, lengths) in enumerate(zip(_BASES, _PHALANX_LENGTHS, strict=True)):
        spread, first = _FINGER_SPREADS[finger - 1], len(points)
        along = np.array([np.sin(spread), np.cos(spread), 0]) if finger else _THUMB_DIRECTION
        flexion = np.cross(along, [0, 0, 1] if finger else _THUMB_PAD)
        along, flexion = along / np.linalg.norm(along), flexion / np.linalg.norm(flexion)
        abduction = np.cross(flexion, along)
        points += [base + length * along for length in np.cumsum([0, *lengths])]
        joints += [(first, abduction), (first, flexion), *([] if finger else [(first + 1, abduction)])]
        joints += [(first + 1, flexion), (first + 2, flexion)]
    return np.array(points), np.array([pivot for pivot, _ in joints]), np.array([axis for _, axis in joints])


REST_POINTS, PIVOTS, AXES = _build_tree()
ANGLE_COUNT = len(PIVOTS)
# Of each finger: abduction and flexion at its base, then flexion at its two other joints; in rad.
MIN_ANGLES = np.array([-0.9, -0.7, -0.4, -0.3, -0.5, *[-0.4, -0.35, -0.05, -0.1] * 4])
MAX_ANGLES = np.array([0.9, 1.0, 0.4, 1.1, 1.4, *[0.4, 1.6, 1.95, 1.4] * 4])
MEAN_ANGLES = np.array([0, 0.1, 0, 0.2, 0.2, *[0, 0.45, 0.55, 0.35] * 4])


def _build_angle_covariance() -> Array:
    """Each angle has its own noise, and shares a curl with its finger, the last three and all four."""
    own_stds = np.array([0.35, 0.35, 0.15, 0.3, 0.35, *[0.13, 0.22, 0.15, 0.15] * 4])
    curl, hook = np.array([0, 0.7, 1, 0.65]), np.array([0, 0.6, -0.5, -0.3])
    groups = [((0.25 * row).tolist(), curl) for row in np.eye(4)]
    groups += [([0.4, 0, 0, 0], curl), ([0, 0.45, 0.45, 0.45], curl), ([0.45] * 4, curl), ([0.4] * 4, hook)]
    factors = np.array([np.append(np.zeros(THUMB_ANGLE_COUNT), np.outer(*group)) for group in groups])
    return np.diag(own_stds**2) + factors.T @ factors


ANGLE_PRECISION = np.linalg.inv(_build_angle_covariance())


def _build_sites() -> Array:
    """Return (S, 21) weights on the points: the points themselves, then sites on the palm and the fingers."""
    points = np.eye(POINT_COUNT)
    palm = [(1 - t) * points[0] + t * points[base] for base in FINGER_BASES[[0, 1, 3]] for t in (0.4, 0.7)]
    phalanges = [(points[base] + points[base + 1]) / 2 for base in FINGER_BASES]
    return np.array([*points, *palm, *phalanges])


SITE_WEIGHTS = _build_sites()
SITE_RADII = SITE_WEIGHTS @ POINT_RADII


def _build_site_limbs() -> Array:
    """Return (S, 3, 21) as `LimbSites.weights`: each site, and the two points that its bone extends to."""
    parents = {child: parent for parent, child in HAND_BONES}
    limbs = []
    for weights in SITE_WEIGHTS:
        first, last = np.flatnonzero(weights)[[0, -1]]
        if first == last:
            first, last = parents.get(first, 5), (last + 1 if last % 4 else last) if last else 17
        limbs.append([weights, *np.eye(POINT_COUNT)[[first, last]]])
    return np.array(limbs)


SITE_LIMBS = _build_site_limbs()


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_points(angles: Array) -> tuple[Array, Array]:
    """Return the (21, 3) points for `angles`, and their (angles, 21, 3) derivatives."""
    points, derivatives = REST_POINTS.copy(), np.zeros((ANGLE_COUNT, POINT_COUNT, 3))
    for k in range(ANGLE_COUNT - 1, -1, -1):  # distal joints first, so that each pivot is still at rest
        pivot, axis, cos, sin = PIVOTS[k], AXES[k], np.cos(angles[k]), np.sin(angles[k])
        tip = (pivot + 3) // 4 * 4
        for p in range(pivot + 1, tip + 1):
            for d in range(3):
                points[p, d] -= REST_POINTS[pivot, d]
            rotate_vector(points[p], axis, cos, sin)
            for d in range(3):
                e, f = (d + 1) % 3, (d + 2) % 3
                derivatives[k, p, d] = axis[e] * points[p, f] - axis[f] * points[p, e]
            for d in range(3):
                points[p, d] += REST_POINTS[pivot, d]
            for later in range(k + 1, ANGLE_COUNT):
                if PIVOTS[later] < p:
                    rotate_vector(derivatives[later, p], axis, cos, sin)
    return points, derivatives


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def rotate_vector(vector: Array, axis: Array, cos: float, sin: float) -> None:
    """Rotate in place about the unit `axis`, by Rodrigues' formula."""
    x, y, z = vector[0], vector[1], vector[2]
    along = (1 - cos) * (axis[0] * x + axis[1] * y + axis[2] * z)
    vector[0] = cos * x + sin * (axis[1] * z - axis[2] * y) + along * axis[0]
    vector[1] = cos * y + sin * (axis[2] * x - axis[0] * z) + along * axis[1]
    vector[2] = cos * z + sin * (axis[0] * y - axis[1] * x) + along * axis[2]
