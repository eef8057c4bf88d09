"""A flat picture is not a person, and a person is never taken for one."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from poster_scene import Panel, add_depth_noise, build_wall, render_frames

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Status

PERSON_COLUMNS = range(270, 400)  # px, in close/poster; the cutout is left of them


@pytest.fixture(scope="module")
def shared_stage(model):
    return ProposalStage(Settings(), model=model)


@pytest.fixture
def stage(shared_stage):
    shared_stage.reset(1)
    return shared_stage


def read_frames(directory, mode, count):
    return list(islice(find_clips([Source(directory)], mode)[0].source.open().frames, count))


def get_head_columns(proposals):
    return [round(float(person.xy[0, person.marginal[0].argmax(), 0])) for person in proposals.people]


@pytest.mark.parametrize("mode", ["stereo", "depth"])
def test_only_the_person_beside_a_cutout_is_published(data, mode):
    for record in Pipeline().run(read_frames(data / "close/poster", mode, 30)):
        for result in (record.skeletons, record.upper_bodies)[: 1 + record.frame]:
            (person,) = result.people
            assert round(person.xy[0, 0]) in PERSON_COLUMNS and result.status == Status.OK


@pytest.mark.parametrize("mode", ["mono", "stereo", "depth"])
@pytest.mark.parametrize(
    ("distance", "height", "yaw", "wall_distance"),
    [(2.5, 1.9, 0.4, 4.5), (4.0, 2.0, 0.0, 4.01), (1.2, 0.7, 0.0, 1.25)],
    ids=["slanted panel", "far poster", "screen"],
)
def test_a_photograph_is_a_person_only_without_3d(stage, data, mode, distance, height, yaw, wall_distance):
    picture = read_frames(data / "close/poster", "mono", 1)[0].image[60:440, 255:415]
    panels = build_wall(wall_distance), Panel(picture, height, (0, 0, distance), yaw)
    results = [stage.update(frame) for frame in render_frames(panels, mode, 6)]
    assert any(result.people for result in results) == (mode == "mono")
    assert {result.status for result in results} == {Status.OK}


def test_a_published_picture_is_dropped_without_lost_once_depth_arrives(stage, data):
    frames = read_frames(data / "close/poster", "depth", 24)
    results = [
        stage.update(replace(frame, depth=None) if i < 12 else frame) for i, frame in enumerate(frames)
    ]
    assert len(results[11].people) == 2
    (column,) = get_head_columns(results[-1])
    assert column in PERSON_COLUMNS and results[-1].status == Status.OK


def test_a_picture_is_not_published_while_its_depth_is_a_frame_late(stage, data):
    arrived, results = {}, []
    for frame in read_frames(data / "close/poster", "depth", 12):
        results.append(stage.update(replace(frame, depth=None), arrived.get))
        arrived[frame.stamp] = frame
    assert all(column in PERSON_COLUMNS for result in results for column in get_head_columns(result))
    assert all(result.people for result in results[2:])


@pytest.mark.parametrize("wall_distance", [2.9, 3.0])
def test_a_person_against_a_wall_is_kept(stage, data, wall_distance):
    """The chest is at 2.7 m. The wall hides the room, but not the cutout."""
    rng = np.random.default_rng(0)
    for frame in read_frames(data / "close/poster", "depth", 20):
        depth = np.where(frame.depth > 0, frame.depth / 1000, wall_distance).clip(max=wall_distance)
        columns = get_head_columns(stage.update(replace(frame, depth=add_depth_noise(depth, rng))))
        assert any(column in PERSON_COLUMNS for column in columns)


@pytest.mark.parametrize(("depth_noise", "person_count"), [(0.003, 0), (0.02, 2)])
def test_constant_depth_is_flat_only_if_the_sensor_resolves_a_relief(model, data, depth_noise, person_count):
    stage = ProposalStage(override_settings(Settings(), {"upper_body.depth_noise": depth_noise}), model=model)
    for index, frame in enumerate(read_frames(data / "close/poster", "depth", 4)):
        proposals = stage.update(replace(frame, depth=np.full_like(frame.depth, 2700 + index)))
    assert len(proposals.people) == person_count
