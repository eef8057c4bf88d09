"""Parts, their tree and their symmetric pairs. Left is the person's left."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from symtrack_ros.arrays import Array


class JointState(IntEnum):
    UNKNOWN = 0  # no usable estimate: the coordinates are NaN
    VISIBLE = 1
    OCCLUDED = 2  # the position is inferred
    OUTSIDE = 3  # outside the image


class Occluder(IntEnum):
    """The type of object that occludes a joint."""

    NONE = 0  # the joint is not occluded
    TWIN = 1  # the same limb of the other side
    BODY = 2  # the torso, the head or another limb of the same person
    PERSON = 3  # a different person
    SCENE = 4  # any other object, such as furniture or a wall


@dataclass(frozen=True)
class Skeleton:
    """A tree of parts that includes all of `JOINTS`. Each part is listed after its parent."""

    name: str
    tree: tuple[tuple[str, str | None], ...]  # (part, parent)

    @cached_property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part, _ in self.tree)

    @cached_property
    def parents(self) -> Array:
        """(P,) index of each part's parent, -1 for the root."""
        return np.array([self.parts.index(parent) if parent else -1 for _, parent in self.tree])

    @cached_property
    def twins(self) -> Array:
        """(P,) index of each part's twin; a singleton has its own index."""
        return np.array([self.parts.index(_get_twin_name(part)) for part in self.parts])

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """Singletons and (left, right) pairs, parents first: the order of algorithm 1."""
        return tuple(
            (part,) if twin == part else (part, twin)
            for part, twin in enumerate(self.twins.tolist())
            if twin >= part
        )

    @cached_property
    def joints(self) -> Array:
        """(14,) part index of each of `JOINTS`."""
        return np.array([self.parts.index(joint) for joint in JOINTS])


def _get_twin_name(part: str) -> str:
    side, _, base_name = part.partition("_")
    return {"left": f"right_{base_name}", "right": f"left_{base_name}"}.get(side, part)


def _build_symmetric_skeleton(name: str, *links: tuple[str, str]) -> Skeleton:
    """Build a tree of head, neck, and a left and a right copy of each (part, parent) in `links`."""
    limbs = [
        (f"{side}_{part}", parent if parent == "neck" else f"{side}_{parent}")
        for part, parent in links
        for side in ("left", "right")
    ]
    return Skeleton(name, (("head", None), ("neck", "head"), *limbs))


JOINTS = (
    "head",  # midway between the ears
    "neck",  # midway between the shoulders
    *(
        f"{side}_{joint}"
        for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
UPPER_JOINTS = JOINTS[:8]

BODY14 = _build_symmetric_skeleton(
    "body14",
    ("shoulder", "neck"),
    ("elbow", "shoulder"),
    ("wrist", "elbow"),
    ("hip", "shoulder"),
    ("knee", "hip"),
    ("ankle", "knee"),
)
"""The published joints, in the order of `JOINTS`."""

BODY26 = _build_symmetric_skeleton(
    "body26",
    ("shoulder", "neck"),
    ("upper_arm", "shoulder"),
    ("elbow", "upper_arm"),
    ("forearm", "elbow"),
    ("wrist", "forearm"),
    ("chest", "shoulder"),
    ("waist", "chest"),
    ("hip", "waist"),
    ("thigh", "hip"),
    ("knee", "thigh"),
    ("shin", "knee"),
    ("ankle", "shin"),
)
"""Yang and Ramanan's tree: the joints, and parts evenly spaced between them."""

SKELETONS = {skeleton.name: skeleton for skeleton in (BODY14, BODY26)}
