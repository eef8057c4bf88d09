"""image -> proposals. The node processes the newest image, and skips older ones.

It never waits for the right or depth image, which serves only to reject flat pictures.
"""

import math
import time

from symtrack_ros.frames import Frame
from symtrack_ros.nodes.frame_subscriber import LazyFrameSubscriber
from symtrack_ros.nodes.ros import (
    PROBABILITIES_TYPE,
    PROPOSALS_TYPE,
    advertise_topic,
    compute_first_id,
    encoder,
)
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import NodeInput
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Proposals

PROBABILITY_STEP = 0.01  # a smaller change is not published


class ProposalNode(StageNode):
    def __init__(self) -> None:
        super().__init__("proposal_node", ("people", "proposals"))
        self._frame_subscriber = LazyFrameSubscriber(self, self._on_frame)
        self._proposal_publisher = advertise_topic(self, PROPOSALS_TYPE, "proposals", depth=32)
        self._probability_publisher = advertise_topic(
            self, PROBABILITIES_TYPE, "probabilities", 1, latched=True
        )
        self._probabilities: dict[int, float] = {}  # by id, as last published

    def create_stage(self) -> ProposalStage:
        return ProposalStage(self.settings, first_id=compute_first_id())

    def create_inputs(self) -> list[NodeInput]:
        return list(self._frame_subscriber.inputs)

    def reset(self) -> None:
        self._frame_subscriber.reset()
        super().reset()

    def _on_frame(self, frame: Frame) -> None:
        start_time = time.perf_counter()
        proposals = self.stage.update(frame, self._frame_subscriber.find_frame)
        stage_time = time.perf_counter() - start_time
        self._publish_probabilities(proposals)
        self._proposal_publisher.publish(encoder.encode_proposals(proposals))
        self.record_output(frame.stamp, proposals.status, stage_time)
        self.report_fault(proposals.reason)

    def _publish_probabilities(self, proposals: Proposals) -> None:
        """The released `Proposal` message has no field for them. Each message wakes up `dbn_node`."""
        current = {person.id: person.probability for person in proposals.people}
        if any(
            abs(value - self._probabilities.get(id_, math.inf)) > PROBABILITY_STEP
            for id_, value in current.items()
        ):
            self._probabilities = current
            self._probability_publisher.publish(
                encoder.encode_probabilities(current, proposals.stamp, proposals.frame_id)
            )


create_node = ProposalNode
