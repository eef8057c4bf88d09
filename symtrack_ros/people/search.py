"""The search for people who have no track or a poor one: the detector, and then runs on its boxes."""

import math
from collections.abc import Callable, Iterator

from symtrack_ros.config import Settings
from symtrack_ros.frames import Frame
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.acceptance import is_supported
from symtrack_ros.people.detector_schedule import DetectorSchedule
from symtrack_ros.people.observer import Observer
from symtrack_ros.people.search_budget import (
    MAX_BORROWED_RUNS,
    MAX_PROBABLE_RUNS,
    RESERVED_RUNS,
    SearchBudget,
)
from symtrack_ros.people.search_targets import (
    MIN_PRIORITY,
    MIN_TRACKING_PRIORITY,
    PERSISTENT_PRIORITY,
    URGENT_PRIORITY,
    SearchTargets,
)
from symtrack_ros.people.track import WEAK_STRENGTH, Track

PROBABLE_STRENGTH = 0.7  # of a tentative track
DOUBT_URGENCY = 0.4  # the fraction of `missing_search_rate` that applies while a visible track is weak


class Search:
    def __init__(self, observer: Observer, settings: Settings) -> None:
        self.budget = SearchBudget(settings.people)
        self._observer = observer
        self._schedule, self._targets = DetectorSchedule(), SearchTargets()
        self._has_doubt = False  # whether a track is weak, or was lost recently
        self._min_priority = MIN_PRIORITY
        self._tilt = 0.0  # rad, of an upright person

    def begin_frame(
        self, frame: Frame, elapsed: float, tracks: list[Track], runs_used: int, settings: Settings
    ) -> None:
        """`frame` is `elapsed` s after the previous one, and the confirmed `tracks` took `runs_used`."""
        visible = [track for track in tracks if track.visible]
        has_missing = any(
            track.get_unobserved_time(frame.stamp) < settings.people.memory_time / 2
            and track.is_in_image(frame.stamp)
            for track in tracks
            if not track.visible
        )
        urgency = (
            1.0
            if has_missing
            else DOUBT_URGENCY * any(track.mean_model_strength < WEAK_STRENGTH for track in visible)
        )
        self._has_doubt, self._tilt = urgency > 0, -math.radians(settings.rotate)
        self.budget.begin_frame(elapsed, len(visible), urgency, runs_used, settings.people)
        self._min_priority = MIN_TRACKING_PRIORITY if visible else MIN_PRIORITY
        rate_factor = 2 if self._has_doubt or not visible else 1
        self._schedule.begin_frame(frame, elapsed, rate_factor * settings.people.detector_rate)

    def run_detector(self, frame: Frame, visible_tracks: list[Track], tentative_tracks: list[Track]) -> None:
        """Add targets for the boxes of a detector run and for motion, if such a run is due."""
        if not self.budget.frame_runs_left:
            return
        boxes = [track.predict_box(frame.stamp) for track in visible_tracks]
        doubtful_boxes = [
            track.predict_box(frame.stamp)
            for track in tentative_tracks + visible_tracks
            if _needs_support(track)
        ]
        if tile := self._schedule.schedule_tile(self._tilt, boxes, doubtful_boxes, self._has_doubt):
            self.budget.frame_runs_left -= 1
            self._targets.add_detections(self._observer.detect_people(frame, tile), frame.stamp)
            for box in self._schedule.moving_boxes[:1]:
                self._targets.add_motion(box, frame, self._tilt, is_idle=not visible_tracks)

    def generate_regions(
        self, stamp: int, get_tracks: Callable[[], list[Track]], urgent_only: bool
    ) -> Iterator[tuple[Region, Track | None]]:
        """Yield the regions to observe within the budget, each with the track whose box it is for, if any.

        `get_tracks` returns the visible and the tentative tracks, which each observation can change.
        """
        while self.budget.has_run(-MAX_PROBABLE_RUNS):
            if not self.budget.has_run(-MAX_BORROWED_RUNS):
                min_priority = PERSISTENT_PRIORITY
            elif urgent_only or not self.budget.has_run(RESERVED_RUNS):
                min_priority = URGENT_PRIORITY
            else:
                min_priority = self._min_priority
            if not (target := self._targets.select_target(get_tracks(), stamp, min_priority)):
                return
            self.budget.acquire_run(-MAX_PROBABLE_RUNS)
            yield target.take_region(), target.track

    def acquire_tentative_run(self, track: Track) -> bool:
        is_probable = track.latest.strength > PROBABLE_STRENGTH
        return self.budget.acquire_run(-(MAX_PROBABLE_RUNS if is_probable else MAX_BORROWED_RUNS))

    def has_motion(self, track: Track, visible_tracks: list[Track]) -> bool:
        """Whether something other than the `visible_tracks` moves at the tentative `track`."""
        box, *others = (item.predict_box(track.latest.stamp) for item in (track, *visible_tracks))
        return self._schedule.has_motion(box, others)


def _needs_support(track: Track) -> bool:
    """Whether the detector should decide on a track that is plausible but unproven, or confirmed but weak."""
    is_weak = track.mean_model_strength < WEAK_STRENGTH
    return (is_weak if track.id else not is_weak) and not is_supported(track.latest)
