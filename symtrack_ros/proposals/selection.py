"""Selects, by the max-marginals of equation 8, the K candidates of each part that enter the lattice."""

import math

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.proposals import ProposalSettings
from symtrack_ros.results import EMPTY_SCORE
from symtrack_ros.tree_model.candidate_pool import CandidatePool
from symtrack_ros.tree_model.max_marginals import compute_sparse_max_marginals
from symtrack_ros.tree_model.springs import Springs, compute_link_scores_at


def select_candidates(
    pool: CandidatePool, size: float, springs: Springs, settings: ProposalSettings
) -> tuple[CandidatePool, Array, Array]:
    """The best locations of a person of `size` px, their (P, K, T) subtree scores and (P, K) marginals."""
    skeleton, slot_count = springs.skeleton, settings.candidates
    arrays = tuple(np.ascontiguousarray(values, np.float32) for values in vars(pool).values())
    merged = _merge_locations(arrays, skeleton.twins, settings.merge_radius * size, slot_count)
    xy, appearance = merged[:2]
    beliefs, subtree = compute_sparse_max_marginals(
        skeleton.parents, appearance.copy(), compute_link_scores_at(xy.copy(), size, springs)
    )
    *selected, subtree, marginal = _keep_best_slots(merged, beliefs, subtree, skeleton.twins, slot_count)
    return CandidatePool(*selected), springs.subtree_fraction * subtree, marginal


@njit(cache=True)
def _keep_best_slots(
    pool: tuple[Array, ...], beliefs: Array, subtree: Array, twins: Array, slot_count: int
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Return `pool`, `subtree` and the marginals at the `slot_count` best locations of each part or pair.

    A marginal is the maximum of `beliefs` (P, N, T) over the types, minus the best pose's score.
    """
    xy, appearance, visibility, depth = pool
    part_count, location_count, type_count = beliefs.shape
    marginal = np.empty((part_count, location_count), np.float32)
    for part in range(part_count):
        for n in range(location_count):
            marginal[part, n] = beliefs[part, n].max()
    marginal -= marginal[0].max()
    shape = part_count, slot_count
    best_xy, best_marginal = np.empty((*shape, 2), np.float32), np.empty(shape, np.float32)
    best_visibility, best_depth = np.empty(shape, np.float32), np.empty(shape, np.float32)
    best_appearance = np.empty((*shape, type_count), np.float32)
    best_subtree = np.empty((*shape, type_count), np.float32)
    scores = np.empty(location_count, np.float32)
    for part in range(part_count):
        for n in range(location_count):
            scores[n] = max(marginal[part, n], marginal[twins[part], n])
        for slot in range(slot_count):
            best = scores.argmax()
            scores[best] = -np.inf
            best_xy[part, slot, 0], best_xy[part, slot, 1] = xy[part, best, 0], xy[part, best, 1]
            best_visibility[part, slot], best_depth[part, slot] = visibility[part, best], depth[part, best]
            best_marginal[part, slot] = min(marginal[part, best], 0)
            for t in range(type_count):
                best_appearance[part, slot, t] = appearance[part, best, t]
                best_subtree[part, slot, t] = subtree[part, best, t]
    return best_xy, best_appearance, best_visibility, best_depth, best_subtree, best_marginal


@njit(cache=True)
def _merge_locations(
    pool: tuple[Array, ...], twins: Array, radius: float, min_slot_count: int
) -> tuple[Array, Array, Array, Array]:
    """Merge each location within `radius` px of a better one into their weighted mean.

    `pool` and the result are the fields of `CandidatePool`, the result padded to `min_slot_count` slots.
    """
    xy, appearance, visibility, depth = pool
    part_count, location_count, type_count = appearance.shape
    capacity, slot_count = max(location_count, min_slot_count), min_slot_count
    merged = np.empty((part_count, capacity, 4 + type_count), np.float32)  # x, y, visibility, depth, scores
    pair_scores, total_weight = np.empty(location_count), np.empty(capacity)
    for part in range(part_count):
        slots, used_count = merged[part], 0
        for n in range(location_count):
            pair_scores[n] = EMPTY_SCORE
            for t in range(type_count):
                score = max(appearance[part, n, t], appearance[twins[part], n, t])
                pair_scores[n] = max(pair_scores[n], score)
        for _ in range(location_count):
            best = 0
            for n in range(location_count):
                best = n if pair_scores[n] > pair_scores[best] else best
            if used_count and pair_scores[best] < EMPTY_SCORE / 2:
                break
            x, y, weight = xy[part, best, 0], xy[part, best, 1], math.exp(pair_scores[best]) + 1e-30
            pair_scores[best], slot = 2 * EMPTY_SCORE, 0
            while slot < used_count and (slots[slot, 0] - x) ** 2 + (slots[slot, 1] - y) ** 2 > radius**2:
                slot += 1
            if slot == used_count:
                slots[slot, 0], slots[slot, 1], total_weight[slot] = x, y, 0
                slots[slot, 2], slots[slot, 3] = visibility[part, best], depth[part, best]
                used_count += 1
            total_weight[slot] += weight
            slots[slot, 0] += weight / total_weight[slot] * (x - slots[slot, 0])
            slots[slot, 1] += weight / total_weight[slot] * (y - slots[slot, 1])
            for t in range(type_count):
                slots[slot, 4 + t] = max(
                    appearance[part, best, t],
                    slots[slot, 4 + t] if total_weight[slot] > weight else EMPTY_SCORE,
                )
        for slot in range(used_count, capacity):
            for column in range(4 + type_count):
                slots[slot, column] = slots[0, column] if column < 4 else EMPTY_SCORE
        slot_count = max(slot_count, used_count)
    result = merged[:, :slot_count]
    return result[:, :, :2], result[:, :, 4:], result[:, :, 2], result[:, :, 3]
