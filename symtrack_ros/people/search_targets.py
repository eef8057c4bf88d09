"""The boxes in which the search expects a person, and the order in which it observes them."""

import math
from dataclasses import dataclass, field

import numpy as np

from symtrack_ros.appearance.framing import propose_regions
from symtrack_ros.appearance.model import Detection
from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.geometry.boxes import compute_coverage, compute_overlaps, stack_boxes
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.track import WEAK_STRENGTH, Track

UNSCORED_PRIORITY = 0.4  # of a region that is not a `Detection`
UNSCORED_BOX = np.array([[-0.15, -0.35], [0.15, 0.35]])  # of such a region, in sides from its center
MOTION_PRIORITY, IDLE_MOTION_PRIORITY = 0.22, 0.3
MIN_PRIORITY, URGENT_PRIORITY = 0.17, 0.26
MIN_TRACKING_PRIORITY = 0.21  # while somebody is visible
PERSISTENT_PRIORITY = 0.37  # from which earlier failures are ignored: a person may be half in view
ATTEMPT_FACTOR = 0.85  # on the priority, for each recent attempt
ATTEMPT_DECAY_TIME = 8.0  # s in which the count of recent attempts falls to 1/e
COVERED_FACTOR = 0.45  # on the priority of a box that the tracks cover entirely
DOUBTFUL_FACTOR = 0.8  # on that of a box whose track may have the wrong posture
MIN_OVERLAP = 0.45  # intersection over union of two boxes of one person
MAX_MOTION_COVERAGE = 0.5  # of a motion box by detections
LIFETIME = 0.4  # s for which a box is observed
MEMORY_TIME = 10.0  # s for which its attempts are remembered


@dataclass(eq=False)
class SearchTarget:
    box: Array  # (2, 2) px
    score: float
    regions: tuple[Region, ...]  # tried in turn
    stamp: int  # ns, of the detection
    attempt_count: int = 0  # including those on earlier boxes at this position
    recent_attempts: float = 0.0  # the count, with exponential decay
    new_attempt_count: int = 0  # since the detection
    track: Track | None = None  # that the box belongs to
    priority: float = field(init=False)  # at most `score`

    def __post_init__(self) -> None:
        self.priority = self.score

    def take_region(self) -> Region:
        self.attempt_count += 1
        self.recent_attempts += 1
        self.new_attempt_count += 1
        return self.regions[(self.attempt_count - 1) % len(self.regions)]

    def update_priority(self, track_boxes: Array) -> None:
        """`track_boxes` (N, 2, 2) px are those of all tracks in view."""
        track, attempts = self.track, self.recent_attempts
        if not track:
            factor = 1 - (1 - COVERED_FACTOR) * compute_coverage(self.box, track_boxes)
            if factor * self.score >= PERSISTENT_PRIORITY:
                attempts = min(attempts, 2 * self.new_attempt_count)
        elif track.id and track.latest.model_strength < WEAK_STRENGTH:  # as in a fall: the posture changes
            factor, attempts = 1, self.new_attempt_count
        else:
            factor = DOUBTFUL_FACTOR * track.is_doubtful
        self.priority = factor * self.score * ATTEMPT_FACTOR**attempts


class SearchTargets:
    def __init__(self) -> None:
        self._targets: list[SearchTarget] = []

    def add_detections(self, regions: list[Region], stamp: int) -> None:
        self._add_targets(
            [
                SearchTarget(
                    item.box,
                    item.score,
                    (Region(item.x, item.y, item.side, item.tilt), *item.alternatives),
                    stamp,
                )
                if isinstance(item, Detection)
                else SearchTarget(item.center + item.side * UNSCORED_BOX, UNSCORED_PRIORITY, (item,), stamp)
                for item in regions
            ],
            stamp,
        )

    def add_motion(self, box: Array, frame: Frame, tilt: float, is_idle: bool) -> None:
        """The detector misses some legs and postures, so motion without a detection is a target too."""
        score, stamp = IDLE_MOTION_PRIORITY if is_idle else MOTION_PRIORITY, frame.stamp
        better = stack_boxes(
            [item.box for item in self._targets if item.stamp == stamp and item.score > score]
        )
        if compute_coverage(box, better) < MAX_MOTION_COVERAGE:
            regions = propose_regions(box, tilt, frame.image.shape[1::-1])
            self._add_targets([SearchTarget(box, score, tuple(regions), stamp)], stamp)

    def select_target(self, tracks: list[Track], stamp: int, min_priority: float) -> SearchTarget | None:
        """Return the best target from `min_priority`, given the `tracks` that are in view.

        A target is compared with the tracks only as long as its last priority was high enough.
        """
        targets = [item for item in self._targets if stamp - item.stamp < LIFETIME * NANOSECONDS]
        pending = [item for item in targets if item.priority >= min_priority]
        if not pending:
            return None
        _assign_tracks(targets, tracks)
        track_boxes = stack_boxes([track.latest.boxes[0] for track in tracks])
        for target in pending:
            target.update_priority(track_boxes)
        best = max(pending, key=lambda item: item.priority)
        return best if best.priority >= min_priority else None

    def _add_targets(self, targets: list[SearchTarget], stamp: int) -> None:
        """Each new target replaces an earlier one of about the same box, and inherits its attempts."""
        earlier = [item for item in self._targets if stamp - item.stamp < MEMORY_TIME * NANOSECONDS]
        for target in targets:
            overlaps = compute_overlaps(target.box, stack_boxes([item.box for item in earlier]))
            if overlaps.max(initial=0) > MIN_OVERLAP:
                previous = earlier.pop(overlaps.argmax())
                decay = math.exp((previous.stamp - stamp) / NANOSECONDS / ATTEMPT_DECAY_TIME)
                if len(previous.regions) == len(target.regions):  # else the box suggests other postures now
                    target.attempt_count = previous.attempt_count
                target.recent_attempts = decay * previous.recent_attempts
        self._targets = targets + earlier


def _assign_tracks(targets: list[SearchTarget], tracks: list[Track]) -> None:
    """Give each track, in order, the free target with the highest product of overlap and score."""
    boxes, scores = stack_boxes([item.box for item in targets]), np.array([item.score for item in targets])
    for target in targets:
        target.track = None
    for track in tracks:
        overlaps = track.latest.compute_box_overlaps(boxes)
        weights = (overlaps > MIN_OVERLAP) * overlaps * scores
        if weights.any():
            targets[weights.argmax()].track, scores[weights.argmax()] = track, 0
