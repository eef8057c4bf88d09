"""The hand stage: each image, with the upper bodies of that image, gives its hands at once."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

from symtrack_ros.appearance.hands.networks import HandNetworks
from symtrack_ros.arrays import Array, to_readonly
from symtrack_ros.config import Settings
from symtrack_ros.dbn.obstructed_sites import UnobstructedSampler
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Frame, check_next_frame, describe_missing_transform
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.geometry.obstructions import Obstructions, ObstructionSource
from symtrack_ros.hands import validation
from symtrack_ros.hands.arms import Arm, assign_owners, list_arms
from symtrack_ros.hands.fitting import HandView, update_fit
from symtrack_ros.hands.report import HandReporter, transform_hand
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.hands.track_manager import HandTrackManager
from symtrack_ros.hands.warmup import warm_up_kernels
from symtrack_ros.results import Hand, Hands, Status, UpperBody
from symtrack_ros.streams.image_health import MAX_MEASURED_REPEATS, ImageHealthMonitor, check_right_image

MAX_HIDDEN_DRIFT = 0.6  # palm lengths that a hidden hand has moved at its last speed, beyond which it is lost
DEFAULT_FOCAL_LENGTH = 0.85  # of the image's longer side: without a calibration, a field of view of 60°


class _Geometry(NamedTuple):
    """What one frame offers besides its image."""

    sampler: DepthSampler | None
    camera: CameraModel | None
    obstructions: Obstructions
    fault: str  # of the 3D input


class HandStage:
    def __init__(self, settings: Settings, first_id: int = 1) -> None:
        self.settings, self._networks = settings, HandNetworks(settings)
        self._obstructions = ObstructionSource(settings.ignore_mask)
        self._previous: Frame | None = None
        warm_up_kernels()
        self.reset(first_id)

    def reset(self, first_id: int | None = None) -> None:
        """Start a new stream. Without `first_id`, the ids continue."""
        if first_id is not None:
            self._ids = count(first_id)
        self._rig, self._health = DepthRig(), ImageHealthMonitor()
        self._clear_tracks()

    def update(self, frame: Frame, people: Sequence[UpperBody] = ()) -> Hands:
        """`frame` must be later than the previous one. Without `people`, no hand has an owner."""
        settings, previous = self.settings, self._previous
        check_next_frame(frame, previous)
        frame_id = settings.target_frame or frame.frame_id
        if fault := self._health.detect_fault(frame) or self._obstructions.mask.detect_fault(frame.image):
            self._clear_tracks()
            return Hands(frame.stamp, (), Status.BLIND | Status.NO_3D, frame_id, fault)
        if previous and previous.image.shape != frame.image.shape:
            self._clear_tracks()
        self._previous, geometry = frame, self._build_geometry(frame)
        hands = self._track_hands(
            frame, people, geometry, (frame.stamp - (previous or frame).stamp) / NANOSECONDS
        )
        if reason := describe_missing_transform(frame, settings.target_frame):
            return Hands(frame.stamp, (), Status.BLIND | Status.NO_TRANSFORM, frame_id, reason)
        if settings.target_frame and frame.target_pose is not None:
            hands = [transform_hand(hand, frame.target_pose) for hand in hands]
        has_3d = all(hand.depth_source for hand in hands) if hands else bool(geometry.sampler)
        status = (Status.OK if has_3d else Status.NO_3D) | (Status.CROWDED if self._manager.is_crowded else 0)
        cause = (
            "" if has_3d else geometry.fault or ("no depth is found on a hand" if geometry.sampler else "")
        )
        return Hands(frame.stamp, tuple(hands), status, frame_id, cause)

    def _clear_tracks(self) -> None:
        self._manager = HandTrackManager(self._networks)
        self._reporters: dict[HandTrack, HandReporter] = {}
        self._previous = None

    def _build_geometry(self, frame: Frame) -> _Geometry:
        settings, sampler, camera, fault = self.settings.upper_body, None, None, ""
        try:
            check_right_image(frame)
            sampler = self._rig.create_sampler(frame, settings)
        except InputError as error:
            fault = str(error)
        with suppress(InputError):  # the status of the bodies names the fault
            camera = sampler.camera if sampler else self._obstructions.cameras.get_model(frame, settings)
        if self._health.repeat_count > MAX_MEASURED_REPEATS:
            sampler, fault = None, "the image is repeated"
        return _Geometry(
            sampler, camera, self._obstructions.build_obstructions(frame, settings, camera), fault
        )

    def _track_hands(
        self, frame: Frame, people: Sequence[UpperBody], geometry: _Geometry, elapsed: float
    ) -> list[Hand]:
        """Return the hands in the optical frame."""
        manager, camera = self._manager, geometry.camera
        arms = list_arms(people, camera.focal_length if camera else math.nan)
        image = to_readonly(self._obstructions.mask.erase_pixels(frame).image)
        visible_stamps = {track: track.visible_stamp for track in manager.tracks}
        manager.update(image, frame.stamp, arms, self.settings)
        assign_owners(manager.tracks, arms, elapsed)
        self._reporters = {track: self._reporters.get(track) or HandReporter() for track in manager.tracks}
        arms_by_key, hands = {arm.key: arm for arm in arms}, []
        for track, reporter in self._reporters.items():
            arm = arms_by_key.get(track.owner) if track.owner else None
            if track.visible_stamp == frame.stamp:
                if self._fit_track(track, arm, frame, geometry):
                    track.id = track.id or next(self._ids)
                else:
                    track.visible_stamp = visible_stamps.get(track, frame.stamp)
                    track.record_failure()
            if track.id and self._is_published(track, frame.stamp):
                bias = geometry.sampler.bias if geometry.sampler else 0.0
                rays = _unproject_pixels(track.xy, camera, frame)
                hands.append(reporter.build_hand(track, rays, frame, arm, bias))
        return sorted(hands, key=lambda hand: hand.id)

    def _fit_track(self, track: HandTrack, arm: Arm | None, frame: Frame, geometry: _Geometry) -> bool:
        """Fit the model to the visible `track`. Return False if it is behind the robot, or is no hand."""
        sampler, camera, obstructions, _ = geometry
        if not (arm or validation.has_body_outside(track, frame.image.shape[1::-1])):
            return False
        if (
            sampler
            and not arm
            and track.observed_stamp == frame.stamp
            and validation.is_picture(track, sampler)
        ):
            return False
        sampler = UnobstructedSampler(sampler, obstructions) if sampler and obstructions else sampler
        rays, reporter = _unproject_pixels(track.xy, camera, frame), self._reporters[track]
        view = HandView(frame.stamp, rays, sampler, arm.wrist_depth if arm else math.nan)
        fit = update_fit(track, view, reporter.fit, self.settings.upper_body)
        if obstructions:
            is_obstructed = validation.find_obstructed_points(track, fit, obstructions)
            if is_obstructed.mean() > validation.MAX_OBSTRUCTED_FRACTION:
                return False
            fit = fit._replace(hidden=fit.hidden | is_obstructed)
        reporter.fit, track.depth = fit, math.nan if fit.depth_stamp is None else fit.distance
        return True

    def _is_published(self, track: HandTrack, stamp: int) -> bool:
        hidden_time = (stamp - track.visible_stamp) / NANOSECONDS
        return not hidden_time or (
            hidden_time <= self.settings.hands.hidden_time
            and hidden_time * track.visible_speed < MAX_HIDDEN_DRIFT * track.size
            and self._manager.is_in_view(track)
        )


def _unproject_pixels(xy: Array, camera: CameraModel | None, frame: Frame) -> Array:
    if camera:
        return camera.unproject_pixels(xy)
    size = np.array(frame.image.shape[1::-1])
    return (xy - size / 2) / (DEFAULT_FOCAL_LENGTH * size.max())
