import itertools

import numpy as np
import pytest

from symtrack_ros.evaluation.n_best import find_n_best_poses, solve_chain_crf
from symtrack_ros.results import EMPTY_SCORE, Candidates
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.tree_model.springs import Springs, compute_link_scores

FORK = Skeleton("fork", (("a", None), ("b", "a"), ("c", "b"), ("d", "b")))
PART_COUNT, SLOT_COUNT, TYPE_COUNT = 4, 3, 2


def generate_springs(rng):
    shape = PART_COUNT, TYPE_COUNT, 2
    return Springs(
        FORK, rng.normal(size=shape), rng.normal(size=shape), rng.random(shape), rng.random((PART_COUNT, 3))
    )


def generate_candidates(rng):
    xy, appearance = rng.normal(size=(2, PART_COUNT, SLOT_COUNT, TYPE_COUNT)).astype(np.float32)
    appearance[2, 2] = EMPTY_SCORE
    return Candidates(
        1, 0, 2.0, xy, appearance, appearance, *np.zeros((4, PART_COUNT, SLOT_COUNT), np.float32)
    )


def score_all_poses(candidates, springs):
    """Return the score of each combination of slots, maximized over the types."""
    links, scores = compute_link_scores(candidates, springs), {}
    for states in itertools.product(np.ndindex(SLOT_COUNT, TYPE_COUNT), repeat=PART_COUNT):
        score = sum(candidates.appearance[(part, *state)] for part, state in enumerate(states))
        score += sum(
            links[(part, *states[part], *states[FORK.parents[part]])] for part in range(1, PART_COUNT)
        )
        slots = tuple(slot for slot, _ in states)
        scores[slots] = max(scores.get(slots, -np.inf), score)
    return scores


@pytest.mark.parametrize("seed", range(5))
def test_n_best_poses_are_the_best_through_each_candidate(seed):
    rng = np.random.default_rng(seed)
    candidates, springs = generate_candidates(rng), generate_springs(rng)
    scores = score_all_poses(candidates, springs)
    best = {
        max((pose for pose in scores if pose[part] == slot), key=scores.get)
        for part, slot in np.argwhere(candidates.used)
    }
    poses, values = find_n_best_poses(candidates, springs)
    assert dict(zip(map(tuple, poses), values, strict=True)) == pytest.approx(
        {pose: scores[pose] for pose in best}, abs=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
def test_chain_crf_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    frames, springs = [generate_candidates(rng) for _ in range(3)], generate_springs(rng)

    def score_path(path):
        xy = [
            candidates.xy[np.arange(PART_COUNT), slots]
            for candidates, (slots, _) in zip(frames, path, strict=True)
        ]
        return sum(score for _, score in path) - 1.5 * (np.diff(xy, axis=0) ** 2).sum() / 2.0**2

    best = max(
        itertools.product(
            *(zip(*find_n_best_poses(candidates, springs), strict=True) for candidates in frames)
        ),
        key=score_path,
    )
    assert np.array_equal(solve_chain_crf(frames, springs, 1.5), [slots for slots, _ in best])
