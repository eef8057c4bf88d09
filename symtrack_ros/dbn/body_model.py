"""The body that the DBN filters, and its tables in the form that the compiled kernels take.

Parts are represented by their end points, so that an occluded wrist has an estimate and no angle has a pole.
Shapes in this package count P points, L parts, S sites, J output joints, K occlusion nodes and D dimensions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.dbn.anatomy import Link, OcclusionNode, OutputJoint, Part, Point, Site
from symtrack_ros.dbn.surfaces import LimbChains
from symtrack_ros.skeleton import JOINTS
from symtrack_ros.templates.patches import LimbSites

ROOT = 0
"""The point that the occlusion nodes refer to, and whose depth gives the person's size."""

TRUNK_RADIUS = 0.16  # m, so that the trunk's template includes its outline
PARENT_DRIFT = 0.4  # without its parent's depth, a limb's slant and identity are unconfirmed


class MotionTables(NamedTuple):
    parents: Array  # (P, P) each point's parent location
    noise_sources: Array  # (P, P + 1) whose accelerations move each point; the last is the whole body's
    on_limb: Array  # (P,) bool
    lengths: Array  # (L,) m


class LinkTables(NamedTuple):
    spans: Array  # (links, P)
    parts: Array  # (links,) index of the part
    ratios: Array  # (links,)
    slacks: Array  # (links,)


class OcclusionTables(NamedTuple):
    site_locations: Array  # (S, P)
    skin_offsets: Array  # (S,) m
    own_parts: Array  # (S, L) bool: the site belongs to the part
    axes: Array  # (2, L, P) the two ends of each capsule
    radii: Array  # (L,) m
    node_parts: Array  # (K,) index of each node's part


class DepthSiteTables(NamedTuple):
    locations: Array  # (S, P)
    skin_offsets: Array  # (S,) m
    bend_stds: Array  # (S,) m
    hit_rates: Array  # (S,)
    grasp_rates: Array  # (S,)
    chains: LimbChains


class VisibilityTables(NamedTuple):
    site_locations: Array  # (S, P)
    joint_locations: Array  # (J, P)
    joint_points: Array  # (J,) the point that each joint is, or -1 for a joint between points


class SymmetryTables(NamedTuple):
    twins: Array  # (P,) each point's symmetric point, or its own index
    pairs: Array  # (pairs, 2) left and right point
    groups: Array  # (P,) the index of each point's group of pairs; 0 for a point without a twin
    on_limb: Array  # (P,) bool
    sources: Array  # (P,) rows of `skeleton.JOINTS`


