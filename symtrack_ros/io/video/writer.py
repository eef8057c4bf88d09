"""Writes images to a video file."""

import struct
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.files import to_opencv_path
from symtrack_ros.io.outputs.protection import VIDEO_SIGNATURE
from symtrack_ros.io.outputs.signals import defer_stop_signals
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.video.reader import read_packet_stamps

_MP4_PADDING_HEADER = struct.pack(">I4s", 8 + len(VIDEO_SIGNATURE), b"free")
_PADDING_HEADERS = {  # by suffix: each container's element that players skip, sized for VIDEO_SIGNATURE
    ".mp4": _MP4_PADDING_HEADER,
    ".mkv": bytes([0xEC, 0x80 | len(VIDEO_SIGNATURE)]),
    ".avi": struct.pack("<4sI", b"JUNK", len(VIDEO_SIGNATURE)),
    ".mov": _MP4_PADDING_HEADER,
}
_MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"  # FFmpeg follows it with the byte 1 and a size of 7 bytes
_RATE_SAMPLE_COUNT = 6  # frames from which the frame rate is estimated


class VideoWriter:
    """Writes one frame per image, with the first image's size and the first stamps' median rate."""

    def __init__(self, path: Path, transaction: OutputTransaction) -> None:
        if path.suffix.lower() not in _PADDING_HEADERS:
            raise InputError(f"{path}: a video's name must end in one of {', '.join(_PADDING_HEADERS)}")
        self._output = transaction.stage_output(path)
        self._opencv_path = to_opencv_path(self._output.temporary_path)
        self._buffered_frames: list[tuple[int, Array]] = []
        self._writer: cv2.VideoWriter | None = None
        self._frame_count = 0
        transaction.add_close_callback(self._finalize_video)

    @defer_stop_signals()
    def write(self, stamp: int, image: Array) -> None:
        if self._writer:
            self._frame_count += 1
            self._writer.write(image if image.shape[1::-1] == self._size else cv2.resize(image, self._size))
            return
        self._buffered_frames.append((stamp, image))
        if len(self._buffered_frames) == _RATE_SAMPLE_COUNT:
            self._open_file()

    def _open_file(self) -> None:
        frames, self._buffered_frames = self._buffered_frames, []
        periods = np.diff([stamp for stamp, _ in frames])
        rate = NANOSECONDS / np.median(periods[periods > 0]) if (periods > 0).any() else 30
        self._size = frames[0][1].shape[1::-1]
        codec, rate = cv2.VideoWriter.fourcc(*"mp4v"), round(float(np.clip(rate, 1, 240)), 2)
        writer = cv2.VideoWriter(self._opencv_path, cv2.CAP_FFMPEG, codec, rate, self._size)
        if not writer.isOpened():
            raise InputError(f"{self._output.path}: the video file cannot be opened for writing")
        self._writer = writer
        for stamp, image in frames:
            self.write(stamp, image)

    def _finalize_video(self) -> None:
        """Sign the file, and read its packets back, because OpenCV does not report a failed write."""
        if self._buffered_frames:
            self._open_file()
        if not self._writer:
            return
        self._writer.release()
        _append_signature(self._output.temporary_path)
        if (packet_count := len(read_packet_stamps(self._output.temporary_path))) < self._frame_count:
            raise InputError(
                f"{self._output.path}: only {packet_count} of {self._frame_count} frames could be written; "
                "the disk may be full"
            )


def _append_signature(path: Path) -> None:
    suffix = path.suffix.lower()
    with path.open("ab") as file:
        file.write(_PADDING_HEADERS[suffix] + VIDEO_SIGNATURE)
    if suffix == ".mkv":  # players warn of data after the segment, so it must include the padding
        with path.open("r+b") as file:
            size_offset = file.read(256).find(_MATROSKA_SEGMENT_ID) + 5
            file.seek(size_offset)
            file.write((path.stat().st_size - size_offset - 7).to_bytes(7, "big"))
