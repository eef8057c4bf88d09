"""Combines the visibility score with the network's visibility maps.

The score relies on the pose's geometry, and is the better evidence of self-occlusion when the heat maps are
sharp. The maps see the occluder itself, and are the better evidence in a weak pose.
"""

import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.blazepose.variants import Variant, load_score
from symtrack_ros.arrays import Array

MEAN_HEAT_COLUMN, MAP_COLUMN = 21, -1  # of `PoseFeatures.visibility_features`; both are half a logit
# The mean heat over which the maps' weight falls to 0. They raise the visibility only in a very weak pose,
# because they take anything that resembles a limb for one, such as a chair's leg.
LOWERING_HEAT_RANGE, RAISING_HEAT_RANGE = (0.1, 0.45), (-0.6, -0.2)
MAP_WEIGHT, SCORE_WEIGHT, LOGIT_OFFSET = 1.6, 0.35, -0.8  # in a weak pose


def estimate_visibility(features: Array, variant: Variant) -> Array:
    """Return the (14,) probabilities that the joints are visible, from `PoseFeatures.visibility_features`."""
    score = load_score(variant, "visibility")(features)
    combined = MAP_WEIGHT * features[:, MAP_COLUMN] + SCORE_WEIGHT * score + LOGIT_OFFSET
    heat = features[0, MEAN_HEAT_COLUMN]
    lowering, raising = (
        np.interp(heat, limits, (1, 0)) for limits in (LOWERING_HEAT_RANGE, RAISING_HEAT_RANGE)
    )
    return expit(score + np.where(combined < score, lowering, raising) * (combined - score))
