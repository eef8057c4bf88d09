"""Detects obstructed and frozen images, so that they are not reported as an empty scene."""

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.streams.image_structure import detect_obstruction

FROZEN_TIMEOUT = NANOSECONDS // 2  # ns; sensor noise changes a live image much sooner
MAX_MEASURED_REPEATS = 1  # a change of frame rate by up to a factor of 2 repeats an image once


class ImageHealthMonitor:
    def __init__(self) -> None:
        self.repeat_count = 0  # consecutive frames, up to the latest, that equal their predecessor
        self._original: Frame | None = None  # the latest frame that is not a repeat
        self._obstruction = ""

    def detect_fault(self, frame: Frame) -> str:
        """Return the fault of `frame.image`, or an empty string if it has none."""
        if self._original and is_same_image(frame.image, self._original.image):
            self.repeat_count += 1
        else:
            self.repeat_count, self._original = 0, frame
            self._obstruction = detect_obstruction(frame.image)
        if self._obstruction:
            return f"the image is {self._obstruction}"
        return "the image is frozen" if frame.stamp - self._original.stamp > FROZEN_TIMEOUT else ""


def check_right_image(frame: Frame) -> None:
    """Raise InputError if `frame` has a right image that is obstructed."""
    if frame.right is not None and (obstruction := detect_obstruction(frame.right)):
        raise InputError(f"the right image is {obstruction}")


def is_same_image(image: Array, other: Array | None) -> bool:
    """Compare bytes, so that NaN equals NaN. Comparing one row first is a fast path for live images."""
    if other is None or image.shape != other.shape:
        return False
    row = len(image) // 2
    return image[row].tobytes() == other[row].tobytes() and image.tobytes() == other.tobytes()
