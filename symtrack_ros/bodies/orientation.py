"""The orientation of each bone, with the axes of REP-155.

For a person who stands with hanging arms, x is forward, y left and z up on every bone. So z lies along a
limb's bone, toward the trunk, and y is the axis of its elbow or knee.
"""

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.results.bodies import BONES

PELVIS, TORSO, HEAD, UPPER_ARMS, FOREARMS, THIGHS, SHINS = (
    0,
    1,
    2,
    3,
    5,
    7,
    9,
)  # in BONES; a pair is left first
BONE_COUNT = len(BONES)
STRAIGHT_SINE = 0.5  # of a limb's bend, at which its plane and the trunk have equal weight in its twist
SHOULDER_WEIGHT = 0.5  # of the shoulders' axis in the pelvis's, because the hips are close together

Vector = tuple[float, float, float]


@njit(cache=True, error_model="numpy")
def compute_orientations(joints: Array) -> Array:
    """Return the (11, 3, 3) rotations of BONES for (14, 3) `joints`; NaN where a joint that is needed is."""
    rotations = np.empty((BONE_COUNT, 3, 3))
    spine = _add_scaled(_subtract_rows(joints, 1, 8), _subtract_rows(joints, 1, 9), 1.0)
    shoulders = _subtract_rows(joints, 2, 3)
    _fill_rotation(
        rotations[PELVIS], spine, _add_scaled(_subtract_rows(joints, 8, 9), shoulders, SHOULDER_WEIGHT)
    )
    _fill_rotation(rotations[TORSO], spine, shoulders)
    _fill_rotation(rotations[HEAD], _subtract_rows(joints, 0, 1), shoulders)
    for side in range(2):
        arm, leg = (UPPER_ARMS + side, FOREARMS + side), (THIGHS + side, SHINS + side)
        _orient_limb(rotations, arm, rotations[TORSO], joints[2 + side : 8 : 2], -1.0)
        _orient_limb(rotations, leg, rotations[PELVIS], joints[8 + side :: 2], 1.0)
    return rotations


@njit(cache=True, error_model="numpy")
def _orient_limb(rotations: Array, bones: tuple[int, int], trunk: Array, joints: Array, bend: float) -> None:
    """Fill the rotations of the two `bones` between (3, 3) `joints`. A knee has the `bend` 1, an elbow -1."""
    upper, lower = (
        _normalize_vector(_subtract_rows(joints, 0, 1)),
        _normalize_vector(_subtract_rows(joints, 1, 2)),
    )
    left, up = (trunk[0, 1], trunk[1, 1], trunk[2, 1]), (trunk[0, 2], trunk[1, 2], trunk[2, 2])
    # The trunk's y after the shortest rotation of its z to `upper`; that is singular for a raised limb.
    swing = _compute_dot(left, upper) / max(1 + _compute_dot(up, upper), 0.5)
    axis = _add_scaled(left, _add_scaled(up, upper, 1.0), -swing)
    hinge = _compute_cross(upper, lower)
    if np.isfinite(hinge[0]):
        axis = _add_scaled(
            axis, hinge, bend * (_compute_dot(hinge, hinge) / STRAIGHT_SINE**2) ** 2 / STRAIGHT_SINE
        )
    _fill_rotation(rotations[bones[0]], upper, axis)
    _fill_rotation(rotations[bones[1]], lower, axis)


@njit(cache=True, error_model="numpy")
def _fill_rotation(rotation: Array, up: Vector, left: Vector) -> None:
    """Set z along `up`, and y as near to `left` as possible."""
    x_axis = _normalize_vector(_compute_cross(left, up))
    y_axis = _normalize_vector(_compute_cross(up, x_axis))
    z_axis = _compute_cross(x_axis, y_axis)
    for d in range(3):
        rotation[d, 0], rotation[d, 1], rotation[d, 2] = x_axis[d], y_axis[d], z_axis[d]


@njit(cache=True)
def _subtract_rows(rows: Array, a: int, b: int) -> Vector:
    return rows[a, 0] - rows[b, 0], rows[a, 1] - rows[b, 1], rows[a, 2] - rows[b, 2]


@njit(cache=True)
def _add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@njit(cache=True)
def _compute_dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True)
def _compute_cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(cache=True, error_model="numpy")
def _normalize_vector(a: Vector) -> Vector:
    return _add_scaled((0.0, 0.0, 0.0), a, 1 / np.sqrt(_compute_dot(a, a)))
