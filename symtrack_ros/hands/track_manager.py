"""Follows the hands in the image: by templates in each frame, and by the network where a run is due."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from symtrack_ros.appearance.hands.networks import HandLandmarks, HandNetworks, frame_landmarks
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.config.hands import HandSettings
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.hands import pairing
from symtrack_ros.hands.arms import Arm
from symtrack_ros.hands.flow import follow_hand
from symtrack_ros.hands.model import SITE_WEIGHTS
from symtrack_ros.hands.observer import HandObserver
from symtrack_ros.hands.pairing import HandCandidate
from symtrack_ros.hands.search import HandSearch
from symtrack_ros.hands.track import HandTrack, describe_location
from symtrack_ros.results.hands import WRIST
from symtrack_ros.skeleton import JointState

MIN_QUALITY = 0.3  # of the templates, for a hand to count as measured; half of it still moves the hand
MAX_FLOW_TIME = 0.6  # s for which templates alone keep a hand visible
REFRESH_TIME = 0.4  # s after which a run is due on a hand whose appearance has not changed
DEFORMATION_STEP, DEFORMATION_NOISE = 0.03, 0.015  # palm lengths: in total for a run; ignored per frame
MAX_FAILURES = 2  # consecutive runs that find no hand where the templates are
EXPIRY = 0.7  # s for which a hidden hand keeps its id
VELOCITY_MEMORY = 0.1  # s: the time constant of a hidden hand's velocity
RETRY_TIME, MAX_RETRY_TIME = 0.03, 0.12  # s between runs for a hidden hand, for each failure and at most
BLUR_SPEED = 6.0  # palm lengths per s by which a hand slows down before a run is due on its sharper image
LOST_URGENCY = 3.0
MIN_CROP_SIDE, LOST_CROP_SCALE = 2.0, 1.2  # palm lengths; the factor on the crop of a hidden hand
RESUME_DISTANCE = 2.0  # palm lengths from a hidden hand, within which a new one is the same


class HandTrackManager:
    def __init__(self, networks: HandNetworks) -> None:
        self.tracks: list[HandTrack] = []
        self.is_crowded = False  # whether a hand was refused since there were last fewer than `max_hands`
        self._observer = HandObserver(networks)
        self._search = HandSearch(self._observer)
        self._image: Array | None = None
        self._stamp = 0

    def update(self, image: Array, stamp: int, arms: Sequence[Arm], settings: Settings) -> None:
        """`image` comes from `to_readonly`. A track is visible if its `visible_stamp` becomes `stamp`."""
        previous, elapsed = self._image, 0 if self._image is None else (stamp - self._stamp) / NANOSECONDS
        self._image, self._stamp, hands = image, stamp, settings.hands
        self._observer.start_frame(
            image, hands.run_rate * elapsed, max(1, len(self.tracks) / 2, len(arms) / 4)
        )
        max_age = EXPIRY + elapsed if elapsed < EXPIRY else 0
        self.tracks = [
            track for track in self.tracks if track.id and self._get_age(track.visible_stamp) < max_age
        ]
        if previous is not None:
            self._follow_tracks((previous, image), elapsed, {arm.key: arm for arm in arms}, settings)
        arguments = arms, self.tracks, stamp, hands
        for landmarks in chain(self._search.search_arms(*arguments), self._search.search_palms(*arguments)):
            self._add_hand(landmarks, hands.max_hands)
        self.is_crowded &= len(self.tracks) >= hands.max_hands

    def is_in_view(self, track: HandTrack) -> bool:
        return self._observer.is_in_view(track.xy)

    def _get_age(self, stamp: int) -> float:
        return (self._stamp - stamp) / NANOSECONDS

    def _follow_tracks(
        self,
        images: tuple[Array, Array],
        elapsed: float,
        arms: dict[tuple[int, str], Arm],
        settings: Settings,
    ) -> None:
        centers = {track: track.center for track in self.tracks}
        own_arms = {track: arms.get(track.owner) if track.owner else None for track in self.tracks}
        candidates = {t: self._predict_track(t, own_arms[t], images, elapsed, settings) for t in self.tracks}
        followed = {track for track, items in candidates.items() if items}
        urgencies = {track: self._compute_urgency(track, track in followed) for track in self.tracks}
        for track in sorted(self.tracks, key=lambda track: -urgencies[track]):
            is_urgent = track not in followed or track.is_doubtful
            if urgencies[track] >= 1 and self._observer.has_credit(is_urgent):
                candidates[track] += self._observe_track(
                    track, own_arms[track], track in followed, settings.hands
                )
        for track, selected in pairing.select_candidates(candidates, settings.tracker).items():
            if selected and selected.landmarks:
                track.apply_landmarks(selected.landmarks, self._stamp, track in followed)
            elif track.run_stamp == self._stamp:
                track.record_failure()
            if selected and track.failure_count < MAX_FAILURES:
                is_continuous = self._get_age(track.visible_stamp) <= elapsed
                track.velocity = (track.center - centers[track]) / elapsed * is_continuous
                track.visible_stamp, track.visible_speed = self._stamp, math.hypot(*track.velocity)
                if selected.landmarks:
                    track.observed_speed = (
                        track.visible_speed if track in followed else BLUR_SPEED * track.size
                    )

    def _predict_track(
        self,
        track: HandTrack,
        arm: Arm | None,
        images: tuple[Array, Array],
        elapsed: float,
        settings: Settings,
    ) -> list[HandCandidate]:
        """Move `track` into the new image, and return the templates' candidate if they have found it."""
        was_visible = self._get_age(track.visible_stamp) <= elapsed
        occluders = [SITE_WEIGHTS @ other.xy for other in self.tracks if other.is_in_front_of(track)]
        flow = (
            follow_hand(track, np.reshape(occluders, (-1, 2)), images, elapsed, settings.upper_body)
            if was_visible
            else None
        )
        if flow and flow.quality >= MIN_QUALITY / 2:
            track.xy = flow.xy
            track.change += max(flow.deformation - DEFORMATION_NOISE, 0) / DEFORMATION_STEP
            is_recent = self._get_age(track.observed_stamp) < MAX_FLOW_TIME
            if flow.quality >= MIN_QUALITY and is_recent and self.is_in_view(track):
                return [HandCandidate(track.xy, pairing.FLOW_SCORE * flow.quality * track.presence**2)]
        elif arm and not was_visible and np.isfinite(arm.wrist).all():
            track.xy = track.xy + arm.wrist - track.xy[WRIST]
        else:
            track.velocity = track.velocity * math.exp(-elapsed / VELOCITY_MEMORY)
            track.xy = track.xy + track.velocity * elapsed
        return []

    def _compute_urgency(self, track: HandTrack, is_followed: bool) -> float:
        """Return at least 1 if a network run is due."""
        age = self._get_age(track.run_stamp)
        if is_followed:
            slowdown = max(track.observed_speed - track.visible_speed, 0) / track.size / BLUR_SPEED
            return slowdown + track.change + age / REFRESH_TIME + track.failure_count
        is_due = age >= min(RETRY_TIME * track.failure_count, MAX_RETRY_TIME) and self.is_in_view(track)
        return is_due * (1 if track.failure_count else LOST_URGENCY)

    def _observe_track(
        self, track: HandTrack, arm: Arm | None, is_followed: bool, settings: HandSettings
    ) -> list[HandCandidate]:
        """Every other crop is mirrored, so that an error of the network does not confirm itself."""
        region = frame_landmarks(track.xy)
        region = replace(region, side=max(region.side, MIN_CROP_SIDE * track.size))
        if (track.is_doubtful or not is_followed) and arm and arm.wrist_state == JointState.VISIBLE:
            region = self._observer.refine_region(arm.propose_region())
        elif not is_followed:
            region = self._observer.refine_region(replace(region, side=LOST_CROP_SCALE * region.side))
        track.run_stamp, track.is_mirrored = self._stamp, not track.is_mirrored
        threshold = settings.start_presence if track.failure_count and not arm else settings.keep_presence
        landmarks = self._observer.observe_hand(
            replace(region, mirrored=track.is_mirrored), threshold, track.size
        )
        if not landmarks:
            return []
        return [
            HandCandidate(landmarks.xy, pairing.OBSERVATION_SCORE * (1 + landmarks.presence) / 2, landmarks)
        ]

    def _add_hand(self, landmarks: HandLandmarks, max_hands: int) -> None:
        """Resume a hidden track or start one, unless `landmarks` are on a visible hand, or include it."""
        new, location = HandTrack.from_landmarks(landmarks, self._stamp), describe_location(landmarks.xy)
        distances = {
            track: math.dist(describe_location(track.xy), location) / max(track.size, new.size)
            for track in self.tracks
        }
        hidden = [track for track in self.tracks if track.visible_stamp < self._stamp]
        if any(
            distances[t] < pairing.EXCLUSION_RADIUS * max(new.size / t.size, 1)
            for t in self.tracks
            if t not in hidden
        ):
            return
        same = [t for t in hidden if distances[t] < RESUME_DISTANCE and t.right_logit * new.right_logit > -2]
        if same:
            track = min(same, key=distances.__getitem__)
            track.apply_landmarks(landmarks, self._stamp, is_followed=False)
            track.visible_stamp, track.velocity = self._stamp, np.zeros(2)
        elif len(self.tracks) < max_hands:
            self.tracks.append(new)
            self._search.schedule.record_discovery()
        else:
            self.is_crowded = True
