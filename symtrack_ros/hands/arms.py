"""The DBN's arms, which seed the search for hands, and give each hand its owner and evidence of its side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from symtrack_ros.appearance.hands.networks import compute_tilt
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region
from symtrack_ros.hands.model import PALM_LENGTH
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results import UpperBody
from symtrack_ros.results.hands import SIDES, WRIST
from symtrack_ros.skeleton import UPPER_JOINTS, JointState

SHOULDER, ELBOW, ARM_WRIST = (UPPER_JOINTS.index(f"left_{name}") for name in ("shoulder", "elbow", "wrist"))
HEAD, NECK = map(UPPER_JOINTS.index, ("head", "neck"))
_BONES = np.array([(0, 1), (2, 3), (2, 4), (3, 5), (4, 6), (5, 7)]).T
_BONE_LENGTHS = np.array([0.21, 0.34, 0.28, 0.28, 0.25, 0.25])  # m of an adult
SEED_SIDE, SEED_OFFSET = 0.3, 0.3  # m of the crop; forearm lengths from the wrist to its center
WRIST_STD = 0.8  # palm lengths between a hand's wrist and its arm's
MAX_WRIST_DISTANCE = 3.0  # palm lengths
REACH = 0.8  # m from the shoulder, within which a hand may belong to an arm whose wrist is not visible
MAX_DEPTH_GAP = 0.45  # m between a hand and its measured wrist
MAX_SIZE_RATIO = 3.0  # between a hand's size and what its arm predicts
SIDE_RATE = 25.0  # log-odds per s that an arm contributes to the side of a hand at its wrist
SIDE_TIME = 0.1  # s that one frame counts for at most, and for a hand that had no owner
MIN_LIFT, MAX_AIM_ERROR = math.radians(30), math.radians(35)
OWNER_SCORE = 1.5  # for keeping the owner


@dataclass(frozen=True)
class Arm:
    body: UpperBody
    side_index: int  # in SIDES
    scale: float  # px/m

    @property
    def key(self) -> tuple[int, str]:
        return self.body.id, SIDES[self.side_index]

    @property
    def palm_length(self) -> float:
        """px of an adult's palm at the wrist."""
        return PALM_LENGTH * self.scale

    @property
    def wrist(self) -> Array:
        """(2,) px; NaN if unknown."""
        return self.body.xy[ARM_WRIST + self.side_index]

    @property
    def wrist_depth(self) -> float:
        """m; NaN if unknown."""
        return float(self.body.xyz[ARM_WRIST + self.side_index, 2])

    @property
    def wrist_state(self) -> int:
        return int(self.body.state[ARM_WRIST + self.side_index])

    def is_aimed(self, base: Array, tip: Array) -> bool:
        """Return whether the arm is lifted, and the finger from `base` to `tip` px points from the head."""
        has_3d = np.isfinite(self.body.xyz).all()
        joints = self.body.xyz if has_3d else self.body.xy
        reach = joints[ARM_WRIST + self.side_index] - joints[SHOULDER + self.side_index]
        is_lifted = _compute_cosine(reach, joints[NECK] - joints[HEAD]) < math.cos(MIN_LIFT)
        return is_lifted and _compute_cosine(tip - base, tip - self.body.xy[HEAD]) > math.cos(MAX_AIM_ERROR)

    def propose_region(self) -> Region:
        """Return a crop that holds the hand in any pose."""
        forearm = np.nan_to_num(self.wrist - self.body.xy[ELBOW + self.side_index])
        x, y = (self.wrist + SEED_OFFSET * forearm).tolist()
        return Region(x, y, SEED_SIDE * self.scale, compute_tilt(forearm))


def list_arms(people: Sequence[UpperBody], focal_length: float) -> list[Arm]:
    """Return the left and the right arm of each person. `focal_length` is in px, or NaN."""
    arms = []
    for body in people:
        first, second = body.xy[_BONES]
        scales = np.sort(np.nan_to_num(np.hypot(*(first - second).T) / _BONE_LENGTHS))
        for side_index in range(2):
            depth = body.xyz[ARM_WRIST + side_index, 2]
            scale = focal_length / depth if depth * focal_length > 0 else scales[-2:].mean()
            arms.append(Arm(body, side_index, max(float(scale), 1.0)))
    return arms


def assign_owners(tracks: Sequence[HandTrack], arms: Sequence[Arm], elapsed: float) -> None:
    """Set each track's owner and side, so that nobody has two hands of one side."""
    scores = np.zeros((len(tracks), len(arms) + len(tracks)))  # the last columns stand for no owner
    for row, track in enumerate(tracks):
        affinities = np.reshape([_compute_affinity(track, arm) for arm in arms], (-1, 2))
        if len(arms):
            left, right = np.maximum(affinities[affinities.max(axis=1).argmax()] - 1, 0)
            weight = SIDE_RATE * (min(elapsed, SIDE_TIME) if track.person_id is not None else SIDE_TIME)
            track.add_side_evidence(weight * math.tanh((right - left) / 2))
        side_costs = np.logaddexp(0, [track.right_logit, -track.right_logit])
        for column, arm in enumerate(arms):
            affinity = affinities[column // 2].max()
            score = affinity + OWNER_SCORE * (track.person_id == arm.body.id) - side_costs[arm.side_index]
            scores[row, column] = score + side_costs.min() if affinity > 0 else -1
    for row, column in zip(*linear_sum_assignment(scores, maximize=True), strict=True):
        track = tracks[row]
        track.person_id, track.side = arms[column].key if column < len(arms) else (None, track.likely_side)


def _compute_cosine(first: Array, second: Array) -> float:
    return float(first @ second) / (math.hypot(*first) * math.hypot(*second) + 1e-12)


def _compute_affinity(track: HandTrack, arm: Arm) -> float:
    """Return over 1 for a hand near the wrist of `arm`, up to 1 for one in its reach, and else 0."""
    size = max(track.size, arm.palm_length)
    is_visible = arm.wrist_state == JointState.VISIBLE
    if size > MAX_SIZE_RATIO * min(track.size, arm.palm_length):
        return 0.0
    if abs(track.depth - arm.wrist_depth) > (MAX_DEPTH_GAP if is_visible else REACH):
        return 0.0
    if (distance := math.dist(track.xy[WRIST], arm.wrist) / size) < MAX_WRIST_DISTANCE:
        return 1 + 6 / (1 + (distance / WRIST_STD) ** 2)
    reach = math.dist(track.xy[WRIST], arm.body.xy[SHOULDER + arm.side_index]) / size * PALM_LENGTH / REACH
    return 1 - reach / 2 if reach < 1 and (not is_visible or track.person_id == arm.body.id) else 0.0
