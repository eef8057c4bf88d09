"""The clips of ../shared/cases/real, in which people lie, sit, arrive, or stand beside robots."""

from dataclasses import replace

import numpy as np
import pytest

from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.skeleton import JointState

HEAD, SHOULDERS, HIPS, ANKLES = 0, [2, 3], [8, 9], [12, 13]


@pytest.fixture(scope="module")
def track_clip(data):
    pipeline = Pipeline()

    def list_people_by_frame(name, mirrored=False):
        pipeline.reset()
        frames = Source(data.parent / "cases" / "real" / f"{name}.mp4").open().frames
        if mirrored:
            frames = (replace(frame, image=frame.image[:, ::-1].copy()) for frame in frames)
        return [record.skeletons.people for record in pipeline.run(frames)]

    return list_people_by_frame


def list_ids(frames):
    return [tuple(person.id for person in people) for people in frames]


def test_a_newcomer_is_reported_when_wholly_in_view(track_clip):
    ids = list_ids(track_clip("newcomer"))
    assert set(ids[:60]) == {(1,)}
    assert set(ids[125:]) == {(1, 2)}


def test_two_men_beside_robots_are_the_only_people_and_keep_their_sides(track_clip):
    frames = track_clip("robot_arm")
    assert set(list_ids(frames)[9:]) == {(1, 2)}
    left_x, right_x = np.array([people[0].xy[SHOULDERS, 0] for people in frames[100:]]).T
    assert np.mean(left_x > right_x) > 0.95  # the man in white faces the camera


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_person_keeps_the_id_through_a_fall(track_clip, mirrored):
    assert set(list_ids(track_clip("fall", mirrored))) == {(1,)}


def test_a_person_from_behind_is_reported_from_the_legs_alone_until_lying(track_clip):
    assert set(list_ids(track_clip("from_behind"))[37:]) == {(1,)}


def test_a_person_on_a_bed_has_the_head_at_the_left_end(track_clip):
    for (person,) in track_clip("bed"):
        assert person.xy[HEAD, 0] < 150 < 190 < person.xy[HIPS, 0].mean()
        assert person.probability > 0.9


def test_an_ankle_is_seldom_visible_on_the_leg_of_a_chair(track_clip):
    xy, state = map(
        np.array, zip(*((person.xy, person.state) for (person,) in track_clip("chair")), strict=True)
    )
    is_on_chair = xy[:, ANKLES, 0] < 380  # px: both feet are to the right of that
    assert (is_on_chair & (state[:, ANKLES] == JointState.VISIBLE)).sum() <= 0.1 * len(xy)
