"""The targets of train_adapter.py: the labels where the original network is wrong, else its own outputs.

So the network keeps its precision and its definition of each joint, on which the datasets disagree.
"""

from typing import NamedTuple

import numpy as np
from adapter_examples import TORSO, LabeledCrop
from adapter_network import Outputs
from scipy.special import expit

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.blazepose import landmarks
from symtrack_ros.appearance.blazepose.features import HEAT_MAP_STRIDE
from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.pose_metrics import MAX_OCCLUDED_FRACTION, MIN_VISIBLE_FRACTION
from symtrack_ros.skeleton import BODY14

CHANNELS, CIRCLE, FEET = map(
    np.array, (landmarks.CHANNEL_LANDMARKS, landmarks.CIRCLE_LANDMARKS, landmarks.FOOT_LANDMARKS)
)
# In body lengths: the error of each channel from which the label replaces the network's point, over a ramp.
TOLERANCES, RAMP_WIDTH = np.array([0.06] * 2 + [0.03] * 6 + [0.045] * 2 + [0.03] * 4), 0.03
CORRECT_ERROR = 0.06  # the median error of a correct pose
PEAK_PROBABILITY, PEAK_SIGMA = 0.75, 1.7  # typical of the network's heat maps; in cells
WEAK_WEIGHT = 0.3  # of a target that is less reliable


class Targets(NamedTuple):
    """Each value is followed by its weight in the loss."""

    points: Array  # (39, 5)
    point_weights: Array
    heat: Array  # (14, 64, 64) probabilities
    heat_weights: Array  # (14,)
    is_visible: Array  # (14,) at `points`
    visibility_weights: Array
    is_front: Array  # ()
    facing_weight: Array
    is_person: Array  # ()


def build_negative_targets(original: Outputs) -> Targets:
    points, zeros = original.points.reshape(39, -1), np.zeros(14)
    point_weights = np.zeros_like(points)
    point_weights[[*CHANNELS, *CIRCLE]] = 0.1
    heat = 0.3 * expit(original.maps[CHANNELS])
    return Targets(*map(np.float32, (points, point_weights, heat, zeros + 1, zeros, zeros, 0, 0, 0)))


def build_targets(original: Outputs, crop: LabeledCrop) -> Targets:
    points, heat = original.points.reshape(39, -1).copy(), expit(original.maps[CHANNELS])
    predicted, labeled = points[CHANNELS, :2], crop.xy + 0.5
    labeled[:2] = labeled[0] + predicted[:2] - predicted[:2].mean(axis=0)  # the ears, around the labeled head
    errors, crossed = (np.hypot(*(xy - labeled).T) / crop.size for xy in (predicted, predicted[BODY14.twins]))
    is_labeled, is_reversed = np.isfinite(errors), np.nansum((errors - crossed)[TORSO]) > 0.1
    label_weights = np.nan_to_num((errors - TOLERANCES) / RAMP_WIDTH).clip(0, 1)
    if is_reversed:
        labeled[:2], label_weights[TORSO] = labeled[[1, 0]], 1
    labeled[~is_labeled] = predicted[~is_labeled]

    point_weights, heat_weights = np.zeros_like(points), np.ones(14)
    point_weights[[*CHANNELS, *CIRCLE]], point_weights[FEET] = 1, WEAK_WEIGHT
    if is_reversed or np.nanmedian(errors[2:]) > CORRECT_ERROR:  # the network's other outputs are wrong too
        point_weights[CHANNELS[~is_labeled]] = heat_weights[~is_labeled] = point_weights[FEET] = 0
        point_weights *= (1, 1, 0, WEAK_WEIGHT, WEAK_WEIGHT)
    points[CHANNELS, :2] += label_weights[:, None] * (labeled - predicted)
    heat += np.float32(label_weights[:, None, None]) * (render_peaks(labeled) - heat)
    circle_offsets = crop.circle + 0.5 - points[CIRCLE, :2]
    circle_tolerance = 0.1 if np.nanmedian(np.fmin(errors, crossed)[2:]) < CORRECT_ERROR else 0.04
    circle_error = np.hypot(*circle_offsets.T).max() / crop.size
    points[CIRCLE, :2] += np.clip((circle_error - circle_tolerance) / 0.05, 0, 1) * circle_offsets

    visibility = crop.visibility[[0, 0, *range(2, 14)]]
    # Model labels, for the joints without one that the network locates correctly and with certainty.
    is_inferred = np.isnan(visibility) & (errors < 0.04) & (heat.max(axis=(1, 2)) > 0.72)
    is_inferred &= points[CHANNELS, 3] > 2.5
    is_visible = is_inferred | (visibility >= MIN_VISIBLE_FRACTION)
    is_known = is_labeled & (is_visible | (visibility <= MAX_OCCLUDED_FRACTION))
    width = channels.compute_signed_width(points[CHANNELS, :2] / np.float64(crop.size))
    has_facing = is_labeled[2:4].all() and abs(width) > channels.PROFILE_WIDTH
    visibility_weights = is_known * np.where(is_inferred, WEAK_WEIGHT, 1)
    values = (
        points,
        point_weights,
        heat,
        heat_weights,
        is_visible,
        visibility_weights,
        width > 0,
        has_facing,
        1,
    )
    return Targets(*map(np.float32, values))


def render_peaks(xy: Array) -> Array:
    """Return (N, 64, 64) probabilities with a Gaussian peak at each of the (N, 2) px `xy`."""
    x, y = np.exp(-0.5 * ((np.arange(64) - xy.T[..., None] / HEAT_MAP_STRIDE) / PEAK_SIGMA) ** 2)
    return np.float32(PEAK_PROBABILITY * y[:, :, None] * x[:, None, :])
