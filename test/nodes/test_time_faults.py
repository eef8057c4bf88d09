import subprocess
import sys
import time

import cv2
import pytest
from ros_graph import (
    FRAME_PERIOD,
    OUTPUT_TOPICS,
    STAGE_NODES,
    STARTUP_TIMEOUT,
    NodeHarness,
    create_unique_namespace,
    encoder,
    get_message_class,
    load_sample_images,
    start_node,
)

from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.nodes.ros import CLOCK_TYPE

INVALID_STAMPS = {
    "zero": lambda now: 0,
    "repeated": lambda now: now,
    "out of order": lambda now: now - 3 * FRAME_PERIOD,
    "jumps": lambda now: now + 10**8 * NANOSECONDS,
}


@pytest.mark.parametrize("diagnostic", INVALID_STAMPS)
def test_an_invalid_stamp_is_reported_and_keeps_the_id(harness, diagnostic):
    person_id = harness.assert_tracking()
    stamp = INVALID_STAMPS[diagnostic](harness.stamp)
    harness.repeat_until(
        lambda: harness.send_image(stamp=stamp),
        lambda: harness.has_diagnostic("proposal_node", diagnostic),
        diagnostic,
    )
    harness.wait_for_diagnostic("dbn_node", diagnostic)
    assert harness.assert_tracking() == person_id
    for topic in OUTPUT_TOPICS:
        stamps = [result.stamp for result in harness.received[topic]]
        assert stamps == sorted(set(stamps))


def test_a_backward_time_jump_resets_tracking_with_new_ids(harness):
    def is_jump_fault_cleared():
        return all(
            harness.received[node] and "jumps" not in harness.received[node][-1].message
            for node in STAGE_NODES
        )

    harness.repeat_until(
        harness.process_image, is_jump_fault_cleared, "an earlier test's jump fault to expire"
    )
    harness.received.clear()
    person_id = harness.assert_tracking()
    last_stamp = harness.stamp
    harness.stamp -= 100 * NANOSECONDS
    harness.send_image()  # the first frame after a jump is skipped
    harness.wait_until(
        lambda: (
            harness.has_diagnostic("proposal_node", "jumps") and harness.has_diagnostic("dbn_node", "jumps")
        ),
        "the jump",
    )
    assert harness.assert_tracking() > person_id
    assert last_stamp in [skeletons.stamp for skeletons in harness.received["skeletons"]]


def test_an_input_stall_flushes_each_frame_once_and_is_reported(harness):
    person_id = harness.assert_tracking()
    harness.wait_until(lambda: harness.has_results(["skeletons"]), "the tracker to flush")
    harness.wait_for_diagnostic("proposal_node", "nothing arrives on")
    assert harness.assert_tracking() == person_id
    stamps = [skeletons.stamp for skeletons in harness.received["skeletons"]]
    assert stamps == sorted(set(stamps))


def test_old_and_future_stamps_are_reported_and_logged_once(tmp_path):
    log_path = tmp_path / "stderr.txt"
    with NodeHarness() as harness, log_path.open("w") as log_file:
        harness.processes["node"] = start_node("dbn_node", harness.namespace, stderr=log_file)
        for offset, text in ((-0.7, "s behind this node"), (0.7, "s ahead of this node")):
            harness.repeat_until(
                lambda offset=offset: harness.send_image(stamp=time.time_ns() + int(offset * NANOSECONDS)),
                lambda text=text: sum(text in status.message for status in harness.received["dbn_node"]) > 1,
                f"two diagnostics with {text!r}",
                STARTUP_TIMEOUT,
            )
            values = {item.key: item.value for item in harness.received["dbn_node"][-1].values}
            assert float(values["input age (ms)"]) * offset < 0
            assert log_path.read_text().count(text) == 1


def test_playback_does_not_log_the_age_of_its_recorded_stamps(tmp_path):
    for index, image in enumerate(load_sample_images()):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), image)
    script = "import sys; from symtrack_ros.cli.main import main; sys.exit(main())"
    arguments = ["live", tmp_path, "--every-frame", "--one-process", "--namespace", create_unique_namespace()]
    command = [sys.executable, "-c", script, *arguments]
    log = subprocess.run(command, capture_output=True, text=True, timeout=STARTUP_TIMEOUT).stderr
    assert "30 frames played" in log and "this node's clock" not in log


def test_use_sim_time_reports_a_missing_or_offset_clock():
    with NodeHarness() as harness:
        harness.start_nodes("symtrack_nodes", parameters=["use_sim_time:=true"])
        harness.wait_for_connection()
        harness.assert_tracking()
        harness.wait_until(lambda: harness.has_results(["skeletons"]), "the flush")
        harness.wait_for_diagnostic("dbn_node", "no time arrives on /clock")
        clock_publisher = harness.create_publisher(CLOCK_TYPE, "/clock")

        def process_with_clock(offset=0):
            clock = encoder.encode_time(harness.stamp + offset)
            clock_publisher.publish(get_message_class(CLOCK_TYPE)(clock=clock))
            harness.process_image()

        harness.repeat_until(
            process_with_clock,
            lambda: harness.get_latest_diagnostics()["dbn_node"] == "running",
            "a diagnostic without faults",
        )
        harness.repeat_until(
            lambda: process_with_clock(60 * NANOSECONDS),
            lambda: harness.has_diagnostic("dbn_node", "s behind this node"),
            "the offset",
        )
