"""The factor from a lifted body to metres: from earlier depths, from the floor, or else from the prior."""

import math
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.bodies.model import WHOLE_BODY
from symtrack_ros.config.bodies import BodySettings
from symtrack_ros.skeleton import JointState

ANKLES = slice(12, 14)
ANKLE_HEIGHT, ANKLE_HEIGHT_STD = 0.08, 0.025  # m above the floor, of the lower ankle
# m. A smaller result means that the frame is above the floor, and a larger one that the feet are.
MIN_STATURE, MAX_STATURE = 0.8, 2.15
LIFTING_STD = 0.045  # the relative error of the lifted distance at the true stature
DEPTH_STD = 0.02  # the relative error of a scale from stereo or depth
SCALE_TIME = 0.5  # s: the time constant of the running mean
PRIOR_GATE = 3.0  # standard deviations from the prior, beyond which the person is not a typical adult


class MeasuredScale(NamedTuple):
    value: float
    std: float  # relative; systematic, so it does not shrink with more samples
    weight: float = 0.0  # of the samples in the running mean, which approaches 1


def measure_floor_scale(
    points: Array, states: Array, floor_pose: Array, settings: BodySettings
) -> MeasuredScale | None:
    """Return the scale that puts the lower ankle of the (14, 3) lifted `points` on the floor, if visible."""
    camera_height, drops = float(floor_pose[2, 3]), points[ANKLES] @ -floor_pose[2, :3]
    lower = int(drops.argmax())
    drop = float(drops[lower]) + ANKLE_HEIGHT
    if states[ANKLES][lower] != JointState.VISIBLE or drop <= 0:
        return None
    if not MIN_STATURE <= WHOLE_BODY.stature * camera_height / drop <= MAX_STATURE:
        return None
    return MeasuredScale(
        camera_height / drop, math.hypot(settings.floor_std, ANKLE_HEIGHT_STD) / camera_height
    )


def measure_depth_scale(points: Array, measured_points: Array, is_measured: Array) -> MeasuredScale | None:
    """Compare the (14, 3) lifted `points` with `measured_points`, where those have a depth of their own."""
    if not (lifted_depth := float(np.dot(points[:, 2], is_measured))):
        return None
    return MeasuredScale(float(measured_points[is_measured, 2].sum()) / lifted_depth, DEPTH_STD)


def update_scale(mean: MeasuredScale | None, sample: MeasuredScale, elapsed: float) -> MeasuredScale:
    """Add `sample` to the running `mean`, `elapsed` s after the previous frame."""
    value, std, weight = mean or sample
    gain = -math.expm1(-elapsed / SCALE_TIME)
    weight += gain * (1 - weight)
    fraction = gain / weight if weight else 1.0
    return MeasuredScale(
        value + fraction * (sample.value - value), std + fraction * (sample.std - std), weight
    )


def combine_with_prior(measured: MeasuredScale | None, settings: BodySettings) -> tuple[float, float]:
    """Return the scale and its relative standard deviation."""
    scale, variance = settings.stature / WHOLE_BODY.stature, settings.stature_std**2
    if measured:
        residual, total_variance = math.log(measured.value / scale), variance + measured.std**2
        gain = variance / total_variance if residual**2 < PRIOR_GATE**2 * total_variance else 1.0
        scale, variance = scale * math.exp(gain * residual), gain * measured.std**2
    return scale, math.sqrt(variance + LIFTING_STD**2)
