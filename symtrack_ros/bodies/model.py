"""The paper's upper body with hips and legs: ten parts between 13 points, with an adult's dimensions in m."""

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.dbn.anatomy import Link, OcclusionNode, OutputJoint, Part, Point, Site
from symtrack_ros.dbn.body_model import BodyModel
from symtrack_ros.skeleton import JOINTS

POINT_NAMES = tuple(joint for joint in JOINTS if joint != "neck")
_CHEST_SITE = len(POINT_NAMES)
_SIDES = tuple(enumerate(("left", "right")))

_LOCATIONS = np.eye(len(POINT_NAMES))
_HEAD = _LOCATIONS[0]
_SHOULDERS, _ELBOWS, _WRISTS, _HIPS, _KNEES, _ANKLES = _LOCATIONS[1:].reshape(6, 2, -1)
_NECK, _PELVIS = _SHOULDERS.mean(axis=0), _HIPS.mean(axis=0)


def _interpolate_location(start: Array, end: Array, fraction: float) -> Array:
    return start + fraction * (end - start)


def _name_pair(name: str) -> tuple[str, str]:
    return f"left_{name}", f"right_{name}"


_FINGERS = _interpolate_location(_ELBOWS, _WRISTS, 1.55)
_ARMS, _FOREARMS, _THIGHS, _SHINS = map(_name_pair, ("arm", "forearm", "thigh", "shin"))


def _build_points() -> tuple[Point, ...]:
    necks, down = np.array([_NECK, _NECK]), 2 * (_NECK - _HEAD)
    pairs = (  # joint, parents, on_limb, fallbacks
        ("shoulder", necks, False, (None, None)),
        ("elbow", _SHOULDERS, True, (None, None)),
        ("wrist", _ELBOWS, True, (None, None)),
        ("hip", necks, False, necks + down),
        ("knee", _HIPS, True, _HIPS + down),
        ("ankle", _KNEES, True, _KNEES + down),
    )
    return Point("head", _NECK), *(
        Point(f"{side}_{joint}", parents[i], on_limb, fallbacks[i])
        for joint, parents, on_limb, fallbacks in pairs
        for i, side in _SIDES
    )


def _build_parts() -> tuple[Part, ...]:
    return (
        Part("head", 0.205, "torso", (_HEAD, _HEAD), radius=0.10),
        Part("torso", 0.50, None, (_interpolate_location(_NECK, _PELVIS, 0.15), _PELVIS), radius=0.13),
        *(Part(_ARMS[i], 0.275, "torso", (_SHOULDERS[i], _ELBOWS[i]), radius=0.05) for i, _ in _SIDES),
        *(Part(_FOREARMS[i], 0.25, _ARMS[i], (_ELBOWS[i], _FINGERS[i]), radius=0.04) for i, _ in _SIDES),
        *(Part(_THIGHS[i], 0.40, "torso", (_HIPS[i], _KNEES[i]), radius=0.065) for i, _ in _SIDES),
        *(Part(_SHINS[i], 0.42, _THIGHS[i], (_KNEES[i], _ANKLES[i]), radius=0.045) for i, _ in _SIDES),
    )


def _build_point_sites() -> tuple[Site, ...]:
    return (
        Site(_HEAD, (_HEAD, _HEAD), 0.085, 0.10, ("head",), on_trunk=True),
        *(
            Site(_SHOULDERS[i], (_NECK, _ELBOWS[i]), 0.06, 0.062, (_ARMS[i],), on_trunk=True)
            for i, _ in _SIDES
        ),
        *(
            Site(_ELBOWS[i], (_SHOULDERS[i], _WRISTS[i]), 0.05, 0.045, (_ARMS[i], _FOREARMS[i]))
            for i, _ in _SIDES
        ),
        *(Site(_WRISTS[i], (_ELBOWS[i], _FINGERS[i]), 0.04, 0.034, (_FOREARMS[i],)) for i, _ in _SIDES),
        *(
            Site(_HIPS[i], (_NECK, _KNEES[i]), 0.07, 0.10, ("torso", _THIGHS[i]), is_fallback=True)
            for i, _ in _SIDES
        ),
        *(
            Site(_KNEES[i], (_HIPS[i], _ANKLES[i]), 0.06, 0.055, (_THIGHS[i], _SHINS[i]), is_fallback=True)
            for i, _ in _SIDES
        ),
        *(
            Site(_ANKLES[i], (_KNEES[i], _ANKLES[i]), 0.05, 0.045, (_SHINS[i],), is_fallback=True)
            for i, _ in _SIDES
        ),
    )


def _build_part_sites() -> tuple[Site, ...]:
    chest = _interpolate_location(_NECK, _PELVIS, 0.25)
    mid_arms = _interpolate_location(_SHOULDERS, _ELBOWS, 0.5)
    mid_forearms = _interpolate_location(_ELBOWS, _WRISTS, 0.55)
    palms = _interpolate_location(_ELBOWS, _WRISTS, 1.4)
    return (
        Site(chest, (_NECK, _PELVIS), 0.10, 0.135, ("torso",), on_trunk=True),
        *(Site(mid_arms[i], (_SHOULDERS[i], _ELBOWS[i]), 0.05, 0.055, (_ARMS[i],)) for i, _ in _SIDES),
        *(Site(mid_forearms[i], (_ELBOWS[i], _WRISTS[i]), 0.045, 0.04, (_FOREARMS[i],)) for i, _ in _SIDES),
        *(
            Site(
                palms[i],
                (_WRISTS[i], _FINGERS[i]),
                0.045,
                0.025,
                (_FOREARMS[i],),
                bend_std=0.03,
                hit_rate=0.8,
                grasp_rate=0.4,
            )
            for i, _ in _SIDES
        ),
    )


WHOLE_BODY = BodyModel(
    stature=1.7,
    trunk=(_PELVIS + 2 * _NECK) / 3,
    points=_build_points(),
    parts=_build_parts(),
    links=(
        Link(_HEAD - _NECK, "head", slack=3.0, relief_factor=0.3),
        Link(_PELVIS - _NECK, "torso", slack=4.0),
        Link(_SHOULDERS[0] - _SHOULDERS[1], "torso", ratio=0.68, slack=3.0),
        *map(Link, _ELBOWS - _SHOULDERS, _ARMS),
        *map(Link, _WRISTS - _ELBOWS, _FOREARMS),
        Link(_HIPS[0] - _HIPS[1], "torso", ratio=0.42, slack=3.0),
        *(Link(_KNEES[i] - _HIPS[i], _THIGHS[i], slack=3.0) for i, _ in _SIDES),
        *(Link(_ANKLES[i] - _KNEES[i], _SHINS[i], slack=2.0) for i, _ in _SIDES),
    ),
    symmetric_points=(  # the network exchanges the legs independently of the arms
        tuple(map(_name_pair, ("shoulder", "elbow", "wrist", "hip"))),
        tuple(map(_name_pair, ("knee", "ankle"))),
    ),
    symmetric_parts=(_ARMS, _FOREARMS, _THIGHS, _SHINS),
    sites=_build_point_sites() + _build_part_sites(),
    joints=(  # in the order of `skeleton.JOINTS`
        OutputJoint(_HEAD, 0),
        OutputJoint(_NECK, _CHEST_SITE),
        *(OutputJoint(_LOCATIONS[point], point) for point in range(1, len(POINT_NAMES))),
    ),
    occlusion_nodes=tuple(OcclusionNode(_FOREARMS[i], f"{side}_wrist") for i, side in _SIDES),
)
