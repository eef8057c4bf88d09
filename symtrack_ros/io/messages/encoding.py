"""Builds ROS messages from the package's dataclasses."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS, Camera
from symtrack_ros.geometry.rotations import to_quaternions
from symtrack_ros.results import (
    Bodies,
    Body,
    Candidates,
    Hand,
    Hands,
    Person,
    Proposals,
    Skeletons,
    UpperBodies,
    UpperBody,
)
from symtrack_ros.results.bodies import BONES, CAPSULES
from symtrack_ros.results.hands import SIDES
from symtrack_ros.results.poses import FilteredJoints, FilterResult
from symtrack_ros.results.proposals import CANDIDATE_ARRAYS
from symtrack_ros.skeleton import JOINTS, UPPER_JOINTS

ENCODINGS = {"uint8": "bgr8", "uint16": "16UC1", "float32": "32FC1"}


def read_definitions() -> dict[str, str]:
    """Return the text of the package's `.msg` files by type name, such as `symtrack_ros/msg/Joint`."""
    files = sorted((Path(__file__).parents[2] / "share" / "msg").glob("*.msg"))
    return {f"symtrack_ros/msg/{file.stem}": file.read_text() for file in files}


@dataclass(frozen=True)
class MessageEncoder:
    """Builds messages of either library. For `rosbags`: `MessageEncoder(typestore.types.__getitem__)`."""

    get_class: Callable[[str], Any]  # by type name, such as `std_msgs/msg/Header`
    to_sequence: Callable[[Array], Any] = np.asarray  # from a flat, contiguous array to a sequence field

    def encode_time(self, stamp: int) -> Any:
        seconds, nanoseconds = divmod(int(stamp), NANOSECONDS)
        return self.get_class("builtin_interfaces/msg/Time")(sec=seconds, nanosec=nanoseconds)

    def encode_header(self, stamp: int, frame_id: str) -> Any:
        return self.get_class("std_msgs/msg/Header")(stamp=self.encode_time(stamp), frame_id=frame_id)

    def encode_image(self, pixels: Array, stamp: int, frame_id: str) -> Any:
        """`pixels` is (H, W, 3) uint8 BGR, or (H, W) depth in uint16 mm or float32 m."""
        return self.get_class("sensor_msgs/msg/Image")(
            header=self.encode_header(stamp, frame_id),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=ENCODINGS[pixels.dtype.name],
            is_bigendian=0,
            step=pixels[0].nbytes,
            data=self.to_sequence(pixels.ravel().view(np.uint8)),
        )

    def encode_camera_info(self, camera: Camera, stamp: int) -> Any:
        full_image_roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
        return self.get_class("sensor_msgs/msg/CameraInfo")(
            header=self.encode_header(stamp, camera.frame_id),
            height=int(camera.height),
            width=int(camera.width),
            distortion_model=camera.model,
            d=self.to_sequence(_to_flat_float64(camera.distortion)),
            k=_to_flat_float64(camera.matrix),
            r=_to_flat_float64(camera.rectification),
            p=_to_flat_float64(camera.projection),
            binning_x=0,
            binning_y=0,
            roi=self.get_class("sensor_msgs/msg/RegionOfInterest")(**full_image_roi),
        )

    def encode_point(self, xyz: Array) -> Any:
        return self._encode_xyz("Point", xyz)

    def encode_quaternion(self, rotation: Array) -> Any:
        """`rotation` is a (3, 3) matrix."""
        return self._encode_xyzw(to_quaternions(rotation[None])[0])

    def encode_transforms(self, poses: Iterable[tuple[str, str, Array]], stamp: int) -> Any:
        """Build a TFMessage from tuples of parent frame, child frame and (4, 4) child pose in the parent."""
        transforms = [
            self.get_class("geometry_msgs/msg/TransformStamped")(
                header=self.encode_header(stamp, parent),
                child_frame_id=child,
                transform=self.get_class("geometry_msgs/msg/Transform")(
                    translation=self._encode_xyz("Vector3", pose[:3, 3]),
                    rotation=self.encode_quaternion(pose[:3, :3]),
                ),
            )
            for parent, child, pose in poses
        ]
        return self.get_class("tf2_msgs/msg/TFMessage")(transforms=transforms)

    def encode_skeletons(self, result: Skeletons) -> Any:
        people = [self._encode_person(person) for person in result.people]
        return self._encode_result("SkeletonArray", result, people=people)

    def encode_upper_bodies(self, result: UpperBodies) -> Any:
        people = [self._encode_upper_body(body) for body in result.people]
        return self._encode_result("UpperBodyArray", result, people=people)

    def encode_bodies(self, result: Bodies) -> Any:
        return self._encode_result("BodyArray", result, people=list(map(self._encode_body, result.people)))

    def encode_hands(self, result: Hands) -> Any:
        return self._encode_result("HandArray", result, hands=list(map(self._encode_hand, result.hands)))

    def encode_probabilities(self, probabilities: Mapping[int, float], stamp: int, frame_id: str) -> Any:
        return self._get_package_class("ProbabilityArray")(
            header=self.encode_header(stamp, frame_id),
            ids=self.to_sequence(np.array(list(probabilities), np.uint64)),
            probabilities=self.to_sequence(np.array(list(probabilities.values()), np.float64)),
        )

    def encode_cloud(self, points: Array, stamp: int, frame_id: str) -> Any:
        """`points` are (N, 3) m. No points become one of NaN, because Nav2 rejects a cloud of width 0."""
        rows = np.asarray(points if len(points) else np.full((1, 3), np.nan), "<f4")
        field_class = self.get_class("sensor_msgs/msg/PointField")
        return self.get_class("sensor_msgs/msg/PointCloud2")(
            header=self.encode_header(stamp, frame_id),
            height=1,
            width=len(rows),
            fields=[
                field_class(name=name, offset=4 * index, datatype=field_class.FLOAT32, count=1)
                for index, name in enumerate("xyz")
            ],
            is_bigendian=False,
            point_step=rows[0].nbytes,
            row_step=rows.nbytes,
            data=self.to_sequence(rows.ravel().view(np.uint8)),
            is_dense=bool(len(points)),
        )

    def encode_proposals(self, proposals: Proposals) -> Any:
        return self._encode_result(
            "ProposalArray",
            proposals,
            width=int(proposals.width),
            height=int(proposals.height),
            skeleton=proposals.skeleton,
            people=[self._encode_candidates(candidates) for candidates in proposals.people],
            amendments=[self._encode_candidates(candidates) for candidates in proposals.amendments],
        )

    def _get_package_class(self, name: str) -> Any:
        return self.get_class(f"symtrack_ros/msg/{name}")

    def _encode_result(
        self, name: str, result: Skeletons | FilterResult[Any] | Hands | Proposals, **fields: Any
    ) -> Any:
        status = self._get_package_class("Status")(flags=int(result.status), reason=result.reason)
        header = self.encode_header(result.stamp, result.frame_id)
        return self._get_package_class(name)(header=header, status=status, **fields)

    def _encode_xyz(self, name: str, values: Array) -> Any:
        x, y, z = values.tolist()
        return self.get_class(f"geometry_msgs/msg/{name}")(x=x, y=y, z=z)

    def _encode_xyzw(self, quaternion: Array) -> Any:
        x, y, z, w = quaternion.tolist()
        return self.get_class("geometry_msgs/msg/Quaternion")(x=x, y=y, z=z, w=w)

    def _encode_person(self, person: Person) -> Any:
        joint_class = self._get_package_class("Joint")
        columns = (person.xy, person.state, person.confidence, person.occluder, person.depth_order)
        joints = [
            joint_class(
                name=name, x=x, y=y, state=state, confidence=confidence, occluder=occluder, depth_order=rank
            )
            for name, (x, y), state, confidence, occluder, rank in zip(
                JOINTS, *(column.tolist() for column in columns), strict=True
            )
        ]
        return self._get_package_class("Skeleton")(id=int(person.id), joints=joints)

    def _encode_filtered_joints(self, body: FilteredJoints, names: tuple[str, ...]) -> list[Any]:
        return [
            self._get_package_class("UpperBodyJoint")(
                name=name,
                state=int(body.state[row]),
                unseen=float(body.unseen[row]),
                x=float(body.xy[row, 0]),
                y=float(body.xy[row, 1]),
                pixel_velocity=_to_flat_float64(body.xy_velocity[row]),
                pixel_covariance=_to_flat_float64(body.xy_covariance[row]),
                depth_source=int(body.depth_source[row]),
                position=self._encode_xyz("Point", body.xyz[row]),
                velocity=self._encode_xyz("Vector3", body.velocity[row]),
                covariance=_to_flat_float64(body.covariance[row]),
            )
            for row, name in enumerate(names)
        ]

    def _encode_body(self, body: Body) -> Any:
        quaternions = list(map(self._encode_xyzw, to_quaternions(body.orientations)))
        bone_class, capsule_class = map(self._get_package_class, ("Bone", "Capsule"))
        pelvis = self.get_class("geometry_msgs/msg/Pose")(
            position=self.encode_point(body.pelvis_position), orientation=quaternions[BONES.index("pelvis")]
        )
        capsules = [
            capsule_class(
                name=name,
                start=self.encode_point(start),
                end=self.encode_point(end),
                radius=float(radius),
                margin=float(margin),
            )
            for name, (start, end), radius, margin in zip(CAPSULES, *body.capsules, strict=False)
        ]
        return self._get_package_class("Body")(
            id=int(body.id),
            probability=float(body.probability),
            joints=self._encode_filtered_joints(body, JOINTS),
            pelvis=pelvis,
            pelvis_velocity=self._encode_xyz("Vector3", body.pelvis_velocity),
            bones=[
                bone_class(name=name, orientation=item) for name, item in zip(BONES, quaternions, strict=True)
            ],
            posture=int(body.posture),
            capsules=capsules,
            distance=float(body.distance),
        )

    def _encode_upper_body(self, body: UpperBody) -> Any:
        return self._get_package_class("UpperBody")(
            id=int(body.id),
            joints=self._encode_filtered_joints(body, UPPER_JOINTS),
            facing=self._encode_xyz("Vector3", body.facing),
            head_occluded_by=list(body.head_occluded_by),
        )

    def _encode_hand(self, hand: Hand) -> Any:
        pose = self.get_class("geometry_msgs/msg/Pose")(
            position=self.encode_point(hand.palm_position),
            orientation=self.encode_quaternion(hand.palm_orientation),
        )
        palm_class = self.get_class("geometry_msgs/msg/PoseWithCovariance")
        return self._get_package_class("Hand")(
            id=int(hand.id),
            person_id=int(hand.person_id or 0),
            side=SIDES.index(hand.side),
            state=int(hand.state),
            confidence=float(hand.confidence),
            shape=int(hand.shape),
            xy=_to_flat_float64(hand.xy),
            hidden=hand.hidden.astype(np.uint8),
            depth_source=int(hand.depth_source),
            xyz=_to_flat_float64(hand.xyz),
            palm=palm_class(pose=pose, covariance=_to_flat_float64(hand.palm_covariance)),
            palm_normal=self._encode_xyz("Vector3", hand.palm_normal),
            palm_velocity=self._encode_xyz("Vector3", hand.palm_velocity),
            pinch_distance=hand.pinch_distance,
            pointing_origin=self.encode_point(hand.pointing_origin),
            pointing_direction=self._encode_xyz("Vector3", hand.pointing_direction),
            pointing_std=float(hand.pointing_std),
        )

    def _encode_candidates(self, candidates: Candidates) -> Any:
        part_count, slot_count, type_count = candidates.appearance.shape
        arrays = {name: getattr(candidates, name).astype(np.float32).ravel() for name in CANDIDATE_ARRAYS}
        return self._get_package_class("Proposal")(
            id=int(candidates.id),
            stamp=self.encode_time(candidates.stamp),
            size=float(candidates.size),
            parts=part_count,
            slots=slot_count,
            types=type_count,
            **{name: self.to_sequence(values) for name, values in arrays.items()},
        )


def _to_flat_float64(values: Array) -> Array:
    return np.asarray(values, np.float64).ravel()
