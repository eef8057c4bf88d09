"""People of whom only a part is in the image, through the whole pipeline in mono."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.skeleton import JointState

FRAME_COUNT = 60
HEAD, NECK, ARMS, HIPS, LEGS = 0, 1, slice(4, 8), slice(8, 10), slice(8, 14)


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


def track_view(pipeline, directory, select_view, frame_count=FRAME_COUNT):
    """Return records and labels. `select_view` maps the median joints to (left, top, width, height)."""
    labels = read_labels(directory / "labels.json")
    left, top, width, height = map(int, select_view(np.ma.median(np.ma.masked_invalid(labels.xy), axis=0)))
    frames = islice(Source(directory / "left.mp4").open().frames, frame_count)
    pipeline.reset()
    views = (
        Frame(frame.stamp, frame.image[top : top + height, left : left + width].copy()) for frame in frames
    )
    return list(pipeline.run(views)), replace(
        labels, xy=labels.xy[:frame_count] - (left, top), size=labels.size[:frame_count]
    )


def compute_pck(records, labels, joints):
    """Return the share of `joints` within 0.1 of the size. Every frame must have exactly one person."""
    assert {len(record.skeletons.people) for record in records} == {1}
    xy = np.array([record.skeletons.people[0].xy for record in records])
    errors = (np.linalg.norm(xy - labels.xy, axis=2) / labels.size[:, None])[:, joints]
    return np.mean(errors[np.isfinite(errors)] < 0.1)


def test_hands_alone_are_not_a_person(pipeline, data):
    records, _ = track_view(pipeline, data / "close" / "table_hands", lambda _: (0, 0, 640, 480))
    assert not any(record.skeletons.people or record.upper_bodies.people for record in records)


def test_an_arm_alone_is_that_arm_or_nothing(pipeline, data):
    directory = data / "rendered" / "reach_table"
    records, labels = track_view(pipeline, directory, lambda xy: (*xy[NECK] - (210, 20), 170, 240))
    false_joint_count = sum(
        np.sum((person.state == JointState.VISIBLE) & ~(np.linalg.norm(person.xy - xy, axis=1) < 0.1 * size))
        for record, xy, size in zip(records, labels.xy, labels.size, strict=True)
        for person in record.skeletons.people
    )
    assert false_joint_count == 0


@pytest.mark.parametrize("name", ["walk_profile", "jog_profile", "moving_camera"])
def test_legs_alone_are_tracked_and_the_upper_body_is_outside(pipeline, data, name):
    directory = data / "rendered" / name
    records, labels = track_view(pipeline, directory, lambda xy: (0, xy[HIPS, 1].mean() - 20, 640, 480))
    assert compute_pck(records, labels, LEGS) >= 0.9
    for record in records:
        assert (record.skeletons.people[0].state[:4] == JointState.OUTSIDE).all()
        assert not any((body.state[:4] == JointState.VISIBLE).any() for body in record.upper_bodies.people)


def test_arms_are_tracked_without_the_head(pipeline, data):
    directory = data / "rendered" / "reach_table"
    records, labels = track_view(pipeline, directory, lambda xy: (120, xy[NECK, 1] - 4, 400, 240))
    assert compute_pck(records, labels, ARMS) >= 0.95
    assert {record.skeletons.people[0].state[HEAD] for record in records} == {JointState.OUTSIDE}


def test_legs_keep_their_sides_through_a_turn(pipeline, data):
    directory = data / "rendered" / "turn"
    records, labels = track_view(pipeline, directory, lambda xy: (0, xy[HIPS, 1].mean() - 20, 640, 480), 150)
    assert compute_pck(records, labels, LEGS) >= 0.8


def test_a_person_without_a_head_is_kept_when_they_fall_into_view(pipeline, data):
    pipeline.reset()
    records = list(pipeline.run(Source(data.parent / "cases/real/from_behind.mp4").open().frames))
    ids = [tuple(person.id for person in record.skeletons.people) for record in records[40:]]
    assert set(ids) == {ids[0]}
    assert len(ids[0]) == 1


@pytest.mark.parametrize(("start", "x_step"), [(2, -1), (5, 1), (9, -1)])
def test_moving_legs_are_found_at_any_phase_of_the_search(pipeline, data, start, x_step):
    frames = islice(Source(data.parent / "cases/real/from_behind.mp4").open().frames, start, 50)
    pipeline.reset()
    records = pipeline.run(replace(frame, image=frame.image[:, ::x_step].copy()) for frame in frames)
    assert all(record.skeletons.people for record in islice(records, 45 - start, None))
