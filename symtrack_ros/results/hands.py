"""The hands of one frame. 3D is in the frame that `Hands.frame_id` names, and NaN where it is unknown."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results.poses import DepthSource
from symtrack_ros.results.status import ResultReasons, Status
from symtrack_ros.skeleton import JointState

SIDES = ("left", "right")
POINT_COUNT = 21  # the wrist, then four from the base to the tip of each finger, from the thumb on
WRIST, THUMB_TIP, INDEX_BASE, INDEX_TIP, MIDDLE_BASE, MIDDLE_TIP = 0, 4, 5, 8, 9, 12
PALM_POINTS = [0, 5, 9, 13, 17]
HAND_BONES = [(point - 1 if point % 4 != 1 else WRIST, point) for point in range(1, POINT_COUNT)]


class HandShape(IntEnum):
    OTHER = 0
    OPEN = 1
    CLOSED = 2
    POINTING = 3


@dataclass(frozen=True)
class Hand:
    id: int
    person_id: int | None
    side: str  # of SIDES; the person's own
    state: JointState
    confidence: float  # that a hand of this side is at `xy`, 0 to 1
    shape: HandShape
    xy: Array  # (21, 2) px
    hidden: Array  # (21,) bool: the point is behind the hand itself or something else, or outside the image
    depth_source: DepthSource
    xyz: Array  # (21, 3) m
    palm_orientation: Array  # (3, 3); the columns x and z point to the middle finger and out of the palm
    palm_velocity: Array  # (3,) m/s; relative to `fixed_frame` if that is set
    palm_covariance: Array  # (6, 6) of the position in m and of rotations about the frame's axes in rad
    pointing_direction: Array  # (3,) unit vector from the index fingertip; NaN unless POINTING in 3D
    pointing_std: float  # rad: the root mean square angle between that and the true direction

    @property
    def palm_position(self) -> Array:
        """(3,) m"""
        return self.xyz[PALM_POINTS].mean(axis=0)

    @property
    def palm_normal(self) -> Array:
        """(3,) unit vector out of the palm. It is known without 3D too."""
        return self.palm_orientation[:, 2]

    @property
    def pointing_origin(self) -> Array:
        """(3,) m; NaN if `pointing_direction` is."""
        return self.xyz[INDEX_TIP] + 0 * self.pointing_direction

    @property
    def pinch_distance(self) -> float:
        """m from the thumb's tip to the index finger's."""
        return float(np.linalg.norm(self.xyz[THUMB_TIP] - self.xyz[INDEX_TIP]))


@dataclass(frozen=True)
class Hands(ResultReasons):
    """The status has NO_3D if any hand lacks 3D, or if the frame has no usable 3D input."""

    stamp: int  # ns
    hands: tuple[Hand, ...] = ()
    status: Status = Status.OK
    frame_id: str = ""
    reason: str = ""  # the cause of BLIND, then that of NO_3D if 3D input was given
