"""Compares a network's pose with labels, for the targets of its scores. Labels are (14, 2) px, or NaN."""

import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.channels import CHANNELS, JOINT_GROUPS
from symtrack_ros.arrays import Array
from symtrack_ros.skeleton import BODY14

# In body lengths:
CORRECT_DISTANCE, TARGET_SOFTNESS = 0.06, 0.012  # a location's target is a logistic step around the first
MISLOCATED_DISTANCE = 0.15  # from which a joint is not visible where the network puts it
MIN_EXCHANGE_GAIN = 0.1  # by which a joint group's labels must favor one assignment of sides

MATCH_ERRORS = (0.12, 0.22)  # label sizes of median error, between which a person's target falls from 1 to 0


def compute_joint_errors(body: Array, xy: Array, size: float) -> Array:
    """Return (2, 14) distances from `body` to the labels `xy`: as labeled, and with the sides exchanged.

    `body` and the result are in body lengths, which are `size` px.
    """
    return np.hypot.reduce(body[:, :2] - np.array([xy, xy[BODY14.twins]]) / size, axis=-1)


def assign_sides(errors: Array) -> tuple[Array, Array]:
    """Return the (3,) gains of exchanging each joint group's sides, for `compute_joint_errors`' result.

    Also returns the (14,) indices that give the labels the sides that the network has.
    """
    gains = np.bincount(JOINT_GROUPS[2:], np.nan_to_num(errors[0] - errors[1])[2:])
    return gains, np.where(gains[JOINT_GROUPS] > 0, BODY14.twins, CHANNELS)


def compute_location_targets(
    locations: Array, is_valid: Array, xy: Array, size: float
) -> tuple[Array, Array]:
    """Return which of each channel's pair of (14, N, 2) px `locations` have a target, and those targets."""
    xy, ears = xy.copy(), locations[:2, 0]
    xy[:2] = xy[0] + ears - ears.mean(axis=0)  # centered on the labeled head
    errors = np.hypot.reduce(locations.reshape(7, -1, 2).repeat(2, axis=0) - xy[:, None], axis=-1) / size
    is_used = is_valid.reshape(7, -1).repeat(2, axis=0) & np.isfinite(errors)
    return is_used, expit((CORRECT_DISTANCE - errors[is_used]) / TARGET_SOFTNESS)
