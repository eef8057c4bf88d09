"""images -> upper_bodies, bodies, people_cloud and markers, at once. The other stages correct it."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from symtrack_ros.bodies.cloud import sample_bodies
from symtrack_ros.frames import Frame
from symtrack_ros.io.messages import to_hands, to_proposals, to_skeletons
from symtrack_ros.nodes.frame_subscriber import FrameSubscriber
from symtrack_ros.nodes.markers import MarkerPublisher, build_markers
from symtrack_ros.nodes.pose_synchronizer import AssembledFrame
from symtrack_ros.nodes.ros import (
    BODIES_TYPE,
    CLOUD_TYPE,
    HANDS_TYPE,
    PROBABILITIES_TYPE,
    PROPOSALS_TYPE,
    SKELETONS_TYPE,
    UPPER_BODIES_TYPE,
    advertise_topic,
    encoder,
)
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import AdaptiveSubscription, NodeInput, SubscriptionOptions
from symtrack_ros.results import Bodies
from symtrack_ros.upper_body.stage import UpperBodyStage

PROPOSAL_TIMEOUT_FRAMES = 10  # frames without proposals, after which diagnostics report that topic's fault
STARTUP_FRAMES = 3  # the first frames of a stream are BLIND until proposals arrive, which is not a fault


class DbnNode(StageNode):
    def __init__(self) -> None:
        super().__init__("dbn_node", ("upper_body", "bodies"))
        self._upper_body_publisher = advertise_topic(self, UPPER_BODIES_TYPE, "upper_bodies")
        self._body_publisher = advertise_topic(self, BODIES_TYPE, "bodies")
        self._cloud_publisher = advertise_topic(self, CLOUD_TYPE, "people_cloud", 1)
        self._marker_publisher = MarkerPublisher(self, "markers", build_markers)
        self._frame_subscriber = FrameSubscriber(self, self._on_frame)
        on_proposals, on_skeletons = map(self.guard_callback, (self._on_proposals, self._on_skeletons))
        self._proposal_input = AdaptiveSubscription(
            self, "proposals", [PROPOSALS_TYPE], on_proposals, SubscriptionOptions(depth=5)
        )
        self._skeleton_input = AdaptiveSubscription(
            self, "skeletons", [SKELETONS_TYPE], on_skeletons, SubscriptionOptions(throttled=True)
        )
        self._probability_input = AdaptiveSubscription(
            self,
            "probabilities",
            [PROBABILITIES_TYPE],
            self._on_probabilities,
            SubscriptionOptions(latched=True),
        )
        on_hands, options = self.guard_callback(self._on_hands), SubscriptionOptions(depth=5)
        self._hand_input = AdaptiveSubscription(self, "hands", [HANDS_TYPE], on_hands, options)
        self._probabilities: dict[int, float] = {}  # by id
        self._frames_since_proposals = self._stream_frame_count = 0

    def create_stage(self) -> UpperBodyStage:
        encoder.encode_quaternion(np.eye(3))  # imports SciPy now, which would delay the first body
        return UpperBodyStage(self.settings)

    def create_inputs(self) -> list[NodeInput]:
        return [
            *self._frame_subscriber.inputs,
            self._proposal_input,
            self._skeleton_input,
            self._probability_input,
            *[self._hand_input] * self.settings.hands.enabled,
        ]

    def reset(self) -> None:
        self._frame_subscriber.reset()
        self._stream_frame_count = 0
        super().reset()

    def on_timer(self) -> None:
        self._frame_subscriber.emit_ready_frame()

    def get_secondary_input_fault(self) -> str:
        return self._proposal_input.fault if self._frames_since_proposals > PROPOSAL_TIMEOUT_FRAMES else ""

    def _on_frame(self, assembled: AssembledFrame) -> None:
        frame, partner_fault = assembled.frame, assembled.partner_fault
        self._frames_since_proposals += 1
        self._stream_frame_count += 1
        start_time = time.perf_counter()
        upper_bodies = self.stage.update(frame)
        stage_time = time.perf_counter() - start_time
        if partner_fault and upper_bodies.no_3d_reason:  # the stage says only that the partner is missing
            reason = upper_bodies.reason.removesuffix(upper_bodies.no_3d_reason) + partner_fault
            upper_bodies = replace(upper_bodies, reason=reason)
        if self._upper_body_publisher.get_subscription_count():
            self._upper_body_publisher.publish(encoder.encode_upper_bodies(upper_bodies))
        self.record_output(frame.stamp, upper_bodies.status, stage_time)
        for fault in (*assembled.pose_faults, partner_fault or upper_bodies.no_3d_reason):
            self.report_fault(fault)
        if self._stream_frame_count > STARTUP_FRAMES:
            self.report_fault(upper_bodies.blind_reason)
        self._publish_bodies(self.stage.build_bodies(), frame)

    def _publish_bodies(self, bodies: Bodies, frame: Frame) -> None:
        """Each message is built only for a subscriber."""
        if self._body_publisher.get_subscription_count():
            people = (
                replace(body, probability=self._probabilities.get(body.id, math.nan))
                for body in bodies.people
            )
            self._body_publisher.publish(encoder.encode_bodies(replace(bodies, people=tuple(people))))
        if self._cloud_publisher.get_subscription_count():
            self.report_fault(bodies.no_3d_reason and f"people_cloud is not published: {bodies.no_3d_reason}")
            points = sample_bodies(bodies, self.settings.bodies.cloud_spacing, frame.target_pose)
            if points is not None:
                self._cloud_publisher.publish(encoder.encode_cloud(points, frame.stamp, frame.frame_id))
        self._marker_publisher.publish_markers(bodies)

    def _on_probabilities(self, message: Any) -> None:
        self._probabilities = dict(zip(message.ids, message.probabilities, strict=False))

    def _on_proposals(self, message: Any) -> None:
        self._frames_since_proposals = 0
        self.stage.correct(to_proposals(message))

    def _on_hands(self, message: Any) -> None:
        self.stage.apply_hands(to_hands(message))

    def _on_skeletons(self, message: Any) -> None:
        self.stage.follow(to_skeletons(message))


create_node = DbnNode
