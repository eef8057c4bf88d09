"""What the pose networks share: 14 channels, and the candidate pool that their scores fill.

The channels are the two ears, then the twelve limb joints, left before right. A symmetric part has two
mixture types: 0 is a response of its own channel, and 1 of its twin's.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.arrays import Array
from symtrack_ros.results import EMPTY_SCORE
from symtrack_ros.skeleton import BODY14

PEAK_COUNT = 3  # per channel
# Each joint is the mean of two channels: the head of the ears, the neck of the shoulders, others of one.
FIRST_CHANNELS, SECOND_CHANNELS = np.array([0, 2, *range(2, 14)]), np.array([1, 3, *range(2, 14)])
CHANNELS = np.arange(14)
TWIN_CHANNELS = CHANNELS ^ 1
OWN_SLOTS = CHANNELS % 2 * PEAK_COUNT  # of each channel's first location, among those of its pair
PARENTS = np.maximum(BODY14.parents, 0)
# The adjacent distal joint. The head and the neck map to each other, a wrist or an ankle to itself.
DISTAL_JOINTS = np.array([1, 0, 4, 5, 6, 7, 6, 7, 10, 11, 12, 13, 12, 13])
JOINT_GROUPS = np.array([0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 2, 2, 2, 2])  # 0 torso, 1 arms, 2 legs
IS_TRUNK = np.array([part.endswith(("head", "neck", "shoulder", "hip")) for part in BODY14.parts])
JOINT_TYPES = np.eye(7).repeat(2, axis=0)  # (14, 7) one-hot, the same for left and right
PROFILE_WIDTH = 0.06  # body lengths between the shoulders, below which front and back are ambiguous


class PartScores(NamedTuple):
    location: Array  # (14, 2 * PEAK_COUNT) log probability that a location is the channel's joint
    visibility: Array  # (14,) probability that the joint is visible
    side: Array  # (14,) logit that the network has the joint's side right, times `proposals.side_weight`


def average_channels(values: Array) -> Array:
    """Convert (14, ...) values of channels to values of joints."""
    return (values.take(FIRST_CHANNELS, axis=0) + values.take(SECOND_CHANNELS, axis=0)) / 2


@njit(cache=True, fastmath=True)
def build_pool_arrays(
    locations: Array, is_valid: Array, joints: Array, depths: Array, scores: PartScores
) -> tuple[Array, Array, Array, Array]:
    """Return the fields of a `CandidatePool`. The head and the neck have one candidate, at `joints` (px)."""
    location_scores, joint_visibility, side_logits = scores
    part_count, slot_count = shape = location_scores.shape
    xy, appearance = np.empty((*shape, 2), np.float32), np.empty((*shape, 2), np.float32)
    visibility, depth = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for part in range(part_count):
        for slot in range(slot_count):
            source, n = part // 2 * 2 + slot // PEAK_COUNT, slot % PEAK_COUNT
            for axis in range(2):
                xy[part, slot, axis] = joints[part, axis] if part < 2 else locations[source, n, axis]
            for t in range(2):
                if part < 2:
                    is_used = slot == 0 and t == 0
                    score = max(location_scores[2 * part, 0], location_scores[2 * part + 1, PEAK_COUNT])
                else:
                    is_used, score = is_valid[source, n], location_scores[part ^ t, slot]
                appearance[part, slot, t] = score if is_used else EMPTY_SCORE
            # A location that clearly belongs to the twin's heat map takes the twin's visibility and depth.
            joint = part ^ 1 if appearance[part, slot, 1] > appearance[part, slot, 0] + 1 else part
            visibility[part, slot] = joint_visibility[joint]
            depth[part, slot] = depths[joint]
            appearance[part, slot, int(side_logits[part] > 0)] -= abs(side_logits[part]) * (part >= 2)
    return xy, appearance, visibility, depth


@njit(cache=True, fastmath=True)
def compute_signed_width(body: Array) -> float:
    """Return the shoulder width perpendicular to the spine: positive from the front, negative from behind."""
    across_x, across_y = body[2, 0] - body[3, 0], body[2, 1] - body[3, 1]
    down_x = body[8, 0] + body[9, 0] - body[2, 0] - body[3, 0]
    down_y = body[8, 1] + body[9, 1] - body[2, 1] - body[3, 1]
    return (across_x * down_y - across_y * down_x) / (math.hypot(down_x, down_y) + 1e-6)
