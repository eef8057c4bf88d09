"""The DBN's stage: each image gives upper bodies and bodies at once, and other stages correct later."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array, to_readonly
from symtrack_ros.bodies.builder import BodyBuilder, FilteredPerson
from symtrack_ros.bodies.cloud import sample_bodies
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.config import Settings
from symtrack_ros.dbn.history import MAX_CAPACITY, FilterHistory
from symtrack_ros.dbn.obstructed_sites import UnobstructedSampler
from symtrack_ros.dbn.output import compute_joints
from symtrack_ros.dbn.stature import describe_impossible_stature
from symtrack_ros.dbn.step import BodyFilter, FrameState, PersonEstimate
from symtrack_ros.depth.rig import DepthRig, MissingDepthError
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Frame, check_next_frame, describe_missing_transform
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.geometry.obstructions import ObstructionSource
from symtrack_ros.results import Bodies, Hands, Proposals, Skeletons, Status, UpperBodies
from symtrack_ros.results.poses import FilteredJoints
from symtrack_ros.results.status import REASON_SEPARATOR
from symtrack_ros.streams.image_health import MAX_MEASURED_REPEATS, ImageHealthMonitor, check_right_image
from symtrack_ros.upper_body import repeats, warmup
from symtrack_ros.upper_body.hand_wrists import select_wrists
from symtrack_ros.upper_body.proposal_monitor import ProposalMonitor
from symtrack_ros.upper_body.report import build_upper_body

MAX_EARLY_PROPOSALS = 8  # that may wait for their image


class _FrameOutput(NamedTuple):
    """What `update` leaves for `build_bodies`."""

    frame: Frame
    people: list[FilteredPerson]
    status: Status
    reason: str  # the cause of BLIND or LOST


class UpperBodyStage:
    def __init__(self, settings: Settings) -> None:
        self.settings = Settings()
        self._previous: Frame | None = None
        self._filtered_frame: Frame | None = None  # the latest that is not a repeat
        self._filtered_state: FrameState
        self._obstructions = ObstructionSource("")
        self._warm_up_kernels()
        self.settings, self._obstructions = settings, ObstructionSource(settings.ignore_mask)
        self.reset()

    def reset(self) -> None:
        self._rig, self._health = DepthRig(), ImageHealthMonitor()
        self._early_proposals: deque[Proposals] = deque(maxlen=MAX_EARLY_PROPOSALS)
        self._matches_failed = False
        self._output: _FrameOutput | None = None
        self._clear_history()

    def update(self, frame: Frame) -> UpperBodies:
        """Advance everybody into `frame`, whose stamp must be later than the previous frame's."""
        previous = self._previous
        check_next_frame(frame, previous)
        if fault := self._health.detect_fault(frame) or self._obstructions.mask.detect_fault(frame.image):
            self._clear_history()
            self._output = _FrameOutput(frame, [], Status.BLIND, fault)
            return UpperBodies(frame.stamp, (), Status.BLIND | Status.NO_3D, frame.frame_id, fault)
        if previous and previous.image.shape != frame.image.shape:
            self._clear_history()
        state, fault = FrameState(frame.stamp, to_readonly(frame.image)), ""
        state.target_pose = frame.target_pose
        state.camera_motion = _compute_camera_motion(self._filtered_frame, frame)
        try:
            check_right_image(frame)
            state.sampler = self._rig.create_sampler(frame, self.settings.upper_body, self._matches_failed)
        except InputError as error:
            state.keeps_depth, fault = isinstance(error, MissingDepthError), str(error)
        camera = state.sampler.camera if state.sampler else None  # only stereo can tell if its images are raw
        state.obstructions = self._obstructions.build_obstructions(frame, self.settings.upper_body, camera)
        if state.obstructions and state.sampler:
            state.sampler = UnobstructedSampler(state.sampler, state.obstructions)
        self._previous = frame
        self._proposal_monitor.add_frame(frame.stamp)
        if self._health.repeat_count and self._filtered_frame:
            self._repeat_stamps.append((frame.stamp, self._filtered_frame.stamp))
        else:
            self._filtered_frame, self._filtered_state = frame, state
            self._history.append_frame(state, self._filter)
        while self._early_proposals and self._early_proposals[0].stamp <= frame.stamp:
            self._apply_proposals(self._early_proposals.popleft(), frame)
        return self._build_result(frame, fault)

    def build_bodies(self) -> Bodies:
        """Return the whole bodies of the last `update`. They depend on the earlier calls, so skip none."""
        frame, people, status, reason = self._get_output()
        target_frame, camera, cause = self.settings.target_frame, None, ""
        if fault := describe_missing_transform(frame, target_frame):
            self._body_builder = BodyBuilder()
            return Bodies(frame.stamp, (), Status.BLIND | Status.NO_TRANSFORM, target_frame, fault)
        try:
            camera = self.get_camera()
        except InputError as error:
            cause = str(error)
        bodies = self._body_builder.build_bodies(people, frame, camera, self.settings)
        if camera and any(math.isnan(body.distance) for body in bodies):
            cause = "a person has no usable joint"
        status |= Status.NO_3D if cause else Status.OK
        reason = REASON_SEPARATOR.join(filter(None, (reason, cause)))
        return Bodies(frame.stamp, bodies, status, target_frame or frame.frame_id, reason)

    @property
    def filtered_people(self) -> list[FilteredPerson]:
        """The estimates of the last `update`."""
        return self._get_output().people

    def get_camera(self) -> CameraModel:
        """Return the model of the last frame's camera. Raise InputError if it has no valid calibration."""
        frame, people, *_ = self._get_output()
        sampler = self._filtered_state.sampler if people else None
        return (
            sampler.camera
            if sampler
            else self._obstructions.cameras.get_model(frame, self.settings.upper_body)
        )

    def correct(self, proposals: Proposals) -> None:
        """Apply `proposals` at their own stamp. Invalid ones raise InputError, and change nothing."""
        proposals.validate_fields()
        if self._previous is None or proposals.stamp > self._previous.stamp:
            self._early_proposals.append(proposals)
        else:
            self._apply_proposals(proposals, self._previous)

    def follow(self, skeletons: Skeletons) -> None:
        """Take left and right from the tracker's `skeletons`."""
        self._history.apply_tracker_sides(skeletons, self._filter)

    def apply_hands(self, hands: Hands) -> None:
        """Correct the wrists at the stamp of `hands`. A frame that the filter has skipped is ignored."""
        if self._previous and (state := self._history.find_frame(hands.stamp)):
            pose = np.eye(4) if hands.frame_id == self._previous.frame_id else state.target_pose
            self._history.apply_wrists(state, select_wrists(hands, pose), self._filter)

    @property
    def _filter(self) -> BodyFilter:
        return BodyFilter(WHOLE_BODY, self.settings.upper_body)

    def _get_output(self) -> _FrameOutput:
        if not self._output:
            raise InputError("there is no frame yet: call update first")
        return self._output

    def _clear_history(self) -> None:
        self._history, self._proposal_monitor = FilterHistory(), ProposalMonitor()
        self._body_builder = BodyBuilder()
        self._previous = self._filtered_frame = None
        self._repeat_stamps: deque[tuple[int, int]] = deque(maxlen=MAX_CAPACITY)  # repeat's, original's

    def _warm_up_kernels(self) -> None:
        """Compile or load every kernel now, so that no real frame waits for that."""
        for sequence in warmup.generate_sequences():
            self.reset()
            for frame, proposals in sequence:
                self._health = ImageHealthMonitor()  # the sequence repeats one image
                self.update(frame)
                sample_bodies(self.build_bodies(), self.settings.bodies.cloud_spacing)
                self.correct(proposals)
                self.follow(warmup.build_skeletons(proposals))

    def _apply_proposals(self, proposals: Proposals, newest_frame: Frame) -> None:
        applied = proposals
        for repeat_stamp, original_stamp in self._repeat_stamps:
            if repeat_stamp == proposals.stamp:
                applied = repeats.restamp_proposals(proposals, original_stamp)
        if self._history.apply_proposals(applied, self.settings.max_people, self._filter):
            self._proposal_monitor.accept_proposals(proposals)
        else:
            self._proposal_monitor.reject_proposals(proposals, newest_frame)

    def _build_result(self, frame: Frame, fault: str) -> UpperBodies:
        """`fault` is that of the frame's 3D input."""
        settings, state = self.settings.upper_body, self._filtered_state
        estimates = {person_id: step.corrected for person_id, step in sorted(state.steps.items())}
        probabilities = self._proposal_monitor.get_probabilities()
        people = [
            FilteredPerson(
                self._build_joints(id_, estimate, frame.stamp, bool(fault)),
                estimate,
                probabilities.get(id_, math.nan),
            )
            for id_, estimate in estimates.items()
        ]
        self._matches_failed = bool(state.sampler) and any(
            estimate.has_sparse_depth(settings) for estimate in estimates.values()
        )
        status, reason = self._proposal_monitor.compute_status(estimates, self.settings)
        self._output = _FrameOutput(frame, people, status, reason)
        has_3d = any(estimate.space for estimate in estimates.values()) or (state.sampler and not people)
        cause = describe_impossible_stature(estimate.stature for estimate in estimates.values())
        if not has_3d:
            status |= Status.NO_3D
            cause = fault or cause or ("no depth is found on anybody" if state.sampler else "")
        reason = REASON_SEPARATOR.join(filter(None, (reason, cause)))
        upper_bodies = tuple(build_upper_body(joints, estimate) for joints, estimate, _ in people)
        return UpperBodies(frame.stamp, upper_bodies, status, frame.frame_id, reason)

    def _build_joints(
        self, person_id: int, estimate: PersonEstimate, stamp: int, has_fault: bool
    ) -> FilteredJoints:
        """`stamp` is later than that of `estimate` if the image is a repeat."""
        settings = self.settings.upper_body
        joints = compute_joints(person_id, estimate, WHOLE_BODY, settings)
        if age := (stamp - estimate.image.stamp) / NANOSECONDS:
            joints = repeats.age_joints(joints, age, settings.start_speed, estimate.image.proposed.scale)
            if has_fault or self._health.repeat_count > MAX_MEASURED_REPEATS:
                joints = repeats.mark_as_inferred(joints)
        return joints


def _compute_camera_motion(previous: Frame | None, frame: Frame) -> Array | None:
    """Return the (4, 4) transform from the previous optical frame to this one, if both poses are known."""
    if previous is None or previous.pose is None or frame.pose is None:
        return None
    inverse_rotation, motion = frame.pose[:3, :3].T, np.eye(4)
    motion[:3, :3] = inverse_rotation @ previous.pose[:3, :3]
    motion[:3, 3] = inverse_rotation @ (previous.pose[:3, 3] - frame.pose[:3, 3])
    return motion if np.isfinite(motion).all() else None
