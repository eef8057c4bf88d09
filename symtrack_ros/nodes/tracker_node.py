"""proposals -> skeletons and overlay. The node skips frames only if its queue overflows."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from symtrack_ros.io.messages import to_proposals
from symtrack_ros.nodes.overlay import OverlayPublisher
from symtrack_ros.nodes.ros import PROPOSALS_TYPE, SKELETONS_TYPE, advertise_topic, encoder
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import AdaptiveSubscription, NodeInput, SubscriptionOptions
from symtrack_ros.results import Skeletons
from symtrack_ros.tracking.stage import TrackerStage

QUEUE_DEPTH = 32  # frames
MIN_STALL_PERIODS = 3  # frame periods: the lower bound of the stall timeout, for slow cameras


class TrackerNode(StageNode):
    stage_time_label = "solver time"

    def __init__(self) -> None:
        super().__init__("tracker_node", ("tracker",))
        depth = QUEUE_DEPTH + self.settings.lag
        self._skeleton_publisher = advertise_topic(self, SKELETONS_TYPE, "skeletons", depth)
        self._overlay_publisher = OverlayPublisher(self, self.settings)
        self._arrival_times: deque[float] = deque(maxlen=3)  # s, monotonic

    def create_stage(self) -> TrackerStage:
        return TrackerStage(self.settings)

    def create_inputs(self) -> list[NodeInput]:
        callback, options = self.guard_callback(self._on_proposals), SubscriptionOptions(QUEUE_DEPTH)
        return [AdaptiveSubscription(self, "proposals", [PROPOSALS_TYPE], callback, options)]

    def reset(self) -> None:
        self._run_and_publish(self.stage.flush)
        self._overlay_publisher.close()
        super().reset()

    def on_timer(self) -> None:
        self._overlay_publisher.update_subscriptions()
        if self._arrival_times and self._is_input_stalled():
            self._run_and_publish(self.stage.flush)

    def _is_input_stalled(self) -> bool:
        times = self._arrival_times
        period = min(times[2] - times[1], times[1] - times[0]) if len(times) == 3 else 0.0
        return time.monotonic() - times[-1] > max(self.settings.nodes.stall, MIN_STALL_PERIODS * period)

    def _on_proposals(self, message: Any) -> None:
        self.accept_stamp(message)
        proposals = to_proposals(message)
        self._run_and_publish(lambda: self.stage.update(proposals))
        self._arrival_times.append(time.monotonic())

    def _run_and_publish(self, run_stage: Callable[[], list[Skeletons]]) -> None:
        start_time = time.perf_counter()
        results = run_stage()
        stage_time = (time.perf_counter() - start_time) / max(len(results), 1)
        for skeletons in results:
            self._skeleton_publisher.publish(encoder.encode_skeletons(skeletons))
            self.record_output(skeletons.stamp, skeletons.status, stage_time)
            self.report_fault(skeletons.reason)
        for skeletons in results:
            self._overlay_publisher.publish_overlay(skeletons)


create_node = TrackerNode
