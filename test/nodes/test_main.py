import signal
import subprocess
import sys

import pytest
from ros_graph import DEFAULT_TIMEOUT, STARTUP_TIMEOUT, NodeHarness, create_unique_namespace, start_node

from symtrack_ros.appearance.detectors.ssd import SHA256
from symtrack_ros.nodes.graph import EXIT_CONFIGURATION_ERROR

HUNG_NODE_SCRIPT = """
import ctypes, signal, sys, threading
from symtrack_ros.nodes import main, watchdog
from symtrack_ros.nodes.tracker_node import TrackerNode

def hold_gil(*_):
    ctypes.PyDLL(None).sleep(600)

def enter_deadlock(*_):
    threading.Event().wait()

def request_shutdown(_):
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)  # does not wake the main thread

{patch}
watchdog.MIN_LOADING_TIMEOUT = 3.0
main.main("tracker_node", ["--ros-args", "-r", f"__ns:={{sys.argv[1]}}", "-p", "nodes.hang_timeout:=2"])
"""


def run_misconfigured_node(executable, *parameters):
    """Return the single line that the node prints before it exits."""
    process = start_node(
        executable, create_unique_namespace(), *parameters, stderr=subprocess.PIPE, text=True
    )
    (line,) = process.communicate(timeout=STARTUP_TIMEOUT)[1].splitlines()
    assert process.returncode == EXIT_CONFIGURATION_ERROR
    return line


@pytest.mark.parametrize(
    ("parameter", "expected_error"),
    [
        ("max_peeple:=2", "unknown setting 'max_peeple'; did you mean 'max_people'?"),
        ("lag:=-1", "setting lag is -1"),
        ("nodes.mode:=sideways", "allowed: auto | mono | stereo | depth"),
    ],
)
def test_an_invalid_parameter_fails_with_one_line(parameter, expected_error):
    assert expected_error in run_misconfigured_node("tracker_node", parameter)


def test_corrupt_weights_fail_with_one_line(tmp_path):
    for name in SHA256:
        (tmp_path / name).write_bytes(b"not a network")
    assert "corrupt" in run_misconfigured_node("proposal_node", f"model_dir:={tmp_path}")


@pytest.mark.parametrize(
    ("executable", "signals"),
    [
        ("proposal_node", [signal.SIGINT]),
        ("tracker_node", [signal.SIGINT, signal.SIGINT]),
        ("dbn_node", [signal.SIGTERM]),
        ("symtrack_nodes", [signal.SIGTERM, signal.SIGTERM, signal.SIGINT]),
    ],
)
def test_a_signal_stops_a_node_with_status_zero(executable, signals):
    with NodeHarness() as harness:
        process = start_node(executable, harness.namespace, stderr=subprocess.PIPE, text=True)
        harness.repeat_until(
            harness.send_image, harness.get_latest_diagnostics, "the node to run", STARTUP_TIMEOUT
        )
        for signal_number in signals:
            process.send_signal(signal_number)
            harness.spin_until(lambda: False, 0.01)
        stderr = process.communicate(timeout=DEFAULT_TIMEOUT)[1]
    assert process.returncode == 0
    node_lines = [
        line for line in stderr.splitlines() if "is not multicast-capable" not in line
    ]  # Cyclone DDS
    assert not [line for line in node_lines if not line.startswith("[WARN]")]


@pytest.mark.parametrize(
    ("patch", "hung_function"),
    [
        ("TrackerNode.create_stage = enter_deadlock", "enter_deadlock"),
        ("TrackerNode.on_timer = hold_gil", "hold_gil"),
        (
            "TrackerNode.on_timer, TrackerNode.destroy_node = request_shutdown, enter_deadlock",
            "enter_deadlock",
        ),
    ],
    ids=["startup", "running", "shutdown"],
)
def test_a_hung_node_prints_its_stack_and_is_killed(patch, hung_function):
    command = [sys.executable, "-c", HUNG_NODE_SCRIPT.format(patch=patch), create_unique_namespace()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=STARTUP_TIMEOUT)
    assert result.returncode == -signal.SIGKILL
    assert f"in {hung_function}" in result.stderr


def test_a_stopped_camera_is_logged_once_and_an_idle_node_is_not_killed(tmp_path):
    """Simulated time is paused throughout."""
    log_path = tmp_path / "stderr.txt"
    with NodeHarness() as harness, log_path.open("w") as log_file:
        parameters = ("nodes.hang_timeout:=2", "use_sim_time:=true")
        harness.processes["node"] = start_node(
            "proposal_node", harness.namespace, *parameters, stderr=log_file
        )
        harness.repeat_until(
            harness.send_image, lambda: harness.received["proposals"], "output", STARTUP_TIMEOUT
        )
        outage, recovery = (
            f"{text} on {harness.namespace}/image" for text in ("nothing arrives", "arriving")
        )
        harness.wait_until(lambda: outage in log_path.read_text(), "the outage in the log")
        harness.received.clear()
        harness.wait_until(lambda: len(harness.received["proposal_node"]) > 3, "more diagnostics")
        assert all(status.level == status.ERROR for status in harness.received["proposal_node"])
        harness.repeat_until(harness.send_image, lambda: recovery in log_path.read_text(), "the recovery")
        assert [log_path.read_text().count(text) for text in (outage, recovery)] == [1, 1]
