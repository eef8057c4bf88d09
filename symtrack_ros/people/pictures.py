"""Decides which tracks are flat pictures, from the depth or right images of their observations."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from symtrack_ros.config import Settings
from symtrack_ros.depth.flatness import Body, Shape, classify_shape
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.people.track import Track

FrameLookup = Callable[[int], Frame | None]
"""Returns the frame of a stamp with its 3D input, if any; None if that may still arrive, or is discarded."""

RIG_SETTINGS = {"images", "depth_noise", "disparity_bias", "max_misalignment"}  # read from `upper_body`
MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL = NANOSECONDS // 16, 4 * NANOSECONDS  # it doubles between these
LOOKUP_TIMEOUT = NANOSECONDS // 4  # ns for which an observation waits for its 3D input
FLAT_COUNT, FLAT_COUNT_AFTER_SOLID = 2, 5  # consecutive results that delete a published track
MEMORY_TIME = 10.0  # s for which a picture is recognized by its pose, when something hides a part of it
MAX_POSE_DISTANCE = 0.02  # body lengths


class Verdict(Enum):
    PERSON = 0
    PICTURE = 1
    PENDING = 2  # the 3D input has not arrived, or is inconclusive


@dataclass
class _CheckState:
    due_stamp: int = 0  # ns
    interval: int = MIN_CHECK_INTERVAL  # ns
    pending: TimedObservation | None = None
    flat_count: int = 0  # consecutive
    was_solid: bool = False


class PictureDetector:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.find_frame: FrameLookup = lambda _: None
        self._rig = DepthRig()
        self._has_3d = False  # whether the last frame that was tested had 3D input
        self._states: dict[Track, _CheckState] = {}
        self._pictures: dict[Track, int] = {}  # with the number of times that each was found flat

    def check_tentative_track(self, track: Track) -> Verdict:
        """Test the newest observation of `track` whose 3D input is available."""
        results = (self._classify_observation(item) for item in reversed(track.tentative_observations))
        shape = next((result for result in results if result is not None), None)
        known = self._find_known_pictures(track.latest, shape)
        flat_count = sum(self._pictures[picture] for picture in known)
        if shape is Shape.FLAT:
            for picture in known:
                del self._pictures[picture]
            self._pictures[track] = 1 + flat_count
            return Verdict.PICTURE
        if flat_count >= FLAT_COUNT:
            return Verdict.PICTURE
        if shape in (None, Shape.DOUBTFUL):
            return Verdict.PENDING
        if shape is Shape.SOLID:
            self._states[track] = _CheckState(track.latest.stamp + NANOSECONDS, NANOSECONDS, was_solid=True)
        return Verdict.PERSON

    def find_pictures(self, tracks: list[Track], stamp: int) -> list[Track]:
        """Test those of the confirmed `tracks` that are due, and return those that have proved flat."""
        self._states = {track: self._states.get(track) or _CheckState() for track in tracks}
        self._pictures = {
            track: count
            for track, count in self._pictures.items()
            if track.get_unobserved_time(stamp) < MEMORY_TIME
        }
        pictures = [track for track in tracks if self._update_state(track, stamp)]
        self._pictures |= dict.fromkeys(pictures, FLAT_COUNT)
        return pictures

    def was_solid(self, track: Track) -> bool:
        return self._states[track].was_solid

    def _update_state(self, track: Track, stamp: int) -> bool:
        """Return whether `track` is a picture."""
        state = self._states[track]
        if state.pending is None or stamp - state.pending.stamp > LOOKUP_TIMEOUT:
            state.pending = track.latest if state.due_stamp <= track.latest.stamp == stamp else None
        if state.pending is None or (shape := self._classify_observation(state.pending)) is None:
            return False
        state.was_solid |= shape is Shape.SOLID
        state.flat_count = state.flat_count + 1 if shape is Shape.FLAT else 0
        state.interval = (
            min(2 * state.interval, MAX_CHECK_INTERVAL)
            if self._has_3d and not state.flat_count
            else MIN_CHECK_INTERVAL
        )
        state.due_stamp, state.pending = stamp + state.interval, None
        return state.flat_count >= (FLAT_COUNT_AFTER_SOLID if state.was_solid else FLAT_COUNT)

    def _classify_observation(self, observation: TimedObservation) -> Shape | None:
        """Return None if `find_frame` does."""
        if not (frame := self.find_frame(observation.stamp)):
            return None
        sampler = None
        self._has_3d = frame.depth is not None or frame.right is not None
        if self._has_3d:
            with suppress(InputError):  # the upper-body stage reports it
                sampler = self._rig.create_sampler(frame, self.settings.upper_body)
        body = Body(observation.pose, observation.seen, observation.size)
        return classify_shape(sampler, body) if sampler else Shape.UNKNOWN

    def _find_known_pictures(self, observation: TimedObservation, shape: Shape | None) -> list[Track]:
        """A pose whose `shape` cannot be measured is often wrong, so any overlap with a picture suffices."""
        return [
            picture
            for picture in self._pictures
            if (
                picture.overlaps_body(observation)
                if shape is Shape.UNKNOWN
                else picture.compute_pose_distance(observation) < MAX_POSE_DISTANCE
            )
            and not picture.is_different_person(observation, self.settings.people)
        ]
