"""Decides when and where the palm detector runs."""

from collections.abc import Sequence

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.regions import Region

THUMBNAIL_SIDE = 64  # cells
MIN_CHANGE, MIN_CHANGED_CELLS = 16, 6  # gray levels; cells
MIN_TILE = 0.5  # of the image's longer side
MOTION_INTERVAL, IDLE_INTERVAL = 0.12, 1.0  # s between runs, with and without unexplained change
BACKOFF = 1.15  # on MOTION_INTERVAL for each run in a row that finds nothing new


class PalmDetectorSchedule:
    """Runs on the part of the image that has changed, and at intervals on all of it."""

    def __init__(self) -> None:
        self._reference: Array | None = None  # the thumbnail at the last run
        self._run_stamp = self._whole_stamp = 0  # ns
        self._interval = MOTION_INTERVAL  # s

    def is_due(self, stamp: int) -> bool:
        return self._reference is None or stamp - self._run_stamp >= self._interval * NANOSECONDS

    def select_tile(self, image: Array, stamp: int, explained: Sequence[Array]) -> Region | None:
        """Return the square to search now, if any. Change inside the (N, 2) px `explained` is ignored."""
        height, width = image.shape[:2]
        gray = cv2.cvtColor(cv2.resize(image, (2 * THUMBNAIL_SIDE,) * 2), cv2.COLOR_BGR2GRAY)
        thumbnail = cv2.resize(gray, (THUMBNAIL_SIDE,) * 2)
        cell = np.array([width, height]) / THUMBNAIL_SIDE
        tile = Region.enclose_image(width, height)
        if self._reference is not None and stamp - self._whole_stamp < IDLE_INTERVAL * NANOSECONDS:
            changes = (cv2.absdiff(thumbnail, self._reference) > MIN_CHANGE).astype(np.uint8)
            for points in explained:
                hull = cv2.convexHull((points / cell).clip(-1e4, 1e4).astype(np.int32))
                cv2.fillConvexPoly(changes, hull, 0)
            if cv2.countNonZero(changes) < MIN_CHANGED_CELLS:
                self._interval = MOTION_INTERVAL
                return None
            corner, size = np.reshape(cv2.boundingRect(changes), (2, 2)) * cell
            if (side := max(1.3 * size.max(), MIN_TILE * tile.side)) < 0.8 * tile.side:
                tile = Region(0, 0, float(side)).translate_center(corner + size / 2)
        if tile.side == max(width, height):
            self._whole_stamp = stamp
        self._reference, self._run_stamp = thumbnail, stamp
        self._interval = min(BACKOFF * self._interval, IDLE_INTERVAL / 2)
        return tile

    def record_discovery(self) -> None:
        self._interval = MOTION_INTERVAL
