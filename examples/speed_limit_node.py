"""Passes velocity commands on, slowed by the distance to the nearest person.

python3 examples/speed_limit_node.py --ros-args -r bodies:=/symtrack/bodies -r cmd_vel_in:=/cmd_vel_nav

Run symtrack with target_frame:=base_link. `cmd_vel` is zero on BLIND, LOST, or stale bodies or commands.
`speed_limit` has the allowed m/s. The parameters are the fields of `SpeedLimit`.
"""

import math
import time

import rclpy
from geometry_msgs.msg import Twist
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from speed_limit import SpeedLimit
from std_msgs.msg import Float64
from symtrack_ros.msg import BodyArray

from symtrack_ros.io.messages import to_bodies
from symtrack_ros.results import Bodies

PUBLISH_RATE = 30  # Hz


class SpeedLimitNode(Node):
    def __init__(self) -> None:
        super().__init__("speed_limit")
        defaults = vars(SpeedLimit())
        self._limit = SpeedLimit(*(self.declare_parameter(*item).value for item in defaults.items()))
        if self._limit.slow_distance <= self._limit.stop_distance:
            raise ValueError("slow_distance must be greater than stop_distance")
        self._bodies: Bodies | None = None
        self._command, self._cause = Twist(), ""
        self._bodies_time = self._command_time = -math.inf  # s, monotonic: simulated time may pause
        self._command_publisher = self.create_publisher(Twist, "cmd_vel", 1)
        self._limit_publisher = self.create_publisher(Float64, "speed_limit", 1)
        self.create_subscription(BodyArray, "bodies", self._on_bodies, 1)
        self.create_subscription(Twist, "cmd_vel_in", self._on_command, 1)
        # A timer publishes, because no subscription callback runs when an input stops.
        self.create_timer(
            1 / PUBLISH_RATE, self._publish_command, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def _on_bodies(self, message: BodyArray) -> None:
        self._bodies, self._bodies_time = to_bodies(message), time.monotonic()

    def _on_command(self, message: Twist) -> None:
        self._command, self._command_time = message, time.monotonic()

    def _publish_command(self) -> None:
        oldest_time = time.monotonic() - self._limit.timeout
        bodies = self._bodies if self._bodies_time > oldest_time else None
        speed, cause = self._limit.compute_speed(bodies, self.get_clock().now().nanoseconds)
        if cause and cause != self._cause:
            self.get_logger().warning(f"stopping: {cause}", throttle_duration_sec=1.0)
        self._cause, output = cause, Twist()
        if speed and self._command_time > oldest_time:
            linear, angular = self._command.linear, self._command.angular
            factor = speed / max(math.hypot(linear.x, linear.y), speed)  # it keeps the path's curvature
            output.linear.x, output.linear.y, output.angular.z = (
                factor * v for v in (linear.x, linear.y, angular.z)
            )
        self._command_publisher.publish(output)
        self._limit_publisher.publish(Float64(data=speed))


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(SpeedLimitNode())
    except (KeyboardInterrupt, ExternalShutdownException):
        rclpy.try_shutdown()
