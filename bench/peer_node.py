"""The baseline of live.py, in MediaPipe's environment: a minimal rclpy node around MediaPipe Pose."""

import sys

from symtrack_ros.nodes import environment

environment.configure_process()

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import rclpy  # noqa: E402
from mediapipe.python.solutions.pose import Pose, PoseLandmark  # noqa: E402
from sensor_msgs.msg import Image, JointState  # noqa: E402

NAMES = [landmark.name.lower() for landmark in PoseLandmark]


def main() -> None:
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = rclpy.create_node("peer", namespace=sys.argv[1])
    publisher = node.create_publisher(JointState, "landmarks", 10)
    pose = Pose(model_complexity=1)

    def on_image(message: Image) -> None:
        image = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
        result = JointState(header=message.header)
        if landmarks := pose.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).pose_landmarks:
            result.name = NAMES
            result.position = [value for point in landmarks.landmark for value in (point.x, point.y)]
        publisher.publish(result)

    node.create_subscription(Image, "image", on_image, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
