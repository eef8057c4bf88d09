"""Converts decoded landmarks to an `Observation`, by way of the learned scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from symtrack_ros.appearance.blazepose import features, sides
from symtrack_ros.appearance.blazepose.landmarks import CROP_PIXELS, Landmarks, transform_to_image
from symtrack_ros.appearance.blazepose.variants import Variant, load_score
from symtrack_ros.appearance.blazepose.visibility import estimate_visibility
from symtrack_ros.appearance.channels import (
    CHANNELS,
    FIRST_CHANNELS,
    JOINT_GROUPS,
    OWN_SLOTS,
    PEAK_COUNT,
    SECOND_CHANNELS,
    PartScores,
    average_channels,
    build_pool_arrays,
)
from symtrack_ros.appearance.model import FacingRegion, Observation
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.capsules import measure_body_offsets
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.tree_model.candidate_pool import CandidatePool
from symtrack_ros.tree_model.peaks import find_peaks

BODY_FRACTION = 0.75  # a person's upright length divided by the side of their crop
SHOULDER_OFFSET = 0.007  # body lengths from the network's shoulder down to the joint
DEPTH_ORDER_SOFTNESS = 0.03  # body lengths of depth for each logit that a capsule is in front
# Small, so that the visibility score relies mainly on geometry, which generalizes to other clothing.
VISIBILITY_EMBEDDING_SCALE = 0.06
COARSE_EMBEDDING_SCALE, SUMMARY_SCALE = 0.9, 0.28  # give those features a standard deviation of 0.3
BODY_LOGIT_GAIN = 2.0  # so that the body score rejects limbs, but seldom limits the strength of a body
MAX_LIMB_LOGIT = 6.0  # of the person score, above which the body score is skipped: limbs score below 5
INTERIOR_LOGIT_OFFSET = 1.5  # added to the body logit far from the border, where a lone limb is rare
MAX_HEAD_DISTANCE = 0.2  # sides from the border, within which the network puts a head that is outside
# Enough to keep a track, but not to confirm one: a person who lies on the floor resembles a limb.
MIN_BODY_PROBABILITY = 0.3


@dataclass(frozen=True)
class PoseFeatures:
    """One run of the landmark network, as inputs of the learned scores."""

    variant: Variant
    next_region: Region
    size: float  # px per body length
    locations: Array  # (14, PEAK_COUNT, 2) image px: each channel's regressed point, then its other peaks
    is_valid: Array  # (14, PEAK_COUNT) which of `locations` exist
    body: Array  # (14, 3) the joints' image x, y and depth, in body lengths
    heat: Array  # (14,) the heat-map probability at each joint; 0 outside the image
    embeddings: Array  # (14, C) the feature map at each joint
    location_features: Array  # (14, 2 * PEAK_COUNT, features)
    visibility_features: Array  # (14, features)
    person_features: Array  # (features,)
    region: Region  # the crop
    image_size: tuple[int, int]  # px: width, height
    logits: Array  # (14, 3) each joint's heat, visibility and presence
    foot_vectors: Array  # as in `Landmarks`, in body lengths
    coarse_embeddings: Array  # (14, C) the coarse map at each joint
    summary: Array  # (C,) the mean of the summary map

    @property
    def is_head_near_border(self) -> bool:
        return self._measure_border_distance(0) < MAX_HEAD_DISTANCE / BODY_FRACTION

    def compute_score(self, name: str, features: Array) -> Array:
        """Return the logits of the score `name` of this run's network."""
        return load_score(self.variant, name)(features)

    def _measure_border_distance(self, joint: int) -> float:
        """Return the body lengths from `joint` to the nearest border: negative outside the image."""
        (x, y), (width, height) = (self.body[joint, :2] * self.size + 0.5).tolist(), self.image_size
        return min(x, y, width - x, height - y) / self.size

    def compute_deep_features(self) -> Array:
        """Return `person_features`, and the deeper layers that distinguish a body from a hand or an arm."""
        pooled = COARSE_EMBEDDING_SCALE * self.heat @ self.coarse_embeddings
        return np.concatenate([self.person_features, pooled, SUMMARY_SCALE * self.summary], dtype=np.float32)

    def compute_body_features(self) -> Array:
        """Return the deep features and the neck's distance from the border, which a lone limb is near."""
        distance = min(max(self._measure_border_distance(1), 0), 0.5)
        return np.concatenate([self.compute_deep_features(), [10 * distance - 2.5]], dtype=np.float32)

    def compute_facing_features(self) -> Array:
        return sides.compute_facing_features(self.embeddings, self.heat, self.coarse_embeddings, self.summary)

    def compute_side_features(self) -> Array:
        """Return (3, features). They depend on the facing score, so training computes them after that."""
        front_logit = self.facing_region.front_logit
        return sides.compute_side_features(self.location_features, self.body, front_logit, self.size)

    @cached_property
    def facing_region(self) -> FacingRegion:
        """`next_region`, with this run's facing score added to the average that `region` carries."""
        front_logit = float(self.compute_score("facing", self.compute_facing_features()))
        return sides.average_facing(self.region, self.next_region, front_logit, self.body)


