"""Inspects video containers for what OpenCV does not report: whether a gap or an early end is damage."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from symtrack_ros.frames import NANOSECONDS

_MATROSKA_MAGIC = b"\x1a\x45\xdf\xa3"
_MATROSKA_SEGMENT, _MATROSKA_CLUSTER, _MATROSKA_TIMESTAMP = 0x8538067, 0xF43B675, 0x67  # ids as integers
_TRANSPORT_PACKET_SIZES = (188, 192)  # bytes; .mts and .m2ts have a 4-byte prefix
_SYNC_BYTE = 0x47
_VIDEO_PES_START = b"\0\0\1\xe0"


def find_damage_stamp(path: Path) -> int | None:
    """Return roughly the stamp (ns) at which a Matroska, WebM or MPEG-TS file is first corrupt, or else None.

    In these containers FFmpeg skips corrupt bytes without an error.
    """
    with suppress(OSError, ValueError):
        data = _map_file(path)
        return _find_matroska_damage(data) if data[:4] == _MATROSKA_MAGIC else _find_mpeg_ts_damage(data)
    return None


def read_track_duration(path: Path) -> int | None:
    """Return the duration (ns) of an MP4 or MOV file's video after its edit list, or None for other files."""
    with suppress(OSError, ValueError, IndexError, struct.error, ZeroDivisionError):
        data = _map_file(path)
        for movie in _find_boxes(data, b"moov", 0, len(data)):
            ((start, _),) = _find_boxes(data, b"mvhd", *movie)
            (timescale,) = struct.unpack_from(">20xI" if data[start] else ">12xI", data, start)  # by version
            for track in _find_boxes(data, b"trak", *movie):
                ((start, end),) = _find_boxes(data, b"tkhd", *track)
                (duration,) = struct.unpack_from(">28xQ" if data[start] else ">20xI", data, start)
                if any(data[end - 8 : end]):  # width and height
                    return duration * NANOSECONDS // timescale
    return None


def _map_file(path: Path) -> mmap.mmap:
    if not path.is_file():  # opening a pipe again would block
        raise OSError(f"{path} is not a regular file")
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _find_boxes(data: mmap.mmap, box_type: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the payload ranges of the MP4 boxes of `box_type` between `start` and `end`."""
    while start + 8 <= end:
        size, found_type = struct.unpack_from(">I4s", data, start)
        header_size = 16 if size == 1 else 8
        if size == 1:
            (size,) = struct.unpack_from(">Q", data, start + 8)
        if size < header_size:
            return
        if found_type == box_type:
            yield start + header_size, start + size
        start += size


def _find_mpeg_ts_damage(data: mmap.mmap) -> int | None:
    for packet_size in _TRANSPORT_PACKET_SIZES:
        first_bytes = np.frombuffer(data, np.uint8)[packet_size - 188 :: packet_size]
        if (first_bytes[:8] != _SYNC_BYTE).any():
            continue
        has_sync_byte = first_bytes == _SYNC_BYTE
        if len(data) % packet_size or not has_sync_byte.all():
            end = packet_size * int(np.append(has_sync_byte, False).argmin())
            first, last = data.find(_VIDEO_PES_START), data.rfind(_VIDEO_PES_START, 0, end)
            return (_read_pts(data, last) - _read_pts(data, first)) % 2**33 * NANOSECONDS // 90_000
    return None


def _read_pts(data: mmap.mmap, pes_position: int) -> int:
    """The 33 bits, in units of 1/90,000 s, are split by marker bits."""
    bits = int.from_bytes(data[pes_position + 9 : pes_position + 14], "big")
    return (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF


def _find_matroska_damage(data: mmap.mmap) -> int | None:
    """In an intact file the elements, down to the blocks of each cluster, fill the segment exactly."""
    position, end, cluster_times = 0, len(data), []  # ms
    with suppress(IndexError):
        while position < end:
            element_id, size_position = _read_vint(data, position)
            size, position = _read_vint(data, size_position)
            is_size_unknown = size == 2 ** (7 * (position - size_position)) - 1  # in a live recording
            if element_id == _MATROSKA_TIMESTAMP and size <= 8:
                cluster_times.append(int.from_bytes(data[position : position + size], "big"))
            if element_id == _MATROSKA_SEGMENT and not is_size_unknown:
                end = position + size
            elif element_id not in (_MATROSKA_SEGMENT, _MATROSKA_CLUSTER):
                position += size
        if position == end <= len(data):
            return None
    return (cluster_times[-1] - cluster_times[0]) * 1_000_000 if cluster_times else 0


def _read_vint(data: mmap.mmap, position: int) -> tuple[int, int]:
    """Return a variable-length integer and the position after it. Raise IndexError if it is invalid."""
    length = 9 - data[position].bit_length()
    if length > 8:
        raise IndexError(position)
    return int.from_bytes(data[position : position + length], "big") % 2 ** (7 * length), position + length
