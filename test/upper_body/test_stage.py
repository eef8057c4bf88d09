"""The stage in 2D: tracking, late proposals, sides, expiry and bad input."""

import gc
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import synthetic_scene as scene
from synthetic_scene import (
    HEAD,
    LEFT_WRIST,
    RIGHT_WRIST,
    build_candidates,
    build_proposals,
    compute_pixel_errors,
    compute_waving_pose,
    compute_wiping_pose,
    render_frame,
    run_stage,
)

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.results import DepthSource, Person, Skeletons, Status
from symtrack_ros.skeleton import BODY14, JointState
from symtrack_ros.upper_body.stage import UpperBodyStage


def compute_mirrored_pose(seconds):
    return compute_waving_pose(seconds)[BODY14.twins]


def build_skeletons(index, xyz):
    unused = np.zeros(14)
    return Skeletons(
        scene.to_stamp(index), (Person(1, scene.project_points(xyz), unused, unused, unused, unused),)
    )


def test_proposals_start_a_person_who_is_then_tracked(stage):
    results = run_stage(stage, compute_waving_pose, range(30), person=7)
    assert results[0].people == ()
    assert max(compute_pixel_errors(results[i], compute_waving_pose, i).max() for i in range(3, 30)) < 4
    (person,), last = results[-1].people, results[-1]
    assert (person.id, last.stamp, last.frame_id, last.status, last.reason) == (
        7,
        scene.to_stamp(29),
        "camera",
        Status.NO_3D,
        "",
    )
    assert (person.state == JointState.VISIBLE).all() and not person.unseen.any()
    assert (person.depth_source == DepthSource.ABSENT).all() and np.isnan(person.xyz).all()
    speed = (
        scene.project_points(compute_waving_pose(29 / 30))
        - scene.project_points(compute_waving_pose(28 / 30))
    )[:8] * 30
    np.testing.assert_allclose(person.xy_velocity, speed, atol=20)


def test_without_proposals_templates_track_with_growing_uncertainty_until_the_person_expires(stage):
    run_stage(stage, compute_waving_pose, range(10))
    results = run_stage(stage, compute_waving_pose, range(10, 45), propose=False)
    assert compute_pixel_errors(results[25], compute_waving_pose, 35).max() < 8
    variances = [np.trace(result.people[0].xy_covariance[RIGHT_WRIST]) for result in results[:30:9]]
    assert (np.diff(variances) > 0).all()
    assert [bool(result.people) for result in results] == [True] * 30 + [False] * 5


@pytest.mark.parametrize("mode", ["mono", "stereo"])
@pytest.mark.parametrize("delay", [-1, 4])
def test_late_and_early_proposals_give_the_same_result(mode, delay):
    settings = override_settings(Settings(), {"upper_body.rematch": 0})
    prompt, other = UpperBodyStage(settings), UpperBodyStage(settings)
    run_stage(prompt, compute_waving_pose, range(12), mode)
    for tick in range(-1, 16):
        if 0 <= tick < 12:
            other.update(render_frame(tick, compute_waving_pose(tick / 30), mode))
        if 0 <= (index := tick - delay) < 12:
            other.correct(build_proposals(index, build_candidates(index, compute_waving_pose(index / 30))))
    a, b = (run_stage(stage, compute_waving_pose, [12], mode)[0].people[0] for stage in (prompt, other))
    np.testing.assert_allclose(b.xy, a.xy, atol=1e-6)
    np.testing.assert_allclose(b.covariance, a.covariance, atol=1e-9)


def test_proposals_of_a_skipped_frame_apply_and_those_of_a_discarded_one_do_not(stage):
    run_stage(stage, compute_waving_pose, range(0, 80, 2), propose=False)
    stage.correct(build_proposals(3, build_candidates(3, compute_waving_pose(0.1))))
    assert not run_stage(stage, compute_waving_pose, [80], propose=False)[0].people
    for index in range(81, 100, 2):
        (result,) = run_stage(stage, compute_waving_pose, [index + 1], propose=False)
        stage.correct(build_proposals(index, build_candidates(index, compute_waving_pose(index / 30))))
    assert compute_pixel_errors(result, compute_waving_pose, 100).max() < 5


