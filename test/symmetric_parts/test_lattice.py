"""The dynamic program, the bounds and the LP against exhaustive enumeration of paths."""

import itertools

import numpy as np
import pytest

from symtrack_ros.symmetric_parts.lattice import (
    FORBIDDEN,
    PINNED_FRAMES,
    Lattice,
    build_exclusions,
    compute_tracklet_bounds,
    track_singleton,
)
from symtrack_ros.symmetric_parts.pair_lp import solve_pair_lp, track_pair

FRAME_COUNT, NODE_COUNT, RADIUS = 5, 4, 0.45
ALL_PATHS = np.array(list(itertools.product(range(NODE_COUNT), repeat=FRAME_COUNT)))


def build_random_pair(seed, frame_count=FRAME_COUNT):
    """A lattice whose parts have correlated scores, as twins do, and its node locations."""
    rng = np.random.default_rng(seed)
    common_scores = 2 * rng.normal(size=(frame_count, NODE_COUNT))
    node_scores = common_scores + 0.3 * rng.normal(size=(2, frame_count, NODE_COUNT))
    node_scores[:, :, :-1][rng.random((2, frame_count, NODE_COUNT - 1)) < 0.15] = FORBIDDEN
    motion_scores = -2 * rng.random((frame_count - 2, NODE_COUNT, NODE_COUNT, NODE_COUNT), np.float32)
    xy = rng.random((frame_count, NODE_COUNT, 2))
    exclusions = build_exclusions(xy, np.ones((frame_count, NODE_COUNT), bool), RADIUS)
    return Lattice(node_scores, motion_scores, exclusions), xy


def score_paths(node_scores, motion_scores, paths=ALL_PATHS):
    f = np.arange(FRAME_COUNT)
    tracklet_scores = motion_scores[f[:-2], paths[:, :-2], paths[:, 1:-1], paths[:, 2:]]
    return node_scores[f, paths].sum(axis=1) + tracklet_scores.sum(axis=1, dtype=float)


def compute_feasibility(xy, left, right):
    """(left paths, right paths) whether no unpublished frame has both on candidates within RADIUS."""
    allowed = np.ones((len(left), len(right)), bool)
    for f in range(PINNED_FRAMES, FRAME_COUNT):
        apart = np.linalg.norm(xy[f, :, None] - xy[f], axis=-1) >= RADIUS
        apart[-1] = apart[:, -1] = True
        allowed &= apart[left[:, f, None], right[:, f]]
    return allowed


def compute_brute_force_optimum(lattice, xy):
    left, right = (score_paths(node_scores, lattice.motion_scores) for node_scores in lattice.node_scores)
    return (left[:, None] + right)[compute_feasibility(xy, ALL_PATHS, ALL_PATHS)].max()


def score_feasible_pair(lattice, xy, paths):
    assert compute_feasibility(xy, paths[:1], paths[1:]).all()
    return sum(
        score_paths(lattice.node_scores[side], lattice.motion_scores, paths[side, None])[0]
        for side in range(2)
    )


def list_allowed_tracklets(lattice):
    bounds = np.array(
        [compute_tracklet_bounds(node_scores, lattice.motion_scores) for node_scores in lattice.node_scores]
    )
    return np.argwhere(bounds > FORBIDDEN / 2)


@pytest.mark.parametrize("seed", range(10))
def test_a_singleton_takes_the_best_path(seed):
    lattice, _ = build_random_pair(seed)
    path_scores = score_paths(lattice.node_scores[0], lattice.motion_scores)
    assert track_singleton(lattice)[0].tolist() == ALL_PATHS[path_scores.argmax()].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_of_a_tracklet_is_the_score_of_its_best_path(seed):
    lattice, _ = build_random_pair(seed)
    path_scores = score_paths(lattice.node_scores[0], lattice.motion_scores)
    expected = np.full(lattice.motion_scores.shape, -np.inf)
    for f in range(FRAME_COUNT - 2):
        np.maximum.at(expected[f], tuple(ALL_PATHS[:, f : f + 3].T), path_scores)
    actual = compute_tracklet_bounds(lattice.node_scores[0], lattice.motion_scores)
    allowed = expected > FORBIDDEN / 2
    assert actual[allowed] == pytest.approx(expected[allowed], abs=1e-5)
    assert (actual[~allowed] < FORBIDDEN / 2).all()


@pytest.mark.parametrize("seed", range(40))
def test_a_pair_takes_the_best_feasible_paths_for_any_subproblem_limit(seed):
    lattice, xy = build_random_pair(seed)
    optimum = pytest.approx(compute_brute_force_optimum(lattice, xy), abs=1e-4)
    lp_paths = solve_pair_lp(lattice, list_allowed_tracklets(lattice), 10**6)
    assert score_feasible_pair(lattice, xy, lp_paths) == optimum
    for max_subproblems in (1, 3, 50):
        paths, exact = track_pair(lattice, max_subproblems, 10**6)
        assert exact
        assert score_feasible_pair(lattice, xy, paths) == optimum


def test_the_iteration_limit_gives_a_feasible_solution_marked_inexact():
    inexact_count = 0
    for seed in range(40):
        lattice, xy = build_random_pair(seed)
        paths, exact = track_pair(lattice, 1, 0)
        score, optimum = score_feasible_pair(lattice, xy, paths), compute_brute_force_optimum(lattice, xy)
        assert score == pytest.approx(optimum, abs=1e-4) if exact else FORBIDDEN / 2 < score <= optimum + 1e-4
        inexact_count += not exact
    assert inexact_count >= 3


@pytest.mark.parametrize("frame_count", [20, 60, 150])
def test_bounds_on_a_long_window_preserve_the_optimum_of_the_full_lp(frame_count):
    lattice, _ = build_random_pair(frame_count, frame_count)
    paths, exact = track_pair(lattice, 15, 10**6)
    assert exact
    assert paths.tolist() == solve_pair_lp(lattice, list_allowed_tracklets(lattice), 10**6).tolist()
