"""The life cycle of tracks: tentative, confirmed, lost and re-identified."""

import math
from collections import deque
from functools import partial

from symtrack_ros.appearance.model import AppearanceModel
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.people import acceptance
from symtrack_ros.people.lost_people import LostPeople
from symtrack_ros.people.observer import Observer
from symtrack_ros.people.pictures import FrameLookup, PictureDetector, Verdict
from symtrack_ros.people.reidentification import blend_descriptors
from symtrack_ros.people.search import Search
from symtrack_ros.people.self_filter import SelfFilter
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.people.track import MIN_STRONG_TIME, Track

GRACE_PERIOD = 0.2  # s unobserved, in which a track is still due in every frame and accepts weak evidence
RETRY_INTERVAL = NANOSECONDS // 5  # ns between later model runs on the predicted region of a lost track
TENTATIVE_TIMEOUT = 0.5  # s after which a tentative track without a new observation is deleted
CROWDED_TIMEOUT = 5 * NANOSECONDS  # ns for which a person rejected by `max_people` counts as still present
MAX_AMBIGUOUS_COST = 2.0  # a match cost with a lost track from 1 up to this defers confirmation
SPARSE_INTERVAL = NANOSECONDS // 8  # ns between frames, from which a runner can leave the predicted region
SPARSE_SPEED_FACTOR = 2.5  # on `walking_speed` in such frames, which give no reliable velocity


