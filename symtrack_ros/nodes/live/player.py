"""Plays an input's frames to the nodes, paced by their stamps and optionally by the nodes' results."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Frame, UnreadableFrame
from symtrack_ros.io.frame_locator import RobotFrames
from symtrack_ros.nodes.graph import HAND_NODE, NODES_BY_EXECUTABLE, STAGE_NODES
from symtrack_ros.nodes.live.frame_publisher import FramePublisher
from symtrack_ros.nodes.live.recorder import TopicRecorder
from symtrack_ros.nodes.ros import PROPOSALS_TYPE
from symtrack_ros.nodes.subscriptions import MATCH_DELAY
from symtrack_ros.streams.stamp_validator import StampValidator

DISCOVERY_DELAY = MATCH_DELAY + 0.5  # s from discovering the nodes until they all take messages
RESULT_TIMEOUT = 30.0  # s
MAX_FRAME_INTERVAL = 2.0  # s: a longer gap between stamps is shortened to this
MAX_TRACKER_BACKLOG = 16  # frames beyond the lag, with `every_frame`
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlaybackOptions:
    rate: float = 1.0  # speed relative to the input's stamps
    every_frame: bool = False  # wait for the nodes after each frame, so that they skip none
    publish_clock: bool = False  # publish each stamp on /clock


class FramePlayer:
    """Publishes through the node of `recorder`, and registers each frame with its assembler."""

    def __init__(self, recorder: TopicRecorder, settings: Settings, options: PlaybackOptions) -> None:
        self._recorder, self._options = recorder, options
        self._publisher = FramePublisher(
            recorder.node, RobotFrames.from_settings(settings), options.publish_clock
        )
        self._stamp_validator = StampValidator()
        self._sent_stamps: deque[int] = deque(maxlen=settings.lag + MAX_TRACKER_BACKLOG)
        self._node_names = {*STAGE_NODES, *[HAND_NODE] * settings.hands.enabled}
        self._image_results = ("proposals", "upper_bodies", *["hands"] * settings.hands.enabled)  # topics
        self._is_connected = False
        self._respawn_count = 0
        self._killed_subscribers: set[tuple[str, bytes]] = set()  # node name and endpoint GID
        if options.every_frame:
            recorder.subscribe_topic("proposals", PROPOSALS_TYPE, lambda _: None)

    def wait_for_nodes(self) -> None:
        recorder, node = self._recorder, self._recorder.node
        recorder.spin_until(lambda: {name for name, _ in self._get_subscribers()} >= self._node_names)
        self._is_connected = True
        recorder.spin_until(
            lambda: self._publisher.publishers["image"].get_subscription_count() >= len(self._image_results)
        )
        recorder.spin_until(deadline=time.monotonic() + DISCOVERY_DELAY)
        if node.count_publishers("image") > 1 or node.count_publishers("proposals") > 1 + self._respawn_count:
            raise InputError(f"another camera or tracker is using {node.get_namespace()}; give --namespace")

    def record_respawn(self, executable: str) -> None:
        """Pause until the new process subscribes. The old one's endpoints stay in the graph for a while."""
        node_names = NODES_BY_EXECUTABLE[executable]
        self._killed_subscribers |= {
            (name, gid) for name, gid in self._get_subscribers() if name in node_names
        }
        self._is_connected = False
        self._respawn_count += 1
        self._sent_stamps.clear()

    def play_frames(self, frames: Iterable[Frame | UnreadableFrame]) -> None:
        previous_stamp, due_time = None, 0.0
        try:
            for frame in frames:
                gap = 0 if previous_stamp is None else max(frame.stamp - previous_stamp, 0)
                interval = min(gap / NANOSECONDS, MAX_FRAME_INTERVAL) / self._options.rate
                # A delay shifts the schedule, since the nodes would skip frames that are sent in a burst.
                previous_stamp, due_time = frame.stamp, max(due_time + interval, time.monotonic())
                self._recorder.spin_until(deadline=due_time)
                while not self._is_connected:
                    self.wait_for_nodes()
                if self._send_frame(frame) and self._options.every_frame:
                    self._sent_stamps.append(frame.stamp)
                    self._recorder.spin_until(self._are_nodes_ready, time.monotonic() + RESULT_TIMEOUT)
            self._flush_tracker()
        finally:
            self._recorder.write_records(flush=True)

    def _send_frame(self, frame: Frame | UnreadableFrame) -> bool:
        """Return whether the nodes will accept the frame."""
        assembler = self._recorder.assembler
        if isinstance(frame, UnreadableFrame):
            _logger.warning("frame %d: %s", assembler.frame_count, frame.cause)
            assembler.add_frame(frame.stamp, skipped=True)
            return False
        assembler.add_frame(frame.stamp, frame.frame_id)
        self._publisher.publish_frame(frame)
        try:
            self._stamp_validator.validate_stamp(frame.stamp)
        except InputError:
            return False
        return True

    def _are_nodes_ready(self) -> bool:
        """Whether the image nodes have processed the last frame, and the tracker's backlog is not full.

        After a respawn, there is no result to wait for.
        """
        if not self._is_connected:
            return True
        latest, sent = self._recorder.latest_stamps, self._sent_stamps
        has_capacity = len(sent) != sent.maxlen or latest.get("skeletons") in sent
        return has_capacity and all(latest.get(topic) == sent[-1] for topic in self._image_results)

    def _get_subscribers(self) -> set[tuple[str, bytes]]:
        return {
            (subscriber.node_name, bytes(subscriber.endpoint_gid))
            for topic in ("image", "proposals")
            for subscriber in self._recorder.node.get_subscriptions_info_by_topic(topic)
        } - self._killed_subscribers

    def _flush_tracker(self) -> None:
        """Lower `nodes.stall`, which playback has raised, so that the tracker publishes its last frames."""
        recorder = self._recorder
        client = recorder.node.create_client(SetParameters, "tracker_node/set_parameters")
        deadline = time.monotonic() + RESULT_TIMEOUT
        recorder.spin_until(client.service_is_ready, deadline)
        stall_timeout = Parameter("nodes.stall", value=0.2).to_parameter_msg()
        client.call_async(SetParameters.Request(parameters=[stall_timeout]))
        recorder.spin_until(lambda: recorder.assembler.is_complete, deadline)
