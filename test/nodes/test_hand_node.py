"""The hand node process without the other nodes."""

from dataclasses import replace
from itertools import cycle, islice

from ros_graph import FRAME_PERIOD, STARTUP_TIMEOUT, NodeHarness

from symtrack_ros.io.messages import to_hands
from symtrack_ros.nodes.live.frame_publisher import FramePublisher
from symtrack_ros.nodes.ros import HANDS_TYPE
from symtrack_ros.results import DepthSource, Status


def test_hands_and_markers_come_without_upper_bodies_and_after_a_covered_lens(open_close_clip):
    frames = list(islice(open_close_clip("table_hands", "depth"), 6))
    sequence = cycle(frames + frames[-2:0:-1])
    with NodeHarness() as harness:
        harness.node.destroy_publisher(harness.image_publisher)
        publisher, results = FramePublisher(harness.node, None), harness.received["hands"]
        harness.subscribe_topic(HANDS_TYPE, "hands", to_hands)
        harness.subscribe_topic("visualization_msgs/msg/MarkerArray", "hand_markers")
        harness.start_nodes("hand_node", parameters=["nodes.max_input_age:=0"])

        def send_frame(gain=1):
            harness.stamp, frame = harness.stamp + FRAME_PERIOD, next(sequence)
            publisher.publish_frame(replace(frame, stamp=harness.stamp, image=gain * frame.image))

        def has_measured_hand():
            return results and any(hand.depth_source == DepthSource.MEASURED for hand in results[-1].hands)

        def has_markers():
            return any(len(message.markers) == 3 for message in harness.received["hand_markers"])

        harness.repeat_until(send_frame, has_measured_hand, "a hand", STARTUP_TIMEOUT)
        (hand,) = results[-1].hands
        assert (hand.side, hand.person_id, results[-1].frame_id) == ("right", None, frames[0].frame_id)
        harness.repeat_until(send_frame, has_markers, "the bones and the normal")
        harness.repeat_until(
            send_frame, lambda: harness.has_diagnostic("hand_node", "upper_bodies"), "a fault"
        )
        harness.repeat_until(lambda: send_frame(0), lambda: Status.BLIND in results[-1].status, "BLIND")
        harness.repeat_until(send_frame, has_measured_hand, "the hand again")
        assert results[-1].hands[0].id > hand.id