def test_both_arms_never_take_one_candidate(stage):
    run_stage(stage, compute_waving_pose, range(5))
    for index in range(5, 25):
        stage.update(render_frame(index, compute_waving_pose(index / 30)))
        person = build_candidates(index, compute_waving_pose(index / 30), missing=[RIGHT_WRIST])
        person.marginal[RIGHT_WRIST] = person.marginal[LEFT_WRIST]
        stage.correct(build_proposals(index, person))
    (result,) = run_stage(stage, compute_waving_pose, [25])
    assert compute_pixel_errors(result, compute_waving_pose, 25)[LEFT_WRIST] < 3
    assert np.linalg.norm(np.diff(result.people[0].xy[LEFT_WRIST:], axis=0)) > 60


def test_a_brief_flip_of_the_proposals_is_ignored_and_a_persistent_one_applied(stage):
    run_stage(stage, compute_waving_pose, range(10))
    for index in range(10, 30):
        result = stage.update(render_frame(index, compute_waving_pose(index / 30)))
        stage.correct(build_proposals(index, build_candidates(index, compute_mirrored_pose(index / 30))))
        if index <= 14:
            assert compute_pixel_errors(result, compute_waving_pose, index).max() < 5
    assert compute_pixel_errors(result, compute_mirrored_pose, 29).max() < 5


def test_the_sides_follow_the_tracker_against_the_proposals(stage):
    for index in range(30):
        (result,) = run_stage(stage, compute_waving_pose, [index])
        if index >= 5:
            stage.follow(build_skeletons(index - 5, compute_mirrored_pose((index - 5) / 30)))
        if index >= 6:
            assert compute_pixel_errors(result, compute_mirrored_pose, index).max() < 5


def test_the_occlusion_nodes_name_the_forearm_and_limit_the_heads_drift(stage):
    def run_with_nodes(nodes):
        stage.settings = override_settings(
            Settings(), {"upper_body.occlusion_nodes": nodes, "upper_body.expiry": 9}
        )
        stage.reset()
        return run_stage(stage, compute_wiping_pose, range(2), "depth") + run_stage(
            stage, compute_wiping_pose, range(2, 66), "depth", propose=False
        )

    full, plain = run_with_nodes(True), run_with_nodes(False)
    assert [full[i].people[0].head_occluded_by for i in (3, 36)] == [(), ("right_forearm",)]
    assert (
        compute_pixel_errors(full[65], compute_wiping_pose, 65)[HEAD]
        < 0.6 * compute_pixel_errors(plain[65], compute_wiping_pose, 65)[HEAD]
    )


def test_states_and_time_since_last_visible(stage):
    def compute_border_pose(seconds):
        return scene.build_pose(position=(0.72, -0.1, 1.8))

    run_stage(stage, compute_border_pose, range(6))
    person = run_stage(stage, compute_border_pose, range(6, 16), occluded=[RIGHT_WRIST])[-1].people[0]
    assert person.state[[HEAD, LEFT_WRIST, RIGHT_WRIST]].tolist() == [
        JointState.VISIBLE,
        JointState.OUTSIDE,
        JointState.OCCLUDED,
    ]
    assert person.unseen[[HEAD, RIGHT_WRIST]] == pytest.approx([0, 9 / 30], abs=1e-6)


def test_a_fully_occluded_person_is_never_visible(stage):
    run_stage(stage, compute_waving_pose, range(6))
    results = run_stage(stage, compute_waving_pose, range(6, 45), missing=range(14))
    assert not any((person.state == JointState.VISIBLE).any() for r in results[1:] for person in r.people)
    assert results[10].people and not results[-1].people


def test_a_person_absent_from_the_proposals_is_removed_at_once(stage):
    run_stage(stage, compute_waving_pose, range(4))
    assert [[p.id for p in r.people] for r in run_stage(stage, compute_waving_pose, [4, 5], person=2)] == [
        [1],
        [2],
    ]


def test_beyond_max_people_existing_tracks_are_kept(stage):
    stage.settings = override_settings(Settings(), {"max_people": 2})
    run_stage(stage, compute_waving_pose, [0, 1], person=9)
    stage.correct(
        build_proposals(
            1, *(build_candidates(1, compute_waving_pose(1 / 30), person) for person in (1, 2, 9))
        )
    )
    (result,) = run_stage(stage, compute_waving_pose, [2])
    assert [person.id for person in result.people] == [1, 9] and Status.CROWDED in result.status


