"""The camera driver and the consumer of two_hosts.py. Neither selects a DDS profile by itself."""

import array
import itertools
import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy

from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.io.messages import get_stamp
from symtrack_ros.io.sources import Source
from symtrack_ros.nodes import graph, ros
from symtrack_ros.results import Status

FRAME_RATE = 30  # Hz
FRAME_COUNT = 30  # played forward and backward
WARM_UP_TIME = 3.0  # s after the first result
FIRST_RESULT_TIMEOUT = 15.0  # s


def run_camera(node: Any, qos: QoSProfile, directory: str, mode: str, transport: str) -> None:
    """Publish a rendered sequence until the process is terminated."""
    left, depth, calibration = (Path(directory, name) for name in ("left.mp4", "depth.mkv", "left.yaml"))
    source = Source(left, depth=depth if mode == "depth" else None, calibration=(calibration,))
    frames = (frame for frame in source.open().frames if isinstance(frame, Frame))
    sequence = [_encode_frame(frame, transport) for frame in itertools.islice(frames, FRAME_COUNT)]
    publishers = {topic: node.create_publisher(type(item), topic, qos) for topic, item in sequence[0].items()}
    due_time = time.monotonic()
    for messages in itertools.cycle(sequence + sequence[-2:0:-1]):
        stamp = ros.encoder.encode_time(time.time_ns())
        for topic, message in messages.items():
            message.header.stamp = stamp
            publishers[topic].publish(message)
        due_time = max(due_time + 1 / FRAME_RATE, time.monotonic())
        time.sleep(max(due_time - time.monotonic(), 0))


def run_consumer(node: Any, qos: QoSProfile, duration: str) -> None:
    """Print, as JSON, the statistics of the results that arrive within `duration` s."""
    arrivals: dict[str, list[tuple[float, float, bool]]] = {"upper_bodies": [], "skeletons": []}

    def on_result(topic: str, message: Any) -> None:
        has_3d = not message.status.flags & Status.NO_3D
        arrivals[topic].append((time.time(), get_stamp(message) / NANOSECONDS, has_3d))

    for topic, message_type in (("upper_bodies", ros.UPPER_BODIES_TYPE), ("skeletons", ros.SKELETONS_TYPE)):
        node.create_subscription(ros.get_message_class(message_type), topic, partial(on_result, topic), qos)
    executor = ros.ThrottledExecutor()
    executor.add_node(node)
    deadline = time.time() + FIRST_RESULT_TIMEOUT
    while not arrivals["skeletons"] and time.time() < deadline:
        executor.spin_once(0.1)
    start_time = time.time() + WARM_UP_TIME
    while time.time() < (end_time := start_time + float(duration)):
        executor.spin_once(0.1)
    values = {}
    for topic, rows in arrivals.items():
        arrivals[topic] = [row for row in rows if start_time <= row[0] <= end_time]
        values[f"{topic} (Hz)"] = len(arrivals[topic]) / float(duration)
    times, stamps, has_3d = np.array(arrivals["upper_bodies"]).reshape(-1, 3).T
    values["in 3D (Hz)"] = has_3d.sum() / float(duration)
    values["longest gap (ms)"] = 1000 * np.diff([start_time, *times, end_time]).max()
    if len(times):
        values["latency (ms)"], values["p99 (ms)"] = 1000 * np.percentile(times - stamps, (50, 99))
    print(json.dumps(values))


def _encode_frame(frame: Frame, transport: str) -> dict[str, Any]:
    """Return the messages by topic, compressed as image_transport does by default: JPEG 95, and PNG."""
    messages = {}
    views = (
        ("depth/image", frame.depth, "compressedDepth", "16UC1; compressedDepth png", ".png", bytes(12)),
        ("image", frame.image, "compressed", "bgr8; jpeg compressed bgr8", ".jpg", b""),
    )
    for topic, pixels, suffix, image_format, extension, prefix in views:
        if pixels is None or frame.camera is None:
            continue
        messages[graph.CAMERA_INFO_TOPICS[topic]] = ros.encoder.encode_camera_info(frame.camera, 0)
        if transport == "raw":
            messages[topic] = ros.encoder.encode_image(pixels, 0, frame.frame_id)
        else:
            messages[f"{topic}/{suffix}"] = ros.get_message_class(ros.COMPRESSED_IMAGE_TYPE)(
                header=ros.encoder.encode_header(0, frame.frame_id),
                format=image_format,
                data=array.array("B", prefix + cv2.imencode(extension, pixels)[1].tobytes()),
            )
    return messages


def main() -> None:
    role, reliability, *arguments = sys.argv[1:]
    with ros.open_ros_context():
        node = rclpy.create_node(role, namespace=graph.DEFAULT_NAMESPACE, start_parameter_services=False)
        qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability.upper()])
        (run_camera if role == "camera" else run_consumer)(node, qos, *arguments)


if __name__ == "__main__":
    main()
