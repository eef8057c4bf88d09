"""The landmark network locates a body by the center of its circumscribed circle, and the circle's top."""

import math

from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region

CROP_SCALE = 1.25  # a crop's side divided by the circle's diameter
MIN_RADIUS = 1.0  # px


def compute_body_region(circle: Array) -> Region:
    """Return the crop in which the body is upright, for the (2, 2) center and top in image px."""
    (x, y), (top_x, top_y) = circle.tolist()
    radius = max(math.hypot(top_x - x, top_y - y), MIN_RADIUS)
    return Region(x, y, 2 * CROP_SCALE * radius, math.atan2(top_x - x, y - top_y))
