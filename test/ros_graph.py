"""A harness that publishes images to node processes and collects their outputs, for node and launch tests.

`process_image` sends one frame and waits for its results, so tests do not depend on the machine's speed.
Stamps advance at FRAME_RATE regardless of the wall clock.
"""

import itertools
import os
import subprocess
import time
import unittest
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.nodes import environment

try:
    import rclpy
    import symtrack_ros.msg  # noqa: F401
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.parameter import Parameter
    from rclpy.qos import QoSProfile, ReliabilityPolicy
except ImportError as error:
    raise unittest.SkipTest(f"ROS 2 or symtrack_ros.msg is absent: {error}") from error

from symtrack_ros.config import Settings, list_settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.messages import to_proposals, to_skeletons, to_upper_bodies
from symtrack_ros.nodes.graph import STAGE_NODES
from symtrack_ros.nodes.live.supervisor import build_node_command, set_parent_death_signal
from symtrack_ros.nodes.ros import (
    IMAGE_TYPE,
    PROPOSALS_TYPE,
    SKELETONS_TYPE,
    UPPER_BODIES_TYPE,
    encoder,
    get_message_class,
)

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

SAMPLE_CLIP = Path(__file__).parents[1] / "build" / "sample" / "demo.mp4"
FRAME_PERIOD = 33_333_333  # ns
FRAME_RATE = 30  # Hz
DEFAULT_TIMEOUT = 60  # s
STARTUP_TIMEOUT = 400  # s, including numba's compilation on a loaded machine
FRAME_ID = "camera"
NECK_POSITION = (155, 100)  # px, in the sample images
OUTPUT_TOPICS = {
    "proposals": (PROPOSALS_TYPE, to_proposals),
    "skeletons": (SKELETONS_TYPE, to_skeletons),
    "upper_bodies": (UPPER_BODIES_TYPE, to_upper_bodies),
}
SHARED_NODE_PARAMETERS = ("lag:=2", "nodes.max_wait:=0.5", "nodes.max_input_age:=0")  # of `harness`
_namespace_counter = itertools.count()


def create_unique_namespace():
    return f"/test_{os.getpid()}_{next(_namespace_counter)}"


@cache
def load_sample_images():
    """Return 30 crops of 320x320 px around the standing person in the sample clip, forward and backward."""
    if not SAMPLE_CLIP.exists():
        raise unittest.SkipTest("the sample clip is absent: run `make setup`")
    video = cv2.VideoCapture(str(SAMPLE_CLIP))
    images = [cv2.resize(video.read()[1][20:500, 420:900], (320, 320)) for _ in range(6)]
    return 3 * (images + images[-2:0:-1])


def start_node(executable, namespace, *parameters, **options):
    arguments = [argument for parameter in parameters for argument in ("-p", parameter)]
    command = build_node_command(executable, namespace, *arguments)
    return subprocess.Popen(command, preexec_fn=set_parent_death_signal, **options)


