import re

import numpy as np
import pytest
from builders import (
    FRAME_PERIOD,
    build_person,
    build_skeletons,
    build_upper_bodies,
    build_upper_body,
    move_joints,
)

from symtrack_ros.evaluation.pose_table import PoseTable, SystemOutput
from symtrack_ros.evaluation.unlabeled_metrics import compute_unlabeled_metrics, count_unlabeled_metrics
from symtrack_ros.results import Skeletons, Status
from symtrack_ros.results.status import get_lost_status
from symtrack_ros.skeleton import JOINTS


def count_clip(frames, upper_bodies=(), latencies=()):
    output = SystemOutput(
        PoseTable.from_results(build_skeletons(*frames)),
        PoseTable.from_results(build_upper_bodies(*upper_bodies)),
        dropped_count=1,
        latencies=np.array(latencies),
    )
    return count_unlabeled_metrics(output)


def test_coverage_counts_frames_and_time_occluded_counts_joints():
    frames = build_person(occluded=["left_wrist", "left_elbow", "left_knee"]), (), (), build_person(id=2)
    metrics = compute_unlabeled_metrics(count_clip(frames))
    assert [metrics[key] for key in ("frames", "dropped_frames", "people", "coverage")] == [4, 1, 2, 50]
    assert (metrics["time_occluded"], metrics["time_occluded_per_joint"]["left_knee"]) == (12.5, 50)


def test_bone_length_change_is_measured_within_one_id():
    longer = move_joints(left_ankle=(0, 8))  # one of eight 20 px bones becomes 28 px: a mean change of 1 / 21
    same_id = compute_unlabeled_metrics(count_clip([build_person(), build_person(longer)]))
    assert same_id["bone_length_change"] == round(100 / 21, 4)
    different_ids = compute_unlabeled_metrics(count_clip([build_person(), build_person(longer, id=2)]))
    assert different_ids["bone_length_change"] is None


def test_3d_bone_length_deviation_is_relative_to_the_mean():
    xyz = np.arange(8.0)[:, None] * [1, 0, 0]
    counts = count_clip([(), ()], [build_upper_body(0.9 * xyz), build_upper_body(1.1 * xyz)])
    assert compute_unlabeled_metrics(counts)["bone_length_spread_3d"] == 10


def test_latencies_are_pooled_over_clips_without_out_of_range_values():
    counts = count_clip([()], latencies=[10e6, 20e6, -5e6, 1e18]) + count_clip([()], latencies=[90e6])
    metrics = compute_unlabeled_metrics(counts)
    assert (metrics["latency_ms"], metrics["latency_p95_ms"]) == (20, 90)


@pytest.mark.parametrize("seed", range(20))
def test_vanishings_and_full_occlusions_match_brute_force(seed):
    """In each frame, an id is visible (V), fully occluded (o) or not listed (-)."""
    rng, results = np.random.default_rng(seed), []
    symbols = rng.choice(list("Vo-"), (60, 2), p=[0.4, 0.4, 0.2])
    is_lost, is_dropped = rng.random(60) < 0.5, rng.random(60) < 0.2
    for frame in range(60):
        people = tuple(
            build_person(id=person_id, occluded=JOINTS if symbol == "o" else JOINTS[1:])
            for person_id, symbol in enumerate(symbols[frame])
            if symbol != "-"
        )
        status = get_lost_status(len(people)) if is_lost[frame] else Status.OK
        fields = ((), Status.BLIND) if is_dropped[frame] else (people, status)
        results.append(Skeletons(frame * FRAME_PERIOD, *fields))
    output = SystemOutput(PoseTable.from_results(results), PoseTable.from_results([]), 0, np.zeros(0))
    metrics, frames = compute_unlabeled_metrics(count_unlabeled_metrics(output)), np.flatnonzero(~is_dropped)
    durations = [
        (frames[run.end() - 1] - frames[run.start()]) / 10
        for timeline in symbols[frames].T
        for run in re.finditer("Vo+(?=V)", "".join(timeline))
    ]
    assert (metrics["full_occlusions"], metrics["longest_full_occlusion_s"]) == (
        len(durations),
        max(durations),
    )
    assert metrics["vanishings"] == len(re.findall(b"\x01+", is_lost[frames].tobytes()))
