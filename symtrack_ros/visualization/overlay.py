"""Draws skeletons: left is orange, right is blue, and non-visible joints are hollow with dashed bones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results import Body, Hand, HandShape, Person, Posture, Record
from symtrack_ros.results.hands import HAND_BONES, INDEX_BASE, INDEX_TIP
from symtrack_ros.skeleton import BODY14, JOINTS, JointState

# Colors are BGR.
LEFT_COLOR, RIGHT_COLOR, CENTER_COLOR = (0, 150, 255), (255, 170, 40), (245, 245, 245)
LABEL_COLOR, BACKGROUND_COLOR = (230, 40, 255), (0, 0, 0)
SIDE_COLORS = {"left": LEFT_COLOR, "right": RIGHT_COLOR}
JOINT_COLORS = [SIDE_COLORS.get(joint.partition("_")[0], CENTER_COLOR) for joint in JOINTS]
BONES = [(parent, child) for child, parent in enumerate(BODY14.parents.tolist()) if parent >= 0]
MAX_VIDEO_SIDE = 4096  # px. MPEG-4 ends at 8191, and each image is held in memory for `lag` frames.
_SHIFT = 4  # fractional bits of OpenCV's coordinates
_MAX_COORDINATE = 30_000  # px: larger coordinates are clipped, to prevent integer overflow


@dataclass(frozen=True)
class ScaledImage:
    pixels: Array  # (H, W, 3) uint8 BGR
    scale: float  # its size divided by the original's


def draw_overlay(
    image: Array,
    people: Iterable[Person] = (),
    whole_bodies: Iterable[Body] = (),
    warning: str = "",
    hands: Iterable[Hand] = (),
) -> Array:
    """Return a copy of the BGR `image` with the skeletons, a diamond on each joint of the bodies, and hands.

    `warning`, such as the skeletons' `reason`, is written in the top left corner.
    """
    canvas = image.copy()
    thickness = max(1, round(min(image.shape[:2]) / 260))
    skeletons: dict[int, Person | Body] = {person.id: person for person in people}
    bodies = {body.id: body for body in whole_bodies}
    for person_id, pose in (bodies | skeletons).items():
        draw_skeleton(canvas, pose.xy, pose.state, thickness)
        # The nodes' ids are long; the last three digits distinguish people.
        caption = f"{person_id % 1000}" + (_describe_body(bodies[person_id]) if person_id in bodies else "")
        _draw_caption(canvas, pose.xy, caption, thickness)
    for body in bodies.values():
        for joint in np.flatnonzero(np.isfinite(body.xy).all(axis=1)):
            x, y = np.clip(body.xy[joint], -_MAX_COORDINATE, _MAX_COORDINATE).round().astype(int).tolist()
            color = JOINT_COLORS[joint]
            cv2.drawMarker(canvas, (x, y), color, cv2.MARKER_DIAMOND, 9 * thickness, 1, cv2.LINE_AA)
    for hand in hands:
        _draw_hand(canvas, hand, thickness)
    if warning:
        _draw_caption(canvas, np.zeros((1, 2)), warning, thickness)
    return canvas


def downscale_image(image: Array) -> ScaledImage:
    scale = min(MAX_VIDEO_SIDE / max(image.shape[:2]), 1)
    return ScaledImage(cv2.resize(image, None, fx=scale, fy=scale) if scale < 1 else image, scale)


def draw_record(image: ScaledImage, record: Record) -> Array:
    """Return one frame of an overlay video."""
    people = [replace(person, xy=image.scale * person.xy) for person in record.skeletons.people]
    bodies = [
        replace(body, xy=image.scale * body.xy) for body in (record.bodies.people if record.bodies else ())
    ]
    hands = [replace(hand, xy=image.scale * hand.xy) for hand in (record.hands.hands if record.hands else ())]
    return draw_overlay(image.pixels, people, bodies, record.skeletons.reason, hands)


def draw_label(canvas: Array, xy: Array) -> None:
    """Draw the (14, 2) ground-truth joints `xy` in magenta, in place; left joints are filled."""
    points = _to_fixed_point(xy)
    for start, end in BONES:
        if start in points and end in points:
            cv2.line(canvas, points[start], points[end], LABEL_COLOR, 1, cv2.LINE_AA, _SHIFT)
    for joint, point in points.items():
        thickness = cv2.FILLED if JOINT_COLORS[joint] == LEFT_COLOR else 1
        cv2.circle(canvas, point, 4 << _SHIFT, LABEL_COLOR, thickness, cv2.LINE_AA, _SHIFT)


def _draw_hand(canvas: Array, hand: Hand, thickness: int) -> None:
    """Hidden points are hollow, and a hidden hand has no bones. A pointing finger is extended by a line."""
    points, color = _to_fixed_point(hand.xy), SIDE_COLORS[hand.side]
    if len(points) < len(hand.xy):
        return
    if hand.shape == HandShape.POINTING:
        end = np.array(points[INDEX_TIP]) * 5 - np.array(points[INDEX_BASE]) * 4
        cv2.line(canvas, points[INDEX_TIP], end.tolist(), CENTER_COLOR, 1, cv2.LINE_AA, _SHIFT)
    for start, stop in HAND_BONES if hand.state == JointState.VISIBLE else ():
        cv2.line(canvas, points[start], points[stop], color, (thickness + 1) // 2, cv2.LINE_AA, _SHIFT)
    radius = round(min(thickness + 1, np.ptp(hand.xy, axis=0).max() / 30) * (1 << _SHIFT))
    for point, is_hidden in zip(points.values(), hand.hidden, strict=True):
        cv2.circle(canvas, point, radius, color, 1 if is_hidden else cv2.FILLED, cv2.LINE_AA, _SHIFT)
    if hand.shape != HandShape.OTHER:
        top = np.array([[hand.xy[:, 0].mean(), hand.xy[:, 1].min() + 10 * thickness]])
        _draw_caption(canvas, top, hand.shape.name.lower(), thickness)


def _describe_body(body: Body) -> str:
    """Return the distance to the nearest capsule and the posture, as far as they are known."""
    distance = f"  {body.distance:.2f} m" if body.distance >= 0 else ""
    return distance + (f"  {body.posture.name.lower()}" if body.posture != Posture.UNKNOWN else "")


def _to_fixed_point(xy: Array) -> dict[int, tuple[int, int]]:
    """Map the row index of each finite point of `xy` to OpenCV's fixed-point coordinates."""
    finite_rows = np.flatnonzero(np.isfinite(xy).all(axis=1))
    clipped_xy = np.clip(xy[finite_rows], -_MAX_COORDINATE, _MAX_COORDINATE)
    points = (clipped_xy * (1 << _SHIFT)).round().astype(int).tolist()
    return {joint: (x, y) for joint, (x, y) in zip(finite_rows.tolist(), points, strict=True)}


