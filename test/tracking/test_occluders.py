from dataclasses import replace

import numpy as np
from synthetic_walk import BODY_SIZE, JOINT_INDEX, compute_pose

from symtrack_ros.skeleton import BODY14, Occluder
from symtrack_ros.tracking.occluders import build_people
from symtrack_ros.tracking.publishing import SkeletonEstimate

WRIST, NECK = JOINT_INDEX["left_wrist"], JOINT_INDEX["neck"]
POSE = compute_pose(0)
DEPTH = np.linspace(0.1, 0.2, 14)


def build_estimate(wrist_xy):
    """A person whose only occluded joint is the left wrist, at `wrist_xy` px."""
    xy = POSE.copy()
    xy[WRIST] = wrist_xy
    return SkeletonEstimate(1, BODY_SIZE, xy, np.arange(14) != WRIST, np.ones(14), DEPTH, np.empty(0))


def build_first_person(*estimates):
    return build_people(estimates, 2000, 2000)[0]


def test_the_occluder_is_the_twin_or_else_the_owner_of_the_nearest_capsule():
    assert build_first_person(build_estimate(POSE[BODY14.twins[WRIST]])).occluder[WRIST] == Occluder.TWIN
    assert build_first_person(build_estimate(POSE[NECK])).occluder[WRIST] == Occluder.BODY
    person = build_estimate(POSE[NECK] + BODY_SIZE)
    assert build_first_person(person).occluder[WRIST] == Occluder.SCENE
    other = replace(person, id=2, xy=POSE + BODY_SIZE)
    assert build_first_person(person, other).occluder[WRIST] == Occluder.PERSON
    occluded_other = replace(other, visible=np.zeros(14, bool))
    assert build_first_person(person, occluded_other).occluder[WRIST] == Occluder.SCENE


def test_depth_order_is_a_stable_ranking():
    depth = np.random.default_rng(0).integers(1, 4, 14) / 10
    person = build_first_person(replace(build_estimate(POSE[NECK]), depth=depth))
    assert person.depth_order.tolist() == (1 + depth.argsort(kind="stable").argsort()).tolist()


def test_a_joint_occluded_by_its_twin_ranks_behind_it():
    twin = BODY14.twins[WRIST]
    assert DEPTH[WRIST] < DEPTH[twin]
    depth_order = build_first_person(build_estimate(POSE[twin])).depth_order
    assert depth_order[WRIST] == depth_order[twin] + 1


def test_depth_order_is_zero_without_depth_or_without_a_visible_joint():
    estimate = build_estimate(POSE[NECK])
    assert not build_first_person(replace(estimate, depth=np.zeros(14))).depth_order.any()
    assert not build_first_person(replace(estimate, visible=np.zeros(14, bool))).depth_order.any()
