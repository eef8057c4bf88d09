"""images and upper_bodies -> hands and their markers. It has its own process: the DBN never waits for it."""

import time
from typing import Any

from symtrack_ros.hands.stage import HandStage
from symtrack_ros.io.messages import get_stamp, to_upper_bodies
from symtrack_ros.nodes.frame_subscriber import FrameSubscriber
from symtrack_ros.nodes.markers import MarkerPublisher, build_hand_markers
from symtrack_ros.nodes.pose_synchronizer import AssembledFrame
from symtrack_ros.nodes.ros import HANDS_TYPE, UPPER_BODIES_TYPE, advertise_topic, compute_first_id, encoder
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import AdaptiveSubscription, NodeInput, SubscriptionOptions
from symtrack_ros.results import Status, UpperBodies
from symtrack_ros.streams.synchronizer import LiveSynchronizer

MAX_BODY_AGE = 150_000_000  # ns between an image and the upper bodies that replace its own


class HandNode(StageNode):
    """An image waits `nodes.max_wait` for its upper bodies. Without them, it takes the latest recent ones."""

    def __init__(self) -> None:
        super().__init__("hand_node", ("hands",))
        self._hand_publisher = advertise_topic(self, HANDS_TYPE, "hands")
        self._marker_publisher = MarkerPublisher(self, "hand_markers", build_hand_markers)
        self._frame_subscriber = FrameSubscriber(self, self._on_frame)
        on_upper_bodies, options = self.guard_callback(self._on_upper_bodies), SubscriptionOptions(depth=1)
        self._body_input = AdaptiveSubscription(
            self, "upper_bodies", [UPPER_BODIES_TYPE], on_upper_bodies, options
        )
        self._synchronizer: LiveSynchronizer[Any] = LiveSynchronizer()
        self._upper_bodies = UpperBodies(0)

    def create_stage(self) -> HandStage:
        return HandStage(self.settings, compute_first_id())

    def create_inputs(self) -> list[NodeInput]:
        return [*self._frame_subscriber.inputs, self._body_input]

    def reset(self) -> None:
        self._frame_subscriber.reset()
        self._synchronizer, self._upper_bodies = LiveSynchronizer(), UpperBodies(0)
        super().reset()

    def on_timer(self) -> None:
        self._frame_subscriber.emit_ready_frame()
        self._process_ready_frame()

    def get_secondary_input_fault(self) -> str:
        return self._body_input.fault

    def _on_frame(self, assembled: AssembledFrame) -> None:
        self._synchronizer.add_image(assembled.frame.stamp, assembled, time.monotonic())
        self._process_ready_frame()

    def _on_upper_bodies(self, message: Any) -> None:
        self._upper_bodies = to_upper_bodies(message)
        self._synchronizer.add_partner(get_stamp(message), self._upper_bodies, self.settings.nodes.max_wait)
        self._process_ready_frame()

    def _process_ready_frame(self) -> None:
        max_wait = self.settings.nodes.max_wait
        if not (pair := self._synchronizer.pop_ready(time.monotonic(), 0, max_wait)):
            return
        frame, partner_fault, bodies = (
            pair.image.frame,
            pair.image.partner_fault,
            pair.partner or self._upper_bodies,
        )
        start_time = time.perf_counter()
        hands = self.stage.update(
            frame, bodies.people if abs(bodies.stamp - frame.stamp) <= MAX_BODY_AGE else ()
        )
        stage_time = time.perf_counter() - start_time
        self._hand_publisher.publish(encoder.encode_hands(hands))
        self.record_output(frame.stamp, hands.status & ~Status.CROWDED, stage_time)
        crowding = "more hands are in view than hands.max_hands" if Status.CROWDED in hands.status else ""
        for fault in (*pair.image.pose_faults, hands.blind_reason, partner_fault, crowding):
            self.report_fault(fault)
        self._marker_publisher.publish_markers(hands)


create_node = HandNode