def draw_skeleton(canvas: Array, xy: Array, states: Array, thickness: int) -> None:
    points, visible = _to_fixed_point(xy), states == JointState.VISIBLE
    for start, end in BONES:
        if start in points and end in points:
            is_solid = visible[start] and visible[end]
            vertices = np.linspace(points[start], points[end], 2 if is_solid else 8).astype(np.int32)
            lines = list(vertices.reshape(-1, 2, 2))
            cv2.polylines(canvas, lines, False, JOINT_COLORS[end], thickness, cv2.LINE_AA, _SHIFT)
    radius = (2 * thickness + 1) << _SHIFT
    for joint, point in points.items():
        if visible[joint]:
            cv2.circle(canvas, point, radius, JOINT_COLORS[joint], cv2.FILLED, cv2.LINE_AA, _SHIFT)
        else:
            cv2.circle(canvas, point, radius * 4 // 3, BACKGROUND_COLOR, cv2.FILLED, cv2.LINE_AA, _SHIFT)
            cv2.circle(canvas, point, radius * 4 // 3, JOINT_COLORS[joint], thickness, cv2.LINE_AA, _SHIFT)


def _draw_caption(canvas: Array, xy: Array, text: str, thickness: int) -> None:
    """Draw `text` above the first finite joint, clamped to the image."""
    finite_xy = xy[np.isfinite(xy).all(axis=1)]
    if not len(finite_xy):
        return
    font, scale, padding = cv2.FONT_HERSHEY_SIMPLEX, 0.15 + 0.2 * thickness, 2 * thickness
    (text_width, text_height), _ = cv2.getTextSize(text, font, scale, 1)
    x = int(np.clip(finite_xy[0, 0] - text_width / 2, padding, canvas.shape[1] - text_width - padding))
    y = int(np.clip(finite_xy[0, 1] - 16 * thickness, text_height + padding, canvas.shape[0] - padding))
    corners = (x - padding, y - text_height - padding), (x + text_width + padding, y + padding)
    cv2.rectangle(canvas, *corners, BACKGROUND_COLOR, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), font, scale, CENTER_COLOR, 1, cv2.LINE_AA)
