"""Expected values are derived analytically. The label is 100 px tall."""

import numpy as np
import pytest
from builders import (
    JOINT_INDEX,
    POSE,
    build_annotation,
    build_coco,
    build_person,
    build_skeletons,
    move_joints,
    save_labels,
)

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import ARMS, LIMBS, match_people, select_shared_frames
from symtrack_ros.evaluation.metrics import compute_metrics, score_skeletons
from symtrack_ros.evaluation.pose_metrics import count_pose_metrics
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.skeleton import BODY14

MIRRORED = POSE[BODY14.twins]


@pytest.fixture
def scorer(tmp_path):
    def score_frames(*frames, labels=None, joints=LIMBS):
        saved_labels = save_labels(tmp_path, labels or build_coco(len(frames)))
        return compute_metrics(score_skeletons(saved_labels, build_skeletons(*frames), joints))

    return score_frames


def test_pck_counts_joints_within_each_threshold(scorer):
    metrics = scorer(
        build_person(move_joints(left_wrist=(7, 0), left_knee=(9, 12), right_ankle=(0, 30), head=(50, 0)))
    )
    pck = [metrics[f"pck@{threshold}"] for threshold in (0.05, 0.1, 0.2)]
    assert pck == pytest.approx([75, 1000 / 12, 1100 / 12], abs=1e-3)
    assert metrics["per_joint"]["pck@0.1"]["left_knee"] == 0


def test_arm_joint_set_ignores_the_legs(scorer):
    metrics = scorer(build_person(move_joints(left_wrist=(30, 0), left_knee=(30, 0))), joints=ARMS)
    assert metrics["pck@0.1"] == 83.3333


def test_frame_without_reported_people_misses_every_joint(scorer):
    metrics = scorer(build_person(), ())
    assert (metrics["found"], metrics["pck@0.2"], metrics["found_pck@0.2"]) == (50, 50, 100)


def test_unlabeled_joints_are_skipped_and_unreported_joints_are_misses(scorer):
    labels = build_coco(1, [build_annotation(0, flags=[2] * 12 + [0, 0])])
    metrics = scorer(build_person(move_joints(left_ankle=(90, 0), left_hip=np.nan)), labels=labels)
    assert metrics["pck@0.1"] == 90


def test_matching_ignores_left_right_exchange(scorer):
    metrics = scorer((build_person(POSE + 12, id=1), build_person(MIRRORED, id=2)))
    assert (metrics["found"], metrics["pck@0.1"], metrics["pck@0.2"]) == (100, 0, 66.6667)


def test_found_requires_median_error_below_threshold(scorer):
    metrics = scorer(build_person(POSE + np.array([0, 14])), build_person(POSE + np.array([0, 16])))
    assert metrics["found"] == 50


def test_double_count_requires_distant_labels_and_both_joints_on_one(scorer):
    on_left = build_person(move_joints(right_knee=(20, 0)), occluded=["right_knee"])
    between_the_wrists = build_person(move_joints(left_wrist=(-38, 0), right_wrist=(38, 0)))
    assert scorer(on_left, between_the_wrists, build_person())["double_counts"] == 1
    knees_close = build_coco(1, [build_annotation(0, move_joints(right_knee=(6, 0)))])
    assert scorer(on_left, labels=knees_close)["double_counts"] == 0


def test_swaps_count_changes_between_unambiguous_frames(scorer):
    knees_crossed = build_person(move_joints(left_knee=(-20, 0), right_knee=(20, 0)))
    ambiguous = build_person(move_joints(left_knee=(-10, 0), right_knee=(10, 0)))
    assert scorer(build_person(), knees_crossed, ambiguous, (), knees_crossed, build_person())["swaps"] == 2
    assert scorer(build_person(MIRRORED), build_person(MIRRORED))["swaps"] == 0
    assert scorer(build_person(), build_person(MIRRORED))["swaps"] == 4


def test_id_switches_skip_missed_frames_and_are_counted_per_track(scorer):
    metrics = scorer(build_person(id=1), (), build_person(id=1), build_person(id=2), build_person(id=1))
    assert metrics["id_switches"] == 2
    annotations = [
        build_annotation(i, POSE + 200 * track, track_id=track) for i in (0, 1) for track in (0, 1)
    ]
    two_people = build_person(id=1), build_person(POSE + 200, id=2)
    assert scorer(two_people, two_people, labels=build_coco(2, annotations))["id_switches"] == 0


def test_least_found_is_the_minimum_over_tracks(scorer):
    annotations = [
        build_annotation(i, POSE + 200 * track, track_id=track) for i in range(3) for track in (0, 1)
    ]
    two_people = build_person(id=1), build_person(POSE + 200, id=2)
    metrics = scorer(two_people, two_people, build_person(), labels=build_coco(3, annotations))
    assert (metrics["found"], metrics["least_found"]) == (83.3333, 66)


