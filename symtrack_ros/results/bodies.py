"""The whole bodies of one frame. 3D is in the frame that `Bodies.frame_id` names."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results.poses import FilteredJoints, FilterResult


def _name_limbs(*names: str) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" for name in names for side in ("left", "right"))


BONES = ("pelvis", "torso", "head", *_name_limbs("upper_arm", "forearm", "thigh", "shin"))
CAPSULES = ("head", "spine", *_name_limbs("flank", "upper_arm", "forearm", "thigh", "shin", "hand", "foot"))
_HIPS = slice(8, 10)


class Posture(IntEnum):
    UNKNOWN = 0
    STANDING = 1
    SITTING = 2
    LYING = 3


class Capsules(NamedTuple):
    """The points within `radii` of C segments. Rows follow CAPSULES; a body without 3D has none."""

    ends: Array  # (C, 2, 3) m
    radii: Array  # (C,) m, with `margins`
    margins: Array  # (C,) m: the part of each radius that covers the uncertainty of the joints


NO_CAPSULES = Capsules(np.zeros((0, 2, 3)), np.zeros(0), np.zeros(0))


@dataclass(frozen=True)
class Body(FilteredJoints):
    """Rows follow `skeleton.JOINTS`."""

    probability: float  # that the track is a person, 0 to 1; NaN if unknown
    orientations: Array  # (11, 3, 3) by BONES, NaN if unknown; the columns are forward, left and up at rest
    posture: Posture
    capsules: Capsules
    distance: float  # m from the frame's origin to the nearest capsule: 0 inside one, NaN without 3D

    @property
    def pelvis_position(self) -> Array:
        """(3,) m, midway between the hips."""
        return self.xyz[_HIPS].sum(axis=0) / 2

    @property
    def pelvis_velocity(self) -> Array:
        """(3,) m/s."""
        return self.velocity[_HIPS].sum(axis=0) / 2


@dataclass(frozen=True)
class Bodies(FilterResult[Body]):
    """The status has NO_3D if any body lacks 3D."""
