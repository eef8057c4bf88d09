"""An empty list without BLIND needs fresh proposals, and a repeated image is no fresh evidence."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_scene import build_candidates, build_proposals, compute_waving_pose, render_frame, run_stage

from symtrack_ros.io.records import format_record, parse_record
from symtrack_ros.results import DepthSource, Record, Skeletons, Status
from symtrack_ros.results.status import LOST_REASON


def run_empty_scene(stage, indices, delay=0, **fields):
    """Send empty proposals with `fields`, `delay` frames late."""
    results = []
    for index in indices:
        results += run_stage(stage, compute_waving_pose, [index], "depth", propose=False)
        stage.correct(replace(build_proposals(index - delay), **fields))
    return results


def test_an_empty_list_is_blind_before_and_after_the_proposals(stage):
    first, *fresh = run_empty_scene(stage, range(5))
    assert (first.status, first.reason) == (Status.BLIND, "no proposals have arrived")
    stale = run_stage(stage, compute_waving_pose, range(5, 35), "depth", propose=False)
    assert [result.status for result in fresh + stale] == [Status.OK] * 19 + [Status.BLIND] * 15
    assert stale[-1].reason == "the last proposals are 1.0 s old"
    assert run_empty_scene(stage, range(35, 37))[-1].status == Status.OK


def test_a_person_who_expires_without_proposals_never_leaves_an_unflagged_empty_list(stage):
    run_stage(stage, compute_waving_pose, range(5))
    results = run_stage(stage, compute_waving_pose, range(5, 45), propose=False)
    assert not results[-1].people and all(Status.BLIND in result.status for result in results[15:])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"delay": 40}, "proposals arrive 1.3 s late"),
        ({"width": 640}, "proposals are for 640x240, not 320x240"),
        ({"status": Status.BLIND, "reason": "the image is dark"}, "the image is dark"),
        ({"status": Status.BLIND | Status.LOST, "reason": LOST_REASON}, LOST_REASON),
    ],
)
def test_unusable_proposals_are_blind_with_their_reason(stage, options, reason):
    results = run_empty_scene(stage, range(4), **options)
    assert all(Status.BLIND in result.status for result in results) and results[-1].reason == reason


def test_a_slow_camera_is_not_blind_but_a_gap_in_the_stamps_is(stage):
    results = run_empty_scene(stage, [0, 30, 60, 90, 390, 420])
    assert [Status.BLIND in result.status for result in results] == [True, False, False, False, True, False]


def test_lost_is_not_blind_while_somebody_else_is_listed(stage):
    run_stage(stage, compute_waving_pose, range(3), "depth")
    proposals = build_proposals(2, build_candidates(2, compute_waving_pose(2 / 30)))
    stage.correct(replace(proposals, status=Status.LOST, reason=LOST_REASON))
    (result,) = run_stage(stage, compute_waving_pose, [3], "depth")
    assert (len(result.people), result.status, result.reason) == (1, Status.LOST, LOST_REASON)


def test_a_record_separates_the_reasons_of_blind_and_no_3d(stage):
    result = stage.update(replace(render_frame(0, compute_waving_pose(0), "depth"), depth=None))
    bodies = parse_record(format_record(Record(0, Skeletons(result.stamp), result))).upper_bodies
    assert bodies.reason == "no proposals have arrived; the depth image is missing"
    assert bodies.no_3d_reason == "the depth image is missing"


@pytest.mark.parametrize("mode", ["stereo", "depth"])
def test_a_frozen_image_is_not_measured_from_its_second_repeat(stage, mode):
    (original,) = run_stage(stage, compute_waving_pose, range(8), mode)[-1].people
    frozen = render_frame(7, compute_waving_pose(7 / 30), mode)
    results = run_stage(
        stage,
        lambda _: compute_waving_pose(7 / 30),
        range(8, 25),
        mode,
        lambda f: replace(frozen, stamp=f.stamp),
    )
    held = [result.people[0] for result in results[:15]]
    assert [DepthSource.MEASURED in body.depth_source for body in held] == [True] + [False] * 14
    assert np.abs(held[-1].xyz - original.xyz).max() < 0.02
    assert (np.diff([np.trace(body.covariance[0]) for body in held]) > 0).all()
    assert held[-1].unseen.min() == pytest.approx(0.5)
    assert all(Status.BLIND in result.status and not result.people for result in results[15:])


def test_duplicated_frames_do_not_change_the_estimates_of_the_others(stage):
    expected = run_stage(stage, compute_waving_pose, range(0, 20, 2), "depth", noise=0)[-1].people[0]
    stage.reset()
    for index in range(19):
        xyz = compute_waving_pose(index // 2 * 2 / 30)
        proposals = build_proposals(index, build_candidates(index, xyz, noise=0))
        result = stage.update(replace(render_frame(index // 2 * 2, xyz, "depth"), stamp=proposals.stamp))
        stage.correct(proposals)
    np.testing.assert_allclose(result.people[0].xyz, expected.xyz, atol=1e-6)
    np.testing.assert_allclose(result.people[0].covariance, expected.covariance, atol=1e-9)


def test_a_covered_right_camera_is_named_at_once(stage):
    run_stage(stage, compute_waving_pose, range(5), "stereo")
    cloth = np.random.default_rng(0).normal(110, 2, (240, 320, 3)).astype(np.uint8)
    (result,) = run_stage(stage, compute_waving_pose, [5], "stereo", lambda f: replace(f, right=cloth))
    assert (result.status, result.reason) == (Status.NO_3D, "the right image is covered")
