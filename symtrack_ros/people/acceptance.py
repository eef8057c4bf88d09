"""The rules by which an observation confirms a track, continues it, or replaces its pose."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.config.people import PeopleSettings
from symtrack_ros.geometry.boxes import compute_coverage, stack_boxes
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.people.track import MIN_STRONG_TIME, WEAK_STRENGTH, Track, compute_logit

MAX_COVERAGE = 0.5  # of a pose's box by other people, above which it may be a part of them
MIN_COVERED_MODEL_STRENGTH = 0.8  # that confirms such a track without a good box of its own
MIN_COVERED_STRENGTH = 0.45  # that it requires with one, and afterwards as its mean
# Where people are in view, one more is probable. The strength that confirms them, by the detector's score:
GROUP_SUPPORTS, GROUP_STRENGTHS = (0.25, 0.36), (0.92, 0.75)
MIN_GROUP_EVIDENCE = 2.5  # the sum of `seen` that a weak pose requires there: clutter has less
MIN_EVIDENCE_RATIO = 5  # of two poses' sums of `seen`, from which the weaker may be a remnant of the other
MIN_UNPROVEN_STRENGTH = 0.3  # the mean of a track in a group that has never been strong
MIN_MOVING_SUPPORT = 0.33  # the detector's score from which motion confirms a track: robots move too
MIN_MODEL_STRENGTH = 0.05  # that any confirmation requires: a box can be where a runner was
# Most false people are small. The logit that a pose's extent adds, in shorter sides of the image:
EXTENT_KNOTS, EXTENT_LOGITS = (0.08, 0.25, 0.4), (-2.0, 0.2, 2.0)
BORDER_MARGIN = 0.02  # of the image's side
MIN_MODEL_FRACTION = 0.5  # of `keep_strength`, which the model must reach without the detector
# The quality of a pose, in logits: its model strength, the fit of the detector's box, and its joint evidence.
FIT_WEIGHT, EVIDENCE_WEIGHT = 6.0, 3.0
QUALITY_MARGIN = 1.0
STRENGTH_MARGIN = 2.0  # logits above the track's mean, since the best of several noisy runs is seldom better
TRUNCATED_MARGIN = 4.0  # the same for a person without a head in view, whose strengths are lower


def is_covered(observation: TimedObservation, others: list[Track]) -> bool:
    extents = stack_boxes([other.latest.extent for other in others])
    return compute_coverage(observation.boxes[0], extents) > MAX_COVERAGE


def is_supported(observation: TimedObservation) -> bool:
    """Whether the detector agrees, or cannot: it has no scores, or the head is outside the image."""
    support = observation.support
    return support is None or support >= MIN_MOVING_SUPPORT or isinstance(observation.region, TruncatedRegion)


def _may_be_limb(observation: TimedObservation) -> bool:
    """The detector takes an arm that reaches in from the top or a side of the image for a person."""
    (left, top), (right, _) = observation.extent / observation.image_size
    return bool(min(left, top, 1 - right) < BORDER_MARGIN)


def _weigh_by_extent(strength: float, observation: TimedObservation) -> float:
    """Return `strength` with the prior of EXTENT_LOGITS, which holds for a detector with scores."""
    if observation.support is None or isinstance(observation.region, TruncatedRegion):
        return strength
    extent = np.ptp(observation.boxes[0], axis=0).max() / min(observation.image_size)
    return float(expit(compute_logit(strength) + np.interp(extent, EXTENT_KNOTS, EXTENT_LOGITS)))


def is_person_proven(
    track: Track, others: list[Track], has_motion: Callable[[], bool], settings: PeopleSettings
) -> bool:
    """Whether the tentative `track` can be confirmed. `others` are the tracks in view."""
    latest, recent = track.latest, track.tentative_observations[-2:]
    unweighted_strength = min(item.strength for item in recent) if len(recent) == 2 else 0.0
    sustained_strength = _weigh_by_extent(unweighted_strength, latest)
    model_strength = min(item.model_strength for item in recent)
    if model_strength < (settings.moving_strength if _may_be_limb(latest) else MIN_MODEL_STRENGTH):
        return False
    joint_evidence = min(item.seen.sum() for item in recent)
    if others and model_strength < MIN_COVERED_MODEL_STRENGTH and joint_evidence < MIN_GROUP_EVIDENCE:
        return False
    is_overlapping = is_covered(latest, others)
    group_strength = np.interp(latest.support or 0, GROUP_SUPPORTS, GROUP_STRENGTHS, left=math.inf)
    if others and sustained_strength >= group_strength:
        return model_strength >= MIN_COVERED_STRENGTH or not is_overlapping
    if is_overlapping:
        return sustained_strength >= settings.still_strength and model_strength >= MIN_COVERED_MODEL_STRENGTH
    if latest.strength >= settings.instant_strength or sustained_strength >= settings.still_strength:
        return True
    return unweighted_strength >= settings.moving_strength and is_supported(latest) and has_motion()


def is_strong_enough(track: Track, observation: TimedObservation, settings: PeopleSettings) -> bool:
    """One weak observation passes, but not a long series, which is typical of a false positive."""
    return (
        min(observation.strength, observation.model_strength / MIN_MODEL_FRACTION) >= settings.keep_strength
        and max(observation.strength, track.mean_strength) >= settings.lasting_strength
    )


def is_artifact_of_group(
    track: Track, observation: TimedObservation, tracks: list[Track], settings: PeopleSettings
) -> bool:
    """Whether `track` has become weak, and lies on older or stronger ones of the `tracks` in view.

    One that has never been strong need not lie on them: a group lowers the evidence that confirms clutter.
    """
    if track.mean_strength >= MIN_COVERED_STRENGTH or observation.strength >= settings.still_strength:
        return False
    others = [other for other in tracks if other.id < track.id or other.mean_strength > track.mean_strength]
    is_unproven = track.strong_time < MIN_STRONG_TIME and track.mean_strength < MIN_UNPROVEN_STRENGTH
    return bool(others and is_unproven) or is_covered(observation, others)


def may_have_left(track: Track, observation: TimedObservation, is_sparse: bool) -> bool:
    """Whether the person of the visible `track` may be that of `observation`.

    Between sparse frames a runner can leave the crop but for one foot, on which the track stays strong.
    """
    if is_sparse and MIN_EVIDENCE_RATIO * track.latest.seen.sum() < observation.seen.sum():
        return True
    return 2 * track.latest.strength < observation.strength and (track.is_left_behind or is_sparse)


def is_better_pose(track: Track, observation: TimedObservation, settings: PeopleSettings) -> bool:
    """Whether a search result on the person of `track` should replace its latest observation."""
    margin = TRUNCATED_MARGIN if isinstance(track.latest.region, TruncatedRegion) else STRENGTH_MARGIN
    pair = track.latest, observation
    boxes = stack_boxes([item.detected_box for item in pair if item.detected_box is not None])
    old_quality, new_quality = (
        compute_logit(item.model_strength)
        + FIT_WEIGHT * item.compute_box_overlaps(boxes).max(initial=0)
        + EVIDENCE_WEIGHT * math.log(item.seen.sum() + 0.5)
        for item in pair
    )
    return bool(
        new_quality > old_quality + QUALITY_MARGIN
        and compute_logit(observation.model_strength) > compute_logit(track.mean_model_strength) + margin
        # The colors under a weak pose need not be the person's.
        and (
            track.latest.model_strength < WEAK_STRENGTH
            or not track.is_different_person(observation, settings)
        )
    )
