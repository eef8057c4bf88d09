"""The paper's baseline: the N best poses per frame, linked by a chain CRF (Park and Ramanan, 2011)."""

from collections.abc import Sequence

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.results import EMPTY_SCORE, Candidates
from symtrack_ros.tree_model.springs import Springs, compute_link_scores

SMOOTHNESS = 30.0  # the weight of each part's squared displacement between frames, in body lengths


def find_n_best_poses(candidates: Candidates, springs: Springs) -> tuple[Array, Array]:
    """Return the distinct best poses through each candidate of each part: (N, P) slots and (N,) scores."""
    part_count, slot_count, type_count = candidates.appearance.shape
    state_count = slot_count * type_count
    links = compute_link_scores(candidates, springs).reshape(part_count, state_count, state_count)
    fixed_part, fixed_slot = np.nonzero(candidates.used)
    pose_count = len(fixed_part)
    subtree = np.repeat(candidates.appearance[:, None], pose_count, axis=1)  # (P, N, K, T)
    is_other_slot = np.arange(slot_count) != fixed_slot[:, None]
    subtree[fixed_part, np.arange(pose_count)] += EMPTY_SCORE * is_other_slot[..., None]
    subtree = subtree.reshape(part_count, pose_count, -1)
    parents = springs.skeleton.parents
    for part in range(part_count - 1, 0, -1):
        subtree[parents[part]] += (subtree[part].T[:, :, None] + links[part][:, None]).max(axis=0)
    states = np.empty((part_count, pose_count), int)
    states[0] = subtree[0].argmax(axis=1)
    for part in range(1, part_count):
        states[part] = (subtree[part] + links[part].T[states[parents[part]]]).argmax(axis=1)
    scores, slots = subtree[0].max(axis=1), states.T // type_count
    distinct = list({slots[pose].tobytes(): pose for pose in np.argsort(scores)}.values())
    return slots[distinct], scores[distinct]


def solve_chain_crf(
    frames: Sequence[Candidates], springs: Springs, smoothness: float = SMOOTHNESS
) -> list[Array]:
    """Run Viterbi over one person's `frames`. Returns the (P,) slots of the selected pose in each."""
    poses: list[Array] = []
    backpointers: list[Array] = []
    path_scores: Array = np.zeros(0)
    previous_xy: Array = np.zeros(0)
    for candidates in frames:
        slots, scores = find_n_best_poses(candidates, springs)
        xy = candidates.xy[np.arange(slots.shape[1]), slots].reshape(len(slots), -1).astype(float)
        if poses:
            squared_steps = (
                (previous_xy**2).sum(axis=1)[:, None] - 2 * previous_xy @ xy.T + (xy**2).sum(axis=1)
            )
            transitions = path_scores[:, None] - smoothness * squared_steps / candidates.size**2
            backpointers.append(transitions.argmax(axis=0))
            scores = scores + transitions.max(axis=0)
        poses.append(slots.astype(np.uint8))
        path_scores, previous_xy = scores, xy
    path = [int(path_scores.argmax())]
    for pointers in reversed(backpointers):
        path.append(pointers[path[-1]])
    return [slots[pose] for slots, pose in zip(poses, reversed(path), strict=True)]
