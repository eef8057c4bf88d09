"""Keeps the robot's own links and `ignore_mask` out of the observations."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from symtrack_ros.config import Settings
from symtrack_ros.depth.point_depths import measure_inverse_depths
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.capsules import CAPSULE_ENDS
from symtrack_ros.geometry.obstructions import Obstructions
from symtrack_ros.geometry.regions import is_inside_image
from symtrack_ros.people.pictures import FrameLookup
from symtrack_ros.people.timed_observation import TimedObservation

STATURE = 1.7  # m, which gives a person's distance from their size where there is no depth
# A link this far behind the person may be what was observed: a fraction of that distance, or m if measured.
DISTANCE_TOLERANCE, DEPTH_TOLERANCE = 0.1, 0.06
MIN_DEPTH_COUNT = 5
MAX_OBSTRUCTED_FRACTION = 0.6  # of the joints' evidence, above which the observation is of the robot
MIN_CLEAR_EVIDENCE = 2.0  # on the other joints, which shows a person behind the robot all the same
OUTLINE_PADDING = 0.03  # m: the network puts the joints of a false person near the robot, not on it


class SelfFilter:
    """Set the three attributes for each frame."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.obstructions = settings, Obstructions()
        self.find_frame: FrameLookup = lambda _: None
        self._rig = DepthRig()

    def filter_observation(self, observation: TimedObservation) -> TimedObservation:
        """Hide the candidates behind an obstruction. A pose that lies on obstructions loses its strength."""
        obstructions, pool = self.obstructions, observation.pool
        if not obstructions:
            return observation
        joint_depths = obstructions.measure_depths(observation.pose, OUTLINE_PADDING)
        candidate_depths = obstructions.measure_depths(pool.xy.reshape(-1, 2)).reshape(pool.visibility.shape)
        is_on_link = ((joint_depths > 0) & (joint_depths < np.inf)).any()
        max_depth = self._estimate_max_depth(observation, measure=bool(is_on_link))
        evidence = (observation.seen + 0.05) * is_inside_image(observation.pose, *observation.image_size)
        clear_evidence = float(evidence @ (joint_depths >= max_depth))
        is_robot = clear_evidence < min((1 - MAX_OBSTRUCTED_FRACTION) * evidence.sum(), MIN_CLEAR_EVIDENCE)
        return replace(
            observation,
            strength=0.0 if is_robot else observation.strength,
            pool=replace(pool, visibility=pool.visibility * (candidate_depths >= max_depth)),
        )

    def _estimate_max_depth(self, observation: TimedObservation, measure: bool) -> float:
        """Return the m beyond which a link is behind the person. With `measure`, 3D input is preferred."""
        if not (camera := self.obstructions.camera):
            return np.inf
        if measure and (frame := self.find_frame(observation.stamp)):
            with suppress(InputError):  # the DBN reports it
                if sampler := self._rig.create_sampler(frame, self.settings.upper_body):
                    pose = observation.pose
                    points = np.vstack([pose, (pose + pose[CAPSULE_ENDS]) / 2])
                    inverse_depths = measure_inverse_depths(sampler, points, observation.size)
                    if len(readings := inverse_depths[inverse_depths > 0]) >= MIN_DEPTH_COUNT:
                        depth = 1 / float(np.median(readings))
                        return depth + DEPTH_TOLERANCE + sampler.bias * depth**2
        return (1 + DISTANCE_TOLERANCE) * camera.focal_length * STATURE / observation.size
