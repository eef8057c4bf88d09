"""The mixture types of each part, as k-means clusters of its offset from its parent."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans

from symtrack_ros.arrays import Array
from symtrack_ros.skeleton import BODY26

REFERENCE_PARTS = np.where(BODY26.parents < 0, 1, BODY26.parents)  # the parents; for the root, its child
MIN_VARIANCE = 0.3  # cells²


@dataclass(frozen=True)
class PartTypes:
    rest: Array  # (P, T, 2) cells: the mean offset
    variance: Array  # (P, T, 2) cells²
    frequency: Array  # (P, T, T) of the part's type, given its parent's

    @classmethod
    def from_poses(cls, poses: Array, type_count: int, random: np.random.Generator) -> "PartTypes":
        """Cluster (N, P, 2) `poses` in cells."""
        offsets = poses - poses[:, REFERENCE_PARTS]
        centers = [
            kmeans(part_offsets, random.choice(part_offsets, type_count, replace=False))[0]
            for part_offsets in offsets.swapaxes(0, 1)
        ]
        rest = np.array([np.resize(values, (type_count, 2)) for values in centers])  # k-means may drop some
        types = _find_nearest_types(offsets, rest)
        one_hot = np.eye(type_count)[types]  # (N, P, T)
        squares = np.einsum("npt,npa->pta", one_hot, (offsets - rest[np.arange(len(rest)), types]) ** 2)
        pair_counts = np.einsum("npt,npu->ptu", one_hot, one_hot[:, REFERENCE_PARTS]) + 1
        variance = squares / (one_hot.sum(axis=0)[..., None] + 1) + MIN_VARIANCE
        return cls(rest, variance, pair_counts / pair_counts.sum(axis=1, keepdims=True))

    def classify_parts(self, pose: Array) -> Array:
        """Return the (P,) types of a (P, 2) `pose` in cells."""
        return _find_nearest_types(pose - pose[REFERENCE_PARTS], self.rest)


def _find_nearest_types(offsets: Array, rest: Array) -> Array:
    return ((offsets[..., None, :] - rest) ** 2).sum(axis=-1).argmin(axis=-1)
