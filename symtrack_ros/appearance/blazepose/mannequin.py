"""Draws a schematic upper body into the part of a crop that lies outside the image.

The landmark network was trained on people whose head is in view. Without a head, it compresses the whole
body into the image. With a drawn one, it locates the joints that are in view.
"""

import math

import cv2
import numpy as np

from symtrack_ros.appearance.blazepose.landmarks import CROP_PIXELS
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, apply_affine, is_inside_image

CROP_CENTER = (CROP_PIXELS - 1) / 2
HEAD_HEIGHT = 84  # px of the crop above the hips, which are at its center
SKIN, SHIRT, HAIR, LIPS = (120, 150, 200), (150, 90, 60), (30, 30, 40), (70, 70, 140)  # BGR
NEAR_SLEEVE, FAR_SLEEVE = (195, 117, 78), (105, 63, 42)


def is_head_in_image(region: Region, width: int, height: int) -> bool:
    """Whether the eyes of a mannequin in `region` would be inside an image of `width` by `height` px."""
    eyes = np.array([CROP_CENTER, CROP_CENTER - HEAD_HEIGHT])
    return bool(is_inside_image(apply_affine(region.compute_crop_to_image(CROP_PIXELS), eyes), width, height))


def render_crop(image: Array, region: TruncatedRegion) -> Array:
    """Return the crop of `region`. Outside `image` it has the replicated border, and on that a mannequin."""
    crop = region.crop_image(image, CROP_PIXELS, border_mode=cv2.BORDER_REPLICATE)
    cos, sin = region.facing
    _draw_mannequin(crop, math.atan2(-sin if region.mirrored else sin, cos))
    return region.crop_image(image, CROP_PIXELS, crop, cv2.BORDER_TRANSPARENT)


def _draw_mannequin(crop: Array, yaw: float) -> None:
    """`yaw` is 0 for a front view, and pi / 2 for a body that faces the right of `crop`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    near_side = -1 if sin > 0 else 1

    def project_point(left: float, up: float, forward: float = 0) -> tuple[int, int]:
        return round(CROP_CENTER + left * cos + forward * sin), round(CROP_CENTER - up)

    def draw_limb(color: tuple[int, ...], width: float, *points: tuple[float, ...]) -> None:
        pixels = np.array([project_point(*point) for point in points], np.int32)
        cv2.polylines(crop, [pixels], False, color, round(width), cv2.LINE_AA)

    def draw_arm(side: int, sleeve: tuple[int, ...]) -> None:
        draw_limb(sleeve, 10, (17 * side, 58), (22 * side, 28, -3))
        draw_limb(SKIN, 8, (22 * side, 28, -3), (24 * side, -2, 5))

    draw_arm(-near_side, FAR_SLEEVE if abs(sin) > 0.5 else NEAR_SLEEVE)
    draw_limb(SHIRT, 22 + 8 * abs(cos), (0, 3), (0, 50))
    draw_limb(SHIRT, 12, (-15, 58), (15, 58))
    draw_arm(near_side, NEAR_SLEEVE)
    draw_limb(SKIN, 9, (0, 62), (0, 78, 1))
    cv2.ellipse(crop, project_point(0, HEAD_HEIGHT, 1), (10, 12), 0, 0, 360, HAIR, -1, cv2.LINE_AA)
    if cos > -0.5:
        face_axes = round(6 + 2 * abs(cos)), 9
        cv2.ellipse(crop, project_point(0, 80, 5), face_axes, 0, 0, 360, SKIN, -1, cv2.LINE_AA)
        draw_limb(SKIN, 2, (0, 82, 10), (0, 79, 12))
        draw_limb(LIPS, 1, (-3, 75, 8), (3, 75, 8))
        for side in (-1, 1) if abs(sin) < 0.7 else (near_side,):
            cv2.circle(crop, project_point(4 * side, 83, 7), 1, HAIR, -1)