def test_extra_person_requires_everyone_labeled(scorer):
    frames = (build_person(), build_person(POSE + 200, id=2)), build_person(), (), build_person()
    labels = build_coco(4, [build_annotation(0), build_annotation(1)], everyone_labelled=True)
    assert scorer(*frames, labels=labels)["extra_person"] == 50
    assert scorer(*frames)["extra_person"] is None


def test_jitter_is_the_second_difference_of_the_error(scorer):
    assert scorer(*(build_person(POSE + np.array([x, 0])) for x in (0, 1, 2, 3)))["jitter"] == 0
    assert scorer(*(build_person(POSE + np.array([x, 0])) for x in (0, 3, 0, 0)))["jitter"] == (6 + 3) / 2


def test_occlusion_skips_partly_visible_joints(scorer):
    visible_fraction = np.ones(14)
    joints = [JOINT_INDEX[name] for name in ("left_wrist", "left_elbow", "left_knee", "left_hip")]
    visible_fraction[joints] = 0, 0.2, 0.1, 0.4
    labels = build_coco(
        1, [build_annotation(0, visible_fraction=visible_fraction.tolist())], occlusion_labelled=True
    )
    metrics = scorer(build_person(occluded=["left_wrist", "left_hip", "right_knee"]), labels=labels)
    assert (metrics["occlusion_precision"], metrics["occlusion_recall"], metrics["occlusion_f1"]) == (
        0.5,
        0.3333,
        0.4,
    )
    assert scorer((), labels=labels)["occlusion_precision"] == round(3 / 11, 4)


def test_occlusion_is_not_scored_without_occlusion_labels(scorer):
    labels = build_coco(1, [build_annotation(0, flags=1)], occlusion_labelled=False)
    assert scorer(build_person(), labels=labels)["occlusion_f1"] is None


def test_pcp_requires_both_end_points_within_half_the_part_length(scorer):
    metrics = scorer(build_person(move_joints(left_wrist=(11, 0), right_wrist=(9, 0), left_knee=(11, 0))))
    expected = {"head": 100, "torso": 100, "upper_leg": 50, "lower_leg": 50, "upper_arm": 100, "forearm": 50}
    assert (metrics["pcp_per_part"], metrics["pcp"]) == (expected, 70)


def test_best_pcp_and_kle_use_the_better_side_assignment(scorer):
    metrics = scorer(build_person(MIRRORED))
    assert (metrics["pcp"], metrics["pcp_best"]) == (20, 100)
    assert (metrics["kle_per_part"]["lower_leg"], metrics["kle_best"]) == (2, 0)


def test_kle_is_in_head_sizes(scorer):
    metrics = scorer(build_person(move_joints(left_wrist=(6, 8))))
    assert metrics["kle_per_part"]["forearm"] == 0.25  # one of four end points is off by a head size


def test_reliability_bins_hits_by_confidence(scorer):
    metrics = scorer(
        build_person(confidence=0.95),
        build_person(move_joints(left_knee=20, right_knee=20, left_hip=20), confidence=0.5),
    )
    assert metrics["reliability"] == [
        {"joints": 12, "confidence": 0.5, "within_0.1": 0.75},
        {"joints": 12, "confidence": 0.95, "within_0.1": 1.0},
    ]
    assert metrics["calibration_error"] == 15


def test_shared_frames_are_found_by_both_systems(tmp_path):
    our_results, their_results = (
        build_skeletons(build_person(), build_person(), ()),
        build_skeletons(build_person(MIRRORED), (), build_person()),
    )
    matches = (
        match_people(save_labels(tmp_path, build_coco(3)), PoseTable.from_results(results))
        for results in (our_results, their_results)
    )
    first, second = (compute_metrics(count_pose_metrics(shared)) for shared in select_shared_frames(*matches))
    assert (first["labelled_people"], first["pck@0.1"], second["pck@0.1"]) == (1, 100, 0)


def test_clip_counts_are_weighted_by_joint_count(tmp_path):
    short_clip = score_skeletons(save_labels(tmp_path, build_coco(1)), build_skeletons(()))
    long_clip = score_skeletons(save_labels(tmp_path, build_coco(3)), build_skeletons(*[build_person()] * 3))
    assert compute_metrics(sum([short_clip, long_clip], Counts()))["pck@0.1"] == 75


def test_label_frame_beyond_the_input_is_rejected(scorer):
    with pytest.raises(InputError, match="frame 1 is labelled, but there are 1"):
        scorer(build_person(), labels=build_coco(2))
