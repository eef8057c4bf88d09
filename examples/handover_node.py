"""Publishes a handover point for an open hand, and draws it on the image. Launch with hands:=true.

python3 examples/handover_node.py --ros-args -r __ns:=/symtrack -r image:=/camera/color/image_raw

`handover/point` is published at 30 Hz, and is NaN whenever there is no valid target.
"""

import math
import time

import cv2
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import PointStamped
from handover import INPUT_TIMEOUT, Handover, Offer
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image
from symtrack_ros.msg import HandArray, UpperBodyArray

from symtrack_ros.io.messages import to_hands, to_upper_bodies
from symtrack_ros.results import UpperBodies


class HandoverNode(Node):
    def __init__(self) -> None:
        super().__init__("handover")
        self._handover, self._bridge, self._frame_id = Handover(), CvBridge(), ""
        self._last_message_time, self._bodies = -math.inf, UpperBodies(0)
        self._point_publisher = self.create_publisher(PointStamped, "handover/point", 1)
        self._image_publisher = self.create_publisher(Image, "handover/image", 1)
        self.create_subscription(UpperBodyArray, "upper_bodies", self._on_bodies, 10)
        self.create_subscription(HandArray, "hands", self._on_hands, 10)
        self.create_subscription(Image, "image", self._on_image, qos_profile_sensor_data)
        # A timer publishes the point, because no subscription callback runs when the input stops.
        self.create_timer(1 / 30, self._publish_point, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _get_offer(self) -> Offer | None:
        is_timed_out = time.monotonic() - self._last_message_time > INPUT_TIMEOUT  # simulated time may pause
        return None if is_timed_out else self._handover.offer(self.get_clock().now().nanoseconds)

    def _on_bodies(self, message: UpperBodyArray) -> None:
        self._bodies = to_upper_bodies(message)
        if not self.count_publishers("hands"):
            self.get_logger().warning(
                "no point is offered: launch with hands:=true", throttle_duration_sec=10.0
            )

    def _on_hands(self, message: HandArray) -> None:
        self._frame_id, self._last_message_time = message.header.frame_id, time.monotonic()
        hands = to_hands(message)
        self._handover.update(hands, self._bodies)
        if abs(age := (self.get_clock().now().nanoseconds - hands.stamp) / 1e9) > INPUT_TIMEOUT:
            self.get_logger().warning(
                f"no point is offered: the age of hands is {age:.2f} s, outside +-{INPUT_TIMEOUT} s; "
                "check the camera's stamps and use_sim_time",
                throttle_duration_sec=10.0,
            )

    def _publish_point(self) -> None:
        offer, message = self._get_offer(), PointStamped()
        message.header.frame_id = self._frame_id
        message.header.stamp = (Time(nanoseconds=offer.stamp) if offer else self.get_clock().now()).to_msg()
        message.point.x, message.point.y, message.point.z = offer.xyz.tolist() if offer else [math.nan] * 3
        self._point_publisher.publish(message)

    def _on_image(self, message: Image) -> None:
        if not self._image_publisher.get_subscription_count():
            return
        image = self._bridge.imgmsg_to_cv2(message, "bgr8").copy()
        if offer := self._get_offer():
            cv2.circle(image, offer.xy.round().astype(int).tolist(), 12, (0, 255, 0), 3, cv2.LINE_AA)
        output = self._bridge.cv2_to_imgmsg(image, "bgr8")
        output.header = message.header
        self._image_publisher.publish(output)


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(HandoverNode())
    except (KeyboardInterrupt, ExternalShutdownException):
        rclpy.try_shutdown()
