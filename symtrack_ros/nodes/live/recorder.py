"""The node of `symtrack live`, which joins the pose topics into records."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import rclpy

from symtrack_ros.io.messages import get_stamp, to_bodies, to_hands, to_skeletons, to_upper_bodies
from symtrack_ros.nodes.graph import NodeGraph
from symtrack_ros.nodes.ros import (
    BODIES_TYPE,
    HANDS_TYPE,
    SKELETONS_TYPE,
    UPPER_BODIES_TYPE,
    ThrottledExecutor,
    get_message_class,
)
from symtrack_ros.results import Record
from symtrack_ros.streams.record_assembler import RecordAssembler

POLL_PERIOD = 0.1  # s between calls of `check_processes`
QUEUE_DEPTH = 512  # frames
MAX_PENDING_FRAMES = 1000  # above any lag, so it is reached only if a node stops publishing


class TopicRecorder:
    """`check_processes` is called while spinning, and ends the recording by raising."""

    def __init__(
        self, graph: NodeGraph, write_record: Callable[[Record], None], check_processes: Callable[[], object]
    ) -> None:
        self.node = rclpy.create_node("live", namespace=graph.namespace, start_parameter_services=False)
        self.assembler = RecordAssembler(
            max_pending=MAX_PENDING_FRAMES, has_bodies=True, has_hands=graph.hands
        )
        self.latest_stamps: dict[str, int] = {}  # by topic
        self._write_record, self._check_processes = write_record, check_processes
        self._executor = ThrottledExecutor()
        self._executor.add_node(self.node)
        self._infers_frames = False  # from the results; otherwise the player adds them to `assembler`
        self.subscribe_topic("skeletons", SKELETONS_TYPE, partial(self._on_result, to_skeletons))
        self.subscribe_topic("upper_bodies", UPPER_BODIES_TYPE, partial(self._on_result, to_upper_bodies))
        self.subscribe_topic("bodies", BODIES_TYPE, partial(self._on_result, to_bodies))
        if graph.hands:
            self.subscribe_topic("hands", HANDS_TYPE, partial(self._on_result, to_hands))

    def record_external_camera(self) -> None:
        """Record the results for frames that another process publishes, until `check_processes` raises."""
        self._infers_frames = True
        try:
            self.spin_until()
        finally:
            self.write_records(flush=True)

    def subscribe_topic(self, topic: str, message_type: str, callback: Callable[[Any], None]) -> None:
        """Update `latest_stamps[topic]` and call `callback` for each message."""

        def on_message(message: Any) -> None:
            self.latest_stamps[topic] = get_stamp(message)
            callback(message)

        self.node.create_subscription(get_message_class(message_type), topic, on_message, QUEUE_DEPTH)

    def spin_until(self, condition: Callable[[], bool] = lambda: False, deadline: float = math.inf) -> None:
        """Process messages until `condition` holds or the monotonic time reaches `deadline` s."""
        while not condition():
            self._check_processes()
            remaining_time = deadline - time.monotonic()
            self._executor.spin_once(timeout_sec=min(max(remaining_time, 0.0), POLL_PERIOD))
            if time.monotonic() >= deadline:
                return

    def write_records(self, *, flush: bool = False) -> None:
        for record in self.assembler.pop_records(flush=flush):
            self._write_record(record)

    def _on_result(self, decode_message: Callable[[Any], Any], message: Any) -> None:
        result = decode_message(message)
        # Upper bodies arrive first, so an unmatched older result belongs to a frame that the DBN skipped.
        is_latest = result.stamp >= self.latest_stamps.get("upper_bodies", 0)
        if not self.assembler.add_result(result) and self._infers_frames and is_latest:
            self.assembler.add_frame(result.stamp, result.frame_id)
            self.assembler.add_result(result)
        self.write_records()
