"""Reads a video file as a stream of (stamp in ns, pixels)."""

import logging
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import attribute_errors
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, check_image_size
from symtrack_ros.io.files import to_opencv_path
from symtrack_ros.io.images.bit_depth import BitDepthScaler
from symtrack_ros.io.video.containers import find_damage_stamp, read_track_duration
from symtrack_ros.io.video.frame_counter import FrameCounter

READ_RETRY_RANGE = (64, 20_000)  # consecutive failed reads; OpenCV reports damage and the end in the same way
END_TOLERANCE = 2  # frames
_GRAY16_TAG = int.from_bytes(b"Y1\0\x10", "little")  # FFmpeg's tag of the pixel format gray16le
_FFMPEG_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_log = logging.getLogger(__name__)


class VideoReader:
    """Uses the file's own stamps, which preserves a variable rate. Yields an InputError for a lost frame."""

    has_clock_stamps = False  # each file counts from 0, rounded to its own time base

    def __init__(self, path: Path, fps: float, depth: bool = False) -> None:
        self._path = path
        capture = _open_capture(path, {cv2.CAP_PROP_CONVERT_RGB: int(not depth)})
        if not capture.isOpened():
            raise InputError(f"{path}: not a video in a supported format, an image directory or a bag")
        with attribute_errors(path):
            check_image_size(
                *(int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
            )
        self.frame_count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._period = round(NANOSECONDS / (capture.get(cv2.CAP_PROP_FPS) or fps))
        self._is_avi = path.suffix.lower() == ".avi"
        self._is_uniform = self._needs_index = False
        if self._is_avi:
            self._inspect_avi()
        is_gray16 = not depth and capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == _GRAY16_TAG
        self._scaler = BitDepthScaler() if is_gray16 else None
        if is_gray16 or self._needs_index:
            properties = {cv2.CAP_PROP_CONVERT_RGB: int(not (depth or is_gray16))}
            capture = _open_capture(path, properties, self._needs_index)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._capture = capture

    def __iter__(self) -> Iterator[tuple[int, Array | InputError]]:
        find_damage = cache(lambda: 0 if self._needs_index else find_damage_stamp(self._path))
        counter = FrameCounter(self._period, find_damage)
        while True:
            pixels, failure_count = self._read_next_frame(self.frame_count - counter.frame_count)
            if pixels is None:
                break
            uniform_stamp = (counter.frame_count + failure_count) * self._period
            reported = uniform_stamp if self._is_uniform else _get_capture_stamp(self._capture)
            stamps = counter.assign_stamps(reported, failure_count)
            for stamp in stamps:
                yield stamp, pixels if stamp == stamps[-1] else InputError("the video is damaged")
        self._capture.release()
        if not counter.frame_count:
            raise InputError(f"{self._path}: no frame of the video can be decoded")
        if find_damage() is not None or self._has_ended_early(counter):
            _log.warning(
                "%s: the video is truncated or damaged; it ends after %d frames",
                self._path,
                counter.frame_count,
            )

    def _inspect_avi(self) -> None:
        """AVI has no stamps: FFmpeg counts its frame slots, of which some may be empty or destroyed."""
        stamps = read_packet_stamps(self._path)
        if len(stamps) >= self.frame_count:
            return
        self._needs_index = len(read_packet_stamps(self._path, use_avi_index=True)) > len(stamps)
        if self._needs_index:
            return
        if not any(stamps):  # OpenCV 4.8 reports the stamps of decoded frames only
            stamps = _scan_stamps(_open_capture(self._path, {}))
        if uniform_period := _estimate_uniform_period(stamps, self._period):
            self.frame_count = round(self.frame_count * self._period / uniform_period)
            self._period, self._is_uniform = uniform_period, True

    def _read_next_frame(self, remaining_count: int) -> tuple[Array | None, int]:
        """Return the next decodable frame, or None at the end, and the number of failed reads before it."""
        for failure_count in range(min(max(remaining_count, READ_RETRY_RANGE[0]), READ_RETRY_RANGE[1])):
            if (pixels := self._capture.read()[1]) is not None:
                if self._scaler:
                    pixels = cv2.cvtColor(self._scaler.scale_image(pixels), cv2.COLOR_GRAY2BGR)
                return pixels, failure_count
        return None, 0

    def _has_ended_early(self, counter: FrameCounter) -> bool:
        """Only AVI and MP4 store a frame count. For others, OpenCV derives it from the longest track."""
        end = counter.last_stamp + (1 + END_TOLERANCE) * self._period
        if max(counter.frame_count + END_TOLERANCE, end / self._period) >= self.frame_count:
            return False
        if self._is_avi:
            return True
        duration = read_track_duration(self._path)
        return duration is not None and not 0 < duration <= end  # 0 in a fragmented file


def read_packet_stamps(path: Path, use_avi_index: bool = False) -> list[int]:
    """Return the stamp (ns) of each video packet, without decoding."""
    return _scan_stamps(_open_capture(path, {cv2.CAP_PROP_FORMAT: -1}, use_avi_index))


def _open_capture(path: Path, properties: dict[int, int], use_avi_index: bool = False) -> cv2.VideoCapture:
    """With `use_avi_index`, FFmpeg locates frames by the index, and so keeps count across destroyed ones."""
    # Decoding threads cost more CPU than they save time.
    parameters = [value for item in {**properties, cv2.CAP_PROP_N_THREADS: 1}.items() for value in item]
    opencv_path, sets_options = (
        to_opencv_path(path),
        use_avi_index and _FFMPEG_OPTIONS_VARIABLE not in os.environ,
    )
    if sets_options:
        os.environ[_FFMPEG_OPTIONS_VARIABLE] = "fflags;+sortdts"
    try:
        return cv2.VideoCapture(opencv_path, cv2.CAP_FFMPEG, parameters)
    finally:
        if sets_options:
            del os.environ[_FFMPEG_OPTIONS_VARIABLE]


def _get_capture_stamp(capture: cv2.VideoCapture) -> int:
    return round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)


def _scan_stamps(capture: cv2.VideoCapture) -> list[int]:
    stamps = []
    while capture.grab():
        stamps.append(_get_capture_stamp(capture))
    return stamps


def _estimate_uniform_period(stamps: list[int], nominal_period: int) -> int | None:
    """Return the true period (ns) of an AVI with uniform frames on a finer time base, or else None.

    AVI stores 25 Hz in a 30 Hz file by leaving every sixth frame empty, which would appear as periodic jitter
    in all motion.
    """
    if (np.diff(stamps) > 1.5 * nominal_period).sum() < 2:
        return None
    index = np.arange(len(stamps))
    period = np.polyfit(index, stamps, 1)[0]
    return round(period) if np.ptp(stamps - period * index) < 1.2 * nominal_period else None
