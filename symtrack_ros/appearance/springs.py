"""The pairwise term of equation 7 for a network's score maps."""

import numpy as np

from symtrack_ros.config import Settings
from symtrack_ros.skeleton import BODY14
from symtrack_ros.tree_model.springs import Springs

# By child joint, in body lengths: the median length in the image, and the standard deviation above and below.
BONE_LENGTHS = {
    "neck": (0.13, 0.03, 0.04),
    "shoulder": (0.07, 0.05, 0.1),
    "elbow": (0.15, 0.035, 0.06),
    "wrist": (0.13, 0.04, 0.07),
    "hip": (0.31, 0.04, 0.05),
    "knee": (0.22, 0.035, 0.05),
    "ankle": (0.22, 0.04, 0.07),
}
SUBTREE_WEIGHT = 0.05  # small, because a part's heat map already includes the evidence of its descendants


def build_springs(settings: Settings) -> Springs:
    """Penalize only bone lengths and changes of side, because the network already models limb directions."""
    parts, costs = BODY14.parts, settings.proposals
    is_paired = BODY14.twins != np.arange(len(parts))
    bias = np.zeros((len(parts), 2, 2))
    bones = np.zeros((len(parts), 3))
    for part, name in enumerate(parts[1:], 1):
        joint_type = name.split("_")[-1]
        if is_paired[BODY14.parents[part]]:
            cost = costs.limb_change_cost if joint_type in ("elbow", "knee") else costs.side_change_cost
            bias[part] -= cost * (1 - np.eye(2))
        length, upper_std, lower_std = BONE_LENGTHS[joint_type]
        bones[part] = length, costs.bone_stiffness / upper_std, costs.bone_stiffness / lower_std
    return Springs(BODY14, bias, np.zeros_like(bias), np.zeros_like(bias), bones, SUBTREE_WEIGHT)
