"""The elements from which a `BodyModel` is declared.

A location is a (P,) row of weights on the model's P points: `(left + right) / 2` is midway between two.
"""

from dataclasses import dataclass

from symtrack_ros.arrays import Array


@dataclass(frozen=True)
class Point:
    """A point whose position and velocity are in the state."""

    name: str  # the one of `skeleton.JOINTS` whose candidates measure it
    parent: Array  # the location whose velocity it relaxes to (equation 7)
    on_limb: bool = (
        False  # it moves with its parent, has `arm_agility`, and never shares its twin's candidate
    )
    fallback: Array | None = None  # where it starts without a candidate; by default the other points' mean


@dataclass(frozen=True)
class Part:
    """A rigid part whose length is in the state, and the capsule with which it occludes."""

    name: str
    length: float  # m, at the model's `stature`
    parent: str | None  # the part to whose length its own has a fixed ratio (equation 3)
    axis: tuple[Array, Array]  # the two ends of the capsule
    radius: float  # m


@dataclass(frozen=True)
class Link:
    """The constraint `|span| = ratio * length of part` (equations 1 and 8)."""

    span: Array  # the difference of two locations
    part: str
    ratio: float = 1.0
    slack: float = 1.0  # the tolerance, in units of the setting `link_slack`
    relief_factor: float = 1.0  # on `relief_noise`: below 1 for a span whose depth varies little


@dataclass(frozen=True)
class Site:
    """A location at which the images are sampled."""

    location: Array
    limb_ends: tuple[Array, Array]  # the two locations that its limb extends to
    radius: float  # m
    skin_offset: float  # m from the visible surface to the location
    parts: tuple[str, ...]  # the parts that it belongs to, which cannot occlude it
    on_trunk: bool = False  # its depth may initialize the 3D filter
    is_fallback: bool = False  # its depth may do that while no site of the trunk is visible
    bend_std: float = 0.0  # m by which a joint that the model lacks moves it off its part's axis
    hit_rate: float = 1.0  # the probability that the body is there at all, below 1 beyond such a joint
    grasp_rate: float = 0.0  # the probability that a held object occludes it


@dataclass(frozen=True)
class OutputJoint:
    location: Array
    site: int  # the site whose depth reading makes the joint `measured`


@dataclass(frozen=True)
class OcclusionNode:
    """The binary variable "`part` occludes the model's first point" (O1 and O2 of equation 4)."""

    part: str
    point: str  # the end of `part` whose template is unreliable meanwhile
