"""Finds new hands: at the wrists of tracked arms, and with the palm detector elsewhere."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from symtrack_ros.appearance.hands.networks import HandLandmarks, frame_landmarks
from symtrack_ros.arrays import Array
from symtrack_ros.config.hands import HandSettings
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.hands.arms import Arm
from symtrack_ros.hands.detector_schedule import PalmDetectorSchedule
from symtrack_ros.hands.observer import HandObserver
from symtrack_ros.hands.track import HandTrack, measure_palm_length
from symtrack_ros.results.hands import WRIST
from symtrack_ros.skeleton import JointState

MIN_RETRY_TIME, MAX_RETRY_TIME = 0.06, 0.5  # s between searches at one wrist; it doubles between these
MAX_WRIST_DISTANCE = 2.0  # palm lengths from an arm's wrist to that of the hand that it has seeded
MIN_DETECTABLE_PALM = 0.04  # of the image's longer side
KNOWN_DISTANCE = 0.15  # sides of the crop, within which a detection is of a tracked hand
BODY_MARGIN, LEG_LENGTH = 0.25, 1.2  # m around the upper body, and below it
_CORNERS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])[:, None]


class HandSearch:
    """`tracks` are read anew after each result, so that a hand that was just added is not found again."""

    def __init__(self, observer: HandObserver) -> None:
        self.schedule, self._observer = PalmDetectorSchedule(), observer
        self._retries: dict[tuple[int, str], tuple[float, float]] = {}  # by arm: the due stamp, the interval

    def search_arms(
        self, arms: Sequence[Arm], tracks: Sequence[HandTrack], stamp: int, settings: HandSettings
    ) -> Iterator[HandLandmarks]:
        observer, owned = self._observer, {track.owner for track in tracks}
        free_arms = [arm for arm in arms if arm.key not in owned]
        self._retries = {
            arm.key: self._retries.get(arm.key, (-math.inf, MIN_RETRY_TIME)) for arm in free_arms
        }
        for arm in sorted(free_arms, key=lambda arm: self._retries[arm.key]):
            due_stamp, interval = self._retries[arm.key]
            if (
                due_stamp > stamp
                or not observer.has_credit(is_urgent=arm.wrist_state == JointState.VISIBLE)
                or arm.palm_length < settings.min_palm_length
                or not is_inside_image(arm.wrist, *observer.image.shape[1::-1])
                or any(math.dist(track.xy[WRIST], arm.wrist) < arm.palm_length / 2 for track in tracks)
            ):
                continue
            self._retries[arm.key] = stamp + interval * NANOSECONDS, min(2 * interval, MAX_RETRY_TIME)
            threshold = (settings.keep_presence + settings.start_presence) / 2
            landmarks = observer.observe_hand(
                observer.refine_region(arm.propose_region()), threshold, arm.palm_length
            )
            if landmarks and math.dist(landmarks.xy[WRIST], arm.wrist) < MAX_WRIST_DISTANCE * arm.palm_length:
                yield landmarks

    def search_palms(
        self, arms: Sequence[Arm], tracks: Sequence[HandTrack], stamp: int, settings: HandSettings
    ) -> Iterator[HandLandmarks]:
        """A detection must pass the landmark network in the detector's crop, and then mirrored in its own."""
        observer = self._observer
        if not (observer.has_credit(is_urgent=True) and self.schedule.is_due(stamp)):
            return
        explained = _list_explained_areas(
            arms, tracks, stamp, MIN_DETECTABLE_PALM * max(observer.image.shape)
        )
        if not (tile := self.schedule.select_tile(observer.image, stamp, explained)):
            return
        for region in observer.detect_palms(tile, settings.detection_threshold)[: settings.max_hands + 1]:
            centers = (frame_landmarks(track.xy).center for track in tracks if track.visible_stamp == stamp)
            if any(math.dist(region.center, center) < KNOWN_DISTANCE * region.side for center in centers):
                continue
            if first := observer.observe_hand(region, settings.keep_presence):
                mirrored = replace(frame_landmarks(first.xy), mirrored=True)
                if second := observer.observe_hand(
                    mirrored, settings.start_presence, measure_palm_length(first.xy)
                ):
                    yield second


def _list_explained_areas(
    arms: Sequence[Arm], tracks: Sequence[HandTrack], stamp: int, min_palm_length: float
) -> list[Array]:
    """Return (N, 2) px around each visible hand, and around each body with no hand left to detect."""
    visible = [track for track in tracks if track.visible_stamp == stamp]
    areas, owned = [track.xy + track.size * _CORNERS for track in visible], {track.owner for track in visible}
    for pair in zip(arms[::2], arms[1::2], strict=True):
        body, scale = pair[0].body, pair[0].scale
        if np.isfinite(body.xy).any() and all(
            arm.key in owned or arm.wrist_state == JointState.OUTSIDE or arm.palm_length < min_palm_length
            for arm in pair
        ):
            joints = body.xy[np.isfinite(body.xy[:, 0])]
            joints = np.vstack([joints, joints + np.array([0, LEG_LENGTH * scale])])
            areas.append(joints + BODY_MARGIN * scale * _CORNERS)
    return [area.reshape(-1, 2) for area in areas]
