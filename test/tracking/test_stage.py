from dataclasses import replace

import numpy as np
import pytest
from synthetic_walk import (
    BODY_SIZE,
    JOINT_INDEX,
    build_candidates,
    build_proposals,
    compute_pose,
    run_tracker,
    to_stamp,
)

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.results import EMPTY_SCORE, Status
from symtrack_ros.skeleton import BODY14, JointState, Occluder
from symtrack_ros.tracking.stage import TrackerStage

TIMES = np.arange(60) / 30
RIGHT_LEG = [JOINT_INDEX["right_knee"], JOINT_INDEX["right_ankle"]]


def build_settings(**values):
    return override_settings(Settings(), {name.replace("__", "."): value for name, value in values.items()})


def build_walk(times=TIMES, size=BODY_SIZE):
    return [
        build_proposals(build_candidates(compute_pose(time, size), to_stamp(time), size=size))
        for time in times
    ]


def stack_field(results, name):
    return np.array([getattr(skeletons.people[0], name) for skeletons in results])


def compute_errors(results, times=TIMES, size=BODY_SIZE):
    """(frames, 14) in body lengths."""
    expected = [compute_pose(time, size) for time in times]
    return np.linalg.norm(stack_field(results, "xy") - expected, axis=2) / size


def build_occluded_candidates(xy, time, *joints):
    """Candidates in which the maps of `joints` have only a weak, displaced peak."""
    xy, own_score, twin_score = xy.copy(), np.full(14, -0.1), np.full(14, -6.0)
    xy[list(joints)] += 0.05 * BODY_SIZE
    own_score[list(joints)], twin_score[list(joints)] = -8, -20
    return build_candidates(xy, to_stamp(time), own_score, twin_score)


def test_mutual_exclusion_prevents_double_counting_of_crossing_legs():
    own_score, twin_score = np.full(14, -0.1), np.full(14, -6.0)
    own_score[RIGHT_LEG], twin_score[RIGHT_LEG] = -1.5, -0.1  # the right leg's maps peak on the left leg
    frames = build_walk(TIMES[TIMES <= 0.2]) + [
        build_proposals(build_candidates(compute_pose(time), to_stamp(time), own_score, twin_score))
        for time in TIMES[TIMES > 0.2]
    ]
    apart = np.array([np.ptp(compute_pose(time)[12:, 0]) > 0.15 * BODY_SIZE for time in TIMES])

    def count_double_counts(results):
        ankles = stack_field(results, "xy")[:, 12:]
        return (np.linalg.norm(ankles[:, 0] - ankles[:, 1], axis=1) < 0.05 * BODY_SIZE)[apart].sum()

    assert count_double_counts(run_tracker(frames, build_settings(tracker__exclusion=False))) > 20
    results = run_tracker(frames)
    assert count_double_counts(results) == 0
    assert compute_errors(results)[apart].max() < 0.04


def test_one_of_two_coincident_ankles_is_occluded_by_its_twin():
    times = TIMES + 1 / 60  # so that a frame falls on the crossing
    person = run_tracker(build_walk(times))[7].people[0]
    assert sorted(person.state[12:]) == [JointState.VISIBLE, JointState.OCCLUDED]
    assert sorted(person.occluder[12:]) == [Occluder.NONE, Occluder.TWIN]


def test_an_occlusion_gap_is_flagged_and_interpolated():
    wrist, gap = JOINT_INDEX["left_wrist"], range(20, 25)
    frames = [
        build_proposals(build_occluded_candidates(compute_pose(time), time, wrist))
        if i in gap
        else build_walk([time])[0]
        for i, time in enumerate(TIMES)
    ]
    results = run_tracker(frames)
    occluded = stack_field(results, "state")[:, wrist] == JointState.OCCLUDED
    assert np.flatnonzero(occluded).tolist() == list(gap)
    assert set(stack_field(results, "occluder")[gap, wrist]) <= {Occluder.SCENE, Occluder.BODY}
    assert compute_errors(results)[gap, wrist].max() < 0.025


def test_a_part_in_an_open_gap_follows_its_parent_with_decreasing_confidence():
    wrist = JOINT_INDEX["left_wrist"]
    results = run_tracker(
        build_walk(TIMES[:15])
        + [build_proposals(build_occluded_candidates(compute_pose(time), time, wrist)) for time in TIMES[15:]]
    )
    xy, confidence = stack_field(results, "xy"), stack_field(results, "confidence")[14:, wrist]
    assert xy[-1, wrist, 0] - xy[14, wrist, 0] > 0.2 * BODY_SIZE
    assert (np.linalg.norm(xy[:, wrist] - xy[:, JOINT_INDEX["left_elbow"]], axis=1) < 0.22 * BODY_SIZE).all()
    assert (np.diff(confidence) < 0).all()


def test_a_person_without_candidates_has_all_joints_occluded():
    frames = build_walk(TIMES[:20])
    for i in range(10, 20):
        person = frames[i].people[0]
        expected = np.broadcast_to(np.float32(compute_pose(TIMES[i]))[:, None], person.xy.shape).copy()
        frames[i] = build_proposals(
            replace(person, xy=expected, appearance=np.full_like(person.appearance, EMPTY_SCORE))
        )
    results = run_tracker(frames)
    assert (stack_field(results, "state")[10:] == JointState.OCCLUDED).all()
    assert compute_errors(results, TIMES[:20])[:, :4].max() < 0.05


