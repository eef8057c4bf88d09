"""Publishes the point on a plane that a person points at. The default plane is z = 0: the floor of `map`.

python3 examples/pointing_node.py --ros-args -r __ns:=/symtrack -p plane:="[0.0, 0.0, 1.0, -0.75]"

`plane` is a, b, c and d of a x + b y + c z + d = 0 in the frame of `hands`, so set `target_frame`.
`pointing/point` is published for each image, with its stamp, and is NaN if nobody points at the plane.
"""

import math

import numpy as np
import rclpy
from geometry_msgs.msg import PointStamped
from pointing import find_target
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from symtrack_ros.msg import HandArray

from symtrack_ros.io.messages import to_hands


class PointingNode(Node):
    def __init__(self) -> None:
        super().__init__("pointing")
        self._plane = np.array(self.declare_parameter("plane", [0.0, 0.0, 1.0, 0.0]).value)
        if len(self._plane) != 4 or not self._plane[:3].any():
            raise SystemExit(f"plane is {self._plane.tolist()}; expected a, b, c and d with a nonzero normal")
        self._publisher = self.create_publisher(PointStamped, "pointing/point", 1)
        self.create_subscription(HandArray, "hands", self._on_hands, 10)

    def _on_hands(self, message: HandArray) -> None:
        target, output = find_target(to_hands(message), self._plane), PointStamped(header=message.header)
        output.point.x, output.point.y, output.point.z = target.xyz.tolist() if target else [math.nan] * 3
        self._publisher.publish(output)


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(PointingNode())
    except (KeyboardInterrupt, ExternalShutdownException):
        rclpy.try_shutdown()
