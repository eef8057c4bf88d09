"""The example node, as a process."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import builders
import pytest
import synthetic_scene as scene
from ros_graph import NodeHarness, encoder, get_message_class

from symtrack_ros.nodes.ros import BODIES_TYPE
from symtrack_ros.results import Bodies, Status

TWIST_TYPE = "geometry_msgs/msg/Twist"
SCRIPT = Path(__file__).parents[2] / "examples" / "speed_limit_node.py"


@pytest.fixture(scope="module")
def wait_for_speed():
    """A function that sends a command of 2 m/s and bodies, until the output has the expected speed."""
    with NodeHarness() as harness:
        command = [
            sys.executable,
            SCRIPT,
            "--ros-args",
            "-r",
            f"__ns:={harness.namespace}",
            "-p",
            "timeout:=2.0",
        ]
        harness.processes["speed_limit"] = subprocess.Popen(command)
        harness.subscribe_topic(TWIST_TYPE, "cmd_vel", lambda message: message.linear.x)
        body_publisher = harness.create_publisher(BODIES_TYPE, "bodies")
        command_publisher, twist = (
            harness.create_publisher(TWIST_TYPE, "cmd_vel_in"),
            get_message_class(TWIST_TYPE)(),
        )
        twist.linear.x = 2.0

        def send_until_speed(expected, distances=(), status=Status.OK, age=0, sends_bodies=True):
            people = tuple(replace(builders.build_body(1, scene.build_pose()), distance=d) for d in distances)

            def send_inputs():
                stamp = harness.node.get_clock().now().nanoseconds - age * 10**9
                if sends_bodies:
                    body_publisher.publish(encoder.encode_bodies(Bodies(stamp, people, status)))
                command_publisher.publish(twist)

            speeds = harness.received["cmd_vel"]
            speeds.clear()
            harness.repeat_until(
                send_inputs, lambda: speeds[-3:] == pytest.approx(3 * [expected]), f"{expected} m/s"
            )
            return speeds[-1]

        yield send_until_speed


@pytest.mark.parametrize(("distances", "expected"), [((), 1.0), ((5.0, 1.25), 0.5), ((0.4,), 0.0)])
def test_the_nearest_person_limits_the_speed(wait_for_speed, distances, expected):
    assert wait_for_speed(expected, distances) == pytest.approx(expected)


@pytest.mark.parametrize(
    "fault", [{"status": Status.BLIND}, {"status": Status.LOST}, {"age": 5}, {"sends_bodies": False}], ids=str
)
def test_a_fault_stops_the_robot(wait_for_speed, fault):
    assert wait_for_speed(1.0) == 1
    assert wait_for_speed(0.0, **fault) == 0
