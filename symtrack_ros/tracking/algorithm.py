"""Algorithm 1: tracking human pose by tracking symmetric parts."""

from typing import NamedTuple

from symtrack_ros.arrays import Array
from symtrack_ros.config.tracker import TrackerSettings
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.symmetric_parts.lattice import PINNED_FRAMES, track_singleton
from symtrack_ros.symmetric_parts.pair_lp import track_pair
from symtrack_ros.tracking.scores import LatticeBuilder
from symtrack_ros.tracking.window import Window


class PartTracks(NamedTuple):
    slots: Array  # (P, F) the candidate that each part takes; K for the occlusion state
    node_scores: Array  # (P, PINNED_FRAMES + F, K + 1) of the lattices
    exact: bool  # whether every pair's solution is proven optimal


def track_parts(window: Window, skeleton: Skeleton, settings: TrackerSettings) -> PartTracks:
    """Maximize equation 1 in stages.

    The root comes first (equation 2), then each singleton (equation 4) or symmetric pair (equation 5),
    conditioned on the tracks of its parents.
    """
    builder = LatticeBuilder(window, skeleton, settings)
    slots, exact = builder.untracked_slots.copy(), True
    for group in skeleton.groups:
        lattice = builder.build_lattice(group, slots if settings.conditioning else builder.untracked_slots)
        if len(group) == 1:
            paths = track_singleton(lattice)  # equation 3
        else:
            paths, optimal = track_pair(lattice, settings.bounds, settings.solver_iterations)  # equation 6
            exact &= optimal
        slots[group[0] : group[-1] + 1] = paths[:, PINNED_FRAMES:]
    return PartTracks(slots, builder.node_scores, exact)
