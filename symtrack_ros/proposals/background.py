"""Equation 14: foreground likelihood from a running median of the image."""

import math

import cv2
import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.config.proposals import ProposalSettings
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.people.motion import rasterize_boxes

CELL_COUNT = 128  # along the longer side of the image
NEUTRAL_LIKELIHOOD = 0.5
EDGE_THRESHOLD = 24  # gray levels between adjacent cells: only edges reveal camera motion


class BackgroundModel:
    """The median is updated only outside the boxes of tracked people, and is reset when the camera moves."""

    def __init__(self) -> None:
        self._median = np.zeros((0, 0, 3), np.float32)
        self._likelihood: Array | None = None
        self._last_stamp = self._reset_stamp = 0  # ns
        self._cell_size = 1.0  # px

    def update(self, frame: Frame, person_boxes: list[Array], settings: ProposalSettings) -> None:
        """`person_boxes` are (2, 2) corners in px."""
        self._cell_size = max(frame.image.shape[:2]) / CELL_COUNT
        shape = [max(2, round(side / self._cell_size)) for side in frame.image.shape[1::-1]]
        image = cv2.resize(frame.image, shape, interpolation=cv2.INTER_LINEAR)
        person_mask = rasterize_boxes(person_boxes, self._cell_size, image.shape[:2])
        needs_reset = self._median.shape != image.shape
        if not needs_reset:
            max_step = settings.background_rate * (frame.stamp - self._last_stamp) / NANOSECONDS
            likelihood, changed_fraction = _update_median(
                self._median, image, person_mask, max_step, settings.background_sigma
            )
            needs_reset = changed_fraction > settings.camera_motion
        if needs_reset:
            self._median, self._reset_stamp = image.astype(np.float32), frame.stamp
            self._median[person_mask] = -1
        settled = frame.stamp - self._reset_stamp > settings.background_settling * NANOSECONDS
        self._likelihood, self._last_stamp = likelihood if settled else None, frame.stamp

    def get_foreground_likelihood(self, xy: Array) -> Array:
        """1 - p_b at the (..., 2) px points `xy`; NEUTRAL_LIKELIHOOD where the background is unknown."""
        if self._likelihood is None:
            return np.full(xy.shape[:-1], NEUTRAL_LIKELIHOOD, np.float32)
        cells = np.clip(xy / self._cell_size, 0, np.array(self._likelihood.shape[::-1]) - 1).astype(np.intp)
        return self._likelihood[cells[..., 1], cells[..., 0]]


@njit(cache=True, fastmath=True)
def _update_median(
    median: Array, image: Array, person_mask: Array, max_step: float, sigma: float
) -> tuple[Array, float]:
    """Move the (H, W, 3) `median`, -1 where unknown, toward `image` by at most `max_step` gray levels.

    Returns the (H, W) foreground likelihood, and the fraction of the background's edges that have changed.
    """
    likelihood = np.full(person_mask.shape, NEUTRAL_LIKELIHOOD, np.float32)
    edge_count = changed_count = 0
    for y in range(person_mask.shape[0]):
        for x in range(person_mask.shape[1]):
            if median[y, x, 0] < 0:
                for channel in range(0 if person_mask[y, x] else 3):
                    median[y, x, channel] = image[y, x, channel]
                continue
            distance = 0.0
            for channel in range(3):
                difference = image[y, x, channel] - median[y, x, channel]
                distance += difference * difference / (3 * sigma * sigma)
                if not person_mask[y, x]:
                    median[y, x, channel] += min(max(difference, -max_step), max_step)
            likelihood[y, x] = 1 - math.exp(-distance) if distance > 0.05 else distance
            if x and y and not person_mask[y, x]:
                green = median[y, x, 1]
                if max(abs(green - median[y, x - 1, 1]), abs(green - median[y - 1, x, 1])) > EDGE_THRESHOLD:
                    edge_count += 1
                    changed_count += distance > 1
    return likelihood, changed_count / max(edge_count, 1)
