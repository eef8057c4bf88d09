"""dbn_node while proposal_node has not started, is stopped or is dead."""

import signal

from ros_graph import FRAME_RATE, STARTUP_TIMEOUT, NodeHarness, start_node

from symtrack_ros.results import Status


def assert_blind(harness, reason):
    """Send images until dbn_node lists nobody and reports an error. No empty list may lack BLIND."""

    def process_image():
        harness.send_image()
        harness.wait_until(lambda: harness.has_results(["upper_bodies"]), "upper bodies")

    def is_error_reported():
        return any(
            status.level == status.ERROR and reason in status.message and "/proposals" in status.message
            for status in harness.received["dbn_node"]
        )

    harness.received.clear()
    for _ in range(2 * FRAME_RATE):
        process_image()
    harness.repeat_until(process_image, is_error_reported, f"dbn_node to report {reason!r}")
    results = harness.received["upper_bodies"]
    assert all(bodies.people or Status.BLIND in bodies.status for bodies in results)
    assert all(Status.BLIND in bodies.status and reason in bodies.reason for bodies in results[FRAME_RATE:])
    assert reason in harness.received["markers"][-1].markers[-1].text


def assert_recovery(harness):
    harness.wait_for_connection()
    harness.assert_tracking()
    harness.repeat_until(
        harness.process_image,
        lambda: (
            not harness.received["upper_bodies"][-1].reason
            and "proposals" not in harness.received["dbn_node"][-1].message
        ),
        "dbn_node to clear the fault",
    )
    assert Status.BLIND not in harness.received["upper_bodies"][-1].status


def test_upper_bodies_are_blind_without_proposals(tmp_path):
    log_path = tmp_path / "stderr.txt"
    with NodeHarness() as harness, log_path.open("w") as log_file:
        harness.subscribe_topic("visualization_msgs/msg/MarkerArray", "markers")
        harness.processes["dbn_node"] = start_node("dbn_node", harness.namespace, stderr=log_file)
        harness.start_nodes("tracker_node")
        harness.repeat_until(
            harness.send_image, lambda: harness.received["markers"], "markers", STARTUP_TIMEOUT
        )
        assert_blind(harness, "no proposals have arrived")
        assert log_path.read_text().count("no proposals have arrived") == 1

        harness.start_nodes("proposal_node", parameters=["nodes.hang_timeout:=600"])
        assert_recovery(harness)
        proposal_process = harness.processes["proposal_node"]
        proposal_process.send_signal(signal.SIGSTOP)
        try:
            assert_blind(harness, "the last proposals are")
            harness.wait_for_diagnostic("tracker_node", f"nothing arrives on {harness.namespace}/proposals")
        finally:
            proposal_process.send_signal(signal.SIGCONT)
        assert_recovery(harness)

        proposal_process.kill()
        harness.processes.pop("proposal_node").wait()
        assert_blind(harness, "the last proposals are")
        harness.start_nodes("proposal_node")
        assert_recovery(harness)
