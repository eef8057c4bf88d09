"""Classifies a body's posture from the tilt of its bones against gravity."""

import math

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.orientation import SHINS, THIGHS, TORSO
from symtrack_ros.results import Posture

# Cosines of a bone's angle from the vertical.
MAX_LYING_TORSO = math.cos(math.radians(60))
MAX_LYING_LEG = math.cos(math.radians(55))
MIN_STANDING_THIGH, MAX_SITTING_THIGH = math.cos(math.radians(40)), math.cos(math.radians(48))
MAX_LEVEL_THIGH = math.cos(math.radians(72))
MIN_STANDING_SHIN = math.cos(math.radians(60))  # a kneeling person has upright thighs too
MAX_UNSEEN_TIME = 1.0  # s after which a joint's position is a guess
TORSO_ENDS, KNEES = (slice(0, 4), slice(8, 12)), slice(10, 12)


def classify_posture(orientations: Array, unseen: Array, up: Array) -> Posture:
    """`orientations` are (11, 3, 3) by BONES, `unseen` (14,) s, and `up` a (3,) unit vector in their frame.

    `unseen` is infinite for a joint that was never visible.
    """
    cosines, is_seen = (orientations[:, :, 2] @ up).tolist(), (unseen < MAX_UNSEEN_TIME).tolist()
    torso, thighs, shins = cosines[TORSO], cosines[THIGHS : THIGHS + 2], cosines[SHINS : SHINS + 2]
    if not any(is_seen[KNEES]):  # a level torso alone may be that of a person who bends over
        return Posture.UNKNOWN
    legs = list(zip(thighs, shins, strict=True))
    for side, (thigh, shin) in enumerate(legs):
        if thigh > MIN_STANDING_THIGH and shin > MIN_STANDING_SHIN:
            own_time, other_time = unseen[KNEES][[side, 1 - side]]
            if thighs[1 - side] > MAX_LEVEL_THIGH or other_time > own_time:
                return Posture.STANDING
            # The network often puts a seated person's hidden leg on a leg of the chair.
            return Posture.SITTING if own_time > other_time and torso >= MAX_LYING_TORSO else Posture.UNKNOWN
    if abs(torso) < MAX_LYING_TORSO and all(any(is_seen[end]) for end in TORSO_ENDS):
        is_level = all(
            (thigh + shin) / 2 < MAX_LYING_LEG and thigh < MAX_SITTING_THIGH for thigh, shin in legs
        )
        return Posture.LYING if is_level else Posture.UNKNOWN
    if torso >= MAX_LYING_TORSO and all(thigh < MAX_SITTING_THIGH for thigh in thighs):
        return Posture.SITTING
    return Posture.UNKNOWN