class TrackManager:
    def __init__(self, model: AppearanceModel, settings: Settings, first_id: int) -> None:
        self.settings = settings
        self.next_id = first_id
        self.lost_people = LostPeople()
        self.successor_ids: set[int] = set()  # new in this frame, for people who may have had another id
        self._tracks: list[Track] = []  # confirmed, visible or lost
        self._superseded_ids: set[int] = set()  # of the lost tracks that a successor has replaced
        self._stamps: deque[int] = deque(maxlen=2)  # ns, of the previous and the current frame
        self._tentative_tracks: list[Track] = []
        self._model = model
        self._picture_detector = PictureDetector(settings)
        self._self_filter = SelfFilter(settings)
        self._restart_search()
        self._rejection_stamp = -math.inf  # ns, when `max_people` last prevented a confirmation

    def update(
        self, frame: Frame, find_frame: FrameLookup, is_repeat: bool, obstructions: Obstructions
    ) -> None:
        """If the image `is_repeat` of the previous one, only the search runs: it tries other regions."""
        stamp, settings = frame.stamp, self.settings.people
        self._picture_detector.settings, self._picture_detector.find_frame = self.settings, find_frame
        self._self_filter.settings, self._self_filter.find_frame = self.settings, find_frame
        self._self_filter.obstructions = obstructions
        self._stamps.append(stamp)
        self.successor_ids.clear()
        self._superseded_ids &= {track.id for track in self._lost_tracks}
        self._tracks = [
            track for track in self._tracks if track.get_unobserved_time(stamp) <= settings.memory_time
        ]
        self._tentative_tracks = [
            track for track in self._tentative_tracks if track.get_unobserved_time(stamp) < TENTATIVE_TIMEOUT
        ]
        observed = [] if is_repeat else self._observe_due_tracks(frame)
        run_count = len(observed)
        if self._is_sparse():
            run_count += self._recenter_observations(frame, observed)
        unmatched = self._associate_observations(observed)
        elapsed = (stamp - self._stamps[0]) / NANOSECONDS
        self._search.begin_frame(frame, elapsed, self._tracks, run_count, self.settings)
        self._run_search(frame, unmatched)
        self._remove_pictures(stamp)
        self.lost_people.update(stamp, self.get_active_tracks(stamp), self.settings)

    def mark_all_lost(self) -> None:
        """For an unusable image: restart the search, which may re-identify the confirmed tracks."""
        self._restart_search()
        for track in self._tracks:
            track.visible = False

    def get_active_tracks(self, stamp: int) -> list[Track]:
        """The visible tracks, and those occluded in the image for at most `hidden_time` and their age."""
        timeout = self.settings.people.hidden_time
        occluded = [
            track
            for track in self._lost_tracks
            if track.get_unobserved_time(stamp) <= min(timeout, track.age)
            and track.is_in_image(stamp)
            and track.id not in self._superseded_ids
        ]
        active = (self._visible_tracks + occluded)[: self.settings.max_people]
        return sorted(active, key=lambda track: track.id)

    def predict_boxes(self, stamp: int) -> list[Array]:
        """The (2, 2) px corners of each visible track."""
        return [track.predict_box(stamp) for track in self._visible_tracks]

    def is_crowded(self, stamp: int) -> bool:
        return stamp - self._rejection_stamp < CROWDED_TIMEOUT and self._is_full()

    @property
    def _visible_tracks(self) -> list[Track]:
        return [track for track in self._tracks if track.visible]

    @property
    def _lost_tracks(self) -> list[Track]:
        return [track for track in self._tracks if not track.visible]

    def _restart_search(self) -> None:
        self._observer = Observer(self._model, self._self_filter)
        self._search, self._tentative_tracks = Search(self._observer, self.settings), []

    def _get_tracks_in_view(self, stamp: int) -> list[Track]:
        """The visible tracks, and those that were until their model run in this frame."""
        return [
            track
            for track in self._tracks
            if track.visible
            or (track.attempt_stamp == stamp and track.get_unobserved_time(stamp) <= GRACE_PERIOD)
        ]

    def _is_full(self) -> bool:
        return len(self._visible_tracks) >= self.settings.max_people

    def _is_sparse(self) -> bool:
        return self._stamps[-1] - self._stamps[0] >= SPARSE_INTERVAL

    def _observe_tracks(self, frame: Frame, *due_tracks: Track) -> list[TimedObservation]:
        tracks = self._get_tracks_in_view(frame.stamp)
        return self._observer.observe_tracks(frame, due_tracks, tracks, self.settings.people.mirror)

    def _observe_due_tracks(self, frame: Frame) -> list[tuple[Track, TimedObservation]]:
        """Run the model for up to `follow_runs` tracks, which count as lost until they are associated."""
        settings, stamp = self.settings.people, frame.stamp
        priorities = {
            track: track.compute_priority(stamp, settings)
            for track in self._tracks
            if track.visible or track.get_unobserved_time(stamp) <= GRACE_PERIOD
        }
        ranked = sorted(priorities, key=lambda track: (-priorities[track], track.attempt_stamp))
        due_tracks = [track for track in ranked[: settings.follow_runs] if priorities[track] >= 1]
        for track in due_tracks:
            track.attempt_stamp, track.visible = stamp, False
        return list(zip(due_tracks, self._observe_tracks(frame, *due_tracks), strict=True))

    def _recenter_observations(self, frame: Frame, observed: list[tuple[Track, TimedObservation]]) -> int:
        """Repeat weak observations in `observed` on their own regions. Returns the number of model runs."""
        settings = self.settings.people
        weak = [index for index, (_, item) in enumerate(observed) if item.strength < settings.still_strength]
        del weak[settings.follow_runs - len(observed) :]
        for index in weak:
            track, first = observed[index]
            second = self._observer.observe_region(
                frame, first.region, track, self._get_tracks_in_view(frame.stamp)
            )
            if second.strength > first.strength:
                observed[index] = track, second
        return len(weak)

    def _associate_observations(
        self, observed: list[tuple[Track, TimedObservation]]
    ) -> list[TimedObservation]:
        """Update the tracks, lowest match cost first. Returns the observations of untracked people."""
        settings, unmatched = self.settings.people, []
        if len(observed) > 1:
            observed = sorted(observed, key=lambda pair: pair[0].compute_match_cost(pair[1], settings))
        for track, observation in observed:
            if not acceptance.is_strong_enough(track, observation, settings) or track not in self._tracks:
                continue
            other_tracks = self._visible_tracks
            if acceptance.is_artifact_of_group(
                track, observation, self._get_tracks_in_view(observation.stamp), settings
            ):
                if track.strong_time < MIN_STRONG_TIME:
                    self._delete_track(track)
                continue
            duplicates = self._find_duplicates(other_tracks, observation)
            if track.is_different_person(observation, settings):
                unmatched += [] if duplicates else [observation]
            elif duplicates:
                self._resolve_duplicate(track, duplicates[0], observation)
            else:
                track.update(observation)
                track.distinct_ids &= {other.id for other in self._tracks}
                for other in other_tracks:
                    if not other.overlaps_body(observation):
                        track.distinct_ids.add(other.id)
                        other.distinct_ids.add(track.id)
        return unmatched

    def _find_duplicates(self, tracks: list[Track], observation: TimedObservation) -> list[Track]:
        max_distance = self.settings.people.duplicate_distance
        return [track for track in tracks if track.compute_pose_distance(observation) < max_distance]

    def _resolve_duplicate(self, track: Track, other: Track, observation: TimedObservation) -> None:
        """Two tracks are on one body: merge them, or if they are distinct people, one occludes the other."""
        settings = self.settings.people
        if other.id not in track.distinct_ids or min(track.strong_time, other.strong_time) < MIN_STRONG_TIME:
            older, newer = (track, other) if track.id < other.id else (other, track)
            self._delete_track(newer)
            older.update(observation)
            return
        cost, other_cost = (item.compute_match_cost(observation, settings) for item in (track, other))
        if cost < other_cost:
            track.update(observation)
            other.visible = False

    def _delete_track(self, track: Track) -> None:
        """For a track that is no person of its own."""
        self._tracks.remove(track)
        self.lost_people.forget_person(track.id)

    def _remove_pictures(self, stamp: int) -> None:
        for track in self._picture_detector.find_pictures(self._tracks, stamp):
            self._tracks.remove(track)
            if not self._picture_detector.was_solid(track):  # else the track has left a person for a picture
                self.lost_people.forget_person(track.id)

    def _run_search(self, frame: Frame, unmatched: list[TimedObservation]) -> None:
        """Use the budget on tentative tracks, likely boxes, the detector, lost tracks and other boxes."""
        stamp, budget = frame.stamp, self._search.budget
        for track in sorted(self._tentative_tracks, key=lambda track: -track.latest.strength):
            if track in self._tentative_tracks and self._search.acquire_tentative_run(track):
                self._tentative_tracks.remove(track)
                self._update_tentative_track(self._observe_tracks(frame, track)[0], track)
        for observation in unmatched:
            self._update_tentative_track(observation)
        self._observe_targets(frame, urgent_only=True)
        self._search.run_detector(frame, self._visible_tracks, self._tentative_tracks)
        self._observe_targets(frame, urgent_only=True)
        for track in sorted(self._tracks, key=lambda track: track.attempt_stamp):
            due = not track.visible and stamp - track.attempt_stamp > RETRY_INTERVAL
            if due and track.is_in_image(stamp) and budget.acquire_run():
                track.attempt_stamp = stamp
                self._update_tentative_track(self._observe_tracks(frame, track)[0])
        self._observe_targets(frame, urgent_only=False)

    def _observe_targets(self, frame: Frame, urgent_only: bool) -> None:
        for region, track in self._search.generate_regions(
            frame.stamp, lambda: self._visible_tracks + self._tentative_tracks, urgent_only
        ):
            observation = self._observer.observe_region(frame, region, track, self._visible_tracks)
            if track and track.id and acceptance.is_better_pose(track, observation, self.settings.people):
                track.replace_observation(observation)
            else:
                self._update_tentative_track(observation)

    def _update_tentative_track(self, observation: TimedObservation, track: Track | None = None) -> None:
        """Continue `track` or start a tentative track, and confirm it if the evidence suffices."""
        settings, strength = self.settings.people, observation.strength
        if strength < settings.try_strength or self._merge_into_visible_track(observation):
            return
        for duplicate in self._find_duplicates(self._tentative_tracks, observation):
            if duplicate.latest.strength >= strength:
                return
            self._tentative_tracks.remove(duplicate)
        if track:
            track.update(observation)
        else:
            track = Track.from_observation(observation)
        track.tentative_observations.append(observation)
        has_motion = partial(self._search.has_motion, track, self._visible_tracks)
        if acceptance.is_person_proven(track, self._visible_tracks, has_motion, settings):
            self._confirm_track(track)
        elif track.observation_count < settings.tries:
            self._tentative_tracks.append(track)

    def _merge_into_visible_track(self, observation: TimedObservation) -> bool:
        """Return whether `observation` overlaps a visible track, which adopts it if it is clearly better."""
        visible = self._visible_tracks
        overlapping = [track for track in visible if track.overlaps_body(observation)]
        overlapping += [track for track in visible if track.shares_detection(observation)]
        track = next(iter(overlapping or self._find_duplicates(visible, observation)), None)
        if track and acceptance.is_better_pose(track, observation, self.settings.people):
            track.replace_observation(observation)
        return track is not None

    def _confirm_track(self, track: Track) -> None:
        """Give a tentative track the id of the lost track that it matches, or else a new id."""
        settings = self.settings.people
        verdict = self._picture_detector.check_tentative_track(track)
        if verdict is Verdict.PICTURE:
            return
        if verdict is Verdict.PENDING and track.observation_count < settings.tries:
            self._tentative_tracks.append(track)
            return
        if self._is_full():
            self._rejection_stamp = track.latest.stamp
            return
        candidates = self._lost_tracks + [
            item
            for item in self._visible_tracks
            if acceptance.may_have_left(item, track.latest, self._is_sparse())
        ]
        if self._is_sparse():
            settings = settings.model_copy(
                update={"walking_speed": SPARSE_SPEED_FACTOR * settings.walking_speed}
            )
        costs = {lost: lost.compute_match_cost(track.latest, settings) for lost in candidates}
        min_cost = min(costs.values(), default=math.inf)
        if 1 <= min_cost < MAX_AMBIGUOUS_COST and track.observation_count < settings.tries:
            self._tentative_tracks.append(track)
            return
        if min_cost < 1:
            lost = min(costs, key=costs.__getitem__)
            track.id, track.distinct_ids, track.age = lost.id, lost.distinct_ids, lost.age
            track.strong_time += lost.strong_time
            track.color_descriptor = blend_descriptors(lost.color_descriptor, track.color_descriptor, 0.5)
            track.tentative_observations = [
                observation
                for observation in track.tentative_observations
                if observation.stamp > lost.latest.stamp
            ]
            self._tracks.remove(lost)
        else:
            track.id, self.next_id = self.next_id, self.next_id + 1
            if min_cost < MAX_AMBIGUOUS_COST:  # publishing both could double one person
                predecessor = min(costs, key=costs.__getitem__)
                predecessor.visible = False
                self._superseded_ids.add(predecessor.id)
                self.successor_ids.add(track.id)
            self._superseded_ids |= {
                lost.id for lost in self._find_duplicates(self._lost_tracks, track.latest)
            }
        self._tracks.append(track)
