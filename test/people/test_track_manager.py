"""Search and id assignment, with the real network on sequences assembled from rendered frames."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from synthetic_walk import to_stamp

from symtrack_ros.config import Settings, load, override_settings
from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Status


@pytest.fixture(scope="module")
def scenes(data):
    """Equal-sized images: a woman in red, a man in white at the same position, two people, and a room."""

    def read_image(name, index):
        return next(islice(Source(data / "rendered" / name / "left.mp4").open().frames, index, None)).image

    room = read_image("pillar", 80)
    man = np.roll(read_image("moving_camera", 75), -60, axis=1)
    return {"red": read_image("turn", 0), "white": man, "two": read_image("two_cross", 10), "room": room}


def build_frames(scenes, *segments):
    """Frames at 10 Hz of each (scene, count), with sensor noise."""
    rng = np.random.default_rng(0)
    images = [scenes[name] for name, count in segments for _ in range(count)]
    return [
        Frame(to_stamp(index / 10), cv2.add(image, rng.integers(0, 3, image.shape, np.uint8)))
        for index, image in enumerate(images)
    ]


def run_stage(model, frames, *assignments):
    stage = ProposalStage(load(None, assignments), model=model)
    return [stage.update(frame) for frame in frames]


def get_ids(proposals):
    return [person.id for person in proposals.people]


def test_a_person_keeps_the_id_through_occlusion_loss_and_reidentification(model, scenes):
    results = run_stage(model, build_frames(scenes, ("red", 15), ("room", 20), ("red", 10)))
    assert [get_ids(result) for result in results[:24]] == [[1]] * 24
    assert all(result.people[0].used.any() for result in results[:15])
    assert not any(result.people[0].used.any() for result in results[15:24])
    assert [get_ids(result) for result in results[26:35]] == [[]] * 9
    assert get_ids(results[-1]) == [1]


@pytest.mark.parametrize("gap_frame_count", [0, 10])
def test_a_different_person_at_the_same_position_gets_a_new_id(model, scenes, gap_frame_count):
    results = run_stage(model, build_frames(scenes, ("red", 5), ("room", gap_frame_count), ("white", 20)))
    assert get_ids(results[-1]) == [2]


def test_people_beyond_max_people_set_crowded_and_the_first_track_is_kept(model, scenes):
    frames = build_frames(scenes, ("two", 50))
    assert get_ids(run_stage(model, frames)[-1]) == [1, 2]
    results = run_stage(model, frames, "max_people=1")
    assert {tuple(get_ids(result)) for result in results[5:]} == {(1,)}
    assert results[-1].status == Status.CROWDED


def test_frames_before_a_late_confirmation_are_sent_as_amendments(model, scenes):
    results = run_stage(model, build_frames(scenes, ("red", 4)), "people.instant_strength=1")
    first_index = next(index for index, result in enumerate(results) if result.people)
    assert first_index > 0
    assert {amendment.stamp for amendment in results[first_index].amendments} == {
        result.stamp for result in results[:first_index]
    }


def test_model_runs_per_frame_are_bounded(model, scenes):
    class CountingModel:
        skeleton, run_count = model.skeleton, 0

        def __getattr__(self, name):
            self.run_count += 1
            return getattr(model, name)

    counting_model, settings = CountingModel(), Settings().people
    stage, run_counts = ProposalStage(Settings(), model=counting_model), []
    for frame in build_frames(scenes, ("room", 12), ("two", 15)):
        counting_model.run_count = 0
        stage.update(frame)
        run_counts.append(counting_model.run_count)
    assert max(run_counts) == settings.search_runs
    assert max(run_counts[-5:]) <= settings.follow_runs + 1


@pytest.mark.parametrize(
    ("rotate", "rotate_code"), [(90, cv2.ROTATE_90_COUNTERCLOCKWISE), (180, cv2.ROTATE_180)]
)
def test_a_rotated_camera_gives_the_same_pose(model, scenes, rotate, rotate_code):
    def compute_best_pose(frames, settings):
        stage = ProposalStage(settings, model=model)
        person = [stage.update(frame) for frame in frames][-1].people[0]
        return person.xy[np.arange(14), person.marginal.argmax(axis=1)]

    frames = build_frames(scenes, ("red", 4))
    x, y = compute_best_pose(frames, Settings()).T
    rotated = compute_best_pose(
        [replace(frame, image=cv2.rotate(frame.image, rotate_code)) for frame in frames],
        override_settings(Settings(), {"rotate": rotate}),
    )
    assert np.abs(rotated.T - ((y, 639 - x) if rotate == 90 else (639 - x, 479 - y))).max() < 6


def test_dark_or_frozen_images_have_the_status_blind(model, scenes):
    frames = build_frames(scenes, ("red", 22))
    frames[3:5] = [replace(frame, image=frame.image // 32) for frame in frames[3:5]]
    frames[8:18] = [replace(frame, image=frames[8].image) for frame in frames[8:18]]
    results = run_stage(model, frames)
    blind_indices = [index for index, result in enumerate(results) if result.status == Status.BLIND]
    assert blind_indices == [3, 4, 14, 15, 16, 17]
    assert [get_ids(result) for result in results] == [
        [] if index in blind_indices else [1] for index in range(22)
    ]


def test_candidates_lose_visibility_when_the_flow_residual_is_high(model, scenes):
    frames = build_frames(scenes, ("red", 4))
    frames.append(Frame(frames[-1].stamp + to_stamp(0.02), 255 - frames[-1].image))
    before, after = (result.people[0] for result in run_stage(model, frames)[-2:])
    assert after.used.any()  # from optical flow only
    assert np.median(before.visibility[before.used]) > 0.8
    assert np.median(after.visibility[after.used]) == 0


def test_a_person_entering_elsewhere_does_not_get_the_id_of_one_who_left(model, data):
    frames = islice(Source(data / "clips" / "people_one_by_one.mp4").open().frames, 1170, 1275)
    results = run_stage(model, frames)  # both wear gray
    assert get_ids(results[10]) == [1]
    assert get_ids(results[-1]) == [2]


def test_a_raised_hand_does_not_start_a_second_track(model, data):
    frames = Source(data / "clips" / "hands_before_face.mp4").open().frames
    assert {tuple(get_ids(result)) for result in run_stage(model, frames)} == {(1,)}
