"""A hand's shape, and where it points."""

import math

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.hands.arms import Arm
from symtrack_ros.hands.fitting import HandFit
from symtrack_ros.hands.model import THUMB_ANGLE_COUNT
from symtrack_ros.hands.solver import locate_sites
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.results.hands import INDEX_BASE, INDEX_TIP, MIDDLE_TIP, HandShape

# A finger's bend is the angle in rad from the palm's axis to the line from its base to its tip.
MAX_OPEN_BEND, MIN_CLOSED_BEND = 0.75, 1.65
MIN_POINTING_CONTRAST = 0.9  # of the other fingers' bend over the index finger's
MAX_POINTING_BEND = 1.0
MIN_SEPARATION = 0.5  # palm lengths between two extended fingertips that are distinct in the image
HYSTERESIS = 0.12  # rad by which a threshold moves in favor of the current shape
SMALL_HAND_WEIGHT = 0.75  # of the bends from `small_hands`, against those of the fit
SMALL_PALM_LENGTHS = (25, 60)  # px, between which that weight falls to 0
MIN_UNAIMED_PALM_LENGTH = 30  # px
FINGER_STD = math.radians(6)  # about each axis: the error of the finger's direction that the fit omits
SIGHT_STD = math.radians(7)  # about each axis, between the line from the head to the tip and the target
SIGHT_GATE = 14.0  # squared standard deviations between the two lines, at which each explanation is as likely


def measure_bends(angles: Array) -> Array:
    """Return the (4,) bends of the fingers from the index finger on."""
    headings = angles[THUMB_ANGLE_COUNT:].reshape(4, 4)[:, 1:].cumsum(axis=1)
    return headings @ [0.45, 0.3, 0.25]


def estimate_shape(track: HandTrack, fit: HandFit, arm: Arm | None, current: HandShape) -> HandShape:
    """`current` is the shape in the previous frame.

    A small relaxed hand often resembles a pointing one, so a small hand points only if its arm is aimed too.
    """
    weight = np.interp(track.size, SMALL_PALM_LENGTHS, (SMALL_HAND_WEIGHT, 0))
    bends = weight * track.landmarks.bends + (1 - weight) * measure_bends(fit.pose.angles)
    shape = classify_shape(bends, math.dist(track.xy[INDEX_TIP], track.xy[MIDDLE_TIP]) / track.size, current)
    if shape == HandShape.POINTING and arm and track.size < MIN_UNAIMED_PALM_LENGTH:
        return shape if arm.is_aimed(track.xy[INDEX_BASE], track.xy[INDEX_TIP]) else HandShape.OTHER
    return shape


def classify_shape(bends: Array, separation: float, current: HandShape) -> HandShape:
    """`separation` is the palm lengths in the image between the tips of the index and the middle finger.

    Seen edge-on, the network draws a curled middle finger along the index finger, so it counts only if apart.
    """
    (index, middle, ring, little), margins = bends.tolist(), {current: HYSTERESIS}
    others = (ring + little) / 2
    is_middle_apart = middle < (index + others) / 2 and separation > MIN_SEPARATION
    contrast = others - index + margins.get(HandShape.POINTING, 0)
    if index < MAX_POINTING_BEND and contrast > MIN_POINTING_CONTRAST and not is_middle_apart:
        return HandShape.POINTING
    if max(index, bends.mean(), bends.max() / 1.5) < MAX_OPEN_BEND + margins.get(HandShape.OPEN, 0):
        return HandShape.OPEN
    is_closed = min(index, (middle + others) / 2) > MIN_CLOSED_BEND - margins.get(HandShape.CLOSED, 0)
    return HandShape.CLOSED if is_closed else HandShape.OTHER


def estimate_pointing(fit: HandFit, head: Array | None) -> tuple[Array, float]:
    """Return the (3,) unit direction and its root mean square error in rad.

    People point with the fingertip on their line of sight, so that line refines the finger's own direction
    as far as the two agree. `head` is (3,) m, and None or NaN if unknown.
    """
    finger = fit.points[INDEX_TIP] - fit.points[INDEX_BASE]
    length, derivatives = np.linalg.norm(finger), locate_sites(fit.pose)[1]
    direction = finger / length
    across = np.eye(3) - np.outer(direction, direction)
    jacobian = across @ (derivatives[INDEX_TIP] - derivatives[INDEX_BASE]) / length
    spread = jacobian @ fit.covariance @ jacobian.T + FINGER_STD**2 * np.eye(3)
    if head is not None and np.isfinite(head).all():
        sight = fit.points[INDEX_TIP] - head
        residual = sight / np.linalg.norm(sight) - direction
        precision = np.linalg.inv(spread + SIGHT_STD**2 * np.eye(3))
        weight = 1 / (1 + math.exp(min((residual @ precision @ residual - SIGHT_GATE) / 2, 50)))
        step = spread @ precision @ residual
        spread = spread - weight * spread @ precision @ spread + weight * (1 - weight) * np.outer(step, step)
        direction = direction + weight * step
    return direction / np.linalg.norm(direction), math.sqrt(np.trace(across @ spread @ across))
