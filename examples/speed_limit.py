"""Limits a robot's speed by the distance to the nearest person. It needs no ROS: see speed_limit_node.py."""

import math
from dataclasses import dataclass

from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.results import Bodies, Status

UNSAFE_FLAGS = Status.BLIND | Status.LOST | Status.CROWDED | Status.NO_3D  # a person may be unaccounted for


@dataclass(frozen=True)
class SpeedLimit:
    max_speed: float = 1.0  # m/s
    stop_distance: float = 0.5  # m from the origin of the bodies' frame: the robot's radius, and a margin
    slow_distance: float = 2.0  # m, from which `max_speed` is allowed
    timeout: float = 0.3  # s of age, beyond which the input is stale

    def compute_speed(self, bodies: Bodies | None, now: int) -> tuple[float, str]:
        """Return the allowed m/s at the time `now` in ns, and the cause if that is 0."""
        if bodies is None or abs(now - bodies.stamp) > self.timeout * NANOSECONDS:
            return 0.0, "no recent bodies"
        if flags := bodies.status & UNSAFE_FLAGS:
            return 0.0, bodies.reason or f"the status is {flags!r}"
        distance = min((body.distance for body in bodies.people), default=math.inf)
        if not distance > self.stop_distance:
            return 0.0, "a person is within stop_distance"
        fraction = (distance - self.stop_distance) / (self.slow_distance - self.stop_distance)
        return self.max_speed * min(fraction, 1.0), ""
