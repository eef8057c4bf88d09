"""Converts ROS messages to the package's dataclasses."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.rotations import to_matrices
from symtrack_ros.geometry.transform_buffer import StampedTransform
from symtrack_ros.results import (
    Bodies,
    Body,
    Candidates,
    DepthSource,
    Hand,
    Hands,
    HandShape,
    Person,
    Posture,
    Proposals,
    Skeletons,
    Status,
    UpperBodies,
    UpperBody,
)
from symtrack_ros.results.bodies import BONES, Capsules
from symtrack_ros.results.hands import SIDES
from symtrack_ros.results.poses import FilteredJoints
from symtrack_ros.results.proposals import CANDIDATE_ARRAYS
from symtrack_ros.skeleton import JOINTS, UPPER_JOINTS, JointState


def to_nanoseconds(time: Any) -> int:
    """Convert a `builtin_interfaces/Time`."""
    return int(time.sec) * NANOSECONDS + int(time.nanosec)


def get_stamp(message: Any) -> int:
    """Return the header's stamp in ns."""
    return to_nanoseconds(message.header.stamp)


def to_transforms(message: Any) -> Iterator[StampedTransform]:
    """Convert a `tf2_msgs/TFMessage`. The values are not validated."""
    for item in message.transforms:
        translation, rotation = _to_xyz(item.transform.translation), item.transform.rotation
        parent, child = item.header.frame_id.lstrip("/"), item.child_frame_id.lstrip("/")
        quaternion = np.array([*_to_xyz(rotation), rotation.w], float)
        yield StampedTransform(get_stamp(item), parent, child, np.array(translation, float), quaternion)


def to_skeletons(message: Any) -> Skeletons:
    return Skeletons(people=tuple(map(_to_person, message.people)), **_decode_common_fields(message))


def to_upper_bodies(message: Any) -> UpperBodies:
    people = tuple(map(_to_upper_body, message.people))
    return UpperBodies(people=people, **_decode_common_fields(message))


def to_bodies(message: Any) -> Bodies:
    return Bodies(people=tuple(map(_to_body, message.people)), **_decode_common_fields(message))


def to_hands(message: Any) -> Hands:
    return Hands(hands=tuple(map(_to_hand, message.hands)), **_decode_common_fields(message))


def to_proposals(message: Any) -> Proposals:
    """Only the array sizes are checked here; `Proposals.validate_fields` checks the values."""
    return Proposals(
        width=message.width,
        height=message.height,
        skeleton=message.skeleton,
        people=tuple(map(_to_candidates, message.people)),
        amendments=tuple(map(_to_candidates, message.amendments)),
        **_decode_common_fields(message),
    )


def _decode_common_fields(message: Any) -> dict[str, Any]:
    return {
        "stamp": get_stamp(message),
        "frame_id": message.header.frame_id,
        "status": Status(message.status.flags),
        "reason": message.status.reason,
    }


def _get_joints(message: Any, names: Sequence[str]) -> Sequence[Any]:
    if len(message.joints) < len(names):
        raise InputError(f"person {message.id} has {len(message.joints)} joints, not {len(names)}")
    return message.joints[: len(names)]


def _to_person(message: Any) -> Person:
    joints = _get_joints(message, JOINTS)
    return Person(
        id=message.id,
        xy=np.array([(joint.x, joint.y) for joint in joints]),
        state=np.array([joint.state for joint in joints], np.uint8),
        confidence=np.array([joint.confidence for joint in joints]),
        occluder=np.array([joint.occluder for joint in joints], np.uint8),
        depth_order=np.array([joint.depth_order for joint in joints], np.uint8),
    )


def _to_filtered_joints(message: Any, names: Sequence[str]) -> FilteredJoints:
    joints = _get_joints(message, names)
    return FilteredJoints(
        id=message.id,
        xy=np.array([(joint.x, joint.y) for joint in joints]),
        xy_velocity=np.array([joint.pixel_velocity for joint in joints]),
        xy_covariance=np.array([joint.pixel_covariance for joint in joints]).reshape(-1, 2, 2),
        state=np.array([joint.state for joint in joints], np.uint8),
        unseen=np.array([joint.unseen for joint in joints]),
        depth_source=np.array([joint.depth_source for joint in joints], np.uint8),
        xyz=np.array([_to_xyz(joint.position) for joint in joints]),
        velocity=np.array([_to_xyz(joint.velocity) for joint in joints]),
        covariance=np.array([joint.covariance for joint in joints]).reshape(-1, 3, 3),
    )


def _to_upper_body(message: Any) -> UpperBody:
    return UpperBody(
        **vars(_to_filtered_joints(message, UPPER_JOINTS)),
        facing=np.array(_to_xyz(message.facing)),
        head_occluded_by=tuple(message.head_occluded_by),
    )


def _to_body(message: Any) -> Body:
    quaternions = {bone.name: (*_to_xyz(bone.orientation), bone.orientation.w) for bone in message.bones}
    ends = np.array([(_to_xyz(item.start), _to_xyz(item.end)) for item in message.capsules]).reshape(-1, 2, 3)
    radii, margins = (
        np.array([getattr(item, key) for item in message.capsules]) for key in ("radius", "margin")
    )
    return Body(
        **vars(_to_filtered_joints(message, JOINTS)),
        probability=message.probability,
        orientations=to_matrices(np.array([quaternions.get(name, (np.nan,) * 4) for name in BONES])),
        posture=Posture(message.posture if message.posture < len(Posture) else 0),
        capsules=Capsules(ends, radii, margins),
        distance=message.distance,
    )


def _to_hand(message: Any) -> Hand:
    orientation = message.palm.pose.orientation
    try:
        side, state, source = (
            SIDES[message.side],
            JointState(message.state),
            DepthSource(message.depth_source),
        )
    except (IndexError, ValueError) as error:
        raise InputError(f"hand {message.id} has an unknown side, state or depth_source") from error
    return Hand(
        id=message.id,
        person_id=message.person_id or None,
        side=side,
        state=state,
        confidence=message.confidence,
        shape=HandShape(message.shape if message.shape < len(HandShape) else 0),
        xy=np.reshape(message.xy, (-1, 2)),
        hidden=np.array(message.hidden, bool),
        depth_source=source,
        xyz=np.reshape(message.xyz, (-1, 3)),
        palm_orientation=to_matrices(np.array([(*_to_xyz(orientation), orientation.w)]))[0],
        palm_velocity=np.array(_to_xyz(message.palm_velocity)),
        palm_covariance=np.reshape(message.palm.covariance, (6, 6)),
        pointing_direction=np.array(_to_xyz(message.pointing_direction)),
        pointing_std=message.pointing_std,
    )


def _to_xyz(message: Any) -> tuple[float, float, float]:
    return message.x, message.y, message.z


def _to_candidates(message: Any) -> Candidates:
    last_axis = {"xy": (2,), "appearance": (message.types,), "subtree": (message.types,)}
    arrays: dict[str, Any] = {}
    for name in CANDIDATE_ARRAYS:
        values = np.array(getattr(message, name), np.float32)
        shape = (message.parts, message.slots, *last_axis.get(name, ()))
        try:
            arrays[name] = values.reshape(shape)
        except ValueError as error:
            cause = f"{name} has {values.size} values for the shape {shape}"
            raise InputError(f"proposals of person {message.id}: {cause}") from error
    return Candidates(id=message.id, stamp=to_nanoseconds(message.stamp), size=message.size, **arrays)
