"""Makes video scenes of photographs, and degrades the light of clips."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.frames import NANOSECONDS, Frame

SCORED_FRAME = 24  # of a drift scene: the one that equals the photograph
DIM_GAIN = 0.1
WINDOW_DISTANCE = 400  # mm behind a person's farthest joint


def generate_empty_scene(photograph: Path, seconds: int = 1) -> Iterator[Frame]:
    """Pan a 640x480 window over a photograph without people, at 30 Hz, reversing every second."""
    image = cv2.resize(cv2.imread(str(photograph)), (700, 480))
    for index in range(30 * seconds):
        left = 2 * (30 - abs(index % 60 - 30))
        yield Frame(index * NANOSECONDS // 30, image[:, left : left + 640].copy())


def generate_drift_scene(photograph: Path) -> Iterator[Frame]:
    """30 frames at 30 Hz in which the photograph drifts by 1 px a frame, with replicated borders."""
    image = cv2.imread(str(photograph))
    for index in range(30):
        shift = np.array([[1.0, 0, index - SCORED_FRAME], [0, 1, 0]])
        shifted = cv2.warpAffine(image, shift, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        yield Frame(index * NANOSECONDS // 30, shifted)


def add_sensor_noise(image: Array, random: np.random.Generator) -> Array:
    """Add Gaussian noise of one gray level to an image of any type, and round it to uint8."""
    return np.rint(image + random.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)


def dim_frames(frames: Iterable[Frame]) -> Iterator[Frame]:
    random = np.random.default_rng(0)
    return (replace(frame, image=add_sensor_noise(DIM_GAIN * frame.image, random)) for frame in frames)


def backlight_frames(frames: Iterable[Frame], person_depths: Array) -> Iterator[Frame]:
    """Overexpose what is behind the person, who is at most `person_depths` (m) away, and darken the rest."""
    random = np.random.default_rng(0)
    for frame, depth in zip(frames, person_depths, strict=True):
        is_behind = cv2.medianBlur(frame.depth, 5) > 1000 * depth + WINDOW_DISTANCE
        window = cv2.GaussianBlur(is_behind.astype(np.float32), (0, 0), 1)[..., None]
        glare = 40 * cv2.blur(window, (61, 61))[..., None]
        image = window * (170 + 0.8 * frame.image) + (1 - window) * (0.07 * frame.image + glare)
        yield Frame(frame.stamp, add_sensor_noise(image, random))
