"""The feature vectors of the facing and sides scores, which detect exchanged left and right.

The network often mistakes a back view for a front view, especially with long hair. Its feature maps do
separate faces from hair, so the facing score classifies them, and the sides score combines the result with
the heat maps. `body` is the (14, 2 or 3) joints in body lengths.
"""

import math

import numpy as np
from numba import njit

from symtrack_ros.appearance.blazepose.features import get_own_features
from symtrack_ros.appearance.channels import JOINT_GROUPS, PROFILE_WIDTH, compute_signed_width
from symtrack_ros.appearance.model import FacingRegion
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region

BODY_PAIRS = np.array([[2, 3], [8, 9], [10, 11]])  # shoulders, hips and knees
# The weight of one run in the average facing, by shoulder width: the facing changes only through a profile.
GAIN_WIDTHS, FACING_GAINS = (0.06, 0.18), (0.9, 0.03)
WIDTH_GAIN = 0.12  # the width is averaged too: it collapses in a run that is unsure of the sides


def compute_facing_features(
    embeddings: Array, heat: Array, coarse_embeddings: Array, summary: Array
) -> Array:
    """Return (features,) from the fields of `PoseFeatures`. The last is a constant."""
    pairs = (heat[:, None] * embeddings)[BODY_PAIRS].sum(axis=1)
    head = embeddings[:2], coarse_embeddings[:2].sum(axis=0)
    return np.concatenate([*head, pairs, summary, 1], axis=None, dtype=np.float32)


def average_facing(region: Region, next_region: Region, front_logit: float, body: Array) -> FacingRegion:
    """Return `next_region` with the average of `front_logit` and of what the input `region` carries."""
    previous = region if isinstance(region, FacingRegion) else FacingRegion(0, 0, 0)
    average, width, min_gain = previous.front_logit, previous.shoulder_width, 1 / (previous.run_count + 1)
    width += max(WIDTH_GAIN, min_gain) * (abs(compute_signed_width(body)) - width)
    average += max(float(np.interp(width, GAIN_WIDTHS, FACING_GAINS)), min_gain) * (front_logit - average)
    return FacingRegion(
        **vars(next_region), front_logit=average, shoulder_width=width, run_count=previous.run_count + 1
    )


@njit(cache=True, fastmath=True)
def compute_side_features(location_features: Array, body: Array, front_logit: float, size: float) -> Array:
    """Return (3, 12) features of whether each joint group has the correct sides.

    `front_logit` is the facing score, which is unreliable at a small body `size` (px).
    """
    margins = np.zeros(3)  # logits by which the group's heat maps prefer their own side
    for joint in range(2, len(location_features)):
        own = get_own_features(location_features, joint)
        margins[JOINT_GROUPS[joint]] += min(max(3 * (own[0] - own[6]), 0.0), 8.0) / 4
    facing = math.tanh(compute_signed_width(body) / PROFILE_WIDTH)
    resolution = math.tanh(math.log(size / 180))
    agreement = facing * min(max(front_logit, -6.0), 6.0) / 3
    features = np.zeros((3, 12), np.float32)
    for group in range(3):
        vector = features[group]
        vector[0], vector[1], vector[2] = margins[group] / 2 - 1, margins[0] / 2 - 1, margins.mean() / 2 - 1
        vector[3], vector[4], vector[5] = facing, abs(facing), resolution
        vector[6], vector[7], vector[8] = agreement, agreement * resolution, facing * resolution
        vector[9 + group] = 1
    return features
