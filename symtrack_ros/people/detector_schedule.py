"""Decides when the detector runs, and on which tile: periodically, and at once on motion."""

import math
from collections import deque

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.geometry.boxes import compute_coverage, stack_boxes
from symtrack_ros.geometry.regions import Region
from symtrack_ros.people.motion import detect_moving_boxes

MAX_SAVED_RUNS = 4  # of the detector's token bucket
INITIAL_RUN_COUNT = 4  # that follow each other at CUE_INTERVAL after a start
SCAN_FRACTION = 0.35  # of the detector's rate, which periodic runs take; the rest refills the bucket
CUE_INTERVAL = 0.09  # s between motion checks, and between detector runs on motion
DOUBT_INTERVAL = 0.19  # s between detector runs while a track is weak or lost
MOTION_FRAME_COUNT = 4  # motion is detected between the first and the last of these frames
MIN_MOVING_FRACTION = 0.03  # of a person's box, above which the person counts as moving
ZOOM_FACTOR = 2.5  # the side of a tile over that of the box that it is for
# In units of the image's shorter side:
TILE_SIDE, MIN_TILE_SIDE = 0.75, 0.4  # in the grid, and around a box
MIN_CUE_SIZE, MAX_TILED_SIZE = 0.1, 0.35  # a smaller motion box is ignored; a smaller box gets a tile


class DetectorSchedule:
    def __init__(self) -> None:
        self.moving_boxes: list[Array] = []  # untracked, from a motion check in the current frame
        self._frames: deque[Frame] = deque(maxlen=MOTION_FRAME_COUNT)
        self._rate = 0.0  # Hz
        self._saved_runs = float(MAX_SAVED_RUNS)
        self._run_count = self._scan_tile_count = 0
        self._was_zoomed = True  # so that the first run is on the whole image
        self._run_stamp = self._motion_check_stamp = -math.inf  # ns

    def begin_frame(self, frame: Frame, elapsed: float, rate: float) -> None:
        """`frame` is `elapsed` s after the previous one. `rate` (Hz) limits the mean rate of the runs."""
        self._saved_runs = min(self._saved_runs + elapsed * rate, MAX_SAVED_RUNS)
        self._rate, self.moving_boxes = rate, []
        self._frames.append(frame)

    def schedule_tile(
        self, tilt: float, tracked_boxes: list[Array], doubtful_boxes: list[Array], has_doubt: bool
    ) -> Region | None:
        """Return the tile of a detector run, if one is due. At least every other one is the whole image.

        `tilt` (rad) is that of an upright person. `doubtful_boxes` are of tracks that lack the detector's
        support, and `has_doubt` says that a track is weak or lost.
        """
        frame = self._frames[-1]
        height, width = frame.image.shape[:2]
        elapsed = (frame.stamp - self._run_stamp) / NANOSECONDS
        if elapsed < CUE_INTERVAL or self._saved_runs < 1:
            return None
        self._check_motion(tracked_boxes)
        is_urgent = bool(self.moving_boxes or doubtful_boxes) or (has_doubt and elapsed >= DOUBT_INTERVAL)
        is_initial = self._run_count < INITIAL_RUN_COUNT
        if not (is_urgent or is_initial or elapsed * SCAN_FRACTION * self._rate >= 1):
            return None
        if self._was_zoomed:
            tile = None
        elif is_urgent:
            tile = _frame_small_box(doubtful_boxes + self.moving_boxes[:1], min(width, height), tilt)
        else:
            tile = self._take_scan_tile(width, height, tilt)
        self._run_stamp, self._saved_runs, self._was_zoomed = frame.stamp, self._saved_runs - 1, bool(tile)
        self._run_count += 1
        return tile or Region.enclose_image(width, height, tilt)

    def has_motion(self, box: Array, tracked_boxes: list[Array]) -> bool:
        """Whether motion covers more than MIN_MOVING_FRACTION of `box`, outside the `tracked_boxes`."""
        moving_boxes = detect_moving_boxes(self._frames[0].image, self._frames[-1].image, tracked_boxes)
        return compute_coverage(box, stack_boxes(moving_boxes)) > MIN_MOVING_FRACTION

    def _check_motion(self, tracked_boxes: list[Array]) -> None:
        oldest, current = self._frames[0], self._frames[-1]
        if oldest is current or current.stamp - self._motion_check_stamp < CUE_INTERVAL * NANOSECONDS:
            return
        self._motion_check_stamp = current.stamp
        min_size = MIN_CUE_SIZE * min(current.image.shape[:2])
        boxes = detect_moving_boxes(oldest.image, current.image, tracked_boxes)
        self.moving_boxes = [box for box in boxes if np.ptp(box, axis=0).max() >= min_size]

    def _take_scan_tile(self, width: int, height: int, tilt: float) -> Region:
        """The next tile of a grid, in which the detector finds smaller people than in the whole image."""
        side = TILE_SIDE * min(width, height)
        xs, ys = (
            np.linspace(side / 2, length - side / 2, math.ceil(length / side)) for length in (width, height)
        )
        row, column = divmod(self._scan_tile_count % (len(xs) * len(ys)), len(xs))
        self._scan_tile_count += 1
        return Region(float(xs[column]), float(ys[row]), side, tilt)


def _frame_small_box(boxes: list[Array], short_side: int, tilt: float) -> Region | None:
    """Return a tile around the first of `boxes` that is too small for a run on the whole image."""
    for box in boxes:
        if (size := float(np.ptp(box, axis=0).max())) < MAX_TILED_SIZE * short_side:
            side = max(ZOOM_FACTOR * size, MIN_TILE_SIDE * short_side)
            return Region(0, 0, side, tilt).translate_center(box.mean(axis=0))
    return None
