"""Runs the launch files, through launch_testing and `ros2 launch`. They require ROS and a colcon build."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

pytest.importorskip("launch_testing", reason="ROS's launch_testing is absent")

from ros_graph import STARTUP_TIMEOUT, create_unique_namespace, load_sample_images

TEST_DIRECTORY = Path(__file__).parent


def run_launch_file(name, **arguments):
    """Return the exit status and the output of `ros2 launch`."""
    arguments["namespace"] = create_unique_namespace()
    command = [
        "ros2",
        "launch",
        "symtrack_ros",
        name,
        *(f"{key}:={value}" for key, value in arguments.items()),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=STARTUP_TIMEOUT)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize("name", ["live_camera.py", "replayed_bag.py"])
def test_launch_test_passes(name, tmp_path):
    load_sample_images()  # skips without the sample clip
    python_path = os.pathsep.join([str(TEST_DIRECTORY.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "launch_testing.launch_test", TEST_DIRECTORY / name]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": python_path}, cwd=tmp_path, check=True)


def test_a_configuration_error_fails_the_launch(tmp_path):
    (tmp_path / "params.yaml").write_text("/**: {ros__parameters: {lag: -1}}")
    status, output = run_launch_file("symtrack.launch.py", params_file=tmp_path / "params.yaml")
    assert status == 1 and "exited with a configuration error" in output, output


def test_a_failed_playback_fails_the_replay(tmp_path):
    status, output = run_launch_file("replay.launch.py", bag=tmp_path / "absent.mcap", out=tmp_path / "out")
    assert status == 1 and "symtrack live exited with status 1" in output, output
    assert not (tmp_path / "out" / "report.html").exists()


def test_a_failed_evaluation_fails_the_replay_and_a_rerun_requires_force(tmp_path):
    images, report = tmp_path / "images", tmp_path / "out" / "report.html"
    images.mkdir()
    for index, image in enumerate(load_sample_images()[:3]):
        cv2.imwrite(str(images / f"{index}.png"), image)
    report.parent.mkdir()
    report.write_text("the user's own file")
    arguments = {"bag": images, "out": report.parent, "every_frame": True}

    status, output = run_launch_file("replay.launch.py", **arguments)
    assert status == 1 and "symtrack evaluate exited with status 1" in output, output
    status, output = run_launch_file("replay.launch.py", **arguments)
    assert status == 1 and "force:=true" in output, output
    assert report.read_text() == "the user's own file"
    status, output = run_launch_file("replay.launch.py", **arguments, force=True)
    assert status == 0 and "symtrack evaluation" in report.read_text(), output
