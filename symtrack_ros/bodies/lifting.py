"""Lifts a 2D estimate to 3D with one camera: anatomy gives the distance, and the proposals the relief.

Lengths here are in m at the model's stature. A person of another height is this body scaled about the camera.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.bodies.relief import (
    LINK_LENGTHS,
    LINK_SIDES,
    LINK_SPANS,
    SPANS_TO_POINTS,
    compute_features,
    estimate_relief,
)
from symtrack_ros.dbn.filter_2d import Estimate2D
from symtrack_ros.dbn.output import JointMoments
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.camera_model import CameraModel

DISTANCE_TIME = 0.2  # s: the time constant of the distance's alpha-beta filter
VELOCITY_STEP = 0.01  # s over which pixel velocities are unprojected
MIN_DEPTH_FRACTION = 0.3  # of the hips' depth, for any joint
SPAN_DEPTH_STD = 0.36  # of a link's length: the error of its span in depth
SIZE_WEIGHT = 0.8  # m of visible links that the proposals' size is worth
HIDDEN_WEIGHT = 0.05  # of a link with a hidden end
# m, by `skeleton.JOINTS`: the standard deviation of the depth relative to the trunk
RELIEF_STDS = np.repeat([0.06, 0.06, 0.09, 0.11, 0.05, 0.08, 0.11], 2)
SLACK_GAIN = 0.8  # the network underestimates how far a limb reaches toward the camera
LATERAL_STD = 0.03  # m between the network's joints and measured ones, on real video

_LOCATIONS = WHOLE_BODY.visibility.joint_locations
_LIMB_PATHS = _LOCATIONS @ SPANS_TO_POINTS * np.abs(LINK_SIDES)  # (14, links) those of limbs up to each joint


class LiftedBody(NamedTuple):
    stamp: int  # ns
    distance: float  # m: the depth of the hips
    speed: float  # m/s: its rate
    points: Array  # (14, 3) m in the optical frame, also of joints whose state is UNKNOWN
    velocities: Array  # (14, 3) m/s relative to the camera
    slacks: Array  # (14,) m by which each joint's limb could be longer in depth


def lift_body(
    image: Estimate2D, camera: CameraModel, previous: LiftedBody | None, relief_gain: float
) -> LiftedBody:
    """`relief_gain` is the setting that the relative depths of `image` were multiplied by."""
    proposed, (pixels, pixel_velocities) = image.proposed, image.belief.motion
    rays = camera.unproject_pixels(np.concatenate([pixels, pixels + VELOCITY_STEP * pixel_velocities]))
    nominal = camera.focal_length / proposed.scale
    relief = estimate_relief(compute_features(proposed, rays, nominal, relief_gain))
    distance = _fit_distance(rays, relief, proposed.visibility, nominal)
    speed = 0.0
    if previous:
        distance, speed = _smooth_distance(previous, distance, (image.stamp - previous.stamp) / NANOSECONDS)
    motion = _place_points(rays, relief, distance, speed)
    points, velocities = _LOCATIONS @ motion
    return LiftedBody(
        image.stamp, distance, speed, points, velocities, _LIMB_PATHS @ _measure_slacks(motion[0])
    )


def compute_moments(
    body: LiftedBody, pixel_covariances: Array, scale: float, scale_std: float, focal_length: float
) -> JointMoments:
    """Return the joints of a person `scale` times the model's size; NaN where `pixel_covariances` are.

    `scale_std` is relative. It is an error along the rays, which all joints share.
    """
    variances = scale**2 * (RELIEF_STDS**2 + (SLACK_GAIN * body.slacks) ** 2), scale_std**2
    positions, velocities = scale * body.points, scale * body.velocities
    covariances = _build_covariances(positions, velocities, pixel_covariances, *variances, focal_length)
    return JointMoments(positions, velocities, covariances)


def _smooth_distance(previous: LiftedBody, measured: float, elapsed: float) -> tuple[float, float]:
    """A critically damped alpha-beta filter, which does not lag a person who approaches steadily."""
    decay = math.exp(-elapsed / DISTANCE_TIME)
    residual = measured - previous.distance - previous.speed * elapsed
    distance = max(measured - decay**2 * residual, measured / 2)
    return distance, previous.speed + (1 - decay) ** 2 / elapsed * residual


@njit(cache=True, fastmath=True, error_model="numpy")
def _fit_distance(rays: Array, relief: Array, visibility: Array, nominal: float) -> float:
    """Return the depth of the hips at which the links have their total length.

    `nominal`, the depth that the proposals' size implies, counts as one more link.
    """
    spans, lengths, distance = LINK_SPANS, LINK_LENGTHS, nominal
    for _ in range(6):
        total, expected = SIZE_WEIGHT * distance / nominal, SIZE_WEIGHT
        for link in range(len(lengths)):
            x, y, z, weight = 0.0, 0.0, 0.0, 1.0
            for p in range(len(relief)):
                if spans[link, p] != 0:
                    depth = spans[link, p] * max(distance + relief[p], MIN_DEPTH_FRACTION * distance)
                    x, y, z = x + depth * rays[p, 0], y + depth * rays[p, 1], z + depth
                    weight = min(weight, HIDDEN_WEIGHT + visibility[p])
            length = np.sqrt(x * x + y * y + z * z + (SPAN_DEPTH_STD * lengths[link]) ** 2)
            weight *= (x * x + y * y) / length**2  # a link that points at the camera says little
            total, expected = total + weight * length, expected + weight * lengths[link]
        distance *= expected / total
    return distance


@njit(cache=True, fastmath=True, error_model="numpy")
def _place_points(rays: Array, relief: Array, distance: float, speed: float) -> Array:
    """Return the (2, P, 3) positions and velocities. `rays` are (2 P, 2): now, then VELOCITY_STEP later."""
    count = len(relief)
    motion = np.empty((2, count, 3))
    for p in range(count):
        depth = max(distance + relief[p], MIN_DEPTH_FRACTION * distance)
        motion[0, p, 2], motion[1, p, 2] = depth, speed
        for d in range(2):
            motion[0, p, d] = depth * rays[p, d]
            motion[1, p, d] = depth * (rays[count + p, d] - rays[p, d]) / VELOCITY_STEP + speed * rays[p, d]
    return motion


@njit(cache=True, fastmath=True, error_model="numpy")
def _measure_slacks(points: Array) -> Array:
    """Return the (links,) m of depth that each link between (P, 3) `points` lacks to have its length."""
    slacks = np.empty(len(LINK_LENGTHS))
    for link in range(len(slacks)):
        x = y = z = 0.0
        for p in range(len(points)):
            weight = LINK_SPANS[link, p]
            x, y, z = x + weight * points[p, 0], y + weight * points[p, 1], z + weight * points[p, 2]
        slacks[link] = max(np.sqrt(max(LINK_LENGTHS[link] ** 2 - x * x - y * y, 0.0)) - abs(z), 0.0)
    return slacks


@njit(cache=True, error_model="numpy")
def _build_covariances(
    positions: Array,
    velocities: Array,
    pixel_covariances: Array,
    relief_variances: Array,
    scale_variance: float,
    focal_length: float,
) -> Array:
    """Return (J, 3, 3) m². Where a pixel covariance is NaN, `positions` and `velocities` become NaN too."""
    covariances = np.empty((len(positions), 3, 3))
    for j in range(len(positions)):
        depth = positions[j, 2]
        if np.isnan(pixel_covariances[j, 0, 0]):
            positions[j], velocities[j] = np.nan, np.nan
        for d in range(3):
            for e in range(3):
                radial = (scale_variance + relief_variances[j] / depth**2) * positions[j, d] * positions[j, e]
                lateral = pixel_covariances[j, d, e] * (depth / focal_length) ** 2 if max(d, e) < 2 else 0.0
                covariances[j, d, e] = radial + lateral + (d == e) * LATERAL_STD**2
    return covariances
