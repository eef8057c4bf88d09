"""One hand in the image, over time."""

import math
from dataclasses import dataclass, field

import numpy as np

from symtrack_ros.appearance.hands.networks import HandLandmarks
from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.hands.model import REST_POINTS
from symtrack_ros.results.hands import PALM_POINTS, SIDES

MAX_SIDE_LOGIT = 8.0
MIN_GAIN, CHANGE_GAIN = 0.7, 0.3  # of new landmarks against the templates' positions, and more for a change
INNOVATION_NOISE, INNOVATION_STEP = 0.05, 0.15  # palm lengths of a correction: ignored, and making a run due
DOUBT_WEIGHT = 1.5  # of 1 less the presence, toward the next run
SIDE_WEIGHT = 0.4  # of the network's log-odds, because successive runs are correlated
RELIABLE_PALM_LENGTH = 45.0  # px, from which the network's side has its full weight
MIN_TRUSTED_PRESENCE = 0.7
SIZE_MEMORY = 0.5  # s: the time constant with which a foreshortened hand's size falls
_RIGID_PAIRS = np.array([(0, 5), (0, 9), (0, 13), (0, 17), (5, 17), (1, 17)]).T
_RIGID_LENGTHS = np.linalg.norm(np.subtract(*REST_POINTS[_RIGID_PAIRS]), axis=1)
_MIDLINE_POINTS = [0, 9, 10, 12]


@dataclass(eq=False)
class HandTrack:
    xy: Array  # (21, 2) px
    landmarks: HandLandmarks  # the latest that were accepted
    observed_stamp: int  # ns, of `landmarks`
    visible_stamp: int  # ns: when `xy` was last measured, by the network or by the templates
    run_stamp: int  # ns, of the latest network run for this hand
    size: float  # px of the palm's length, if it faced the camera
    presence: float  # a running mean of the network's
    id: int = 0  # 0 until it is first published
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # px/s
    visible_speed: float = 0.0  # px/s at `visible_stamp`
    observed_speed: float = 0.0  # px/s at `observed_stamp`
    depth: float = math.nan  # m, the points' mean, once it has been measured
    elevation: float = math.nan  # palm lengths above its surroundings, a running mean
    right_logit: float = 0.0  # log-odds that it is a right hand
    side: str = SIDES[0]
    person_id: int | None = None
    change: float = 0.0  # of the hand's appearance since `landmarks`; 1 makes a new run due
    is_mirrored: bool = False  # the latest run's crop
    observation_count: int = 1
    failure_count: int = 0  # consecutive runs that have not found it

    @classmethod
    def from_landmarks(cls, landmarks: HandLandmarks, stamp: int) -> "HandTrack":
        size = measure_palm_length(landmarks.xy)
        track = cls(landmarks.xy, landmarks, stamp, stamp, stamp, size, landmarks.presence, change=1.0)
        track.add_side_evidence(track.weigh_side(landmarks))
        track.side = track.likely_side
        return track

    @property
    def center(self) -> Array:
        """(2,) px of the palm."""
        return self.xy[PALM_POINTS].sum(axis=0) / len(PALM_POINTS)

    @property
    def likely_side(self) -> str:
        return "right" if self.right_logit > 0 else "left"

    @property
    def owner(self) -> tuple[int, str] | None:
        """The `Arm.key` of its arm."""
        return None if self.person_id is None else (self.person_id, self.side)

    @property
    def is_doubtful(self) -> bool:
        """Whether `xy` may be wrong, so that the next run is urgent and its crop should come from the arm."""
        return bool(self.failure_count or self.presence < MIN_TRUSTED_PRESENCE)

    def is_in_front_of(self, other: "HandTrack") -> bool:
        """Without depths, the hand that the network sees better is taken to be in front."""
        if math.isnan(self.depth + other.depth):
            return self.presence > other.presence
        return self.depth < other.depth and self.failure_count <= other.failure_count

    def record_failure(self) -> None:
        self.failure_count, self.presence = self.failure_count + 1, 0.7 * self.presence

    def apply_landmarks(self, landmarks: HandLandmarks, stamp: int, is_followed: bool) -> None:
        """If the templates have followed the hand since the previous run, the two are averaged."""
        is_trusted = is_followed and not self.failure_count
        gain = min(MIN_GAIN + CHANGE_GAIN * self.change + (1 - self.presence), 1) if is_trusted else 1.0
        decay = math.exp((self.observed_stamp - stamp) / NANOSECONDS / SIZE_MEMORY)
        size = measure_palm_length(landmarks.xy)
        self.size = size + (decay if size < self.size else 0.5 * decay) * (self.size - size)
        innovation = float(np.hypot(*(landmarks.xy - self.xy).T).mean()) / self.size
        self.xy = self.xy + gain * (landmarks.xy - self.xy)
        self.landmarks, self.observed_stamp = landmarks, stamp
        self.presence += (landmarks.presence - self.presence) / 2
        surprise = max(innovation - INNOVATION_NOISE, 0) / INNOVATION_STEP
        self.change = min(surprise + DOUBT_WEIGHT * (1 - landmarks.presence), 0.9)
        self.failure_count, self.observation_count = 0, self.observation_count + 1
        self.add_side_evidence(self.weigh_side(landmarks))

    def weigh_side(self, landmarks: HandLandmarks) -> float:
        """Return the log-odds of a right hand that `landmarks` contribute."""
        return SIDE_WEIGHT * landmarks.right_logit * min(self.size / RELIABLE_PALM_LENGTH, 1) ** 1.5

    def add_side_evidence(self, right_logit: float) -> None:
        self.right_logit = min(max(self.right_logit + right_logit, -MAX_SIDE_LOGIT), MAX_SIDE_LOGIT)


def measure_palm_length(xy: Array) -> float:
    """Return the px of the palm's length, from the least foreshortened rigid distance among (21, 2) `xy`."""
    first, second = xy[_RIGID_PAIRS]
    return max(float((np.hypot(*(first - second).T) / _RIGID_LENGTHS).max()), 1.0)


def describe_location(xy: Array) -> Array:
    """Return a vector in which distances are the root mean square px between two hands' midlines.

    Unlike the other points, the midline stays in place if the network takes a hand for the other side.
    """
    return xy[_MIDLINE_POINTS].ravel() / math.sqrt(len(_MIDLINE_POINTS))
