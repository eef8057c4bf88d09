"""The mixture of parts: equation 7 on a grid, and the poses that maximize it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit

from symtrack_ros.appearance.hog.distance_transform import CellSprings, compute_dense_message
from symtrack_ros.appearance.hog.grid import BODY_CELLS
from symtrack_ros.arrays import Array
from symtrack_ros.tree_model.max_marginals import compute_max_marginals, pass_messages_upward
from symtrack_ros.tree_model.peaks import find_peaks
from symtrack_ros.tree_model.springs import Springs


@dataclass(frozen=True)
class GridPose:
    score: float  # equation 7
    types: Array  # (P,)
    cells: Array  # (P, 2) column and row

    def get_part_scores(self, maps: Array) -> Array:
        """Return the (P,) entries of (P, T, H, W) `maps` at the parts' states."""
        return maps[np.arange(len(maps)), self.types, self.cells[:, 1], self.cells[:, 0]]


@dataclass(frozen=True)
class PartMixture:
    """P parts of T types each."""

    filters: Array  # (P, T, FEATURE_COUNT) float32
    offsets: Array  # (P, T) float32, added to the filters' responses
    springs: Springs

    @cached_property
    def _cell_springs(self) -> CellSprings:
        springs = self.springs
        return CellSprings(springs.bias, springs.rest * BODY_CELLS, springs.stiffness / BODY_CELLS**2)

    def select_types(self, types: Array) -> "PartMixture":
        """Return the mixture with T = 1 in which each part has only its entry of the (P,) `types`."""
        springs, index = self.springs, (np.arange(len(types))[:, None], types[:, None])
        bias = springs.bias[(*index, types[springs.skeleton.parents, None])][..., None]
        selected = replace(springs, bias=bias, rest=springs.rest[index], stiffness=springs.stiffness[index])
        return PartMixture(self.filters[index], self.offsets[index], selected)

    def compute_appearance(self, patches: Array) -> Array:
        """Return the (P, T, H, W) score of each state, for (H, W, FEATURE_COUNT) `patches`."""
        feature_count = patches.shape[2]
        scores = self.filters.reshape(-1, feature_count) @ patches.reshape(-1, feature_count).T
        scores += self.offsets.reshape(-1, 1)
        return scores.reshape(*self.offsets.shape, *patches.shape[:2])

    def compute_marginals(self, appearance: Array) -> Array:
        """Equation 8: return the (P, T, H, W) score of the best pose through each state."""
        parents = self.springs.skeleton.parents
        return compute_max_marginals(parents, appearance, compute_dense_message, self._cell_springs)[0]

    def find_best_poses(
        self, appearance: Array, count: int = 1, min_score: float = -np.inf
    ) -> list[GridPose]:
        """Return the poses at the root's `count` highest peaks above `min_score`, from the upward pass."""
        parents, springs = self.springs.skeleton.parents, self._cell_springs
        subtree_scores, _ = pass_messages_upward(parents, appearance, compute_dense_message, springs)
        poses = []
        for x, y, score in find_peaks(subtree_scores[:1].max(axis=1), count, min_score)[0].tolist():
            if score > min_score:
                states = _backtrack_states(subtree_scores, parents, springs, round(x), round(y))
                poses.append(GridPose(score, states[:, 0], states[:, 1:]))
        return poses

    def compute_link_scores(self, pose: GridPose) -> Array:
        """Return the (P,) pairwise term between each part of `pose` and its parent; 0 for the root."""
        parents, parts = self.springs.skeleton.parents, np.arange(len(pose.types))
        bias, rest, stiffness = (values[parts, pose.types] for values in self._cell_springs)
        deformation = pose.cells - pose.cells[parents] - rest
        return (bias[parts, pose.types[parents]] - (stiffness * deformation**2).sum(axis=1)) * (parents >= 0)


@njit(cache=True, fastmath=True)
def _backtrack_states(
    subtree_scores: Array, parents: Array, springs: CellSprings, root_column: int, root_row: int
) -> Array:
    """Return the (P, 3) type, column and row of each part. `subtree_scores` is (P, T, H, W)."""
    bias, rest, stiffness = springs
    part_count, type_count, height, width = subtree_scores.shape
    states = np.empty((part_count, 3), np.int64)
    root_type = subtree_scores[0, :, root_row, root_column].argmax()
    states[0, 0], states[0, 1], states[0, 2] = root_type, root_column, root_row
    for part in range(1, part_count):
        parent_type, column, row = states[parents[part]]
        best_score = -1e30
        for t in range(type_count):
            for y in range(height):
                y_cost = stiffness[part, t, 1] * (y - row - rest[part, t, 1]) ** 2
                row_score = bias[part, t, parent_type] - y_cost
                for x in range(width):
                    x_cost = stiffness[part, t, 0] * (x - column - rest[part, t, 0]) ** 2
                    score = subtree_scores[part, t, y, x] + row_score - x_cost
                    if score > best_score:
                        best_score, states[part, 0], states[part, 1], states[part, 2] = score, t, x, y
    return states
