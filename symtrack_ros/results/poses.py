"""Output types of the tracker and the DBN. Pixel centers are at integer coordinates."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from symtrack_ros.arrays import Array
from symtrack_ros.results.status import ResultReasons, Status


@dataclass(frozen=True)
class Person:
    """One skeleton. Rows follow `skeleton.JOINTS`."""

    id: int
    xy: Array  # (14, 2) px, NaN where the state is UNKNOWN
    state: Array  # (14,) JointState
    confidence: Array  # (14,) probability that the joint is within 0.1 body lengths of `xy`
    occluder: Array  # (14,) Occluder
    depth_order: Array  # (14,) rank by distance from the camera: 1 is nearest, 0 is unknown
    probability: float = math.nan  # that the track is a person, 0 to 1; NaN if unknown


@dataclass(frozen=True)
class Skeletons:
    stamp: int  # ns
    people: tuple[Person, ...] = ()
    status: Status = Status.OK
    frame_id: str = ""
    reason: str = ""  # the cause of BLIND or LOST


class DepthSource(IntEnum):
    ABSENT = 0
    MEASURED = 1
    INFERRED = 2


@dataclass(frozen=True)
class FilteredJoints:
    """J joints of one person from the DBN. 3D is NaN where the depth is ABSENT."""

    id: int
    xy: Array  # (J, 2) px, NaN where the state is UNKNOWN
    xy_velocity: Array  # (J, 2) px/s
    xy_covariance: Array  # (J, 2, 2) px²
    state: Array  # (J,) JointState
    unseen: Array  # (J,) s since the joint was last visible
    depth_source: Array  # (J,) DepthSource
    xyz: Array  # (J, 3) m
    velocity: Array  # (J, 3) m/s; relative to `fixed_frame` if that is set
    covariance: Array  # (J, 3, 3) m²


@dataclass(frozen=True)
class UpperBody(FilteredJoints):
    """Rows follow `skeleton.UPPER_JOINTS`. 3D is in the left camera's optical frame."""

    facing: Array  # (3,) unit vector out of the chest, NaN if unknown
    head_occluded_by: tuple[str, ...] = ()  # of "left_forearm", "right_forearm"


PersonT = TypeVar("PersonT", bound=FilteredJoints)


@dataclass(frozen=True)
class FilterResult(ResultReasons, Generic[PersonT]):
    stamp: int  # ns
    people: tuple[PersonT, ...] = ()
    status: Status = Status.OK
    frame_id: str = ""
    reason: str = ""  # the cause of BLIND or LOST, then that of NO_3D if 3D input was given


@dataclass(frozen=True)
class UpperBodies(FilterResult[UpperBody]):
    """The status has NO_3D if no upper body has 3D."""