@pytest.mark.parametrize("mode", ["mono", "stereo"])
@pytest.mark.parametrize("fault", ["dark", "frozen"])
def test_nobody_is_published_while_blind(stage, mode, fault):
    run_stage(stage, compute_waving_pose, range(5), mode)
    image = render_frame(4, compute_waving_pose(4 / 30)).image * (fault == "frozen")
    results = run_stage(stage, compute_waving_pose, range(5, 25), mode, lambda f: replace(f, image=image))
    assert all(Status.BLIND in r.status and not r.people for r in results[0 if fault == "dark" else 16 :])
    assert not any(DepthSource.MEASURED in p.depth_source for r in results for p in r.people)
    assert (
        compute_pixel_errors(
            run_stage(stage, compute_waving_pose, range(25, 28), mode)[-1], compute_waving_pose, 27
        ).max()
        < 5
    )


def test_a_change_of_resolution_clears_the_history(stage):
    run_stage(stage, compute_waving_pose, range(5))
    assert not any(
        r.people
        for r in run_stage(
            stage, compute_waving_pose, range(5, 9), alter=lambda f: replace(f, image=f.image[::2, ::2])
        )
    )
    assert run_stage(stage, compute_waving_pose, range(9, 11))[-1].people


def test_bad_input_is_rejected_and_changes_nothing(stage):
    run_stage(stage, compute_waving_pose, range(5))
    bad = build_candidates(4, compute_waving_pose(0))
    bad.xy[3, 0, 0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        stage.correct(build_proposals(4, bad))
    with pytest.raises(InputError, match="stamp"):
        stage.update(render_frame(4, compute_waving_pose(0)))
    with pytest.raises(InputError, match="1x1"):
        stage.update(replace(render_frame(5, compute_waving_pose(0)), image=np.ones((1, 1, 3), np.uint8)))
    stage.follow(build_skeletons(4, compute_waving_pose(0) * np.nan))
    assert (
        compute_pixel_errors(run_stage(stage, compute_waving_pose, [5])[0], compute_waving_pose, 5).max() < 4
    )


@pytest.mark.parametrize("mode", ["mono", "stereo", "depth"])
def test_extreme_proposals_and_stamps_keep_the_covariances_positive_definite(stage, mode):
    rng, index = np.random.default_rng(0), 0
    for _ in range(80):
        index += rng.choice([1, 1, 1, 10])
        for person in stage.update(render_frame(index, compute_waving_pose(index / 30), mode)).people:
            known, has_depth = person.state != JointState.UNKNOWN, person.depth_source != DepthSource.ABSENT
            assert np.isfinite(person.xy[known]).all() and np.isnan(person.xy[~known]).all()
            assert np.isfinite(person.xyz[has_depth]).all() and np.isnan(person.xyz[~has_depth]).all()
            assert (np.linalg.eigvalsh(person.xy_covariance[known]) > 0).all()
            assert (np.linalg.eigvalsh(person.covariance[has_depth]) > 0).all()
        extreme = build_candidates(
            index, compute_waving_pose(index / 30), noise=rng.choice([0, 1, 1, 50, 1e6, 1e30])
        )
        stage.correct(
            build_proposals(
                index, replace(extreme, size=extreme.size * rng.choice([1e-30, 0.1, 1, 1, 1, 1e30]))
            )
        )
    assert (
        compute_pixel_errors(
            run_stage(stage, compute_waving_pose, range(index + 1, index + 31), mode)[-1],
            compute_waving_pose,
            index + 30,
        ).max()
        < 5
    )


def test_memory_is_bounded_over_many_ids(stage):
    frames = [render_frame(index, compute_waving_pose(index / 30), "depth") for index in range(2)]

    def measure_memory(indices):
        for index in indices:
            stage.update(replace(frames[index % 2], stamp=scene.to_stamp(index)))
            stage.correct(
                build_proposals(index, build_candidates(index, compute_waving_pose(0), person=index // 3))
            )
            stage.follow(
                Skeletons(
                    scene.to_stamp(index),
                    (replace(build_skeletons(0, compute_waving_pose(0)).people[0], id=index // 3),),
                )
            )
        gc.collect()
        # numba's dispatch on NamedTuples fills the interpreter's attribute cache, which has a fixed size.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = measure_memory(range(120)), measure_memory(range(120, 420))
    tracemalloc.stop()
    assert after - before < 30_000  # a leaked frame would add 20 kB
