"""Matches the keypoint names of a label file to joints, in any of the usual spellings."""

import re

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError

_MIDPOINT_KEYPOINTS = {"head": ("left_ear", "right_ear"), "neck": ("left_shoulder", "right_shoulder")}
_SIDE_SPELLINGS = {"left": ("left", "lt", "l"), "right": ("right", "rt", "r")}
_PAIRED_PART_ABBREVIATIONS = {
    "shoulder": ("sho", "shldr"),
    "elbow": ("elb",),
    "wrist": ("wri",),
    "hip": (),
    "knee": ("kne",),
    "ankle": ("ank",),
    "ear": (),
    "eye": (),
    "forearm": (),
}
_STANDARD_NAMES = {"head": "head", "neck": "neck", "nose": "nose", "headtop": "head_top"} | {
    spelling: f"{side}_{part}"
    for side, side_spellings in _SIDE_SPELLINGS.items()
    for part, abbreviations in _PAIRED_PART_ABBREVIATIONS.items()
    for side_text in side_spellings
    for part_text in (part, *abbreviations)
    for spelling in (side_text + part_text, part_text + side_text)
}


def standardize_name(name: str) -> str | None:
    """Return the name in the form `left_wrist`, or None if it is unknown."""
    return _STANDARD_NAMES.get(_simplify_name(name))


def match_keypoints(names: list[str], joints: tuple[str, ...]) -> Array:
    """Return (J, 2) indices in `names` of the two keypoints whose midpoint is each joint; -1 if missing."""
    indices: dict[str, int] = {}
    for index, name in enumerate(names):
        if (joint := standardize_name(name)) and indices.setdefault(joint, index) != index:
            raise InputError(f"the keypoints {names[indices[joint]]!r} and {name!r} both mean {joint}")
    for name in names if indices else ():
        sided_names = {standardize_name(side + _simplify_name(name)) for side in _SIDE_SPELLINGS}
        # Beside left_hip and right_hip, "hip" is their midpoint.
        if sided_names <= set(joints) and not sided_names <= set(indices):
            raise InputError(f"the keypoint {name!r} is ambiguous: add left or right to its name")
    fallbacks = {joint: pair for joint, pair in _MIDPOINT_KEYPOINTS.items() if joint not in indices}
    pairs = [fallbacks.get(joint, (joint, joint)) for joint in joints]
    return np.array([[indices.get(name, -1) for name in pair] for pair in pairs])


def _simplify_name(name: str) -> str:
    """Remove the case, the separators and a leading index."""
    return re.sub(r"^\d+|[\W_]", "", name.lower())
