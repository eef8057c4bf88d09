"""Applies the wrist of a tracked hand, which is more precise than the body's proposals, to its arm."""

import math
from typing import NamedTuple

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.dbn.gaussian import Belief, LinearMeasurements, apply_measurements

WRIST_STD = 0.018  # m between the hand network's wrist and the joint
OUTLIER_STD = 0.3  # m


class WristMeasurement(NamedTuple):
    point: int  # index in the body model
    xy: Array  # (2,) px
    xyz: Array  # (3,) m in the optical frame; NaN unless its depth is measured
    confidence: float  # probability that it is this arm's


def apply_wrists(belief: Belief, wrists: list[WristMeasurement], scale: float) -> Belief:
    """`scale` is the belief's units for each m: px/m in the image, and 1 in space."""
    dimensions, values = belief.dimensions, np.array([wrist[belief.dimensions - 1] for wrist in wrists])
    matrices, priors = np.zeros((len(wrists), dimensions, len(belief.mean))), np.zeros((len(wrists), 2))
    for row, (point, _, _, confidence) in enumerate(wrists):
        if not math.isnan(values[row].sum()):
            matrices[row, :, point * dimensions : (point + 1) * dimensions] = np.eye(dimensions)
            priors[row] = confidence, 1 - confidence
    noise = (
        np.multiply.outer(np.tile([WRIST_STD, OUTLIER_STD], (len(wrists), 1)) * scale, np.eye(dimensions))
        ** 2
    )
    return apply_measurements(belief, LinearMeasurements(matrices, np.nan_to_num(values), noise, priors))[0]
