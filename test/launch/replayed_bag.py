"""A launch_testing test of replay.launch.py. test_launch_files.py runs it."""

import json
import tempfile
import unittest
from pathlib import Path

import cv2
import launch_testing.asserts
import launch_testing.markers
from ament_index_python.packages import get_package_share_path
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest
from ros_graph import STARTUP_TIMEOUT, create_unique_namespace, load_sample_images

from launch import LaunchDescription
from symtrack_ros.cli.main import main


@launch_testing.markers.keep_alive
def generate_test_description():
    temporary_directory = tempfile.TemporaryDirectory()
    directory = Path(temporary_directory.name)
    for index, image in enumerate(load_sample_images()):
        cv2.imwrite(str(directory / f"{index}.png"), image)
    main(["bag", str(directory), "--out", str(directory / "bag" / "camera.mcap")])
    arguments = {
        "bag": str(directory / "bag" / "camera.mcap"),
        "out": str(directory / "out"),
        "rate": "1000",
        "every_frame": "true",
        "namespace": create_unique_namespace(),
    }
    source = PythonLaunchDescriptionSource(
        str(get_package_share_path("symtrack_ros") / "launch/replay.launch.py")
    )
    replay = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([replay, ReadyToTest()]), {"temporary_directory": temporary_directory}


class TestReplay(unittest.TestCase):
    def test_replay_writes_a_recording_of_every_frame_and_a_report(self, temporary_directory, proc_info):
        proc_info.assertWaitForStartup("evaluate", timeout=STARTUP_TIMEOUT)
        proc_info.assertWaitForShutdown("evaluate", timeout=STARTUP_TIMEOUT)
        launch_testing.asserts.assertExitCodes(proc_info)
        output_directory = Path(temporary_directory.name) / "out"
        assert (output_directory / "recording.mcap").exists() and (output_directory / "report.html").exists()
        metrics = json.loads((output_directory / "metrics.json").read_text())["systems"]["symtrack"][
            "unlabelled"
        ]
        assert (metrics["frames"], metrics["dropped_frames"]) == (len(load_sample_images()), 0)
