"""Rotated square regions of an image, and the affine maps of their crops."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from symtrack_ros.arrays import Array

WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class Region:
    x: float  # px, of the center
    y: float
    side: float  # px
    tilt: float = 0.0  # rad, clockwise from the image's up direction to the square's
    mirrored: bool = False

    @staticmethod
    def enclose_image(width: int, height: int, tilt: float = 0.0) -> "Region":
        return Region((width - 1) / 2, (height - 1) / 2, max(width, height), tilt)

    @property
    def center(self) -> Array:
        return np.array([self.x, self.y])

    def translate_center(self, shift: Array) -> "Region":
        return replace(self, x=self.x + float(shift[0]), y=self.y + float(shift[1]))

    def compute_crop_to_image(self, width: int, height: int | None = None) -> Array:
        """Return the (2, 3) affine map from a crop to the image. The crop's longer side spans the region."""
        height = height or width
        scale, center_x, center_y = self.side / max(width, height), (width - 1) / 2, (height - 1) / 2
        cos, sin = scale * math.cos(self.tilt), scale * math.sin(self.tilt)
        x_axis_x, x_axis_y = (-cos, -sin) if self.mirrored else (cos, sin)
        return np.array(
            [
                [x_axis_x, -sin, self.x - center_x * x_axis_x + center_y * sin],
                [x_axis_y, cos, self.y - center_x * x_axis_y - center_y * cos],
            ]
        )

    def crop_image(
        self, image: Array, crop_side: int, out: Array | None = None, border_mode: int = cv2.BORDER_CONSTANT
    ) -> Array:
        """Return the region as an upright image of `crop_side` px, by default black outside `image`."""
        affine = self.compute_crop_to_image(crop_side)
        return cv2.warpAffine(image, affine, (crop_side, crop_side), out, WARP_FLAGS, border_mode)

    def fill_crop(self, image: Array, crop: Array, padding: int | None) -> None:
        """Overwrite the (H, W, 3) `crop`. Outside `image` it is the level `padding`, or else the border."""
        size, mode = crop.shape[1::-1], cv2.BORDER_REPLICATE if padding is None else cv2.BORDER_CONSTANT
        cv2.warpAffine(
            image, self.compute_crop_to_image(*size), size, crop, WARP_FLAGS, mode, (padding or 0,) * 3
        )


def compute_axes(tilt: float) -> Array:
    """Return the right and the down direction of a region of `tilt` rad, as the columns of a (2, 2) array."""
    return np.array([[math.cos(tilt), -math.sin(tilt)], [math.sin(tilt), math.cos(tilt)]])


def apply_affine(affine: Array, xy: Array) -> Array:
    """Apply a (2, 3) affine map to (..., 2) points."""
    if not xy.size:
        return np.empty(xy.shape)
    # On a few points this is several times faster than a matrix product and a sum.
    return cv2.transform(xy.astype(np.float64).reshape(1, -1, 2), affine).reshape(xy.shape)


def is_inside_image(xy: Array, width: int, height: int) -> Array:
    """Return which of the (..., 2) points lie inside an image of `width` by `height` px."""
    x, y = xy[..., 0], xy[..., 1]
    return (x >= -0.5) & (x <= width - 0.5) & (y >= -0.5) & (y <= height - 0.5)
