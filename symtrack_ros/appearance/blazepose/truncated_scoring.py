"""Detects that a person's head is outside the image, and scores the runs with a mannequin.

In such a run the network's own next region and person score describe the mannequin, so learned scores
derive both from the joints that are in view.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.blazepose import mannequin, scoring, truncation
from symtrack_ros.appearance.model import Observation, TruncatedRegion
from symtrack_ros.geometry.regions import Region, is_inside_image

# Thresholds on the probability that the head is outside the image.
POSSIBLE_TRUNCATION = 0.25  # a run whose strength is lower than the probability is repeated with a mannequin
PROBABLE_TRUNCATION = 0.75  # any run is repeated
CERTAIN_TRUNCATION = 0.85  # the run without a mannequin loses its strength, even if the repetition is weak
MIN_REPLACEMENT_STRENGTH = 0.2  # of the repetition, below CERTAIN_TRUNCATION
# Subtracted from the person logit: on unseen figures, a run with a mannequin scores a lone arm up to 3.
PERSON_LOGIT_OFFSET = 2.5
MIN_STRENGTH_LIMIT = 0.05  # enough to try or keep a track for a few runs, in which the pose can improve
MAX_TILT = 2.0  # rad from upright: the network often inverts a torso without a head
SHOULDERS, ELBOWS, WRISTS = slice(2, 4), slice(4, 6), slice(6, 8)
MAX_SHOULDER_DISTANCE = 0.08  # body lengths outside the image, up to which the arm can be visible
# A torso without a head resembles the legs of a larger person, so the first framing is tried at two gains.
FIRST_FRAMING_GAINS = (1.0, 0.25)
MIN_RETRY_STRENGTH = 0.2  # of either earlier run, below which the second gain is not tried
MIN_REFINED_STRENGTH = 0.9  # of a first run with a mannequin, from which it is repeated on its own region
VALID_JOINT_COUNTS = (1, 3)  # between which the limit of the strength rises from 0 to 1
WHOLE_REGION_SCALE = 1.5  # the side of a region over the extent of the joints in view
FRAMING_GAIN = 0.5  # of later corrections to the network's next region: it damps their errors
FACING_GAIN = 0.3  # of one run in the moving average of the facing


def estimate_truncation(pose: scoring.PoseFeatures) -> float:
    """Return the probability that the head is outside the image, for a run without a mannequin."""
    if not pose.is_head_near_border:
        return 0.0
    return float(expit(pose.compute_score("truncation", truncation.TruncationFeatures(pose).appearance)))


def needs_mannequin(truncation_probability: float, strength: float) -> bool:
    return truncation_probability >= min(max(strength, POSSIBLE_TRUNCATION), PROBABLE_TRUNCATION)


def propose_truncated_regions(pose: scoring.PoseFeatures, upright_tilt: float) -> list[TruncatedRegion]:
    """Return regions for runs with a mannequin, from the run `pose` without one."""
    if abs(math.remainder(pose.next_region.tilt - upright_tilt, math.tau)) > MAX_TILT:
        return []
    features = truncation.TruncationFeatures(pose)
    logits = pose.compute_score("first_framing", features.geometry)
    regions = (features.decode_framing(gain * logits) for gain in FIRST_FRAMING_GAINS)
    return [TruncatedRegion(item.x, item.y, item.side, item.tilt, pose.region.mirrored) for item in regions]


def refine_first_region(region: TruncatedRegion, observation: Observation) -> TruncatedRegion | None:
    """Return the corrected region, if `region` was only a first guess and its result would be published."""
    refined, is_first = observation.region, not any(region.facing)
    if is_first and observation.strength > MIN_REFINED_STRENGTH and isinstance(refined, TruncatedRegion):
        return refined if any(refined.facing) else None
    return None


def propose_whole_region(observation: Observation, width: int, height: int) -> Region | None:
    """Return a region around the joints in view, if `observation` with a mannequin is weak.

    The head of somebody who bends down or falls returns into the image, where the mannequin contradicts it.
    """
    joints = observation.pose[is_inside_image(observation.pose, width, height)]
    if observation.strength >= MIN_REPLACEMENT_STRENGTH or len(joints) < 2:
        return None
    x, y = ((joints.min(axis=0) + joints.max(axis=0)) / 2).tolist()
    side = max(WHOLE_REGION_SCALE * float(np.ptp(joints, axis=0).max()), observation.size / 4)
    return Region(x, y, side, observation.region.tilt)


def select_observation(
    original: Observation, alternatives: list[Observation], truncation_probability: float
) -> Observation:
    """Choose among the `original` run without a mannequin and the `alternatives` with one."""
    if truncation_probability < CERTAIN_TRUNCATION:
        candidates = [item for item in alternatives if item.strength > MIN_REPLACEMENT_STRENGTH]
    else:
        strength = _limit_strength(original.strength, original.strength * (1 - truncation_probability))
        candidates = [*alternatives, replace(original, strength=strength)]
    return max(candidates, key=lambda item: item.strength, default=original)


def build_observation(
    pose: scoring.PoseFeatures, facing: tuple[float, float], side_weight: float
) -> Observation:
    """Score a run in which the mannequin had `facing`."""
    features = truncation.TruncationFeatures(pose)
    person_logit = pose.compute_score("truncated_person", features.appearance)
    is_inside = is_inside_image(pose.body[:, :2] * pose.size, *pose.image_size)
    validity = is_inside * expit(pose.compute_score("truncated_joints", features.compute_joint_features()))
    # The mannequin alone can score as a person, so the strength is limited by the joints in view.
    probability = min(expit(person_logit), np.interp(validity.sum(), VALID_JOINT_COUNTS, (0, 1)))
    # Far from its shoulder, a forearm has no evidence of its side, and the network guesses its position.
    shoulders = pose.body[SHOULDERS, :2]
    distances = np.linalg.norm(shoulders - shoulders.clip(0, np.divide(pose.image_size, pose.size)), axis=1)
    validity[ELBOWS] *= distances < MAX_SHOULDER_DISTANCE
    validity[WRISTS] *= (is_inside[ELBOWS] | is_inside[SHOULDERS]) & (distances < MAX_SHOULDER_DISTANCE)
    facing_logits = pose.compute_score("truncated_facing", features.compute_facing_features())
    measured_facing = np.tanh(facing_logits / 2) * (1, features.x_sign)
    cos, sin = (facing + FACING_GAIN * (measured_facing - facing)).tolist()
    region = features.decode_framing(
        FRAMING_GAIN * pose.compute_score("truncated_framing", features.geometry)
    )
    if not mannequin.is_head_in_image(region, *pose.image_size):
        region = TruncatedRegion(region.x, region.y, region.side, region.tilt, facing=(cos, sin))
    return Observation(
        strength=_limit_strength(probability, expit(person_logit - PERSON_LOGIT_OFFSET)),
        region=region,
        size=scoring.BODY_FRACTION * region.side,
        pose=pose.body[:, :2] * pose.size,
        seen=pose.heat * validity,
        pool=scoring.build_pool(pose, side_weight, probability * validity),
    )


def _limit_strength(strength: float, limit: float) -> float:
    return float(min(strength, max(limit, MIN_STRENGTH_LIMIT)))
