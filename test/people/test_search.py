"""The search's schedule and rules, and what they find in poor light and in groups."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from synthetic_walk import to_stamp

from symtrack_ros.config import Settings
from symtrack_ros.evaluation.baselines import run_tracker
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.people.detector_schedule import MAX_SAVED_RUNS, DetectorSchedule
from symtrack_ros.proposals.stage import ProposalStage

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8), (640, 480))


def list_detector_frames(images, rate):
    schedule, indices = DetectorSchedule(), []
    for index, image in enumerate(images):
        schedule.begin_frame(Frame(to_stamp(index / 30), image), 1 / 30, rate)
        if schedule.schedule_tile(0, [], [], has_doubt=False):
            indices.append(index)
    return np.array(indices)


def draw_moving_box(index):
    x = 50 + 12 * (index % 40)
    return cv2.rectangle(TEXTURE.copy(), (x, 100), (x + 80, 400), (255, 255, 255), -1)


def match_frames(model, frames, labels_path):
    stage = ProposalStage(Settings(), model=model)
    results = run_tracker([stage.update(frame) for frame in frames], Settings())
    return match_people(read_labels(labels_path), PoseTable.from_results(results))


@pytest.mark.parametrize("start", range(150, 180, 7))
def test_motion_in_a_still_scene_starts_the_detector_within_a_tenth_of_a_second(start):
    indices = list_detector_frames([TEXTURE] * start + [draw_moving_box(index) for index in range(5)], 3)
    assert np.diff(indices[(indices > 30) & (indices < start)]).min() >= 28
    assert indices[indices >= start][0] <= start + 3


@pytest.mark.parametrize("rate", [1, 3, 6])
def test_constant_motion_cannot_exceed_the_detector_rate(rate):
    run_count = len(list_detector_frames(map(draw_moving_box, range(150)), rate))
    assert 5 * rate <= run_count <= 5 * rate + MAX_SAVED_RUNS


@pytest.mark.parametrize("idle_frame_count", [60, 67, 75])
def test_a_person_who_appears_in_an_empty_room_is_reported_within_a_third_of_a_second(
    model, data, idle_frame_count
):
    room = list(islice(Source(data / "rendered/pillar/left.mp4").open().frames, 79, 81))
    person = list(islice(Source(data / "rendered/pillar/left.mp4").open().frames, 110, 119))
    stage, frames = ProposalStage(Settings(), model=model), (room * 40)[:idle_frame_count] + person
    results = [stage.update(replace(frame, stamp=to_stamp(index / 30))) for index, frame in enumerate(frames)]
    assert not any(result.people for result in results[:idle_frame_count])
    assert len(results[-1].people) == 1


@pytest.mark.parametrize("sequence", ["rendered/reach_table", "rendered/wave_head"])
def test_both_of_two_overlapping_people_are_found(model, alter_sequence, sequence):
    directory = alter_sequence("adjacent_person", sequence)
    match = match_frames(model, Source(directory / "left").open().frames, directory / "labels.json")
    assert np.mean(np.bincount(match.frame, match.found) == 2) >= 0.8


def test_a_tenth_of_the_light_gives_nearly_the_same_pose(model, data):
    video, rng = data / "jhmdb/full_body/climb_stairs_05.avi", np.random.default_rng(0)
    frames = (
        replace(frame, image=np.rint(rng.normal(0.1 * frame.image, 1)).clip(0, 255).astype(np.uint8))
        for frame in Source(video).open().frames
    )
    match = match_frames(model, frames, video.with_suffix(".json"))
    assert np.mean(match.error[match.scored] < 0.2) >= 0.85


def test_a_silhouette_against_a_window_keeps_its_sides(model, data):
    directory = data / "rendered" / "reach_table"
    source = Source(
        directory / "left.mp4", depth=directory / "depth.mkv", calibration=(directory / "left.yaml",)
    )
    labels = read_labels(directory / "labels.json")
    max_depth = 1000 * np.nanmax(labels.unmasked_xyz[..., 2]) + 300  # mm
    frames = (
        Frame(
            frame.stamp,
            np.where(frame.depth[..., None] > max_depth, 200 + frame.image // 5, frame.image // 14),
        )
        for frame in source.open().frames
    )
    match = match_frames(model, frames, directory / "labels.json")
    assert np.mean(match.error[:, 2:8] < 0.1) >= 0.9


def test_robot_arms_are_not_people(model, data):
    stage, rng = ProposalStage(Settings(), model=model), np.random.default_rng(0)
    for path in sorted((data / "robot_arms").glob("*.jpg"))[:11:2]:
        image = cv2.imread(str(path))
        stage.reset()
        frames = (
            Frame(to_stamp(i / 30), cv2.add(image, rng.integers(0, 3, image.shape, np.uint8)))
            for i in range(15)
        )
        assert not any(stage.update(frame).people for frame in frames)