def measure_border_distances(xy: Array, width: int, height: int) -> Array:
    """Return the px from (..., 2) `xy` to the nearest border: negative outside the image."""
    return np.minimum(xy + 0.5, (width - 0.5, height - 0.5) - xy).min(axis=-1)


def compute_pose_features(landmarks: Landmarks, image_width: int, image_height: int) -> PoseFeatures:
    region, next_region, points = landmarks.region, landmarks.next_region, landmarks.points
    size = BODY_FRACTION * next_region.side
    crop_size = size * CROP_PIXELS / region.side  # crop px per body length

    peaks = find_peaks(landmarks.heat_maps, PEAK_COUNT, features.MIN_PEAK_LOGIT)
    crop_locations = features.merge_locations(peaks, points, crop_size)
    location_features = features.compute_location_features(
        crop_locations, landmarks.heat_maps, peaks[:, 0, 2].copy(), points, crop_size
    )
    map_visibility = average_channels(features.sample_channels(landmarks.visibility_maps, crop_locations))
    crop_locations[2:4, :, 1] += SHOULDER_OFFSET * crop_size
    locations = transform_to_image(crop_locations[..., :2], region)

    logits = points[:, 2:].astype(np.float64)  # heat, which replaces the depth; visibility; presence
    logits[:, 0] = 3 * location_features[CHANNELS, OWN_SLOTS, 0]
    logits = np.maximum(logits[FIRST_CHANNELS], logits[SECOND_CHANNELS])
    body = average_channels(np.concatenate([locations[:, 0] / size, points[:, 2:3] / crop_size], axis=1))
    is_inside = is_inside_image(body[:, :2] * size, image_width, image_height)
    heat = is_inside * expit(logits[:, 0])
    crop_xy = average_channels(points[:, :2]) / CROP_PIXELS
    feature_gain, coarse_gain, summary_gain = landmarks.variant.map_gains
    embeddings = feature_gain * features.sample_embeddings(landmarks.feature_map, crop_xy)

    crop_cues = features.CropCues(
        landmarks.person_probability,
        log_scale=math.log(next_region.side / region.side),
        shift=math.dist(next_region.center, region.center) / size,
    )
    person_features = features.compute_person_features(
        body, logits, heat, is_inside, location_features, crop_cues
    )
    distances, depth_offsets = measure_body_offsets(body, body)
    in_front = expit(depth_offsets / DEPTH_ORDER_SOFTNESS)
    visibility_features = features.compute_visibility_features(body, logits, distances, in_front)
    return PoseFeatures(
        variant=landmarks.variant,
        next_region=next_region,
        size=size,
        locations=locations,
        is_valid=crop_locations[..., 2] > 0,
        body=body,
        heat=heat,
        embeddings=embeddings,
        location_features=location_features,
        visibility_features=np.concatenate(
            [visibility_features, VISIBILITY_EMBEDDING_SCALE * embeddings, map_visibility[:, None] / 2],
            axis=1,
            dtype=np.float32,
        ),
        person_features=np.concatenate([person_features, heat @ embeddings / len(heat)]),
        region=region,
        image_size=(image_width, image_height),
        logits=logits,
        foot_vectors=landmarks.foot_vectors / crop_size,
        coarse_embeddings=coarse_gain * features.sample_embeddings(landmarks.coarse_map, crop_xy),
        summary=summary_gain * landmarks.summary_map.mean(axis=(1, 2)),
    )


def estimate_strength(pose: PoseFeatures) -> float:
    """Return the person score's probability, limited by the body score if the crop may hold only a limb."""
    person_logit = pose.compute_score("person", pose.compute_deep_features())
    strength = float(expit(person_logit))
    if strength > MIN_BODY_PROBABILITY and person_logit < MAX_LIMB_LOGIT:
        body_logit = pose.compute_score("body", pose.compute_body_features())
        body_logit += 0 if pose.is_head_near_border else INTERIOR_LOGIT_OFFSET
        strength = min(strength, max(float(expit(BODY_LOGIT_GAIN * body_logit)), MIN_BODY_PROBABILITY))
    return strength


def build_observation(pose: PoseFeatures, strength: float, side_weight: float) -> Observation:
    joints, pool = pose.body[:, :2] * pose.size, build_pool(pose, side_weight)
    return Observation(strength, pose.facing_region, pose.size, joints, pose.heat, pool)


def build_pool(pose: PoseFeatures, side_weight: float, max_visibility: Array | float = 1.0) -> CandidatePool:
    """`max_visibility` limits the probability that a joint is visible: one value, or (14,)."""
    scores = PartScores(
        location=log_expit(pose.compute_score("location", pose.location_features)),
        visibility=np.minimum(
            estimate_visibility(pose.visibility_features, pose.variant), max_visibility, dtype=np.float32
        ),
        side=side_weight * pose.compute_score("sides", pose.compute_side_features())[JOINT_GROUPS],
    )
    joints = pose.body[:, :2] * pose.size
    return CandidatePool(
        *build_pool_arrays(pose.locations, pose.is_valid, joints, pose.body[:, 2].copy(), scores)
    )
