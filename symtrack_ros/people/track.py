"""The state of one person between frames, and its comparison with new observations."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from symtrack_ros.appearance.model import FacingRegion, TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.config.people import PeopleSettings
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.geometry.boxes import compute_overlaps
from symtrack_ros.geometry.capsules import CAPSULE_RADII, measure_image_distances
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.people.reidentification import (
    blend_descriptors,
    compute_color_descriptor,
    compute_color_distances,
)
from symtrack_ros.people.timed_observation import TimedObservation
from symtrack_ros.skeleton import BODY14

# Time constants, in s, of the exponential moving averages.
VELOCITY_TIME = 0.25
SIZE_TIME = 0.2
COLOR_TIME = 0.7
STRENGTH_TIME = 0.5
MODEL_STRENGTH_TIME = 0.15
LOGIT_TIME = 2.0
VELOCITY_DECAY_TIME = 1.0  # s in which the predicted speed of an unobserved person falls to 1/e

# Of the model's own strength: below the first a pose may be wrong, and below the second it probably is.
DOUBTFUL_STRENGTH, WEAK_STRENGTH = 0.8, 0.35
STRONG_STRENGTH, LEFT_BEHIND_STRENGTH = 0.97, 0.5
MIN_STRONG_TIME = 0.3  # s, below which a track may never have been a person of its own
MAX_WEAK_TIME = 1.0  # s
MAX_STRONG_STEP = 0.1  # s that one observation adds to `strong_time`
MAX_CAPSULE_DISTANCE = 1.5  # capsule radii within which a point is on the body
SAME_BOX_OVERLAP = 0.7  # intersection over union
HAND_LENGTH = 0.6  # forearm lengths beyond the wrist
WRISTS = [BODY14.parts.index(f"{side}_wrist") for side in ("left", "right")]
REENTRY_RADIUS = 1.0  # body lengths from the exit point within which a person may re-enter the image
COLORLESS_MATCH_TIMEOUT = 2.0  # s unobserved, after which re-identification requires colors
MIN_TURN_TIME = 0.25  # s unobserved, in which a person can turn around
REGION_EXTRAPOLATION = 0.7  # the model corrects a poor first region only in part: extrapolate its correction


@dataclass(eq=False)
class Track:
    latest: TimedObservation
    color_descriptor: Array  # (zones, 3) gray levels
    size: float  # px
    id: int = 0  # 0 while the track is tentative
    visible: bool = True
    attempt_stamp: int = 0  # ns, of the last model run for this track, successful or not
    observation_count: int = 1
    age: float = 0.0  # s from the first observation to the latest
    mean_strength: float = 1.0  # moving average over the observations
    mean_model_strength: float = 0.0  # a shorter one, without the evidence of the detector
    mean_logit: float = 0.0  # a longer one, of the strength's logit
    strong_time: float = 0.0  # s for which the strength was above STRONG_STRENGTH
    weak_time: float = 0.0  # s since then, up to the latest observation: the pose may have left the person
    flow_error: float = math.inf  # body lengths between optical flow and the recent observations
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # px/s
    distinct_ids: set[int] = field(default_factory=set)  # of tracks observed elsewhere at the same time
    tentative_observations: list[TimedObservation] = field(default_factory=list)  # before confirmation

    @classmethod
    def from_observation(cls, observation: TimedObservation) -> "Track":
        return cls(
            observation,
            compute_color_descriptor(observation.color_samples),
            observation.size,
            mean_model_strength=observation.model_strength,
            mean_logit=compute_logit(observation.strength),
        )

    @property
    def is_doubtful(self) -> bool:
        return self.mean_model_strength < DOUBTFUL_STRENGTH

    @property
    def is_left_behind(self) -> bool:
        """Whether the track was on a person, but now barely responds, as after a fall."""
        return self.strong_time >= MIN_STRONG_TIME and self.latest.strength < LEFT_BEHIND_STRENGTH

    def update(self, observation: TimedObservation) -> None:
        """Average `observation` into a confirmed track. In a tentative one it replaces size and colors."""
        elapsed, strength = self.get_unobserved_time(observation.stamp), observation.strength
        if self.id and elapsed:
            velocity = (observation.region.center - self.latest.region.center) / elapsed
            self.velocity += strength * _compute_gain(elapsed, VELOCITY_TIME) * (velocity - self.velocity)
            self.mean_strength += _compute_gain(elapsed, STRENGTH_TIME) * (strength - self.mean_strength)
        model_gain = _compute_gain(elapsed, MODEL_STRENGTH_TIME) if self.id else 1
        self.mean_model_strength += model_gain * (observation.model_strength - self.mean_model_strength)
        self.size += (observation.size - self.size) * (_compute_gain(elapsed, SIZE_TIME) if self.id else 1)
        color_gain = strength * _compute_gain(elapsed, COLOR_TIME) if self.id else 1
        descriptor = compute_color_descriptor(observation.color_samples)
        self.color_descriptor = blend_descriptors(self.color_descriptor, descriptor, color_gain)
        if isinstance(observation.region, TruncatedRegion):  # earlier crops that expected a head were wrong
            self.tentative_observations = [
                item for item in self.tentative_observations if isinstance(item.input_region, TruncatedRegion)
            ]
        self.latest, self.visible, self.attempt_stamp = observation, True, observation.stamp
        self.observation_count += 1
        self.age += elapsed
        logit_gain = max(_compute_gain(elapsed, LOGIT_TIME), 1 / self.observation_count)
        self.mean_logit += logit_gain * (compute_logit(strength) - self.mean_logit)
        self.strong_time += min(elapsed, MAX_STRONG_STEP) * (strength > STRONG_STRENGTH)
        self.weak_time = 0.0 if strength > STRONG_STRENGTH else min(self.weak_time + elapsed, MAX_WEAK_TIME)

    def replace_observation(self, observation: TimedObservation) -> None:
        """Reinitialize the pose and the size from a better observation of the same person."""
        self.latest, self.size, self.flow_error = observation, observation.size, math.inf
        self.mean_model_strength = observation.model_strength

    def update_flow_error(self, flow_pose: Array) -> None:
        """Compare the (14, 2) px `flow_pose` with the latest observation, by its three worst joints."""
        joint_errors = np.hypot.reduce(flow_pose - self.latest.pose, axis=1) * self.latest.seen / self.size
        error = sum(sorted(joint_errors.tolist())[-3:]) / 3
        self.flow_error = max(error, (self.flow_error + error) / 2 if self.flow_error < math.inf else 0)

    def get_unobserved_time(self, stamp: int) -> float:
        """Seconds from the latest observation to `stamp`."""
        return (stamp - self.latest.stamp) / NANOSECONDS

    def compute_priority(self, stamp: int, settings: PeopleSettings) -> float:
        """A model run is due from a priority of 1: after `look_interval`, or at once if flow is unusable."""
        elapsed = (stamp - max(self.attempt_stamp, self.latest.stamp)) / NANOSECONDS
        if self.visible and self.flow_error < settings.flow_tolerance and settings.look_interval:
            return elapsed / settings.look_interval
        return 1 + elapsed / max(settings.look_interval, 1e-3)

    def predict_displacement(self, stamp: int) -> Array:
        """(2,) px since the latest observation, with an exponentially decaying velocity."""
        gain = _compute_gain(self.get_unobserved_time(stamp), VELOCITY_DECAY_TIME)
        return self.velocity * (VELOCITY_DECAY_TIME * gain)

    def predict_pose(self, stamp: int) -> Array:
        """(14, 2) px."""
        return self.latest.pose + self.predict_displacement(stamp)

    def predict_region(self, stamp: int) -> Region:
        """The input region for a model run at `stamp`."""
        input_region, region = self.latest.input_region, self.latest.region
        if isinstance(region, FacingRegion) and self.get_unobserved_time(stamp) > MIN_TURN_TIME:
            region = replace(region, run_count=0)
        if self.id or isinstance(region, TruncatedRegion):
            side, shift = region.side * self.size / self.latest.size, self.predict_displacement(stamp)
        else:
            side = region.side * (region.side / input_region.side) ** REGION_EXTRAPOLATION
            shift = REGION_EXTRAPOLATION / 2 * (region.center - input_region.center)
        return replace(region, side=side).translate_center(shift)

    def predict_box(self, stamp: int) -> Array:
        """(2, 2) px corners of the whole body."""
        pose, margin = self.predict_pose(stamp), 0.12 * self.size
        return np.array([pose.min(axis=0) - margin, pose.max(axis=0) + margin])

    def is_in_image(self, stamp: int) -> bool:
        """Whether most of the joints that were last visible are predicted inside the image."""
        inside = is_inside_image(self.predict_pose(stamp), *self.latest.image_size)
        return bool(self.latest.seen @ inside > 0.7 * self.latest.seen.sum())

    def compute_pose_distance(self, observation: TimedObservation) -> float:
        """The median distance of the 7 best-observed joints to this track's of either side: body lengths."""
        pose = self.predict_pose(observation.stamp)
        errors = np.hypot.reduce(observation.pose - np.array([pose, pose[BODY14.twins]]), axis=2).min(axis=0)
        median = float(np.sort(errors[np.argsort(observation.seen)[-7:]])[3])
        return median / max(self.size, observation.size)

    def overlaps_body(self, observation: TimedObservation) -> bool:
        """Whether the smaller of the two poses lies mostly on the larger's body, or their heads coincide."""
        bodies = (
            (self.predict_pose(observation.stamp), self.latest.seen, self.size),
            (observation.pose, observation.seen, observation.size),
        )
        (smaller, evidence, _), (larger, _, size) = sorted(bodies, key=lambda body: body[2])
        larger = larger.copy()
        larger[WRISTS] += HAND_LENGTH * (larger[WRISTS] - larger[BODY14.parents[WRISTS]])
        on_body = measure_image_distances(smaller, larger, size).min(axis=1) < MAX_CAPSULE_DISTANCE
        heads_coincide = math.dist(smaller[0], larger[0]) < CAPSULE_RADII[0] * size
        return bool(evidence @ on_body > 0.6 * evidence.sum() or heads_coincide)

    def shares_detection(self, observation: TimedObservation) -> bool:
        """Whether this track rests on the detector's box of `observation`, and has no good pose itself."""
        if self.mean_model_strength >= WEAK_STRENGTH or observation.detected_box is None:
            return False
        return bool(
            compute_overlaps(observation.detected_box, self.latest.extent[None])[0] > SAME_BOX_OVERLAP
        )

    def is_different_person(self, observation: TimedObservation, settings: PeopleSettings) -> bool:
        """Whether both color zones differ, or one does and the pose or the colors changed abruptly."""
        threshold, samples = settings.other_colours, observation.color_samples
        changed = [value > threshold for value in compute_color_distances(self.color_descriptor, samples)]
        if not any(changed) or (len(changed) > 1 and all(changed)):
            return any(changed)
        latest_changes = compute_color_distances(compute_color_descriptor(self.latest.color_samples), samples)
        return (
            max(latest_changes, default=0) > 2 * threshold
            or self.compute_pose_distance(observation) > settings.duplicate_distance
        )

    def compute_match_cost(self, observation: TimedObservation, settings: PeopleSettings) -> float:
        """The norm of the differences in position, color and size. Re-identification requires under 1."""
        stamp = observation.stamp
        elapsed = self.get_unobserved_time(stamp)
        drift_time = self.weak_time * self.is_left_behind
        if self.visible or self.is_in_image(stamp):
            shift = self.predict_displacement(stamp)
            radius = 0.4 + settings.walking_speed * (elapsed + drift_time)
        else:
            shift, radius = np.zeros(2), REENTRY_RADIUS
        distance = math.dist(self.latest.region.center + shift, observation.region.center) / self.size
        color_cost = min(elapsed / COLORLESS_MATCH_TIMEOUT, 1)
        if color_distances := compute_color_distances(self.color_descriptor, observation.color_samples):
            color_cost = sum(color_distances) / max(len(color_distances) * settings.same_colours, 1e-6)
        size_cost = math.log(observation.size / self.size) / (1 + drift_time / MAX_WEAK_TIME)
        return math.hypot(distance / radius, color_cost, size_cost)


def compute_logit(strength: float) -> float:
    """Limited to about 7 in magnitude, beyond which strengths are not calibrated."""
    limited = min(max(strength, 1e-3), 1 - 1e-3)
    return math.log(limited / (1 - limited))


def _compute_gain(elapsed: float, time_constant: float) -> float:
    """The weight of a new sample in an exponential moving average, `elapsed` s after the previous one."""
    return -math.expm1(-elapsed / time_constant)