@dataclass(frozen=True, eq=False)
class BodyModel:
    stature: float  # m: the height of the person that the lengths describe
    trunk: Array  # the location of the middle of the trunk
    points: tuple[Point, ...]  # a point on a limb comes after its parent
    parts: tuple[Part, ...]
    links: tuple[Link, ...]
    symmetric_points: tuple[tuple[tuple[str, str], ...], ...]  # groups of (left, right) that swap together
    symmetric_parts: tuple[tuple[str, str], ...]  # their lengths are equal (equation 2)
    sites: tuple[Site, ...]  # the first P are at the points, in their order
    joints: tuple[OutputJoint, ...]
    occlusion_nodes: tuple[OcclusionNode, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.points)
        if not np.array_equal(self.site_locations[:count], np.eye(count)):
            raise ValueError(f"the first {count} sites must be at the {count} points, in their order")

    def get_point_index(self, name: str) -> int:
        return [point.name for point in self.points].index(name)

    def get_part_index(self, name: str) -> int:
        return [part.name for part in self.parts].index(name)

    @cached_property
    def site_locations(self) -> Array:
        """(S, P)"""
        return np.array([site.location for site in self.sites])

    @cached_property
    def limb_sites(self) -> LimbSites:
        weights = np.array([(site.location, *site.limb_ends) for site in self.sites])
        return LimbSites(weights, np.array([site.radius for site in self.sites]))

    @cached_property
    def point_sites(self) -> LimbSites:
        return self.limb_sites.select_sites(np.arange(len(self.points)))

    @cached_property
    def body_site(self) -> LimbSites:
        """One site for the whole trunk, from the root through `trunk`."""
        root, middle = np.eye(len(self.points))[ROOT], self.trunk
        return LimbSites(np.array([[(root + middle) / 2, root, 2 * middle - root]]), np.array([TRUNK_RADIUS]))

    @cached_property
    def trunk_sites(self) -> Array:
        return np.flatnonzero([site.on_trunk for site in self.sites])

    @cached_property
    def fallback_sites(self) -> Array:
        return np.flatnonzero([site.is_fallback for site in self.sites])

    @cached_property
    def joint_sites(self) -> Array:
        return np.array([joint.site for joint in self.joints])

    @cached_property
    def node_points(self) -> Array:
        """(K,)"""
        return np.array([self.get_point_index(node.point) for node in self.occlusion_nodes], np.int64)

    @cached_property
    def motion(self) -> MotionTables:
        count = len(self.points)
        parents = np.array([point.parent for point in self.points])
        on_limb = np.array([point.on_limb for point in self.points])
        inherited = np.eye(count)
        for point in np.flatnonzero(on_limb):
            inherited[point] += parents[point] @ inherited
        lengths = np.array([part.length for part in self.parts])
        return MotionTables(parents, np.hstack([inherited, np.ones((count, 1))]), on_limb, lengths)

    @cached_property
    def link_tables(self) -> LinkTables:
        rows = [(link.span, self.get_part_index(link.part), link.ratio, link.slack) for link in self.links]
        return LinkTables(*map(np.array, zip(*rows, strict=True)))

    @cached_property
    def relief_factors(self) -> Array:
        """(links,)"""
        return np.array([link.relief_factor for link in self.links])

    @cached_property
    def link_displacements(self) -> Array:
        """(links, P) how the points move when one link's span alone changes."""
        return np.linalg.pinv(self.link_tables.spans).T.copy()

    @cached_property
    def occlusion(self) -> OcclusionTables:
        return OcclusionTables(
            self.site_locations,
            np.array([site.skin_offset for site in self.sites]),
            np.array([[part.name in site.parts for part in self.parts] for site in self.sites]),
            np.stack([part.axis for part in self.parts], axis=1),
            np.array([part.radius for part in self.parts]),
            np.array([self.get_part_index(node.part) for node in self.occlusion_nodes], np.int64),
        )

    @cached_property
    def depth_sites(self) -> DepthSiteTables:
        return DepthSiteTables(
            self.site_locations,
            self.occlusion.skin_offsets,
            np.array([site.bend_std for site in self.sites]),
            np.array([site.hit_rate for site in self.sites]),
            np.array([site.grasp_rate for site in self.sites]),
            self._find_limb_chains(),
        )

    @cached_property
    def limbs(self) -> list[list[int]]:
        """The points of each limb, from the one on the trunk to its end."""
        parents = self.depth_sites.chains.parents.tolist()
        paths = {point: [point] for point in range(len(parents))}
        for point, parent in enumerate(parents):
            if parent >= 0:
                paths[point] = [*paths[parent], point]
        return [path for point, path in paths.items() if len(path) > 1 and point not in parents]

    @cached_property
    def drift_weights(self) -> Array:
        """(J, P) how uncertain each joint is while a point has no depth: 1 for the end of a limb itself."""
        reaches = np.full(len(self.points), 1 / max(map(len, self.limbs), default=1))
        for limb in self.limbs:
            reaches[limb] = np.arange(1, len(limb) + 1) / len(limb)
        parents = self.motion.parents * self.motion.on_limb[:, None]
        return self.visibility.joint_locations @ (
            reaches[:, None] * (np.eye(len(reaches)) + PARENT_DRIFT * parents)
        )

    def _find_limb_chains(self) -> LimbChains:
        """A chain continues through each link from a single point to a point on a limb."""
        count, locations = len(self.points), self.site_locations
        parents, parts, site_points = np.full(count, -1), np.full(count, -1), np.full(len(locations), -1)
        for span, part in zip(self.link_tables.spans, self.link_tables.parts, strict=True):
            ends = np.flatnonzero(span)
            if len(ends) == 2 and self.points[ends[1]].on_limb:
                parents[ends[1]], parts[ends[1]] = ends[0], part
                site_points[((locations != 0) == (span != 0)).all(axis=1)] = ends[1]
        return LimbChains(parents, parts, site_points, locations[np.arange(len(locations)), site_points])

    @cached_property
    def visibility(self) -> VisibilityTables:
        locations = np.array([joint.location for joint in self.joints])
        points = np.where(np.count_nonzero(locations, axis=1) == 1, locations.argmax(axis=1), -1)
        return VisibilityTables(self.site_locations, locations, points)

    @cached_property
    def symmetry(self) -> SymmetryTables:
        names = [name for group in self.symmetric_points for pair in group for name in pair]
        pairs = np.array([self.get_point_index(name) for name in names], np.int64).reshape(-1, 2)
        twins, groups = np.arange(len(self.points)), np.zeros(len(self.points), np.int64)
        twins[pairs] = pairs[:, ::-1]
        groups[pairs.T] = [index for index, group in enumerate(self.symmetric_points) for _ in group]
        sources = np.array([JOINTS.index(point.name) for point in self.points])
        return SymmetryTables(twins, pairs, groups, self.motion.on_limb, sources)
