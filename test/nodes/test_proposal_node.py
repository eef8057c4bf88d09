"""The nodes reject a cutout, from a depth image that arrives after its colour image."""

from dataclasses import replace
from itertools import cycle, islice

import pytest
from ros_graph import FRAME_PERIOD, NodeHarness

from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.io.sources import Source
from symtrack_ros.nodes.live.frame_publisher import FramePublisher


def test_a_cutout_is_not_published(data):
    with NodeHarness() as harness:
        harness.node.destroy_publisher(harness.image_publisher)
        publisher = FramePublisher(harness.node)
        harness.start_nodes("symtrack_nodes", parameters=["nodes.max_wait:=1.0"])
        source = find_clips([Source(data / "close/poster")], "depth")[0].source
        frames = cycle(islice(source.open().frames, 20))

        def send_frame():
            harness.stamp += FRAME_PERIOD
            frame = replace(next(frames), stamp=harness.stamp)
            messages = dict(publisher.encode_frame(frame))
            depth_message = messages.pop("depth/image")
            for topic, message in messages.items():
                publisher.publishers[topic].publish(message)
            harness.spin_until(lambda: harness.has_results(["proposals"]), 0.5)
            publisher.publishers["depth/image"].publish(depth_message)

        harness.wait_for_connection(send_frame)
        for _ in range(45):
            send_frame()
            harness.wait_until(harness.has_results, "the results of a frame")
        for topic in ("skeletons", "upper_bodies"):
            for result in harness.received[topic][-20:]:
                (person,) = result.people
                assert person.xy[0, 0] == pytest.approx(335, abs=20)
