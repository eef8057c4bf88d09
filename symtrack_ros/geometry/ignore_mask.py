"""The setting `ignore_mask`: an image that is white where the camera's image is ignored."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import MEGABYTE, attribute_errors, read_bytes
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame

MAX_FILE_SIZE = 200 * MEGABYTE
MAX_ASPECT_ERROR = 0.02
FILL_LEVEL = 110  # gray level


class IgnoreMask:
    """With an empty `path` nothing is ignored."""

    def __init__(self, path: str) -> None:
        self._original = self._resized = _read_mask(Path(path).expanduser()) if path else None

    def detect_fault(self, image: Array) -> str:
        """Return the fault if `image` has another aspect ratio than the mask."""
        height, width = image.shape[:2]
        mask_height, mask_width = (height, width) if self._original is None else self._original.shape
        if abs(mask_width * height / (mask_height * width) - 1) > MAX_ASPECT_ERROR:
            return f"ignore_mask is {mask_width}x{mask_height}, but the image is {width}x{height}"
        return ""

    def get_pixels(self, image: Array) -> Array | None:
        """Return the (H, W) uint8 mask at the size of `image`."""
        if self._original is None or self._resized is None:
            return None
        if self._resized.shape != image.shape[:2]:
            self._resized = cv2.resize(self._original, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return self._resized

    def erase_pixels(self, frame: Frame) -> Frame:
        """Return `frame` with a uniform gray where the mask is set."""
        if (mask := self.get_pixels(frame.image)) is None:
            return frame
        gray = np.full_like(frame.image, FILL_LEVEL)
        return replace(frame, image=cv2.copyTo(gray, mask, frame.image.copy()))


def _read_mask(path: Path) -> Array:
    """Transparent pixels count as black. Any color over half of the brightest counts as white."""
    with attribute_errors(path):
        data = np.frombuffer(read_bytes(path, MAX_FILE_SIZE), np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
        if image is None:
            raise InputError("ignore_mask is not an image")
        channels = np.atleast_3d(image)
        levels = channels[..., :3].max(axis=2) * (channels[..., 3:] > 0).all(axis=2)
        mask = levels > levels.max() / 2
        if mask.all() or not mask.any():
            raise InputError(
                "ignore_mask has one color; expected white where the image is ignored, else black"
            )
        return mask.astype(np.uint8)
