"""The recent frames of everybody, so that late proposals are applied at their own stamp and replayed."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from symtrack_ros.dbn.filter_2d import find_side_permutation
from symtrack_ros.dbn.selection import build_candidate_table
from symtrack_ros.dbn.step import BodyFilter, FilterStep, FrameState
from symtrack_ros.dbn.wrists import WristMeasurement
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.results import Proposals, Skeletons
from symtrack_ros.skeleton import SKELETONS

MIN_CAPACITY, MAX_CAPACITY = 8, 128  # frames
MAX_PIXELS = 30_000_000  # of the stored left images together


class FilterHistory:
    """Each method takes the `BodyFilter` to run, because its settings may change between calls."""

    def __init__(self) -> None:
        self._frames: deque[FrameState] = deque()
        self._tracker_stamps: dict[int, int] = {}  # by id: the last stamp for which the tracker gave sides

    def append_frame(self, frame: FrameState, body_filter: BodyFilter) -> None:
        """Advance everybody into `frame`, and discard the frames that are older than `history`."""
        frames, (height, width, _) = self._frames, frame.image.shape
        oldest = frame.stamp - body_filter.settings.history * NANOSECONDS
        capacity = min(max(MAX_PIXELS // (height * width), MIN_CAPACITY), MAX_CAPACITY)
        while len(frames) > 1 and (frames[1].stamp <= oldest or len(frames) >= capacity):
            frames.popleft()
        self._tracker_stamps = {id_: stamp for id_, stamp in self._tracker_stamps.items() if stamp >= oldest}
        frames.append(frame)
        if len(frames) > 1:
            for person_id in frames[-2].steps:
                self._advance_person(person_id, len(frames) - 1, body_filter)

    def apply_proposals(self, proposals: Proposals, max_people: int, body_filter: BodyFilter) -> bool:
        """Correct the nearest frame. Returns False if that is discarded or has another resolution.

        Beyond `max_people`, those who are already tracked are kept.
        """
        index = self._find_nearest(proposals.stamp)
        if index is None or self._frames[index].image.shape[:2] != (proposals.height, proposals.width):
            return False
        frame, skeleton = self._frames[index], SKELETONS[proposals.skeleton]
        people = sorted(proposals.people, key=lambda person: person.id not in frame.steps)[:max_people]
        image_side = max(proposals.width, proposals.height)
        frame.candidates = {
            person.id: build_candidate_table(person, skeleton, image_side, body_filter.model)
            for person in people
        }
        self._replay_from(index, sorted({*frame.steps, *frame.candidates}), body_filter)
        return True

    def apply_tracker_sides(self, skeletons: Skeletons, body_filter: BodyFilter) -> None:
        """Swap left and right from the stamp of `skeletons` on, where they contradict the filter."""
        index = self._find_nearest(skeletons.stamp)
        if index is None:
            return
        frame, swapped_ids = self._frames[index], []
        for person in skeletons.people:
            if step := frame.steps.get(person.id):
                self._tracker_stamps[person.id] = frame.stamp
                joints = np.array(person.xy, float)
                if (
                    find_side_permutation(
                        step.corrected.image, joints, body_filter.model, body_filter.settings
                    )
                    is not None
                ):
                    frame.tracker_joints[person.id] = joints
                    swapped_ids.append(person.id)
        self._replay_from(index, swapped_ids, body_filter)

    def find_frame(self, stamp: int) -> FrameState | None:
        return next((frame for frame in reversed(self._frames) if frame.stamp == stamp), None)

    def apply_wrists(
        self, frame: FrameState, wrists: dict[int, list[WristMeasurement]], body_filter: BodyFilter
    ) -> None:
        """Store `wrists` in a frame from `find_frame`. Proposals that are still due will apply them."""
        frame.wrists = wrists
        if frame.candidates is not None:
            index = next(index for index, other in enumerate(self._frames) if other is frame)
            self._replay_from(index, sorted(wrists.keys() & frame.steps.keys()), body_filter)

    def _find_nearest(self, stamp: int) -> int | None:
        """Return the index of the frame nearest to `stamp`, or None if `stamp` precedes the first."""
        for index in reversed(range(len(self._frames))):
            if (before := self._frames[index].stamp) <= stamp:
                after = self._frames[min(index + 1, len(self._frames) - 1)].stamp
                return index + (before < after < 2 * stamp - before)
        return None

    def _replay_from(self, index: int, person_ids: Iterable[int], body_filter: BodyFilter) -> None:
        frame = self._frames[index]
        for person_id in person_ids:
            self._correct_person(person_id, frame.steps.pop(person_id, None), frame, body_filter)
            for later in range(index + 1, len(self._frames)):
                self._advance_person(person_id, later, body_filter)

    def _advance_person(self, person_id: int, index: int, body_filter: BodyFilter) -> None:
        previous_frame, frame = self._frames[index - 1], self._frames[index]
        previous, replaced, step = previous_frame.steps.get(person_id), frame.steps.pop(person_id, None), None
        timeout = body_filter.settings.expiry * NANOSECONDS
        if previous and frame.stamp - previous.corrected.image.proposed.stamp <= timeout:
            step = body_filter.advance_step(previous.corrected, previous_frame.image, frame, replaced)
        self._correct_person(person_id, step, frame, body_filter)

    def _correct_person(
        self, person_id: int, step: FilterStep | None, frame: FrameState, body_filter: BodyFilter
    ) -> None:
        """Start or correct a person, or drop one whom the frame's proposals do not list."""
        table = None if frame.candidates is None else frame.candidates.get(person_id)
        if frame.candidates is not None and table is None:
            return
        if step := step or (table and body_filter.initialize_step(table, frame)):
            joints, has_tracker = frame.tracker_joints.get(person_id), person_id in self._tracker_stamps
            step = body_filter.correct_step(step, table, frame, joints, has_tracker)
            wrists = frame.wrists.get(person_id)
            frame.steps[person_id] = body_filter.correct_wrists(step, wrists) if wrists else step
