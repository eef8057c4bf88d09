import numpy as np
import pytest

from symtrack_ros.appearance.hog.distance_transform import compute_distance_transform
from symtrack_ros.appearance.hog.grid import BODY_CELLS
from symtrack_ros.appearance.hog.mixture import PartMixture
from symtrack_ros.skeleton import Skeleton
from symtrack_ros.tree_model.springs import Springs, compute_link_scores_at

PART_COUNT, TYPE_COUNT, HEIGHT, WIDTH = 4, 2, 3, 4


@pytest.mark.parametrize("seed", range(40))
def test_distance_transform_equals_brute_force(seed):
    """Covers stiffness from 0.001 to 3, and rest offsets outside the map."""
    random = np.random.default_rng(seed)
    height, width = random.integers(1, 20, 2)
    maps = (random.normal(size=(3, height, width)) * 10 ** random.uniform(-2, 1.5)).astype(np.float32)
    rest, stiffness = random.normal(0, 6, (3, 2)), 10 ** random.uniform(-3, 0.5, (3, 2))
    cells = np.indices((height, width))[::-1].reshape(2, -1).T
    deformation = cells - cells[:, None] - rest[:, None, None]
    scores = maps.reshape(3, 1, -1) - (stiffness[:, None, None] * deformation**2).sum(axis=3)
    expected = scores.max(axis=2).reshape(maps.shape)
    np.testing.assert_allclose(
        compute_distance_transform(maps, rest, stiffness), expected, rtol=1e-5, atol=1e-4
    )


def build_random_mixture(seed):
    """Return a mixture, its appearance, and every pose's score by the tracker's link scores."""
    random = np.random.default_rng(seed)
    tree = [(str(part), str(random.integers(part)) if part else None) for part in range(PART_COUNT)]
    springs = Springs(
        Skeleton("random", tuple(tree)),
        random.normal(size=(PART_COUNT, TYPE_COUNT, TYPE_COUNT)),
        random.normal(size=(PART_COUNT, TYPE_COUNT, 2)) / BODY_CELLS,
        random.uniform(0.05, 1, (PART_COUNT, TYPE_COUNT, 2)) * BODY_CELLS**2,
        np.zeros((PART_COUNT, 3)),
    )
    appearance = random.normal(size=(PART_COUNT, TYPE_COUNT, HEIGHT, WIDTH)).astype(np.float32)
    cells = np.indices((HEIGHT, WIDTH), np.float32)[::-1].reshape(2, -1).T
    link_scores = compute_link_scores_at(np.tile(cells, (PART_COUNT, 1, 1)), BODY_CELLS, springs).transpose(
        0, 2, 1, 4, 3
    )
    state_count = appearance[0].size
    states = np.indices((state_count,) * PART_COUNT, sparse=True)
    pose_scores = sum(appearance[part].ravel()[states[part]] for part in range(PART_COUNT))
    for part, parent in enumerate(springs.skeleton.parents[1:], 1):
        pose_scores = (
            pose_scores + link_scores[part].reshape(state_count, state_count)[states[part], states[parent]]
        )
    return (
        PartMixture(np.zeros((PART_COUNT, TYPE_COUNT, 1)), np.zeros((PART_COUNT, TYPE_COUNT)), springs),
        appearance,
        pose_scores,
    )


@pytest.mark.parametrize("seed", range(15))
def test_dense_max_marginals_equal_brute_force(seed):
    mixture, appearance, pose_scores = build_random_mixture(seed)
    for part, actual in enumerate(mixture.compute_marginals(appearance)):
        expected = pose_scores.max(axis=tuple(other for other in range(PART_COUNT) if other != part))
        assert actual.ravel() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(15))
def test_best_pose_equals_brute_force(seed):
    mixture, appearance, pose_scores = build_random_mixture(seed)
    (pose,) = mixture.find_best_poses(appearance)
    states = np.ravel_multi_index((pose.types, *pose.cells.T[::-1]), appearance.shape[1:])
    assert tuple(states) == np.unravel_index(pose_scores.argmax(), pose_scores.shape)
    assert pose.score == pytest.approx(pose_scores.max(), abs=1e-4)
    terms = pose.get_part_scores(appearance) + mixture.compute_link_scores(pose)
    assert pose.score == pytest.approx(terms.sum(), abs=1e-4)
