"""Computes a handover point at the palm of an open hand, without ROS. handover_node.py publishes it."""

from dataclasses import dataclass, replace

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.results import DepthSource, Hand, Hands, HandShape, UpperBodies, UpperBody
from symtrack_ros.results.hands import PALM_POINTS
from symtrack_ros.skeleton import UPPER_JOINTS

MIN_REACH_DISTANCE = 0.33  # m from the shoulder to the wrist, forward and sideways
MAX_PALM_DISPLACEMENT = 0.03  # m, for the palm to count as stationary
MIN_HOLD_TIME = 0.2  # s for which the palm must be stationary
MAX_POSITION_STD = 0.06  # m, along the major axis of the palm's covariance
INPUT_TIMEOUT = 0.3  # s: the maximum age of an image


@dataclass(frozen=True)
class Offer:
    person: int | None  # id; None if only the hand is in view
    side: str  # left or right
    xyz: Array  # (3,) m, in the frame of the hands
    xy: Array  # (2,) px
    stamp: int  # ns, of the image


@dataclass(frozen=True)
class _TargetHand:
    hand_id: int
    hold_position: Array  # (3,) m: the palm at `hold_start`
    hold_start: int  # ns


class Handover:
    """Keeps one hand as its target while that hand is open, and offers its palm while that is stationary."""

    def __init__(self) -> None:
        self._target: _TargetHand | None = None
        self._offer: Offer | None = None
        self._last_stamp = 0

    def update(self, hands: Hands, bodies: UpperBodies) -> None:
        """`bodies` are the latest. They exclude an open hand that rests beside its owner."""
        if not 0 < hands.stamp - self._last_stamp <= INPUT_TIMEOUT * NANOSECONDS:
            self._target = None  # the hand's motion during the gap is unknown
        self._offer, self._last_stamp = None, hands.stamp
        owners = {body.id: body for body in bodies.people}
        open_hands = {
            hand.id: hand
            for hand in hands.hands
            if hand.shape == HandShape.OPEN
            and hand.depth_source == DepthSource.MEASURED
            and (hand.person_id is None or _is_reaching(owners.get(hand.person_id), hand.side))
        }
        if self._target and self._target.hand_id in open_hands:
            self._update_target(self._target, open_hands[self._target.hand_id], hands.stamp)
        elif open_hands:
            nearest = min(open_hands.values(), key=lambda hand: float(np.linalg.norm(hand.palm_position)))
            self._target = _TargetHand(nearest.id, nearest.palm_position, hands.stamp)
        else:
            self._target = None

    def offer(self, now: int) -> Offer | None:
        """Return the target point at `now`, in ns on the camera's clock. On None, the robot must stop."""
        is_recent = self._offer and abs(now - self._offer.stamp) <= INPUT_TIMEOUT * NANOSECONDS
        return self._offer if is_recent else None

    def _update_target(self, target: _TargetHand, hand: Hand, stamp: int) -> None:
        palm, max_variance = hand.palm_position, np.linalg.eigvalsh(hand.palm_covariance[:3, :3])[-1]
        has_moved = np.linalg.norm(palm - target.hold_position) > MAX_PALM_DISPLACEMENT
        if has_moved or max_variance > MAX_POSITION_STD**2:
            self._target = replace(target, hold_position=palm, hold_start=stamp)
        elif stamp - target.hold_start >= MIN_HOLD_TIME * NANOSECONDS:
            self._offer = Offer(hand.person_id, hand.side, palm, hand.xy[PALM_POINTS].mean(axis=0), stamp)


def _is_reaching(body: UpperBody | None, side: str) -> bool:
    """Whether the wrist is in front of the chest, and MIN_REACH_DISTANCE from its shoulder horizontally."""
    if body is None:
        return False
    joints = dict(zip(UPPER_JOINTS, body.xyz, strict=True))
    arm_vector = joints[f"{side}_wrist"] - joints[f"{side}_shoulder"]
    shoulder_axis = joints["left_shoulder"] - joints["right_shoulder"]
    forward, sideways = arm_vector @ body.facing, arm_vector @ shoulder_axis / np.linalg.norm(shoulder_axis)
    return bool(forward > 0 and np.hypot(forward, sideways) > MIN_REACH_DISTANCE)
