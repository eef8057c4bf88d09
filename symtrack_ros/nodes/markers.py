"""RViz markers of bodies: bones, capsules and 95% ellipsoids; and of hands. Inferred depth is fainter."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.rotations import to_quaternions
from symtrack_ros.nodes.ros import advertise_topic, encoder
from symtrack_ros.results import Bodies, Body, DepthSource, Hand, Hands
from symtrack_ros.results.hands import HAND_BONES
from symtrack_ros.visualization.overlay import BONES, JOINT_COLORS, SIDE_COLORS

MAHALANOBIS_RADIUS_95 = 2.795  # contains 95% of a 3D Gaussian
BONE_WIDTH = 0.02  # m
MIN_CYLINDER_LENGTH = 0.01  # m
CAPSULE_COLOR = ColorRGBA(r=0.7, g=0.9, b=0.7, a=0.08)
TEXT_HEIGHT, TEXT_DISTANCE = 0.1, 1.0  # m
FINGER_WIDTH, NORMAL_LENGTH, RAY_LENGTH = 0.008, 0.08, 1.5  # m
ARROW_SCALE = Vector3(x=0.005, y=0.015, z=0.02)  # m: the shaft's diameter, the head's, and its length
MARKER_PERIOD = 90_000_000  # ns: markers take several ms a person, which would delay the next image
MARKER_LIFETIME = Duration(nanosec=500_000_000)  # markers expire if the node stops publishing


class MarkerPublisher:
    """Builds markers only for a subscriber, and at most every MARKER_PERIOD."""

    def __init__(self, node: Node, topic: str, build_message: Callable[[Any], MarkerArray]) -> None:
        self._publisher = advertise_topic(node, "visualization_msgs/msg/MarkerArray", topic, 1)
        self._build_message, self._stamp = build_message, 0

    def publish_markers(self, result: Bodies | Hands) -> None:
        if abs(result.stamp - self._stamp) >= MARKER_PERIOD and self._publisher.get_subscription_count():
            self._stamp = result.stamp
            self._publisher.publish(self._build_message(result))


def build_hand_markers(hands: Hands) -> MarkerArray:
    header = encoder.encode_header(hands.stamp, hands.frame_id)
    markers = [
        Marker(header=header, ns=f"hand_{hand.id}", id=index, lifetime=MARKER_LIFETIME, **fields)
        for hand in hands.hands
        if hand.depth_source
        for index, fields in enumerate(_generate_hand_fields(hand))
    ]
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _generate_hand_fields(hand: Hand) -> Iterator[dict[str, Any]]:
    """The bones, an arrow out of the palm, and the pointing ray."""
    color = _build_color(SIDE_COLORS[hand.side], hand.depth_source, 1.0)
    points = list(map(encoder.encode_point, hand.xyz))
    lines = [points[point] for bone in HAND_BONES for point in bone]
    yield {"type": Marker.LINE_LIST, "scale": Vector3(x=FINGER_WIDTH), "color": color, "points": lines}
    for start, span in (
        (hand.palm_position, NORMAL_LENGTH * hand.palm_normal),
        (hand.pointing_origin, RAY_LENGTH * hand.pointing_direction),
    ):
        if np.isfinite(span).all():
            ends = [encoder.encode_point(start), encoder.encode_point(start + span)]
            yield {"type": Marker.ARROW, "scale": ARROW_SCALE, "color": color, "points": ends}


def build_markers(bodies: Bodies) -> MarkerArray:
    """The cause of BLIND or LOST, if there is one, is shown on the z axis of the frame."""
    header = encoder.encode_header(bodies.stamp, bodies.frame_id)
    markers = [
        Marker(header=header, ns=str(body.id), id=index, lifetime=MARKER_LIFETIME, **fields)
        for body in bodies.people
        for index, fields in enumerate(_generate_marker_fields(body))
    ]
    if blind_reason := bodies.blind_reason:
        markers.append(
            Marker(
                header=header,
                ns="status",
                lifetime=MARKER_LIFETIME,
                type=Marker.TEXT_VIEW_FACING,
                text=blind_reason,
                pose=Pose(position=Point(z=TEXT_DISTANCE)),
                scale=Vector3(z=TEXT_HEIGHT),
                color=ColorRGBA(r=1.0, a=1.0),
            )
        )
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *markers])


def _generate_marker_fields(body: Body) -> Iterator[dict[str, Any]]:
    joints_with_depth = np.flatnonzero(body.depth_source != DepthSource.ABSENT).tolist()
    bones = [bone for bone in BONES if set(bone) <= set(joints_with_depth)]
    if bones:
        yield {
            "type": Marker.LINE_LIST,
            "scale": Vector3(x=BONE_WIDTH),
            "color": ColorRGBA(a=1.0),
            "points": [encoder.encode_point(body.xyz[joint]) for bone in bones for joint in bone],
            "colors": [_build_joint_color(body, child, 1.0) for _, child in bones for _ in range(2)],
        }
    yield from _generate_capsule_fields(body)
    variances, axes = np.linalg.eigh(body.covariance[joints_with_depth])
    diameters = 2 * MAHALANOBIS_RADIUS_95 * np.sqrt(np.maximum(variances, 1e-8))
    poses = _encode_poses(body.xyz[joints_with_depth], axes)
    for joint, (x, y, z), pose in zip(joints_with_depth, diameters.tolist(), poses, strict=True):
        yield {
            "type": Marker.SPHERE,
            "pose": pose,
            "scale": Vector3(x=x, y=y, z=z),
            "color": _build_joint_color(body, joint, 0.6),
        }


def _generate_capsule_fields(body: Body) -> Iterator[dict[str, Any]]:
    """RViz has no capsule, so each is a cylinder between two spheres."""
    ends, radii, _ = body.capsules
    spans = ends[:, 1] - ends[:, 0]
    axes = np.linalg.eigh(spans[:, :, None] * spans[:, None])[1]  # the last is along the capsule
    for (start, end), radius, pose in zip(
        ends, radii.tolist(), _encode_poses(ends.mean(axis=1), axes), strict=True
    ):
        diameter, length = 2 * radius, float(np.linalg.norm(end - start))
        yield {
            "type": Marker.SPHERE_LIST,
            "scale": Vector3(x=diameter, y=diameter, z=diameter),
            "color": CAPSULE_COLOR,
            "points": [encoder.encode_point(start), encoder.encode_point(end)],
        }
        if length > MIN_CYLINDER_LENGTH:
            yield {
                "type": Marker.CYLINDER,
                "pose": pose,
                "scale": Vector3(x=diameter, y=diameter, z=length),
                "color": CAPSULE_COLOR,
            }


def _encode_poses(positions: Array, eigenvectors: Array) -> list[Pose]:
    """The (N, 3, 3) `eigenvectors` may be left-handed."""
    quaternions = to_quaternions(eigenvectors * np.linalg.det(eigenvectors)[:, None, None])
    return [
        Pose(position=encoder.encode_point(position), orientation=Quaternion(x=x, y=y, z=z, w=w))
        for position, (x, y, z, w) in zip(positions, quaternions.tolist(), strict=True)
    ]


def _build_joint_color(body: Body, joint: int, alpha: float) -> ColorRGBA:
    return _build_color(JOINT_COLORS[joint], body.depth_source[joint], alpha)


def _build_color(bgr: tuple[int, ...], depth_source: int, alpha: float) -> ColorRGBA:
    blue, green, red = (value / 255 for value in bgr)
    return ColorRGBA(r=red, g=green, b=blue, a=alpha if depth_source == DepthSource.MEASURED else alpha / 3)
