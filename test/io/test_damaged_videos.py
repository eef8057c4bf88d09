import struct

import cv2
import numpy as np
import pytest
from builders import FRAME_PERIOD, generate_images

from symtrack_ros.frames import Frame
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.frame_counter import FrameCounter

COUNT, FPS, PERIOD = 75, 25, 40_000_000
CODECS = {"a.avi": "MJPG", "a.mov": "jpeg", "a.mp4": "mp4v", "a.mkv": "MJPG", "a.ts": "mp4v"}


def write_numbered_video(path):
    """The brightness of each frame's top rows is three times its index."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*CODECS[f"a{path.suffix}"]), FPS, (64, 48))
    for index, image in enumerate(generate_images(COUNT)):
        image[:16] = 3 * index
        writer.write(image)
    writer.release()
    return path


def erase_middle(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    return path


def assert_last_images_match(images, expected):
    assert len(images) == COUNT and np.array_equal(images[-5:], expected[-5:])


@pytest.mark.parametrize("name", CODECS)
def test_frames_after_damage_keep_their_indices_and_stamps(tmp_path, caplog, name):
    path = write_numbered_video(tmp_path / name)
    expected = [frame.image for frame in Source(path).open().frames]
    assert not caplog.text
    frames = list(Source(erase_middle(path)).open().frames)
    assert np.allclose([frame.stamp for frame in frames], np.arange(COUNT) * PERIOD, atol=1e6)
    assert_last_images_match([getattr(frame, "image", None) for frame in frames], expected)
    assert 5 < sum(not isinstance(frame, Frame) for frame in frames) < 45


def test_partner_after_damage_is_paired_with_the_same_index(tmp_path, data, caplog):
    calibration = data / "rendered/turn/left.yaml", data / "rendered/turn/right.yaml"
    left, right = (write_numbered_video(tmp_path / name) for name in ("left.avi", "right.avi"))
    frames = list(Source(left, erase_middle(right), calibration=calibration).open().frames)
    assert_last_images_match([frame.right for frame in frames], [frame.image for frame in frames])
    assert frames[30].right is None and "the video is damaged" in caplog.text


def test_matroska_with_a_longer_track_is_not_called_truncated(tmp_path, caplog):
    path = write_numbered_video(tmp_path / "a.mkv")
    duration, longer = (b"\x44\x89\x88" + struct.pack(">d", milliseconds) for milliseconds in (3000, 9000))
    path.write_bytes(path.read_bytes().replace(duration, longer))
    stream = Source(path).open()
    assert stream.frame_count == 3 * len(list(stream.frames)) and not caplog.text
    path.write_bytes(path.read_bytes()[:-9000])
    assert len(list(Source(path).open().frames)) < COUNT and "truncated" in caplog.text


def test_mp4_with_an_edit_list_is_not_called_truncated(tmp_path, caplog):
    path = write_numbered_video(tmp_path / "a.mp4")
    data = bytearray(path.read_bytes())
    for box_type, offset in ((b"elst", 12), (b"tkhd", 24)):
        struct.pack_into(">I", data, data.rindex(box_type) + offset, 2000)  # the duration in ms
    path.write_bytes(data)
    assert len(list(Source(path).open().frames)) == 2 * FPS and not caplog.text


def count_frames(periods_and_failures, damage_stamp=None):
    counter = FrameCounter(FRAME_PERIOD, lambda: damage_stamp)
    return [len(counter.assign_stamps(index * FRAME_PERIOD, count)) for index, count in periods_and_failures]


def test_gap_is_filled_only_after_damage():
    reads = [(0, 0), (1, 0), (2, 0), (6, 0)]
    assert count_frames(reads) == count_frames(reads, 20 * FRAME_PERIOD) == [1, 1, 1, 1]
    assert count_frames(reads, 2 * FRAME_PERIOD) == [1, 1, 1, 4]


def test_late_frame_after_damage_is_discarded():
    assert count_frames([(0, 0), (1, 0), (5, 2), (2, 0), (6, 0)]) == [1, 1, 4, 0, 1]


def test_stamps_that_restart_after_damage_discard_few_frames():
    counts = count_frames([(index, 0) for index in (*range(20), *range(1, 11))], damage_stamp=0)
    assert sum(counts) == 30 and counts[-5:] == [1] * 5


def test_variable_rate_counts_failed_reads():
    assert count_frames([(0, 0), (3, 0), (4, 0), (9, 0), (20, 2), (25, 0)]) == [1, 1, 1, 1, 3, 1]
