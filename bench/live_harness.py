"""Publishes frames at a fixed rate and times the results, for the benchmarks of the live nodes."""

import os
import struct
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from symtrack_ros.nodes import environment

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
environment.configure_process()

import numpy as np  # noqa: E402
import psutil  # noqa: E402
import rclpy  # noqa: E402

from symtrack_ros.frames import NANOSECONDS, Frame  # noqa: E402
from symtrack_ros.io.sources import Source  # noqa: E402
from symtrack_ros.nodes import ros  # noqa: E402
from symtrack_ros.nodes.live.frame_publisher import FramePublisher  # noqa: E402

TOPIC_TYPES = {
    "skeletons": ros.SKELETONS_TYPE,
    "bodies": ros.BODIES_TYPE,
    "hands": ros.HANDS_TYPE,
    "landmarks": "sensor_msgs/msg/JointState",  # of peer_node.py
}
FrameMessages = list[tuple[str, Any]]  # topic, message


class ResultArrival(NamedTuple):
    stamp: int  # ns
    arrival_time: int  # ns
    person_count: int


@dataclass(frozen=True)
class ResourceUsage:
    cpu_time: float  # s, user and system, of all threads
    memory: float  # MB resident; each file counts once, and in full even if other programs map it too


def measure_resource_usage(pids: Iterable[int]) -> ResourceUsage:
    processes = [psutil.Process(pid) for pid in pids]
    cpu_time = sum(sum(process.cpu_times()[:2]) for process in processes)
    mappings = [mapping for process in processes for mapping in process.memory_maps()]
    file_sizes: Counter[str] = Counter()
    for mapping in mappings:
        file_sizes[mapping.path] = max(file_sizes[mapping.path], mapping.rss - mapping.anonymous)
    return ResourceUsage(cpu_time, (sum(item.anonymous for item in mappings) + file_sizes.total()) / 1e6)


def create_rendered_source(directory: Path, stereo: bool) -> Source:
    if not stereo:
        return Source(directory / "left.mp4")
    calibration = (directory / "left.yaml", directory / "right.yaml")
    return Source(directory / "left.mp4", directory / "right.mp4", calibration=calibration)


def load_rendered_frames(directory: Path, stereo: bool) -> list[Frame]:
    frames = create_rendered_source(directory, stereo).open().frames
    return [frame for frame in frames if isinstance(frame, Frame)]


class LatencyHarness:
    """Stamps each frame on publication. Results are not deserialized, to keep the harness's CPU time low."""

    def __init__(self, namespace: str, rate: float, topics: Iterable[str]) -> None:
        self.node = rclpy.create_node("harness", namespace=namespace, start_parameter_services=False)
        self.arrivals: dict[str, list[ResultArrival]] = {topic: [] for topic in topics}
        self._publisher, self._rate = FramePublisher(self.node), rate
        self._executor = ros.ThrottledExecutor()
        self._executor.add_node(self.node)
        for topic in self.arrivals:
            message_class, callback = (
                ros.get_message_class(TOPIC_TYPES[topic]),
                partial(self._on_result, topic),
            )
            self.node.create_subscription(message_class, topic, callback, 100, raw=True)

    def encode_frames(self, frames: Iterable[Frame]) -> list[FrameMessages]:
        return [list(self._publisher.encode_frame(frame)) for frame in frames]

    def clear_arrivals(self) -> None:
        for arrivals in self.arrivals.values():
            arrivals.clear()

    def play_frames(self, frames: Iterator[FrameMessages], duration: float) -> None:
        """Publish frames for `duration` s."""
        due_time = time.monotonic()
        for _ in range(round(duration * self._rate)):
            stamp = ros.encoder.encode_time(time.time_ns())
            for topic, message in next(frames):
                message.header.stamp = stamp
                self._publisher.publishers[topic].publish(message)
            due_time = max(due_time + 1 / self._rate, time.monotonic())
            while (remaining_time := due_time - time.monotonic()) > 0:
                self._executor.spin_once(timeout_sec=remaining_time)

    def compute_latencies(self, topic: str, lag: int = 0) -> np.ndarray:
        """Return each result's latency in ms, from the publication of the image `lag` frames later."""
        stamps, arrival_times, _ = np.array(self.arrivals[topic], np.int64).reshape(-1, 3).T
        return (arrival_times[: max(len(stamps) - lag, 0)] - stamps[lag:]) / 1e6

    def _on_result(self, topic: str, data: bytes) -> None:
        seconds, nanoseconds = struct.unpack_from("<iI", data, 4)  # header.stamp, after the CDR header
        stamp = seconds * NANOSECONDS + nanoseconds
        self.arrivals[topic].append(ResultArrival(stamp, time.time_ns(), data.count(b"left_wrist")))
