"""The feature vectors of the location, visibility and person scores.

`points` and `heat_maps` are those of `Landmarks`. `body_length` is in px of the crop, and `body` is the
(14, 3) x, y and depth of the joints in body lengths. The trained scores depend on every scale, offset and
column index here, so a change requires a run of bench/train_scores.py.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from symtrack_ros.appearance.channels import DISTAL_JOINTS, IS_TRUNK, PARENTS
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.capsules import ENDS_AT_JOINT, ENDS_AT_TWIN
from symtrack_ros.skeleton import BODY14

HEAT_MAP_STRIDE = 4  # px of the crop per cell
MIN_PEAK_LOGIT = -4.0
PEAK_MERGE_RADIUS = 0.07  # body lengths: the nearest peak within it is merged with the regressed point
PEAK_WEIGHT = 0.7  # of the peak in that merged position
EMBEDDING_STD = 8.0  # approximate, of the feature map's values

TWINS = BODY14.twins
# (joint, capsule): -1 attached to the joint, 0 trunk, 1 twin limb, 2 other limb
OCCLUDER_TYPES = np.where(ENDS_AT_JOINT, -1, np.where(IS_TRUNK, 0, np.where(ENDS_AT_TWIN, 1, 2)))


class CropCues(NamedTuple):
    """What the network reports about the crop as a whole."""

    person_probability: float
    log_scale: float  # log(side of the next crop / side of this crop)
    shift: float  # body lengths between their centers


@njit(cache=True)
def merge_locations(peaks: Array, points: Array, body_length: float) -> Array:
    """Return (14, N, 3) x, y in px of the crop and a validity flag, from (14, N, 3) `peaks` in cells.

    Slot 0 is the channel's regressed point, merged with its nearest peak. The other peaks follow.
    """
    locations = np.empty(peaks.shape)
    peak_count = peaks.shape[1]
    for channel in range(len(peaks)):
        x, y, slots = points[channel, 0], points[channel, 1], locations[channel]
        nearest, min_distance = peak_count - 1, PEAK_MERGE_RADIUS * body_length
        slots[0, 0], slots[0, 1], slots[0, 2] = x, y, 1
        for n in range(peak_count):
            dx, dy = peaks[channel, n, 0] * HEAT_MAP_STRIDE - x, peaks[channel, n, 1] * HEAT_MAP_STRIDE - y
            if peaks[channel, n, 2] > MIN_PEAK_LOGIT and math.hypot(dx, dy) < min_distance:
                nearest, min_distance = n, math.hypot(dx, dy)
                slots[0, 0], slots[0, 1] = x + PEAK_WEIGHT * dx, y + PEAK_WEIGHT * dy
        for slot in range(1, peak_count):
            peak = peaks[channel, slot - 1 + (slot > nearest)]
            slots[slot, 0], slots[slot, 1] = peak[0] * HEAT_MAP_STRIDE, peak[1] * HEAT_MAP_STRIDE
            slots[slot, 2] = peak[2] > MIN_PEAK_LOGIT
    return locations


@njit(cache=True, fastmath=True)
def sample_embeddings(feature_map: Array, xy: Array) -> Array:
    """Return (N, C) normalized bilinear samples of a square (C, H, W) map at (N, 2) `xy` in [0, 1]."""
    channel_count, cell_count = feature_map.shape[:2]
    embeddings = np.zeros((len(xy), channel_count), np.float32)
    for n in range(len(xy)):
        x = min(max(xy[n, 0] * cell_count - 0.5, 0.0), cell_count - 1.001)
        y = min(max(xy[n, 1] * cell_count - 0.5, 0.0), cell_count - 1.001)
        for row in range(int(y), int(y) + 2):
            for column in range(int(x), int(x) + 2):
                weight = (1 - abs(x - column)) * (1 - abs(y - row)) / EMBEDDING_STD
                for channel in range(channel_count):
                    embeddings[n, channel] += weight * feature_map[channel, row, column]
    return embeddings


@njit(cache=True, fastmath=True)
def sample_map(maps: Array, channel: int, x: float, y: float) -> float:
    """Return the nearest cell of one of the (14, 64, 64) `maps` to (`x`, `y`) px of the crop."""
    column = min(max(round(x / HEAT_MAP_STRIDE), 0), 63)
    row = min(max(round(y / HEAT_MAP_STRIDE), 0), 63)
    return float(maps[channel, row, column])


@njit(cache=True, fastmath=True)
def sample_channels(maps: Array, locations: Array) -> Array:
    """Return (14,) each of the `maps` at the first of its channel's (14, N, 3) `locations`."""
    return np.array([sample_map(maps, i, locations[i, 0, 0], locations[i, 0, 1]) for i in range(len(maps))])


