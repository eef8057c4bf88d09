"""Every label is 100 px tall, unless its `bbox` says otherwise."""

import itertools
import sys

import numpy as np
import pytest
from builders import POSE, build_annotation, build_coco, build_person, build_skeletons, save_labels

from symtrack_ros.evaluation.matching import FOUND_THRESHOLD, LIMBS, match_people
from symtrack_ros.evaluation.metrics import compute_metrics
from symtrack_ros.evaluation.pose_metrics import count_pose_metrics
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.skeleton import BODY14


def match_frames(directory, annotations, frames):
    labels = save_labels(directory, build_coco(len(frames), annotations))
    return match_people(labels, PoseTable.from_results(build_skeletons(*frames)))


def match_shifted_poses(directory, label_shifts, reported_shifts):
    """Match one frame. Each person is POSE moved down by a shift in px, which is then its error."""
    annotations = [
        build_annotation(0, POSE + np.array([0, y]), track_id=i) for i, y in enumerate(label_shifts)
    ]
    people = tuple(build_person(POSE + np.array([0, y]), id=i) for i, y in enumerate(reported_shifts))
    return match_frames(directory, annotations, [people])


def compute_pair_error(labels, label_row, person):
    """Return the median error in label sizes; infinite if at least half of the joints are not reported."""
    errors = []
    for joint in LIMBS[np.isfinite(labels.xy[label_row, LIMBS, 0])]:
        distances = np.linalg.norm(
            person.xy[[joint, BODY14.twins[joint]]] - labels.xy[label_row, joint], axis=1
        )
        errors.append(min(distances[np.isfinite(distances)], default=np.inf))
    return np.median(errors) / labels.size[label_row]


def compute_assignment_cost(errors):
    """Return the lexicographic cost: total truncated error, undefined errors, total error."""
    errors = np.array(errors, float)
    return (
        np.minimum(errors, FOUND_THRESHOLD).sum().round(9),
        np.isinf(errors).sum(),
        errors[np.isfinite(errors)].sum(),
    )


def generate_frame(rng, frame):
    """Return up to four annotations and four reported people, which overlap and lack some joints."""
    annotations, people = [], []
    for track in range(rng.integers(5)):
        flags, bbox = rng.choice([0, 2], 14, p=[0.2, 0.8]), [0, 0, 50, rng.uniform(60, 200)]
        xy = POSE + rng.normal(0, 12, 2)
        annotations.append(build_annotation(frame, xy, flags, track_id=track, bbox=bbox))
    for person_id in range(rng.integers(5)):
        xy = POSE + rng.normal(0, 12, 2) + rng.normal(0, 2, (14, 2))
        xy[rng.random(14) < rng.choice([0, 0, 0.3, 1])] = np.nan
        people.append(build_person(xy, id=person_id))
    return annotations, tuple(people)


def test_one_reported_person_does_not_hide_a_miss(tmp_path):
    match = match_shifted_poses(tmp_path, [0, 6], [4])
    assert (match.row.tolist(), match.found.tolist()) == ([-1, 0], [False, True])
    metrics = compute_metrics(count_pose_metrics(match))
    assert (metrics["found"], metrics["pck@0.2"], metrics["least_found"]) == (50, 50, 0)


def test_an_accurate_match_is_not_broken_to_find_one_more_person(tmp_path):
    # Exchanged, the errors of 14 and 13 px would find both people. As reported they are 1 and 19.8 px.
    label_shifts, reported_shifts = np.array([[(0, 0), (0, 14)], [(0, 1), (14, 0)]])
    annotations = [build_annotation(0, POSE + shift, track_id=i) for i, shift in enumerate(label_shifts)]
    match = match_frames(
        tmp_path, annotations, [tuple(build_person(POSE + shift) for shift in reported_shifts)]
    )
    assert (match.row.tolist(), match.found.tolist()) == ([0, 1], [True, False])


def test_person_without_joints_is_matched_last_and_never_found(tmp_path):
    match = match_shifted_poses(tmp_path, [0, 6], [np.nan, 1])
    assert (match.row.tolist(), match.found.tolist()) == ([1, 0], [True, False])
    assert match_shifted_poses(tmp_path, [0, 6], [np.nan, 1, 500]).row.tolist() == [1, 2]


def test_frames_without_conflict_do_not_import_the_solver(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    assert match_shifted_poses(tmp_path, [0], [9, 3, 3]).row.tolist() == [1]
    assert match_shifted_poses(tmp_path, [0, 50], [50, 0]).row.tolist() == [1, 0]
    assert match_shifted_poses(tmp_path, [0, 50], []).row.tolist() == [-1, -1]


@pytest.mark.parametrize("seed", range(5))
def test_assignment_equals_brute_force_over_permutations(tmp_path, seed):
    rng = np.random.default_rng(seed)
    annotations, frames = zip(*(generate_frame(rng, frame) for frame in range(40)), strict=True)
    match = match_frames(tmp_path, list(itertools.chain(*annotations)), frames)
    for frame, people in enumerate(frames):
        frame_match = match.select_rows(match.frame == frame)
        errors = [
            [compute_pair_error(match.labels, row, person) for person in people]
            for row in frame_match.label_row
        ]
        size = max(len(errors), len(people))
        expected = min(
            compute_assignment_cost(
                [row[k] for row, k in zip(errors, order, strict=False) if k < len(people)]
            )
            for order in itertools.permutations(range(size))
        )
        is_matched, ids = frame_match.row >= 0, match.poses.id[frame_match.row]
        assert (match.poses.frame[frame_match.row[is_matched]] == frame).all()
        assert len(set(ids[is_matched])) == is_matched.sum() == min(len(errors), len(people))
        matched_errors = [errors[i][ids[i]] for i in np.flatnonzero(is_matched)]
        assert compute_assignment_cost(matched_errors) == pytest.approx(expected, abs=1e-6)
        assert frame_match.found[is_matched].tolist() == [error < FOUND_THRESHOLD for error in matched_errors]
        assert not frame_match.found[~is_matched].any()
