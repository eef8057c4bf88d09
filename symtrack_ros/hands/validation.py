"""Recognizes what only looks like a hand: the robot's gripper, a picture, or a part of a cutout."""

import math

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.depth.flatness import measure_elevation
from symtrack_ros.depth.sampler import DepthSampler
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.hands.fitting import HandFit
from symtrack_ros.hands.model import SITE_WEIGHTS
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results.hands import MIDDLE_BASE, WRIST

# A link this far behind a hand may be what was observed: m if its depth is measured, else a fraction of it.
DEPTH_TOLERANCE, DISTANCE_TOLERANCE = 0.01, 0.4
MAX_OBSTRUCTED_FRACTION = 0.65  # of the points
MIN_PALM_FRACTION = 0.05  # of the image's shorter side; farther away, a part of the body is in view too
ARM_LENGTH = 10.0  # palm lengths
ARM_ANGLES = np.radians([-30, 0, 30])  # from the hand's axis
MIN_ELEVATION = 0.07  # palm lengths above the surroundings
ELEVATION_GAIN = 0.4  # of the running mean
_SURROUNDINGS = (
    np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2) * np.tile([1.3, 1.6], 12)[:, None]
)
_PALMS_PER_BODY = 19


def find_obstructed_points(track: HandTrack, fit: HandFit, obstructions: Obstructions) -> Array:
    """Return the (21,) mask of the points that are on or behind one of the robot's links, or ignored."""
    depths = fit.points[:, 2]
    limits = depths * (1 + DISTANCE_TOLERANCE) if fit.depth_stamp is None else depths + DEPTH_TOLERANCE
    return obstructions.measure_depths(track.xy) < limits


def has_body_outside(track: HandTrack, image_size: tuple[int, ...]) -> bool:
    """Return whether an arm could lead from the hand out of the image, as it must if no body is in view."""
    if track.size < MIN_PALM_FRACTION * min(image_size):
        return False
    wrist, base = track.xy[[WRIST, MIDDLE_BASE]] @ [1, 1j]
    offsets = ARM_LENGTH * track.size * np.exp(1j * (np.angle(wrist - base) + ARM_ANGLES))
    return not is_inside_image((wrist + offsets).view(float).reshape(-1, 2), *image_size).all()


def is_picture(track: HandTrack, sampler: DepthSampler) -> bool:
    """Update `track.elevation`, and return whether the hand lies in the plane of its surroundings."""
    surroundings = track.xy.mean(axis=0) + track.size * _SURROUNDINGS
    measured = measure_elevation(sampler, SITE_WEIGHTS @ track.xy, surroundings, _PALMS_PER_BODY * track.size)
    if not math.isnan(measured):
        elevation = min(_PALMS_PER_BODY * measured, 5 * MIN_ELEVATION)
        known = elevation if math.isnan(track.elevation) else track.elevation
        track.elevation = known + ELEVATION_GAIN * (elevation - known)
    return track.elevation < MIN_ELEVATION
