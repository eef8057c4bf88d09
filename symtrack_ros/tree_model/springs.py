"""Equation 7: the pairwise term."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.results import Candidates
from symtrack_ros.skeleton import Skeleton


class _SpringArrays(NamedTuple):
    """`Springs` in a form that numba accepts."""

    parents: Array
    bias: Array
    rest_offset: Array
    stiffness: Array
    bone_length: Array


@dataclass(frozen=True)
class Springs:
    """The deformation model between each part and its parent. Lengths are in body lengths."""

    skeleton: Skeleton
    bias: Array  # (P, T, T) for the part's type and its parent's
    rest: Array  # (P, T, 2) the most likely offset from the parent
    stiffness: Array  # (P, T, 2) the cost per squared distance from that offset, in x and y
    bone_length: Array  # (P, 3) the most likely distance from the parent; 1 / its std above; and below
    subtree_fraction: float = 1.0  # of the descendants' scores that a part's own score does not include yet

    @cached_property
    def arrays(self) -> _SpringArrays:
        return _SpringArrays(self.skeleton.parents, self.bias, self.rest, self.stiffness, self.bone_length)


def compute_link_scores(candidates: Candidates, springs: Springs) -> Array:
    """(P, K, T, K, T) the spring score between each state of a part and each state of its parent."""
    return compute_link_scores_at(candidates.xy, candidates.size, springs)


def compute_link_scores_at(xy: Array, size: float, springs: Springs) -> Array:
    """`compute_link_scores` for the (P, K, 2) px locations `xy` of a person of `size` px."""
    return _tabulate_link_scores(xy, float(size), springs.arrays)


@njit(cache=True, fastmath=True)
def _tabulate_link_scores(xy: Array, size: float, springs: _SpringArrays) -> Array:
    parents, bias, rest_offset, stiffness, bone_length = springs
    slot_count, type_count = xy.shape[1], bias.shape[1]
    scores = np.zeros((len(xy), slot_count, type_count, slot_count, type_count), np.float32)
    for part in range(1, len(xy)):
        for k in range(slot_count):
            for j in range(slot_count):
                dx = (xy[part, k, 0] - xy[parents[part], j, 0]) / size
                dy = (xy[part, k, 1] - xy[parents[part], j, 1]) / size
                stretch = math.sqrt(dx * dx + dy * dy) - bone_length[part, 0]
                length_cost = math.log(1 + (stretch * bone_length[part, 1 if stretch > 0 else 2]) ** 2)
                for t in range(type_count):
                    cost = length_cost + stiffness[part, t, 0] * (dx - rest_offset[part, t, 0]) ** 2
                    cost += stiffness[part, t, 1] * (dy - rest_offset[part, t, 1]) ** 2
                    for u in range(type_count):
                        scores[part, k, t, j, u] = bias[part, t, u] - cost
    return scores
