"""Records as JSON lines. Unknown fields are ignored; `format` increases only if a field's meaning changes."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import (
    MEGABYTE,
    attribute_errors,
    check_size,
    omit_nulls,
    parse_json,
    to_float_array,
)
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, check_stamp
from symtrack_ros.geometry.rotations import to_matrices, to_quaternions
from symtrack_ros.results import (
    Bodies,
    Body,
    DepthSource,
    Hand,
    Hands,
    HandShape,
    Person,
    Posture,
    Record,
    Skeletons,
    Status,
    UpperBodies,
    UpperBody,
)
from symtrack_ros.results.bodies import BONES, CAPSULES, Capsules
from symtrack_ros.results.hands import POINT_COUNT, SIDES
from symtrack_ros.results.poses import FilteredJoints
from symtrack_ros.skeleton import JOINTS, UPPER_JOINTS, JointState, Occluder

FORMAT = 1
MAX_LINE_SIZE = 16 * MEGABYTE
_STATE_NAMES, _OCCLUDER_NAMES, _SOURCE_NAMES = (
    {member.value: member.name.lower() for member in enum_type}
    for enum_type in (JointState, Occluder, DepthSource)
)


def format_record(record: Record) -> str:
    """Return one JSON object followed by a newline."""
    skeletons, bodies = record.skeletons, record.upper_bodies
    tree = {
        "format": FORMAT,
        "frame": record.frame,
        "stamp": record.stamp / NANOSECONDS,
        "stamp_ns": int(record.stamp),
        "frame_id": skeletons.frame_id,
        "dropped": record.dropped,
        "status": _format_status(skeletons.status),
        "reason": skeletons.reason,
        "people": [_format_person(person) for person in skeletons.people],
        "upper_status": _format_status(bodies.status),
        "upper_reason": bodies.reason,
        "no_3d_reason": bodies.no_3d_reason,
        "upper_bodies": [_format_upper_body(body) for body in bodies.people],
    }
    if whole := record.bodies:
        tree |= _format_header("body", whole) | {"bodies": list(map(_format_body, whole.people))}
    if hands := record.hands:
        tree |= _format_header("hand", hands) | {"hands": list(map(_format_hand, hands.hands))}
    return json.dumps(tree, separators=(",", ":"), allow_nan=False) + "\n"


def parse_record(line: str | bytes) -> Record:
    tree = parse_json(line.encode() if isinstance(line, str) else line)
    if tree["format"] != FORMAT:
        raise ValueError(f"it has format {tree['format']!r}, but this version reads only format {FORMAT}")
    tree = omit_nulls(tree)
    stamp = _parse_stamp(tree)
    frame_id = tree.get("frame_id", "")
    people = tuple(map(_parse_person, tree["people"]))
    bodies = tuple(map(_parse_upper_body, tree.get("upper_bodies", ())))
    status, upper_status = (_parse_status(tree.get(key, ())) for key in ("status", "upper_status"))
    upper_reason = tree.get("upper_reason", tree.get("no_3d_reason", ""))
    return Record(
        int(tree["frame"]),
        Skeletons(stamp, people, status, frame_id, tree.get("reason", "")),
        UpperBodies(stamp, bodies, upper_status, frame_id, upper_reason),
        bool(tree.get("dropped")),
        _parse_bodies(tree, stamp) if "bodies" in tree else None,
        _parse_hands(tree, stamp) if "hands" in tree else None,
    )


def read_records(path: Path) -> Iterator[Record]:
    with attribute_errors(path), path.open("rb") as file:
        for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_SIZE + 1), b""), 1):
            try:
                check_size(len(line), MAX_LINE_SIZE)
                if line.strip():
                    yield parse_record(line)
            except KeyError as error:
                raise InputError(
                    f"line {line_number} is not a record: {error} is missing or unknown"
                ) from error
            except (InputError, ValueError, TypeError, AttributeError, OverflowError) as error:
                raise InputError(f"line {line_number} is not a record: {error!s:.200}") from error


@cache
def _format_status(status: Status) -> tuple[str, ...]:
    return tuple(name.lower() for name, flag in Status.__members__.items() if flag & status)


def _parse_status(flags: Iterable[str]) -> Status:
    return Status(sum({Status.__members__.get(flag.upper(), Status.OK) for flag in flags}))


def _format_header(prefix: str, result: Bodies | Hands) -> dict[str, Any]:
    return {
        f"{prefix}_frame_id": result.frame_id,
        f"{prefix}_status": _format_status(result.status),
        f"{prefix}_reason": result.reason,
    }


def _parse_header(prefix: str, tree: dict[str, Any]) -> tuple[Status, str, str]:
    """Return the status, the frame and the reason."""
    frame_id = tree.get(f"{prefix}_frame_id", tree.get("frame_id", ""))
    return _parse_status(tree.get(f"{prefix}_status", ())), frame_id, tree.get(f"{prefix}_reason", "")


def _format_rows(values: Array, decimals: int) -> list[Any]:
    """Return each row of `values` rounded to `decimals`, or None for a row that is not all finite."""
    rows, finite = values.astype(float).round(decimals).tolist(), np.isfinite(values)
    if np.count_nonzero(finite) == finite.size:
        return rows
    row_flags: Any = finite.reshape(len(values), -1).all(axis=1).tolist()
    return [row if is_finite else None for row, is_finite in zip(rows, row_flags, strict=True)]


def _format_joints(
    names: tuple[str, ...], pose: Person | FilteredJoints, **columns: Iterable[Any]
) -> dict[str, Any]:
    states = map(_STATE_NAMES.get, pose.state.tolist())
    x, y = _format_rows(pose.xy[:, 0], 3), _format_rows(pose.xy[:, 1], 3)
    columns = {"x": x, "y": y, "state": states, **columns}
    rows = zip(names, *columns.values(), strict=True)
    return {name: dict(zip(columns, row, strict=True)) for name, *row in rows}


def _format_person(person: Person) -> dict[str, Any]:
    joints = _format_joints(
        JOINTS,
        person,
        confidence=_format_rows(person.confidence, 4),
        occluder=map(_OCCLUDER_NAMES.get, person.occluder.tolist()),
        depth_order=person.depth_order.tolist(),
    )
    probability = _format_rows(np.array([person.probability]), 4)[0]
    return {"id": int(person.id), "probability": probability, "joints": joints}


def _format_filtered_joints(names: tuple[str, ...], body: FilteredJoints) -> dict[str, Any]:
    return _format_joints(
        names,
        body,
        xy_velocity=_format_rows(body.xy_velocity, 2),
        xy_covariance=_format_rows(body.xy_covariance, 4),
        unseen=_format_rows(body.unseen, 4),
        depth_source=map(_SOURCE_NAMES.get, body.depth_source.tolist()),
        xyz=_format_rows(body.xyz, 5),
        velocity=_format_rows(body.velocity, 4),
        covariance=_format_rows(body.covariance, 9),
    )


def _format_upper_body(body: UpperBody) -> dict[str, Any]:
    joints = _format_filtered_joints(UPPER_JOINTS, body)
    facing, occluders = _format_rows(body.facing[None], 4)[0], list(body.head_occluded_by)
    return {"id": int(body.id), "head_occluded_by": occluders, "facing": facing, "joints": joints}


def _format_body(body: Body) -> dict[str, Any]:
    probability, distance = _format_rows(np.array([body.probability, body.distance]), 4)
    position, velocity = _format_rows(np.array([body.pelvis_position, body.pelvis_velocity]), 5)
    bones = dict(zip(BONES, _format_rows(to_quaternions(body.orientations), 5), strict=True))
    columns = (values.round(4).tolist() for values in body.capsules)
    return {
        "id": int(body.id),
        "probability": probability,
        "posture": body.posture.name.lower(),
        "distance": distance,
        "pelvis": {"position": position, "orientation": bones["pelvis"], "velocity": velocity},
        "joints": _format_filtered_joints(JOINTS, body),
        "bones": bones,
        "capsules": [
            {"name": name, "start": start, "end": end, "radius": radius, "margin": margin}
            for name, (start, end), radius, margin in zip(CAPSULES, *columns, strict=False)
        ],
    }


def _format_hand(hand: Hand) -> dict[str, Any]:
    def format_array(values: Any, decimals: int = 5) -> Any:
        return _format_rows(np.array([values]), decimals)[0]

    pointing = {
        "origin": format_array(hand.pointing_origin),
        "direction": format_array(hand.pointing_direction),
        "std": format_array(hand.pointing_std),
    }
    return {
        "id": int(hand.id),
        "person_id": hand.person_id,
        "side": hand.side,
        "state": hand.state.name.lower(),
        "confidence": format_array(hand.confidence, 4),
        "shape": hand.shape.name.lower(),
        "xy": format_array(hand.xy, 3),
        "hidden": hand.hidden.tolist(),
        "depth_source": hand.depth_source.name.lower(),
        "xyz": format_array(hand.xyz),
        "palm_normal": format_array(hand.palm_normal),
        "palm": {
            "position": format_array(hand.palm_position),
            "orientation": format_array(to_quaternions(hand.palm_orientation[None])[0], 6),
            "velocity": format_array(hand.palm_velocity, 4),
            "covariance": format_array(hand.palm_covariance, 9),
        },
        "pinch_distance": format_array(hand.pinch_distance),
        "pointing": pointing if pointing["direction"] else None,
    }


def _parse_stamp(tree: dict[str, Any]) -> int:
    stamp = int(tree["stamp_ns"]) if "stamp_ns" in tree else float(tree["stamp"]) * NANOSECONDS
    check_stamp(stamp)
    return round(stamp)


def _parse_id(tree: dict[str, Any]) -> int:
    if not -(2**63) <= (person_id := int(tree["id"])) < 2**63:
        raise ValueError(f"the id {person_id!s:.50} does not fit a 64-bit integer")
    return person_id


def _parse_probability(tree: dict[str, Any]) -> float:
    probability = float(_parse_floats([tree], "probability")[0])
    if probability < 0 or probability > 1:
        raise ValueError(f"probability is {probability}, not 0 to 1 or null")
    return probability


def _parse_floats(joints: list[dict[str, Any]], key: str, *shape: int) -> Array:
    missing_value = np.full(shape, np.nan).tolist()
    values = [missing_value if (value := joint.get(key)) is None else value for joint in joints]
    return to_float_array(values, key).reshape(len(joints), *shape)


def _parse_enums(joints: list[dict[str, Any]], key: str, enum_type: Any) -> Array:
    return np.array([enum_type[joint[key].upper()] if joint.get(key) else 0 for joint in joints], np.uint8)


def _parse_xy(joints: list[dict[str, Any]]) -> Array:
    return to_float_array([(joint.get("x"), joint.get("y")) for joint in joints], "x or y")


def _parse_person(tree: dict[str, Any]) -> Person:
    joints = [tree["joints"].get(name) or {} for name in JOINTS]
    return Person(
        _parse_id(tree),
        _parse_xy(joints),
        _parse_enums(joints, "state", JointState),
        _parse_floats(joints, "confidence"),
        _parse_enums(joints, "occluder", Occluder),
        np.array([joint.get("depth_order") or 0 for joint in joints], int),
        _parse_probability(tree),
    )


def _parse_filtered_joints(tree: dict[str, Any], names: tuple[str, ...]) -> FilteredJoints:
    joints = [tree["joints"].get(name) or {} for name in names]
    return FilteredJoints(
        _parse_id(tree),
        _parse_xy(joints),
        _parse_floats(joints, "xy_velocity", 2),
        _parse_floats(joints, "xy_covariance", 2, 2),
        _parse_enums(joints, "state", JointState),
        _parse_floats(joints, "unseen"),
        _parse_enums(joints, "depth_source", DepthSource),
        _parse_floats(joints, "xyz", 3),
        _parse_floats(joints, "velocity", 3),
        _parse_floats(joints, "covariance", 3, 3),
    )


def _parse_upper_body(tree: dict[str, Any]) -> UpperBody:
    return UpperBody(
        **vars(_parse_filtered_joints(tree, UPPER_JOINTS)),
        facing=_parse_floats([tree], "facing", 3)[0],
        head_occluded_by=tuple(tree.get("head_occluded_by") or ()),
    )


def _parse_bodies(tree: dict[str, Any], stamp: int) -> Bodies:
    return Bodies(stamp, tuple(map(_parse_body, tree["bodies"])), *_parse_header("body", tree))


def _parse_body(tree: dict[str, Any]) -> Body:
    bones, capsules = tree.get("bones") or {}, tree.get("capsules") or []
    ends = np.stack([_parse_floats(capsules, key, 3) for key in ("start", "end")], axis=1)
    return Body(
        **vars(_parse_filtered_joints(tree, JOINTS)),
        probability=_parse_probability(tree),
        orientations=to_matrices(np.concatenate([_parse_floats([bones], name, 4) for name in BONES])),
        posture=Posture(_parse_enums([tree], "posture", Posture)[0]),
        capsules=Capsules(ends, _parse_floats(capsules, "radius"), _parse_floats(capsules, "margin")),
        distance=float(_parse_floats([tree], "distance")[0]),
    )


def _parse_hands(tree: dict[str, Any], stamp: int) -> Hands:
    return Hands(stamp, tuple(map(_parse_hand, tree["hands"])), *_parse_header("hand", tree))


def _parse_hand(tree: dict[str, Any]) -> Hand:
    """Another system's hand may have `palm_normal` without the palm's orientation."""
    palm, pointing = tree.get("palm") or {}, tree.get("pointing") or {}
    if tree["side"] not in SIDES:
        raise ValueError(f"the side of a hand is {tree['side']!r:.50}, not left or right")
    orientation = to_matrices(_parse_floats([palm], "orientation", 4))[0]
    if not palm.get("orientation"):
        orientation[:, 2] = _parse_floats([tree], "palm_normal", 3)[0]
    return Hand(
        id=_parse_id(tree),
        person_id=None if tree.get("person_id") is None else int(tree["person_id"]),
        side=tree["side"],
        state=JointState(_parse_enums([tree], "state", JointState)[0]),
        confidence=float(_parse_floats([tree], "confidence")[0]),
        shape=HandShape(_parse_enums([tree], "shape", HandShape)[0]),
        xy=_parse_floats([tree], "xy", POINT_COUNT, 2)[0],
        hidden=_parse_floats([tree], "hidden", POINT_COUNT)[0] > 0,
        depth_source=DepthSource(_parse_enums([tree], "depth_source", DepthSource)[0]),
        xyz=_parse_floats([tree], "xyz", POINT_COUNT, 3)[0],
        palm_orientation=orientation,
        palm_velocity=_parse_floats([palm], "velocity", 3)[0],
        palm_covariance=_parse_floats([palm], "covariance", 6, 6)[0],
        pointing_direction=_parse_floats([pointing], "direction", 3)[0],
        pointing_std=float(_parse_floats([pointing], "std")[0]),
    )
