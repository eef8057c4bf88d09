"""Conversion between the package's dataclasses and ROS messages, of both rclpy and `rosbags`."""

from symtrack_ros.io.messages.decoding import (
    get_stamp,
    to_bodies,
    to_hands,
    to_proposals,
    to_skeletons,
    to_transforms,
    to_upper_bodies,
)
from symtrack_ros.io.messages.encoding import MessageEncoder, read_definitions

__all__ = [
    "MessageEncoder",
    "get_stamp",
    "read_definitions",
    "to_bodies",
    "to_hands",
    "to_proposals",
    "to_skeletons",
    "to_transforms",
    "to_upper_bodies",
]
