import subprocess
import sys

import pytest
from ros_graph import DEFAULT_TIMEOUT, NodeHarness, create_unique_namespace, set_parent_death_signal

from symtrack_ros.nodes.ros import CAMERA_INFO_TYPE, COMPRESSED_IMAGE_TYPE, get_message_class
from symtrack_ros.nodes.subscriptions import AdaptiveSubscription, ImageSubscription, SubscriptionOptions

CAMERA_SCRIPT = """
import array, sys, time, rclpy
from sensor_msgs.msg import Image
rclpy.init(args=[])
publisher = rclpy.create_node("camera", namespace=sys.argv[1]).create_publisher(Image, "image", 5)
message = Image(data=array.array("B", bytes(1280 * 720 * 3)))
while True:
    publisher.publish(message)
    time.sleep(0.02)
"""
SUBSCRIBER_SCRIPT = """
import os, sys
from symtrack_ros.nodes import environment
environment.configure_process()
import rclpy
from symtrack_ros.nodes.ros import ThrottledExecutor
from symtrack_ros.nodes.subscriptions import ImageSubscription
rclpy.init(args=[])
node, executor = rclpy.create_node("subscriber", namespace=sys.argv[1]), ThrottledExecutor()
executor.add_node(node)

def create_subscription():
    subscription = ImageSubscription(node, "image", "raw", lambda _: None)
    subscription.update()
    for _ in range(3):
        executor.spin_once(0.001)
    return subscription

def wait_for_images(subscriptions):
    while not all(subscription.is_receiving for subscription in subscriptions):
        for subscription in subscriptions:
            subscription.update()
        executor.spin_once(0.05)

wait_for_images([create_subscription()])
for _ in range(5):
    subscriptions = [create_subscription() for _ in range(10)]
    wait_for_images(subscriptions)
    for subscription in subscriptions:
        subscription.close()
os._exit(0)
"""


def test_subscribing_in_the_middle_of_an_image_does_not_hang():
    """Without MATCH_DELAY, Fast DDS loops forever in a take from one of these subscriptions."""
    namespace = create_unique_namespace()
    camera_command = [sys.executable, "-c", CAMERA_SCRIPT, namespace]
    with subprocess.Popen(camera_command, preexec_fn=set_parent_death_signal) as camera:
        try:
            command = [sys.executable, "-c", SUBSCRIBER_SCRIPT, namespace]
            assert subprocess.run(command, timeout=DEFAULT_TIMEOUT, check=False).returncode == 0
        finally:
            camera.terminate()


@pytest.mark.parametrize("best_effort", [False, True])
def test_latched_messages_arrive_beside_a_volatile_publisher(best_effort):
    from rclpy.qos import DurabilityPolicy, QoSProfile

    message_class, received = get_message_class(CAMERA_INFO_TYPE), set()
    with NodeHarness() as harness:
        volatile_publisher = harness.create_publisher(CAMERA_INFO_TYPE, "static", best_effort)
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for width in (1, 2):
            harness.node.create_publisher(message_class, "static", qos).publish(message_class(width=width))
        options = SubscriptionOptions(depth=10, latched=True)
        subscription = AdaptiveSubscription(
            harness.node, "static", [CAMERA_INFO_TYPE], lambda message: received.add(message.width), options
        )

        def publish_and_update():
            volatile_publisher.publish(message_class(width=3))
            subscription.update()

        harness.repeat_until(publish_and_update, lambda: received == {1, 2, 3}, "each publisher's message")


def test_depth_is_received_over_zstd_rather_than_compressed():
    message_class, formats = get_message_class(COMPRESSED_IMAGE_TYPE), []
    with NodeHarness() as harness:
        publishers = {
            suffix: harness.create_publisher(COMPRESSED_IMAGE_TYPE, f"depth/image/{suffix}")
            for suffix in ("compressed", "zstd")
        }
        subscription = ImageSubscription(
            harness.node, "depth/image", "auto", lambda message: formats.append(message.format)
        )

        def publish_and_update():
            for suffix, publisher in publishers.items():
                publisher.publish(message_class(format=suffix))
            subscription.update()

        harness.repeat_until(publish_and_update, lambda: formats[-3:] == 3 * ["zstd"], "only zstd messages")