class NodeHarness:
    def __init__(self, namespace=None, image_topic="image"):
        environment.configure_process()
        if not rclpy.ok():
            rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self.namespace = namespace or create_unique_namespace()
        self.node = rclpy.create_node("harness", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.processes = {}
        self.stamp = time.time_ns()  # of the last frame sent
        self.received = defaultdict(list)  # messages by topic, and diagnostic statuses by node name
        self._images = itertools.cycle(load_sample_images())
        self.image_publisher = self.create_publisher(IMAGE_TYPE, image_topic)
        for topic, (message_type, decode_message) in OUTPUT_TOPICS.items():
            self.subscribe_topic(message_type, topic, decode_message)
        diagnostics_class = get_message_class("diagnostic_msgs/msg/DiagnosticArray")
        self.node.create_subscription(diagnostics_class, "/diagnostics", self._on_diagnostics, 200)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            process.wait(DEFAULT_TIMEOUT)
        self.executor.shutdown()
        self.node.destroy_node()

    def _on_diagnostics(self, message):
        for status in message.status:
            self.received[status.name.removeprefix(f"{self.namespace}/")].append(status)

    # The ROS graph

    def start_nodes(self, *executables, parameters=()):
        for executable in executables:
            self.processes[executable] = start_node(executable, self.namespace, *parameters)

    def create_publisher(self, message_type, topic, best_effort=False):
        reliability = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        qos = QoSProfile(depth=5, reliability=reliability)
        return self.node.create_publisher(get_message_class(message_type), topic, qos)

    def subscribe_topic(self, message_type, topic, decode_message=lambda message: message):
        def on_message(message):
            with suppress(InputError):  # an invalid message that a test has published
                self.received[topic].append(decode_message(message))

        return self.node.create_subscription(get_message_class(message_type), topic, on_message, 200)

    def call_service(self, service_type, service, **request):
        client = self.node.create_client(get_message_class(service_type), service)
        self.wait_until(client.service_is_ready, service)
        self.spin_until(lambda: False, 0.1)  # the server must also discover the client
        future = client.call_async(get_message_class(service_type).Request(**request))
        self.wait_until(future.done, service, STARTUP_TIMEOUT)
        self.node.destroy_client(client)
        return future.result()

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call_service(
            "rcl_interfaces/srv/SetParameters", f"{node}/set_parameters", parameters=parameters
        ).results[0]

    @contextmanager
    def override_parameters(self, node, values):
        """Set the parameters in `values` on entry, and restore their defaults on exit."""
        try:
            assert all(self.set_parameter(node, name, value).successful for name, value in values.items())
            yield
        finally:
            for setting in list_settings(Settings()):
                if setting.name in values:
                    self.set_parameter(node, setting.name, setting.value)

    # Waiting

    def spin_until(self, condition, timeout):
        """Return whether `condition` held within `timeout` s."""
        deadline = time.monotonic() + timeout
        while not condition():
            for name, process in self.processes.items():
                assert process.poll() is None, f"{name} exited with status {process.returncode}"
            if time.monotonic() > deadline:
                return False
            self.executor.spin_once(timeout_sec=0.02)
        return True

    def wait_until(self, condition, description, timeout=DEFAULT_TIMEOUT):
        assert self.spin_until(condition, timeout), self._format_timeout(description, timeout)

    def repeat_until(self, action, condition, description, timeout=DEFAULT_TIMEOUT):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self._format_timeout(description, timeout)
            action()
            self.spin_until(condition, 0.1)

    def wait_for_diagnostic(self, node, text):
        self.wait_until(lambda: self.has_diagnostic(node, text), f"{node} to report {text!r}")

    def wait_for_connection(self, send_frame=None):
        """Send frames until every output topic has a result, so all nodes are running and connected."""
        start_stamp = self.stamp

        def has_new_result(topic):
            return any(start_stamp < result.stamp <= self.stamp for result in self.received[topic][-3:])

        self.repeat_until(
            send_frame or self.send_image,
            lambda: all(map(has_new_result, OUTPUT_TOPICS)),
            "a result on every output topic",
            STARTUP_TIMEOUT,
        )
        self.spin_until(self.has_results, 2)

    def get_latest_diagnostics(self):
        return {node: self.received[node][-1].message for node in STAGE_NODES if self.received[node]}

    def has_diagnostic(self, node, text):
        return any(text in status.message for status in self.received[node])

    def has_results(self, topics=("proposals", "upper_bodies")):
        """Whether each of `topics` has a result for the last frame sent."""
        return all(
            any(result.stamp == self.stamp for result in self.received[topic][-40:]) for topic in topics
        )

    def _format_timeout(self, description, timeout):
        return f"timed out after {timeout} s waiting for {description}; {self.get_latest_diagnostics()}"

    # Images

    def get_next_image(self):
        return next(self._images)

    def build_image_message(self, image=None, stamp=None):
        """The defaults are the next sample image and the next stamp."""
        if stamp is None:
            stamp = self.stamp = self.stamp + FRAME_PERIOD
        return encoder.encode_image(self.get_next_image() if image is None else image, stamp, FRAME_ID)

    def send_image(self, image=None, stamp=None):
        self.image_publisher.publish(self.build_image_message(image, stamp))

    def process_image(self, image=None):
        self.send_image(image)
        self.wait_until(self.has_results, "the results of a frame")

    # Assertions

    def assert_tracking(self, transform_image=lambda image: image, scale=1):
        """Assert that both pose topics locate the person under one id within FRAME_RATE frames. Return it."""
        start_stamp = self.stamp

        def get_latest_people(topic):
            results = self.received[topic]
            return results[-1].people if results and start_stamp < results[-1].stamp <= self.stamp else ()

        for _ in range(FRAME_RATE):
            self.process_image(transform_image(self.get_next_image()))
            if get_latest_people("skeletons") and get_latest_people("upper_bodies"):
                break
        self.wait_until(lambda: get_latest_people("skeletons"), "a skeleton", 10)
        (skeleton,), (body,) = get_latest_people("skeletons"), get_latest_people("upper_bodies")
        assert skeleton.id == body.id
        for person in (skeleton, body):
            neck = person.xy[1] / scale
            assert np.linalg.norm(neck - NECK_POSITION) < 20, f"neck at {neck}, expected {NECK_POSITION}"
        return skeleton.id

    def assert_fault_recovery(self, node, diagnostic, send_invalid_frame):
        """Assert that `node` reports `diagnostic`, invalid frames get no results, and tracking continues."""
        self.assert_tracking()
        self.received[node].clear()
        last_valid_stamp = self.stamp
        self.repeat_until(
            send_invalid_frame,
            lambda: self.has_diagnostic(node, diagnostic),
            f"{node} to report {diagnostic!r}",
        )
        invalid_stamps = range(last_valid_stamp + 1, self.stamp + 1)
        self.assert_tracking()
        stamps = [result.stamp for topic in OUTPUT_TOPICS for result in self.received[topic]]
        assert not [stamp for stamp in stamps if stamp in invalid_stamps]

    def assert_restart_recovery(self, node, restart_node):
        """Assert that tracking resumes after `restart_node`, with a new id only if `node` assigns the ids."""
        id_before = self.assert_tracking()
        restart_node()
        self.stamp += 10 * FRAME_PERIOD
        self.wait_for_connection()
        id_after = self.assert_tracking()
        assert id_after > id_before if node == "proposal_node" else id_after == id_before
