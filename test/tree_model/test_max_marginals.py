import itertools

import numpy as np
import pytest
from synthetic_walk import build_candidates, compute_pose

from symtrack_ros.appearance.registry import load_springs
from symtrack_ros.config import Settings
from symtrack_ros.tracking.scores import condition_on_parent
from symtrack_ros.tree_model.max_marginals import (
    compute_sparse_max_marginals,
    compute_sparse_message,
    find_best_pose,
)

PART_COUNT, SLOT_COUNT, TYPE_COUNT = 5, 3, 2


def build_random_tree(seed):
    """Parents, scores, springs, and the (6, 6, 6, 6, 6) score of every pose by equation 7."""
    rng = np.random.default_rng(seed)
    parents = np.array([-1, *(rng.integers(part) for part in range(1, PART_COUNT))])
    appearance = rng.normal(size=(PART_COUNT, SLOT_COUNT, TYPE_COUNT)).astype(np.float32)
    links = rng.normal(size=(PART_COUNT, SLOT_COUNT, TYPE_COUNT, SLOT_COUNT, TYPE_COUNT)).astype(np.float32)
    states = np.indices((SLOT_COUNT * TYPE_COUNT,) * PART_COUNT)
    pose_scores = sum(appearance[part].ravel()[states[part]] for part in range(PART_COUNT))
    for part in range(1, PART_COUNT):
        pose_scores = (
            pose_scores
            + links[part].reshape(SLOT_COUNT * TYPE_COUNT, -1)[states[part], states[parents[part]]]
        )
    return parents, appearance, links, pose_scores


def compute_brute_force_marginals(pose_scores, part):
    return pose_scores.max(axis=tuple(other for other in range(PART_COUNT) if other != part)).reshape(
        SLOT_COUNT, TYPE_COUNT
    )


@pytest.mark.parametrize("seed", range(20))
def test_max_marginals_equal_brute_force(seed):
    parents, appearance, links, pose_scores = build_random_tree(seed)
    marginals, _ = compute_sparse_max_marginals(parents, appearance, links)
    for part in range(PART_COUNT):
        assert marginals[part] == pytest.approx(compute_brute_force_marginals(pose_scores, part), abs=1e-4)


@pytest.mark.parametrize(("seed", "slot"), list(itertools.product(range(6), range(SLOT_COUNT))))
def test_conditioned_max_marginals_equal_brute_force_with_the_parent_clamped(seed, slot):
    parents, appearance, links, pose_scores = build_random_tree(seed)
    marginals, subtree = compute_sparse_max_marginals(parents, appearance, links)
    root_without_part_1 = marginals[0] - compute_sparse_message(links, 1, appearance[1] + subtree[1], True)
    beliefs = np.array([root_without_part_1, *appearance[1:]])[:, None].copy()
    condition_on_parent(beliefs, links[:, None].copy(), np.full((PART_COUNT, 1), slot), 1, 0)
    expected = compute_brute_force_marginals(pose_scores[slot * TYPE_COUNT : (slot + 1) * TYPE_COUNT], 1)
    actual = beliefs[1, 0] + subtree[1]
    assert actual - actual.max() == pytest.approx(expected - expected.max(), abs=1e-4)


def test_a_weak_peak_within_bone_length_outranks_a_strong_distant_one():
    xy, own_score, twin_score = compute_pose(0), np.full(14, -0.1), np.full(14, -6.0)
    xy[7] += 2000  # the right wrist's location is now far from both elbows
    own_score[6], twin_score[6] = -2.0, -0.1
    person = build_candidates(xy, 0, own_score, twin_score)
    slot = find_best_pose(person, load_springs(Settings()))[6]
    assert person.xy[6, slot] == pytest.approx(xy[6])
    assert person.marginal[6, slot] == pytest.approx(0, abs=1e-4)
