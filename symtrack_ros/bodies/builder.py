"""Completes the DBN's joints to the published bodies, in the output frame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.envelope import build_capsules, measure_clearance
from symtrack_ros.bodies.monocular import MonocularBody
from symtrack_ros.bodies.orientation import compute_orientations
from symtrack_ros.bodies.posture import classify_posture
from symtrack_ros.config import Settings
from symtrack_ros.dbn.step import PersonEstimate
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.geometry.camera_model import CameraModel
from symtrack_ros.results import Body
from symtrack_ros.results.poses import FilteredJoints

LEVEL_FRAMES = ("base_link", "odom", "map")  # REP-105's, whose z is up
MAX_DOWNWARD_SINE = math.sin(math.radians(55))  # of the optical axis, unless the camera is overhead
MIN_OVERHEAD_HEIGHT = 1.0  # m


class FilteredPerson(NamedTuple):
    joints: FilteredJoints  # in the optical frame
    estimate: PersonEstimate
    probability: float


class BodyBuilder:
    """Takes the frames in order. `camera` is None without a valid calibration."""

    def __init__(self) -> None:
        self._monocular: dict[int, MonocularBody] = {}  # by id
        self._frame: Frame | None = None
        self._previous: Frame | None = None

    def build_bodies(
        self, people: Sequence[FilteredPerson], frame: Frame, camera: CameraModel | None, settings: Settings
    ) -> tuple[Body, ...]:
        if frame is not self._frame:
            self._previous, self._frame = self._frame, frame
        previous = self._previous
        ids = (person.joints.id for person in people)
        self._monocular = {id_: self._monocular.get(id_) or MonocularBody() for id_ in ids}
        floor_pose = _select_floor_pose(frame)
        up, bodies = _find_up_direction(floor_pose, frame, settings), []
        target_pose = frame.target_pose if settings.target_frame else None
        for joints, estimate, probability in people:
            if camera:
                monocular = self._monocular[joints.id]
                joints = monocular.complete_joints(joints, estimate, camera, floor_pose, settings)
            # Only the 3D filter has taken the camera's motion out of the velocities.
            if previous and frame.pose is not None and not estimate.space:
                joints = _add_camera_velocity(joints, frame, previous, "pose")
            elif previous and frame.pose is None and target_pose is not None:
                joints = _add_camera_velocity(joints, frame, previous, "target_pose")
            if target_pose is not None:
                joints = _transform_joints(joints, target_pose)
            unseen = np.where(estimate.image.was_visible, joints.unseen, math.inf)
            target_up = up if target_pose is None else target_pose[:3, :3] @ up
            bodies.append(_build_body(joints, probability, unseen, target_up, settings))
        return tuple(bodies)


def _build_body(
    joints: FilteredJoints, probability: float, unseen: Array, up: Array, settings: Settings
) -> Body:
    orientations = compute_orientations(joints.xyz)
    capsules = build_capsules(joints.xyz, joints.covariance, orientations, settings.bodies.capsule_stds)
    return Body(
        **vars(joints),
        probability=probability,
        orientations=orientations,
        posture=classify_posture(orientations, unseen, up),
        capsules=capsules,
        distance=measure_clearance(capsules),
    )


def _select_floor_pose(frame: Frame) -> Array | None:
    """A camera that looks down from near z = 0 sees nobody, so z is not up in such a `fixed_frame`."""
    if frame.floor_pose is not None or frame.pose is None:
        return frame.floor_pose
    is_level = frame.pose[2, 2] > -MAX_DOWNWARD_SINE or frame.pose[2, 3] > MIN_OVERHEAD_HEIGHT
    return frame.pose if is_level else None


def _find_up_direction(floor_pose: Array | None, frame: Frame, settings: Settings) -> Array:
    """Return the (3,) unit vector against gravity in the optical frame; without TF, the image's up."""
    if floor_pose is not None:
        return floor_pose[2, :3]
    if frame.target_pose is not None and settings.target_frame.endswith(LEVEL_FRAMES):
        return frame.target_pose[2, :3]
    angle = math.radians(settings.rotate)
    return np.array([-math.sin(angle), -math.cos(angle), 0.0])


def _add_camera_velocity(
    joints: FilteredJoints, frame: Frame, previous: Frame, pose_field: str
) -> FilteredJoints:
    """Turn velocities relative to the camera into those relative to the frame of `pose_field`."""
    pose, previous_pose = getattr(frame, pose_field), getattr(previous, pose_field)
    if previous_pose is None:
        return joints
    rate = pose[:3, :3].T @ (pose - previous_pose)[:3] * (NANOSECONDS / (frame.stamp - previous.stamp))
    return replace(joints, velocity=joints.velocity + joints.xyz @ rate[:, :3].T + rate[:, 3])


def _transform_joints(joints: FilteredJoints, pose: Array) -> FilteredJoints:
    rotation = pose[:3, :3]
    return replace(
        joints,
        xyz=joints.xyz @ rotation.T + pose[:3, 3],
        velocity=joints.velocity @ rotation.T,
        covariance=rotation @ joints.covariance @ rotation.T,
    )
