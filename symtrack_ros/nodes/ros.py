"""Wrappers of rclpy: message types, the context, publishers and the executor."""

import array
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.io.messages import MessageEncoder
from symtrack_ros.nodes.arguments import quote_empty_values

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPE = "tf2_msgs/msg/TFMessage"
STRING_TYPE = "std_msgs/msg/String"
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
CLOCK_TYPE = "rosgraph_msgs/msg/Clock"
PROPOSALS_TYPE = "symtrack_ros/msg/ProposalArray"
SKELETONS_TYPE = "symtrack_ros/msg/SkeletonArray"
UPPER_BODIES_TYPE = "symtrack_ros/msg/UpperBodyArray"
BODIES_TYPE = "symtrack_ros/msg/BodyArray"
HANDS_TYPE = "symtrack_ros/msg/HandArray"
PROBABILITIES_TYPE = "symtrack_ros/msg/ProbabilityArray"

THROTTLE_PERIOD = 0.1  # s


@cache
def get_message_class(name: str) -> Any:
    """Import the class of a message or service type, such as `std_msgs/msg/Header`."""
    package, subpackage, class_name = name.split("/")
    try:
        return getattr(import_module(f"{package}.{subpackage}"), class_name)
    except ImportError as error:
        raise InputError(f"the ROS package {package} is needed, but not built or not sourced") from error


def _to_typed_array(values: Array) -> Any:
    """rclpy validates every element of a sequence, unless it is an `array.array`."""
    sequence = array.array(values.dtype.char)
    sequence.frombytes(values.view("u1").data)
    return sequence


encoder = MessageEncoder(get_message_class, _to_typed_array)


@contextmanager
def open_ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Initialize and shut down rclpy's default context, without installing signal handlers."""
    try:
        with quote_empty_values(arguments) as ros_arguments:
            rclpy.init(args=["symtrack", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(str(error).partition(", at ")[0]) from error
    try:
        yield
    finally:
        rclpy.shutdown()


def compute_first_id() -> int:
    """Ids start at 1000 times the Unix time in ms, so that a restarted node reuses none."""
    return time.time_ns() // 1_000_000 * 1000 + 1


def advertise_topic(
    node: Node, message_type: str, topic: str, depth: int = 10, latched: bool = False
) -> Publisher:
    """Create a reliable publisher that keeps the last `depth` messages, so no subscriber can block it."""
    no_callbacks = PublisherEventCallbacks(use_default_callbacks=False)
    durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    qos = QoSProfile(depth=depth, durability=durability)
    return node.create_publisher(get_message_class(message_type), topic, qos, event_callbacks=no_callbacks)


def run_pending_callbacks(subscription: Any) -> None:
    """Take the messages in the queue of `subscription` and pass them to its callback, without an executor."""
    for _ in range(subscription.qos_profile.depth):
        if not subscription.callback_group.can_execute(subscription):
            return
        with subscription.handle:
            message_and_info = subscription.handle.take_message(subscription.msg_type, False)
        if not message_and_info:
            return
        subscription.callback(message_and_info[0])


class ThrottledExecutor(SingleThreadedExecutor):
    """Polls services, and subscriptions with `is_throttled` or `is_lazy`, at most once per THROTTLE_PERIOD.

    rclpy rebuilds the wait set in Python for each wait, so every entity and every wake-up costs CPU time.
    """

    _last_poll_time = 0.0
    _is_poll_due = True

    def get_nodes(self) -> list[Node]:
        """rclpy calls this once before each wait."""
        now = time.monotonic()
        self._is_poll_due = now - self._last_poll_time > THROTTLE_PERIOD
        if self._is_poll_due:
            self._last_poll_time = now
        return super().get_nodes()

    def can_execute(self, entity: Any) -> bool:
        is_throttled = isinstance(entity, Service) or getattr(entity, "is_throttled", False)
        is_throttled = is_throttled or getattr(entity, "is_lazy", False)
        return (self._is_poll_due or not is_throttled) and super().can_execute(entity)