@njit(cache=True, fastmath=True)
def compute_location_features(
    locations: Array, heat_maps: Array, max_logits: Array, points: Array, body_length: float
) -> Array:
    """Return (14, 2N, 21) features of each channel at the (14, N, 3) `locations` of its pair, left first.

    `max_logits` (14,) are the heat maps' highest peaks. Columns 0-5 describe the channel and 6-11 its twin.
    """
    count = locations.shape[1]
    features = np.zeros((len(locations), 2 * count, 21), np.float32)
    for channel in range(len(locations)):
        for slot in range(2 * count):
            source, n, twin = channel // 2 * 2 + slot // count, slot % count, channel ^ 1
            x, y, vector = locations[source, n, 0], locations[source, n, 1], features[channel, slot]
            for side in range(2):
                other, start = channel ^ side, 6 * side
                distance = math.hypot(x - points[other, 0], y - points[other, 1]) / body_length
                vector[start] = max(sample_map(heat_maps, other, x, y), -8.0) / 3
                vector[start + 1] = math.log(0.02 + min(distance, 0.5)) + 2.5
                vector[start + 2] = max_logits[other] / 2
                vector[start + 3] = min(max(points[other, 3], -8.0), 8.0) / 4
                vector[start + 4] = source == other and n == 0
                vector[start + 5] = math.exp(-((distance / 0.05) ** 2))
            dx, dy = points[channel, 0] - points[twin, 0], points[channel, 1] - points[twin, 1]
            twin_distance = math.hypot(dx, dy) / body_length
            vector[12], vector[13], vector[14 + channel // 2] = math.exp(-twin_distance / 0.08), 1, 1
    return features


@njit(cache=True, fastmath=True)
def get_own_features(location_features: Array, channel: int) -> Array:
    """Return the (21,) location features of `channel` at its own regressed point."""
    return location_features[channel, channel % 2 * location_features.shape[1] // 2]


@njit(cache=True, fastmath=True)
def compute_visibility_features(body: Array, logits: Array, distances: Array, in_front: Array) -> Array:
    """Return (14, 30) features of each joint's visibility.

    `logits` (14, 3) are its heat, visibility and presence. For each joint and each capsule of the body,
    `distances` (14, 14) are in radii, and `in_front` is the probability that the capsule is nearer.
    """
    features = np.zeros((len(body), 30), np.float32)
    torso_depth = (body[2, 2] + body[3, 2] + body[8, 2] + body[9, 2]) / 4
    shoulder_width = math.hypot(body[2, 0] - body[3, 0], body[2, 1] - body[3, 1])
    for joint in range(len(body)):
        vector, twin = features[joint], TWINS[joint]
        for index, other in enumerate((joint, twin, PARENTS[joint], DISTAL_JOINTS[joint])):
            vector[2 * index] = max(logits[other, 0], -6.0) / 2
            vector[2 * index + 1] = min(max(logits[other, 1], -6.0), 6.0) / 3
        for capsule in range(len(body)):
            if OCCLUDER_TYPES[joint, capsule] >= 0:
                index, distance = 8 + 2 * OCCLUDER_TYPES[joint, capsule], distances[joint, capsule]
                weight = 2 * in_front[joint, capsule]
                vector[index] = max(vector[index], weight * math.exp(-(distance**2)))
                vector[index + 1] = max(vector[index + 1], weight * math.exp(-(distance**2) / 4))
        twin_distance = math.hypot(body[joint, 0] - body[twin, 0], body[joint, 1] - body[twin, 1])
        behind_twin = math.tanh((body[joint, 2] - body[twin, 2]) / 0.1)
        twin_overlap = math.exp(-twin_distance / 0.06)
        vector[14], vector[15], vector[16] = behind_twin, twin_overlap, behind_twin * twin_overlap
        vector[17] = math.tanh((body[joint, 2] - torso_depth) / 0.15)
        vector[18] = math.exp(-shoulder_width / 0.1)  # near 1 in profile
        vector[19], vector[20] = behind_twin * vector[18], min(max(logits[joint, 2], -6.0), 6.0) / 3
        for other in range(len(body)):
            vector[21] += max(logits[other, 0], -6.0) / 2 / len(body)
        vector[22], vector[23 + joint // 2] = 1, 1
    return features


@njit(cache=True, fastmath=True)
def compute_person_features(
    body: Array, logits: Array, heats: Array, is_inside: Array, location_features: Array, crop: CropCues
) -> Array:
    """Return (23,) features of whether the crop contains a person.

    `logits` are as in `compute_visibility_features`. `is_inside` (14,) marks the joints in the image, and
    `heats` (14,) are their heat-map probabilities, 0 outside it.
    """
    vector = np.zeros(23, np.float32)
    for joint in range(len(body)):
        inside, parent = is_inside[joint], PARENTS[joint]
        heat = heats[joint]
        vector[joint // 2] += heat - 0.5
        rank = 0
        for other in range(len(body)):
            rank += is_inside[other] and (logits[other, 0], other) > (logits[joint, 0], joint)
        for index, count in ((7, 3), (8, 7), (9, 11)):  # the mean heat of the `count` best joints
            vector[index] += (6 * heat - 3) / count if inside and rank < count else 0
        own = get_own_features(location_features, joint)
        vector[10] += inside / 7
        vector[11] += inside * own[5] / 5  # the regressed point coincides with the peak
        vector[12] += inside * own[3] / 10  # the network's visibility
        vector[13] += inside * own[12] / 5  # left and right coincide
        vector[14] += inside * min(max(logits[joint, 2], -6.0), 6.0) / 50
        if joint > 0:
            bone_length = math.hypot(body[joint, 0] - body[parent, 0], body[joint, 1] - body[parent, 1])
            vector[15 + (joint > 3) + (joint > 7)] += 2 * bone_length
    probability = min(max(crop.person_probability, 1e-4), 1 - 1e-4)
    vector[18] = math.log(probability / (1 - probability)) / 4
    vector[19], vector[20] = 5 * crop.log_scale, 10 * abs(crop.log_scale)
    vector[21], vector[22] = 10 * min(crop.shift, 0.3), 1
    return vector
