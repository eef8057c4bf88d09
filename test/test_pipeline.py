from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from symtrack_ros.io.records import format_record
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline


@pytest.fixture(scope="module")
def frames(data):
    return list(islice(Source(data / "rendered" / "jog_profile" / "left.mp4").open().frames, 16))


@pytest.fixture(scope="module")
def shared_pipeline():
    return Pipeline()


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.reset()
    return shared_pipeline


def test_record_is_independent_of_images_beyond_lag(pipeline, frames):
    original = [format_record(record) for record in pipeline.run(frames)]
    pipeline.reset()
    mirrored_frames = frames[:11] + [
        replace(frame, image=frame.image[:, ::-1].copy()) for frame in frames[11:]
    ]
    changed = [format_record(record) for record in pipeline.run(mirrored_frames)]
    assert changed[:6] == original[:6]
    assert changed[11] != original[11]


def test_invalid_frames_get_dropped_records_and_on_skip_calls(pipeline, frames):
    causes = []
    pipeline.on_skip = causes.append
    undersized = replace(frames[6], image=np.zeros((1, 1, 3), np.uint8))
    records = list(pipeline.run([*frames[:3], frames[2], *frames[3:6], undersized, *frames[7:9]]))
    assert [record.frame for record in records] == list(range(10))
    assert [record.frame for record in records if record.dropped] == [3, 7]
    assert all(bool(record.skeletons.people) != record.dropped for record in records)
    assert "repeated" in causes[0]
    assert "1x1" in causes[1]


def test_ids_are_not_reused_after_a_time_jump(pipeline, frames):
    shifted = [replace(frame, stamp=frame.stamp + 10**10) for frame in frames[:4]]
    records = list(pipeline.run(shifted + frames[:5]))
    ids = [[person.id for person in record.skeletons.people] for record in records]
    assert ids == [[1]] * 4 + [[]] + [[2]] * 4


def test_an_unreadable_frame_of_a_source_gets_a_dropped_record(pipeline, frames, tmp_path):
    for index, frame in enumerate(frames[:3]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), frame.image)
    (tmp_path / "1.png").write_bytes(b"corrupt")
    records = pipeline.run(Source(tmp_path).open().frames)
    assert [record.dropped for record in records] == [False, True, False]
