"""The tracker stage: a sliding window over the proposals publishes each frame once, `lag` frames late."""

import itertools
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symtrack_ros.appearance.registry import load_springs
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.results import Candidates, Proposals, Skeletons, Status
from symtrack_ros.tracking.algorithm import track_parts
from symtrack_ros.tracking.interpolation import interpolate_tracks
from symtrack_ros.tracking.occluders import build_people
from symtrack_ros.tracking.publishing import SkeletonEstimate, generate_estimates
from symtrack_ros.tracking.window import PublishedHistory, Window, WindowFrame
from symtrack_ros.tree_model.springs import compute_link_scores

TORSO_PARTS = ("head", "neck", "left_hip", "right_hip")


class _UnpublishedFrame(NamedTuple):
    proposals: Proposals
    people: dict[int, WindowFrame]  # by id, with amendments applied


class _FrameSolution(NamedTuple):
    estimate: SkeletonEstimate
    history: PublishedHistory  # including this frame
    exact: bool


class TrackerStage:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._springs = load_springs(settings)
        self._skeleton = self._springs.skeleton
        self._torso_parts = np.array([self._skeleton.parts.index(part) for part in TORSO_PARTS])
        self.reset()
        self._warm_up_kernels()

    def reset(self) -> None:
        """Discard all state, including the unpublished frames."""
        self._unpublished: deque[_UnpublishedFrame] = deque()
        self._histories: dict[int, PublishedHistory] = {}
        self._previous: Proposals | None = None

    def update(self, proposals: Proposals) -> list[Skeletons]:
        """Add a frame, and return the frames that are due, oldest first."""
        self._validate_proposals(proposals)
        previous, self._previous = self._previous, proposals
        resized = previous and (previous.width, previous.height) != (proposals.width, proposals.height)
        flushed = self.flush() if resized else []
        for amendment in proposals.amendments:
            for frame in reversed(self._unpublished):
                if frame.proposals.stamp == amendment.stamp:
                    frame.people[amendment.id] = self._build_window_frame(amendment)
                    break
        people = {person.id: self._build_window_frame(person) for person in proposals.people}
        self._unpublished.append(_UnpublishedFrame(proposals, people))
        return flushed + self._publish_frames(len(self._unpublished) - self.settings.lag)

    def flush(self) -> list[Skeletons]:
        """Publish all frames that are still in the window. The stream may continue afterward."""
        return self._publish_frames(len(self._unpublished))

    def _warm_up_kernels(self) -> None:
        """Load the compiled kernels and the solver, so that the first person causes no latency spike."""
        shape = len(self._skeleton.parts), self.settings.proposals.candidates
        xy, per_slot = np.zeros((*shape, 2), np.float32), np.zeros(shape, np.float32)
        per_state = np.zeros((*shape, self._springs.bias.shape[1]), np.float32)
        person = Candidates(1, 0, 1.0, xy, per_state, per_state, per_slot, per_slot, per_slot, per_slot)
        for stamp in range(2):  # a window of several frames has other array layouts
            self.update(Proposals(stamp, 1, 1, self._skeleton.name, (replace(person, stamp=stamp),)))
        self.flush()
        self.reset()

    def _validate_proposals(self, proposals: Proposals) -> None:
        proposals.validate_fields()
        if proposals.skeleton != self._skeleton.name:
            raise InputError(
                f"proposals are for the skeleton {proposals.skeleton}, "
                f"but appearance={self.settings.appearance} requires {self._skeleton.name}"
            )
        if self._previous and proposals.stamp <= self._previous.stamp:
            raise InputError(
                f"the stamps of proposals must increase: got {proposals.stamp} ns "
                f"after {self._previous.stamp} ns"
            )
        for person in proposals.people:
            if person.stamp != proposals.stamp:
                raise InputError(
                    f"proposals of person {person.id}: stamp is {person.stamp} ns, "
                    f"not the frame's {proposals.stamp} ns"
                )
        expected = self.settings.proposals.candidates, self._springs.bias.shape[1]
        for person in proposals.people + proposals.amendments:
            if (actual := person.appearance.shape[1:]) != expected:
                raise InputError(
                    f"proposals of person {person.id} have {actual} candidates and types, "
                    f"but proposals.candidates and appearance require {expected}"
                )

    def _build_window_frame(self, person: Candidates) -> WindowFrame:
        best_slots = person.marginal.argmax(axis=1)[self._torso_parts]
        torso = person.xy[self._torso_parts, best_slots].sum(axis=0) / len(TORSO_PARTS)
        return WindowFrame.from_candidates(person, compute_link_scores(person, self._springs), torso)

    def _publish_frames(self, frame_count: int) -> list[Skeletons]:
        """Remove the oldest `frame_count` frames from the window, and return their skeletons."""
        published = []
        solutions: dict[int, deque[_FrameSolution]] = {}
        for remaining_count in range(frame_count, 0, -1):
            frame, people = self._unpublished[0]
            status, histories, estimates = frame.status, {}, []
            for person_id in sorted(people):
                if not solutions.get(person_id):
                    solutions[person_id] = self._solve_window(person_id, remaining_count)
                estimate, histories[person_id], exact = solutions[person_id].popleft()
                estimates.append(estimate)
                if not exact:
                    status |= Status.INEXACT
            if people and Status.LOST in status:  # an amendment may have filled an empty list
                status &= ~Status.BLIND
            self._histories = histories
            self._unpublished.popleft()
            skeletons = build_people(estimates, frame.width, frame.height)
            published.append(Skeletons(frame.stamp, skeletons, status, frame.frame_id, frame.reason))
        return published

    def _solve_window(self, person_id: int, max_frame_count: int) -> deque[_FrameSolution]:
        """Solve the person's oldest run of consecutive frames, and finalize up to `max_frame_count`.

        Each estimate gets the probability of the person's latest candidates, which have the most evidence.
        """
        skeleton, settings = self._skeleton, self.settings.tracker
        consecutive = itertools.takewhile(lambda frame: person_id in frame.people, self._unpublished)
        frames = [frame.people[person_id] for frame in consecutive]
        history = self._histories.get(person_id)
        if history is None:
            history = PublishedHistory.create_empty(frames[0].stamp, len(skeleton.parts))
        window = Window.from_frames(history, frames)
        tracks = track_parts(window, skeleton, settings)
        trajectories = interpolate_tracks(window, tracks, skeleton, settings)
        estimates = generate_estimates(person_id, window, trajectories, skeleton, self.settings)
        latest = next(
            frame.people[person_id] for frame in reversed(self._unpublished) if person_id in frame.people
        )
        return deque(
            _FrameSolution(replace(estimate, probability=latest.probability), history, tracks.exact)
            for estimate, history in itertools.islice(estimates, max_frame_count)
        )
