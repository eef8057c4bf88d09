"""The LOST flag, through the whole pipeline."""

from dataclasses import replace
from itertools import islice

import pytest

from symtrack_ros.config import load
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import Status

LOST_AND_BLIND = Status.LOST | Status.BLIND


@pytest.fixture(scope="module")
def shared_pipeline():
    return Pipeline(load(None, ["people.lost_time=2"]))


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.reset()
    return shared_pipeline


def read_frames(path, *indices):
    return list(islice(Source(path).open().frames, *indices))


@pytest.mark.parametrize("is_found", [False, True])
def test_a_vanished_person_is_lost_until_found_or_for_lost_time(pipeline, data, is_found):
    person = read_frames(data / "rendered/turn/left.mp4", 12)
    room = read_frames(data / "rendered/pillar/left.mp4", 79, 81)
    frames = person + room * 10 + (person if is_found else room * 6)
    records = list(pipeline.run(replace(frame, stamp=i * 10**8) for i, frame in enumerate(frames)))
    for results in zip(*((record.skeletons, record.upper_bodies) for record in records), strict=True):
        assert all(result.people or LOST_AND_BLIND in result.status for result in results[1:41])
        assert not results[25].people and "vanished" in results[25].reason
        assert not any(result.status & LOST_AND_BLIND for result in results[1:20] + results[43:])
        assert bool(results[-1].people) == is_found


def test_a_fall_never_leaves_an_unflagged_empty_list(pipeline, data):
    for record in pipeline.run(read_frames(data.parent / "cases/real/fall.mp4", 80, None)):
        for result in (record.skeletons, record.upper_bodies):
            assert record.frame < 10 or result.people or LOST_AND_BLIND in result.status


def test_walking_out_of_the_image_is_not_lost(pipeline, data):
    records = list(pipeline.run(read_frames(data / "clips/people_one_by_one.mp4", 170, 220)))
    assert records[10].skeletons.people and not records[-1].skeletons.people
    assert not any(Status.LOST in record.skeletons.status for record in records)
    assert not records[-1].upper_bodies.status & LOST_AND_BLIND
