"""Computes the point on a plane that a finger points at, without ROS. pointing_node.py publishes it."""

import math
from dataclasses import dataclass

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results import Hand, Hands

MAX_TARGET_STD = 0.6  # m; a ray that grazes the plane has more
MAX_PENETRATION = 0.03  # m by which a fingertip that touches the plane may be measured behind it


@dataclass(frozen=True)
class Target:
    hand_id: int
    xyz: Array  # (3,) m, in the frame of the hands
    std: float  # m, along the direction in the plane in which it is largest


def find_target(hands: Hands, plane: Array) -> Target | None:
    """Return the most certain target on the plane a x + b y + c z + d = 0, for `plane` = (a, b, c, d)."""
    targets = (_intersect_plane(hand, plane / np.linalg.norm(plane[:3])) for hand in hands.hands)
    return min(filter(None, targets), key=lambda target: target.std, default=None)


def _intersect_plane(hand: Hand, plane: Array) -> Target | None:
    origin, direction = hand.pointing_origin, hand.pointing_direction  # NaN unless the hand is pointing
    cosine, height = float(plane[:3] @ direction), float(plane[:3] @ origin + plane[3])
    if not (cosine and height * math.copysign(1, cosine) < MAX_PENETRATION):
        return None
    distance = -height / cosine
    std = abs(distance / cosine) * hand.pointing_std / math.sqrt(2)
    return Target(hand.id, origin + distance * direction, std) if std < MAX_TARGET_STD else None
