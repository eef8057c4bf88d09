"""Proposes the landmark network's crops for a detected box, which leaves the posture ambiguous."""

import math

import numpy as np

from symtrack_ros.appearance.model import Detection, TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, is_inside_image

CROP_SCALE = 1.35  # a crop's side over the person's upright length
HEAD_TO_CENTER = 0.39  # sides of the crop, from the top of the head down to its center
# A wide box holds the upper part of a longer body: its length in widths, and at most in heights.
LENGTH_PER_WIDTH, MAX_LENGTH_PER_HEIGHT = 2.2, 1.7
CLOSE_UP_SCALE = 3.2  # a crop's side over the height of a box that holds only the head and the shoulders
MIN_BENT_ASPECT, MIN_LYING_ASPECT = 0.7, 1.4  # width over height
MAX_LYING_HEIGHT = 0.8  # of the image's: a wide box that is higher holds somebody close to the camera
BENT_TILT = 0.9  # rad
BORDER_MARGIN = 0.03  # heights of the box: if the image ends within this, the body may continue outside
UPPER_BODY_SCALE = 1.5  # of the upright crop, for a narrow box whose legs are outside
HIP_OFFSET, LEGS_CROP_SCALE = 0.3, 2.2  # heights of such a box: from its center up to the hips; the side


def propose_regions(box: Array, tilt: float, image_size: tuple[int, ...]) -> list[Region]:
    """Return the crops for the (2, 2) px corners `box`, the most probable first.

    `tilt` (rad, a multiple of 90 degrees) is that of an upright person.
    """
    center, down = box.mean(axis=0), np.array([-math.sin(tilt), math.cos(tilt)])
    x, y = center.tolist()
    extent = np.maximum(box[1] - box[0], 1)
    width, height = float(abs(extent @ down[::-1])), float(abs(extent @ down))

    def frame_from_head(side: float) -> Region:
        return Region(x, y, side, tilt).translate_center((HEAD_TO_CENTER * side - height / 2) * down)

    def frame_box(rotation: float) -> Region:
        return Region(x, y, CROP_SCALE * max(width, height), tilt + rotation)

    length = max(height, min(LENGTH_PER_WIDTH * width, MAX_LENGTH_PER_HEIGHT * height))
    upright = frame_from_head(CROP_SCALE * length)
    lying = [frame_box(math.pi / 2), frame_box(-math.pi / 2)]
    if width > MIN_LYING_ASPECT * height and height < MAX_LYING_HEIGHT * abs(np.array(image_size) @ down):
        return [*lying, frame_box(0), frame_from_head(CLOSE_UP_SCALE * height)]
    regions = [upright]
    if not is_inside_image(center - (0.5 + BORDER_MARGIN) * height * down, *image_size):
        legs = TruncatedRegion(x, y, LEGS_CROP_SCALE * height, tilt)
        regions.append(legs.translate_center(-HIP_OFFSET * height * down))
    if width > MIN_BENT_ASPECT * height:
        bent = frame_box(BENT_TILT), frame_box(-BENT_TILT)
        return [*regions, frame_box(0), *bent, frame_from_head(CLOSE_UP_SCALE * height), *lying]
    if not is_inside_image(center + (0.5 + BORDER_MARGIN) * height * down, *image_size):
        regions.append(frame_from_head(UPPER_BODY_SCALE * upright.side))
    return [*regions, frame_box(BENT_TILT / 2), frame_box(-BENT_TILT / 2)]


def build_detection(box: Array, score: float, tilt: float, image_size: tuple[int, ...]) -> Detection:
    """The arguments are those of `propose_regions`, and the detector's `score`."""
    first, *others = propose_regions(box, tilt, image_size)
    return Detection(
        first.x, first.y, first.side, first.tilt, box=box, score=score, alternatives=tuple(others)
    )
