"""Interprets 16-bit images, whose encoding tells neither their significant bits nor depth from grayscale."""

import cv2
import numpy as np

from symtrack_ros.arrays import Array

GAINS = {10: 1 / 4, 12: 1 / 16, 14: 1 / 64, 16: 255 / 65535}  # by bit depth; the last is cv_bridge's
PEAK_QUANTILE = 0.995  # hot pixels lie above it
DARK_FRAME_LIMIT = 300  # consecutive images below 1/16 of the range, after which the depth is estimated anew
GRID_WIDTH = 80  # samples per row
MIN_TEXTURE_CONTRAST = 0.05  # second difference of three samples, relative to the middle one
MIN_TEXTURED_FRACTION = 0.25  # of the samples; in depth images, only those at the contours of objects count
MIN_HOLE_FRACTION = 0.002  # of the samples
MIN_DEPTH = 200  # mm


class BitDepthScaler:
    """Scales one camera's images to 8 bits, by the smallest bit depth that has held all of them.

    The gain does not follow the scene, so brightness does not flicker and a covered lens stays dark.
    """

    def __init__(self) -> None:
        self._bit_depth, self._dark_count = min(GAINS), 0

    def scale_image(self, pixels: Array) -> Array:
        """Return uint8 for uint8 or uint16 `pixels`."""
        if pixels.dtype == np.uint8:
            return pixels
        peak_bits = int(np.quantile(_sample_grid(pixels), PEAK_QUANTILE, method="lower")).bit_length()
        self._dark_count = self._dark_count + 1 if peak_bits <= self._bit_depth - 4 else 0
        # The limit recovers from a corrupt image, and from a camera that restarted with fewer bits.
        if peak_bits > self._bit_depth or self._dark_count > DARK_FRAME_LIMIT:
            self._bit_depth = next(depth for depth in GAINS if depth >= peak_bits)
        return cv2.convertScaleAbs(pixels, alpha=GAINS[self._bit_depth])


def has_texture(pixels: Array) -> bool:
    """Return whether (H, W) `pixels` vary as brightness does, whereas depth is smooth within each surface."""
    grid = _sample_grid(pixels).astype(np.int32)
    left, middle, right = grid[:, :-2], grid[:, 1:-1], grid[:, 2:]
    is_valid = (left > 0) & (middle > 0) & (right > 0)
    is_textured = is_valid & (np.abs(left + right - 2 * middle) > MIN_TEXTURE_CONTRAST * middle)
    return bool(is_textured.sum() > MIN_TEXTURED_FRACTION * is_valid.sum())


def is_evident_depth(pixels: Array, name: str) -> bool:
    """Return whether (H, W) `pixels` are smooth, and have holes or a source whose `name` says depth."""
    grid = _sample_grid(pixels)
    is_enclosed = np.maximum.accumulate(grid[:, ::-1], axis=1)[:, ::-1] > MIN_DEPTH  # unlike a black border
    is_hole_edge = (grid[:, :-1] > MIN_DEPTH) & (grid[:, 1:] == 0) & is_enclosed[:, 1:]
    return ("depth" in name.lower() or is_hole_edge.mean() > MIN_HOLE_FRACTION) and not has_texture(pixels)


def _sample_grid(pixels: Array) -> Array:
    step = max(1, pixels.shape[1] // GRID_WIDTH)
    return pixels[::step, ::step]