def test_a_joint_beyond_the_image_has_the_state_outside():
    frames = [replace(proposals, height=round(1.0 * BODY_SIZE)) for proposals in build_walk(TIMES[:3])]
    outside = stack_field(run_tracker(frames), "state") == JointState.OUTSIDE
    assert outside.sum(axis=0).tolist() == [0] * 12 + [3, 3]


def test_a_brief_left_right_swap_is_ignored():
    frames = build_walk()
    for i in (14, 15, 16):
        frames[i] = build_proposals(
            build_candidates(compute_pose(TIMES[i])[BODY14.twins], to_stamp(TIMES[i]))
        )
    assert compute_errors(run_tracker(frames)).max() < 0.04


def test_a_wrong_initial_left_right_assignment_is_corrected():
    times = np.arange(150) / 30
    static_pose = compute_pose(0)
    frames = [
        build_proposals(
            build_candidates(static_pose[BODY14.twins] if time < 0.4 else static_pose, to_stamp(time))
        )
        for time in times
    ]
    error = np.linalg.norm(stack_field(run_tracker(frames), "xy") - static_pose, axis=2).max(axis=1)
    assert error[0] > 0.1 * BODY_SIZE
    assert error[-30:].max() < 0.01 * BODY_SIZE


@pytest.mark.parametrize(("rate", "size"), [(10, BODY_SIZE), (60, BODY_SIZE), (30, 40.0), (30, 1200.0)])
def test_default_settings_handle_any_rate_and_size_with_dropped_frames(rate, size):
    times = np.arange(2 * rate) / rate
    times = times[np.random.default_rng(0).random(len(times)) > 0.15]
    assert compute_errors(run_tracker(build_walk(times, size)), times, size).max() < 0.07


@pytest.mark.parametrize("lag", [0, 1, 5, 100])
def test_each_frame_is_published_once_and_lag_frames_late(lag):
    stage, frames = TrackerStage(build_settings(lag=lag)), build_walk(TIMES[:12])
    published = [[skeletons.stamp for skeletons in stage.update(proposals)] for proposals in frames]
    stamps = [proposals.stamp for proposals in frames]
    assert published == ([[]] * lag + [[stamp] for stamp in stamps])[:12]
    assert [skeletons.stamp for skeletons in stage.flush()] == stamps[max(0, 12 - lag) :]
    assert stage.flush() == []


def test_an_amendment_adds_a_person_to_unpublished_frames():
    people = [proposals.people[0] for proposals in build_walk(TIMES[:10])]
    frames = [build_proposals(stamp=person.stamp) for person in people[:9]] + [
        build_proposals(people[9], amendments=tuple(people[:9]))
    ]
    assert [len(skeletons.people) for skeletons in run_tracker(frames)] == [0] * 4 + [1] * 6


@pytest.mark.parametrize("lag", [0, 2, 100])
def test_probability_is_that_of_the_latest_candidates_within_the_lag(lag):
    frames_by_id = {1: range(8), 2: [0, 1, 3, 4]}
    frames = [
        build_proposals(
            *(
                replace(proposals.people[0], id=person_id, probability=index / 10 / person_id)
                for person_id, indices in frames_by_id.items()
                if index in indices
            )
        )
        for index, proposals in enumerate(build_walk(TIMES[:8]))
    ]
    for index, skeletons in enumerate(run_tracker(frames, build_settings(lag=lag))):
        assert {person.id: person.probability for person in skeletons.people} == {
            person_id: max(i for i in indices if i <= index + lag) / 10 / person_id
            for person_id, indices in frames_by_id.items()
            if index in indices
        }


def test_an_unknown_probability_stays_unknown():
    assert np.isnan(stack_field(run_tracker(build_walk(TIMES[:2])), "probability")).all()


def test_the_status_of_the_proposals_is_propagated():
    assert run_tracker([replace(build_proposals(stamp=1), status=Status.BLIND)])[0].status == Status.BLIND


@pytest.mark.parametrize(
    ("corrupt_candidates", "message"),
    [
        (lambda person: replace(person, xy=person.xy * np.nan), "xy holds NaN"),
        (lambda person: replace(person, subtree=person.subtree[:, 1:]), "subtree is"),
        (lambda person: replace(person, size=0.0), "size is 0"),
        (lambda person: replace(person, stamp=0), "must increase"),
    ],
)
def test_invalid_proposals_raise_a_specific_error_and_leave_the_state_unchanged(corrupt_candidates, message):
    stage, frames = TrackerStage(Settings()), build_walk(TIMES[:4])
    stage.update(frames[0])
    with pytest.raises(InputError, match=message):
        stage.update(build_proposals(corrupt_candidates(frames[1].people[0])))
    for proposals in frames[1:]:
        stage.update(proposals)
    assert np.array_equal(stack_field(stage.flush(), "xy"), stack_field(run_tracker(frames), "xy"))


def test_errors_for_mismatched_proposals_state_both_values():
    person = build_candidates(compute_pose(0), 7)
    with pytest.raises(InputError, match="stamp is 7 ns, not the frame's 8 ns"):
        TrackerStage(Settings()).update(build_proposals(person, stamp=8))
    with pytest.raises(InputError, match=r"have \(5, 2\) candidates and types, .* require \(4, 2\)"):
        TrackerStage(build_settings(proposals__candidates=4)).update(build_proposals(person))
    with pytest.raises(InputError, match="skeleton body26, but appearance=blazepose requires body14"):
        TrackerStage(Settings()).update(replace(build_proposals(stamp=7), skeleton="body26"))
