import numpy as np
import pytest
from ros_graph import FRAME_ID, NECK_POSITION

from symtrack_ros.nodes.rep155 import format_body_id


def test_hri_node_publishes_body_topics_and_clears_ids_after_a_timeout(harness):
    pytest.importorskip("hri_msgs.msg", reason="hri_msgs is absent")
    id_subscription = harness.subscribe_topic("hri_msgs/msg/IdsList", "/humans/bodies/tracked")
    body_id = format_body_id(harness.assert_tracking())
    topic_types = {
        "skeleton2d": "hri_msgs/msg/Skeleton2D",
        "roi": "hri_msgs/msg/NormalizedRegionOfInterest2D",
        "cropped": "sensor_msgs/msg/Image",
    }
    topics = [f"/humans/bodies/{body_id}/{topic}" for topic in topic_types]
    subscriptions = [id_subscription, *map(harness.subscribe_topic, topic_types.values(), topics)]
    harness.start_nodes("hri_node")
    try:
        harness.repeat_until(
            harness.process_image,
            lambda: all(harness.received[topic] for topic in topics),
            "the body's topics",
        )
        skeleton, roi, cropped = (harness.received[topic][-1] for topic in topics)
        assert harness.received["/humans/bodies/tracked"][-1].ids == [body_id]
        neck = skeleton.skeleton[skeleton.NECK]
        assert (neck.x, neck.y) == pytest.approx(np.divide(NECK_POSITION, 320), abs=0.1)
        assert roi.xmin < neck.x < roi.xmax
        assert cropped.height > cropped.width and cropped.header.frame_id == FRAME_ID
        harness.wait_until(
            lambda: not harness.received["/humans/bodies/tracked"][-1].ids, "an empty list of ids"
        )
    finally:
        process = harness.processes.pop("hri_node")
        process.terminate()
        process.wait()
        for subscription in subscriptions:
            harness.node.destroy_subscription(subscription)
