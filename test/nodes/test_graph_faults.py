import array
import signal
import subprocess
import sys

import numpy as np
import pytest
from ros_graph import FRAME_PERIOD, FRAME_RATE, SHARED_NODE_PARAMETERS, STAGE_NODES, NodeHarness, encoder

from symtrack_ros.io.sources import Source
from symtrack_ros.results import Status

IDLE_SUBSCRIBER_SCRIPT = """
import sys, time, rclpy
from symtrack_ros import msg
rclpy.init(args=[])
node = rclpy.create_node("idle_subscriber", namespace=sys.argv[1])
node.create_subscription(msg.SkeletonArray, "skeletons", lambda _: None, 1)
node.create_subscription(msg.UpperBodyArray, "upper_bodies", lambda _: None, 1)
node.create_subscription(msg.ProposalArray, "proposals", lambda _: None, 1)
time.sleep(600)
"""


@pytest.mark.parametrize("node", STAGE_NODES)
def test_tracking_resumes_after_a_node_is_killed_and_restarted(harness, node):
    """The other nodes and the camera keep running, so this also tests each node starting last."""

    def restart_node():
        harness.processes[node].kill()
        harness.processes.pop(node).wait()
        harness.start_nodes(node, parameters=SHARED_NODE_PARAMETERS)

    harness.assert_restart_recovery(node, restart_node)


def test_subscriptions_match_the_reliability_of_a_restarted_camera(harness):
    person_id = harness.assert_tracking()
    for best_effort in (True, False):
        harness.node.destroy_publisher(harness.image_publisher)
        harness.received.clear()
        harness.wait_for_diagnostic("proposal_node", f"no publisher on {harness.namespace}/image")
        harness.image_publisher = harness.create_publisher("sensor_msgs/msg/Image", "image", best_effort)

        def is_reliability_matched(best_effort=best_effort):
            subscribers = harness.node.get_subscriptions_info_by_topic("image")
            best_effort_flags = [info.qos_profile.reliability.name == "BEST_EFFORT" for info in subscribers]
            return best_effort_flags.count(best_effort) >= 2

        harness.wait_until(is_reliability_matched, "subscriptions with the camera's reliability")
        harness.wait_for_connection()
        assert harness.assert_tracking() == person_id


def test_two_namespaces_are_independent(harness):
    with NodeHarness() as other_harness:
        other_harness.stamp = 1_000 * FRAME_PERIOD
        other_harness.start_nodes("symtrack_nodes")
        other_harness.wait_for_connection()
        assert harness.assert_tracking() != other_harness.assert_tracking()
        assert all(
            skeletons.stamp <= other_harness.stamp for skeletons in other_harness.received["skeletons"]
        )
    assert all(skeletons.stamp > other_harness.stamp for skeletons in harness.received["skeletons"])


def test_a_stalled_subscriber_does_not_block_the_nodes(harness):
    def is_subscribed():
        # By name, since the subscriber count includes killed nodes until their DDS lease expires.
        subscribers = harness.node.get_subscriptions_info_by_topic("proposals")
        return any(info.node_name == "idle_subscriber" for info in subscribers)

    with subprocess.Popen([sys.executable, "-c", IDLE_SUBSCRIBER_SCRIPT, harness.namespace]) as subscriber:
        try:
            harness.wait_until(is_subscribed, "the subscriber")
            harness.assert_tracking()
            subscriber.send_signal(signal.SIGSTOP)  # it also stops sending DDS acknowledgments
            for _ in range(2 * FRAME_RATE):
                harness.process_image()
            harness.assert_tracking()
        finally:
            subscriber.kill()


@pytest.mark.parametrize(
    ("diagnostic", "field", "corrupt_values"),
    [
        ("NaN", "xy", lambda values: [np.nan, *values[1:]]),
        ("values for the shape", "appearance", lambda values: values[:-1]),
    ],
)
def test_invalid_proposals_are_reported_and_skipped(harness, diagnostic, field, corrupt_values):
    harness.assert_tracking()
    publisher = harness.create_publisher("symtrack_ros/msg/ProposalArray", "proposals")
    message = encoder.encode_proposals(harness.received["proposals"][-1])
    setattr(message.people[0], field, array.array("f", corrupt_values(getattr(message.people[0], field))))
    last_valid_stamp = harness.stamp

    def send_invalid_proposals():
        harness.stamp += FRAME_PERIOD
        message.header.stamp = message.people[0].stamp = encoder.encode_time(harness.stamp)
        publisher.publish(message)

    harness.repeat_until(
        send_invalid_proposals,
        lambda: (
            harness.has_diagnostic("tracker_node", diagnostic)
            and harness.has_diagnostic("dbn_node", diagnostic)
        ),
        diagnostic,
    )
    invalid_stamps = range(last_valid_stamp + 1, harness.stamp + 1)
    harness.node.destroy_publisher(publisher)
    harness.assert_tracking()
    assert not [skeletons for skeletons in harness.received["skeletons"] if skeletons.stamp in invalid_stamps]


def test_the_solver_iteration_limit_sets_the_inexact_flag(harness, data):
    minimal_budget = {"tracker.solver_iterations": 0, "tracker.bounds": 1, "tracker.exclusion_radius": 0.15}
    with harness.override_parameters("tracker_node", minimal_budget):
        for frame in Source(data / "rendered" / "walk_profile" / "left.mp4").open().frames:
            harness.process_image(frame.image)
            if inexact := [
                result for result in harness.received["skeletons"] if Status.INEXACT in result.status
            ]:
                break
    assert np.isfinite(inexact[0].people[0].xy[:4]).all()
    harness.wait_for_diagnostic("tracker_node", "not proven best")
    harness.assert_tracking()


def test_existing_tracks_are_kept_when_max_people_is_exceeded(harness):
    def append_blank(image):
        return np.hstack([image, np.full_like(image, 90)])

    def append_mirror(image):
        return np.hstack([image, image[:, ::-1]])

    with harness.override_parameters("proposal_node", {"max_people": 1, "people.search_rate": 60.0}):
        person_id = harness.assert_tracking(append_blank)
        for _ in range(3 * FRAME_RATE):
            harness.process_image(append_mirror(harness.get_next_image()))
            if all(
                Status.CROWDED in harness.received[topic][-1].status
                for topic in ("skeletons", "upper_bodies")
            ):
                break
        for topic in ("skeletons", "upper_bodies"):
            assert Status.CROWDED in harness.received[topic][-1].status
            assert [person.id for person in harness.received[topic][-1].people] == [person_id]
        harness.wait_for_diagnostic("proposal_node", "more people")
    harness.assert_tracking()
