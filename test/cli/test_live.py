import itertools
import json
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import psutil
import pytest
from ros_graph import (
    DEFAULT_TIMEOUT,
    STARTUP_TIMEOUT,
    NodeHarness,
    create_unique_namespace,
    load_sample_images,
)

from symtrack_ros.config import load
from symtrack_ros.io.records import format_record
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline

SYMTRACK_COMMAND = [
    sys.executable,
    "-c",
    "import sys; from symtrack_ros.cli.main import main; sys.exit(main())",
]


def run_symtrack(*arguments):
    return subprocess.run(
        [*SYMTRACK_COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=STARTUP_TIMEOUT
    )


def run_live(*arguments):
    return run_symtrack("live", "--namespace", create_unique_namespace(), *arguments)


def find_node_process(parent, executable):
    (process,) = [child for child in psutil.Process(parent.pid).children() if executable in child.cmdline()]
    return process


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def image_directory(tmp_path):
    (tmp_path / "images").mkdir()
    for index, image in enumerate(load_sample_images()[:24]):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), image)
    return tmp_path / "images"


def assert_same_skeletons(records, offline_records):
    """Live ids equal the offline ids plus a multiple of 1000. The messages do not carry `probability`."""
    for record, expected in zip(records, offline_records, strict=True):
        for person in record["people"]:
            person["id"] %= 1000
        for person in expected["people"]:
            person["probability"] = None
        assert (record["frame"], record["stamp"], record["people"]) == (
            expected["frame"],
            expected["stamp"],
            expected["people"],
        )
    assert sum(len(record["people"]) for record in records) > len(records) / 2


def test_separate_processes_match_the_offline_pipeline(data, tmp_path):
    frames = list(
        itertools.islice(Source(data / "rendered" / "two_cross" / "left.mp4").open().frames, 50, 90)
    )
    for frame in frames:
        cv2.imwrite(str(tmp_path / f"stamp_{frame.stamp}.png"), frame.image)
    result = run_live(tmp_path, "--every-frame", "--out", tmp_path / "live.jsonl", "--set", "lag=3")
    assert result.returncode == 0, result.stderr
    offline_records = Pipeline(load(None, ["lag=3"])).run(frames)
    assert_same_skeletons(
        read_json_lines(tmp_path / "live.jsonl"),
        [json.loads(format_record(record)) for record in offline_records],
    )


def test_a_replayed_bag_matches_the_offline_pipeline_and_writes_an_overlay(image_directory, tmp_path):
    bag, output_path, overlay = tmp_path / "camera.mcap", tmp_path / "live.jsonl", tmp_path / "live.mp4"
    assert run_symtrack("bag", image_directory, "--out", bag).returncode == 0
    result = run_live(bag, "--every-frame", "--one-process", "--out", output_path, "--overlay", overlay)
    assert result.returncode == 0, result.stderr
    offline_records = Pipeline().run(Source(bag).open().frames)
    assert_same_skeletons(
        read_json_lines(output_path), [json.loads(format_record(record)) for record in offline_records]
    )
    overlay_images = [frame.image for frame in Source(overlay).open().frames]
    assert len(overlay_images) == 24
    assert (np.abs(overlay_images[-1].astype(int) - load_sample_images()[23]).max(axis=2) > 100).sum() > 200


def test_skipped_and_unreadable_frames_are_marked_dropped(image_directory, tmp_path):
    (image_directory / "5.png").write_bytes(b"not an image")
    result = run_live(image_directory, "--rate", 1000, "--one-process", "--out", tmp_path / "live.jsonl")
    assert result.returncode == 0
    assert "5.png" in result.stderr
    records = read_json_lines(tmp_path / "live.jsonl")
    assert [record["frame"] for record in records] == list(range(24))
    assert records[5]["dropped"] and not records[-1]["dropped"]
    assert not any(record["people"] or record["upper_bodies"] for record in records if record["dropped"])


def test_camera_mode_respawns_a_stopped_node_and_ends_the_nodes_on_sigint(tmp_path):
    with NodeHarness(image_topic="camera/color") as harness:
        output_path, topic = tmp_path / "live.jsonl", f"{harness.namespace}/camera/color"
        arguments = ["live", "--namespace", harness.namespace, "--image-topic", topic, "--out", output_path]
        arguments += ["--set", "nodes.hang_timeout=3"]
        harness.processes["live"] = process = subprocess.Popen([*SYMTRACK_COMMAND, *arguments])
        harness.wait_for_connection()
        harness.assert_restart_recovery("tracker_node", find_node_process(process, "tracker_node").suspend)
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEFAULT_TIMEOUT) == 130
    assert len(children) == 3 and not any(child.is_running() for child in children)
    assert any(record["people"] and record["upper_bodies"] for record in read_json_lines(output_path))


def test_playback_resumes_after_a_node_hangs(image_directory, tmp_path):
    output_path = tmp_path / "live.jsonl"
    arguments = ["live", image_directory, "--namespace", create_unique_namespace(), "--out", output_path]
    arguments += ["--every-frame", "--rate=0.3", "--one-process", "--set=nodes.hang_timeout=2", "--set=lag=1"]
    with subprocess.Popen([*SYMTRACK_COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while not output_path.exists() and process.poll() is None:
            time.sleep(0.01)
        find_node_process(process, "symtrack_nodes").suspend()
        stderr = process.communicate(timeout=STARTUP_TIMEOUT)[1]
    assert process.returncode == 0 and "symtrack_nodes exited with status -9; restarting it" in stderr
    records = read_json_lines(output_path)
    assert len(records) == 24 and records[-1]["people"] and records[-1]["upper_bodies"]


def test_invalid_input_fails_with_one_line(image_directory, tmp_path):
    cases = {
        "no such file": [tmp_path / "absent.mp4"],
        "unknown setting": [image_directory, "--set", "lagg=1"],
        "must end in .jsonl": [image_directory, "--out", tmp_path / "out.txt"],
        "cannot read the weights": [image_directory, "--set", f"model_dir={tmp_path}"],
    }
    for expected_error, arguments in cases.items():
        result = run_live(*arguments)
        (line,) = result.stderr.splitlines()
        assert result.returncode and expected_error in line
