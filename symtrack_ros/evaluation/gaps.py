"""Measures time along a clip's frames, and the gaps in which a track is not detected."""

from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.sources import Source
from symtrack_ros.streams.stamp_validator import StampValidator


class Gaps(NamedTuple):
    """G runs of rows without a detection, each following a detection in the same segment."""

    durations: Array  # (G,) s from that detection to the last row of the run
    is_recovered: Array  # (G,) whether the segment continues with a detection


def compute_frame_times(stamps: Array) -> Array:
    """Return (F,) non-decreasing seconds from the first frame. Time jumps and invalid stamps add no time.

    If `stamps` (ns) never advance, the frames are at the default rate of an image directory.
    """
    validator, intervals, previous = StampValidator(), np.zeros(len(stamps), np.int64), None
    for index, stamp in enumerate(stamps.tolist()):
        try:
            is_jump = validator.validate_stamp(stamp)
        except InputError:
            continue
        if previous is not None and not is_jump:
            intervals[index] = stamp - previous
        previous = stamp
    return np.cumsum(intervals) / NANOSECONDS if intervals.any() else np.arange(len(stamps)) / Source.fps


def find_gaps(continues: Array, is_detected: Array, times: Array) -> Gaps:
    """`continues` (N,) is whether a row is in the same segment as the previous row. `times` (N,) are in s."""
    loss_rows = np.flatnonzero(is_detected[:-1] & ~is_detected[1:] & continues[1:])
    boundaries = np.append(np.flatnonzero(is_detected | ~continues), len(times))
    stop_rows = boundaries[np.searchsorted(boundaries, loss_rows, side="right")]
    return Gaps(times[stop_rows - 1] - times[loss_rows], np.append(continues, False)[stop_rows])
