"""Publishes frames on the topics of a camera driver."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher

from symtrack_ros.arrays import Array
from symtrack_ros.frames import Frame
from symtrack_ros.io.frame_locator import DEFAULT_FLOOR_FRAME, RobotFrames
from symtrack_ros.nodes.graph import CAMERA_INFO_TOPICS
from symtrack_ros.nodes.ros import (
    CAMERA_INFO_TYPE,
    CLOCK_TYPE,
    IMAGE_TYPE,
    TF_TYPE,
    advertise_topic,
    encoder,
    get_message_class,
)


class FramePublisher:
    """If `frames` names any, it also publishes each frame's poses and links on /tf."""

    def __init__(self, node: Node, frames: RobotFrames | None = None, publish_clock: bool = False) -> None:
        self._frames = frames = frames or RobotFrames()
        self.publishers: dict[str, Publisher] = {}  # by topic
        for image_topic, info_topic in CAMERA_INFO_TOPICS.items():
            self.publishers[image_topic] = advertise_topic(node, IMAGE_TYPE, image_topic, depth=2)
            self.publishers[info_topic] = advertise_topic(node, CAMERA_INFO_TYPE, info_topic, depth=2)
        if frames.fixed_frame or frames.target_frame or frames.floor_frame or frames.robot_description:
            self.publishers["/tf"] = advertise_topic(node, TF_TYPE, "/tf")
        if publish_clock:
            self.publishers["/clock"] = advertise_topic(node, CLOCK_TYPE, "/clock")

    def encode_frame(self, frame: Frame) -> Iterator[tuple[str, Any]]:
        """Yield (topic, message). `image` is last, so that the nodes have the rest when it arrives."""
        stamp = frame.stamp
        if "/clock" in self.publishers:
            yield "/clock", get_message_class(CLOCK_TYPE)(clock=encoder.encode_time(stamp))
        if "/tf" in self.publishers and (transforms := self._list_transforms(frame)):
            yield "/tf", encoder.encode_transforms(transforms, stamp)
        views = {
            "depth/image": (frame.depth, frame.depth_camera, stamp),
            "right/image": (frame.right, frame.right_camera, frame.get_right_stamp()),
            "image": (frame.image, frame.camera, stamp),
        }
        for topic, (_, camera, view_stamp) in views.items():
            if camera:
                yield CAMERA_INFO_TOPICS[topic], encoder.encode_camera_info(camera, view_stamp)
        for topic, (image, camera, view_stamp) in views.items():
            if image is not None:
                frame_id = camera.frame_id if camera and topic != "image" else frame.frame_id
                yield topic, encoder.encode_image(image, view_stamp, frame_id)

    def _list_transforms(self, frame: Frame) -> list[tuple[str, str, Array]]:
        """`fixed_frame` is the camera's parent, and every other frame is its child."""
        frames, camera_frame = self._frames, frame.frame_id
        poses = {
            frames.target_frame: frame.target_pose,
            frames.floor_frame or DEFAULT_FLOOR_FRAME: frame.floor_pose,
        }
        transforms = [
            (camera_frame, name, np.linalg.inv(pose))
            for name, pose in (poses | {link.name: link.pose for link in frame.robot_links}).items()
            if pose is not None and name not in ("", camera_frame, frames.fixed_frame)
        ]
        if frames.fixed_frame and frame.pose is not None:
            transforms.append((frames.fixed_frame, camera_frame, frame.pose))
        return transforms

    def publish_frame(self, frame: Frame) -> None:
        for topic, message in self.encode_frame(frame):
            self.publishers[topic].publish(message)
