"""A launch_testing test of symtrack.launch.py. test_launch_files.py runs it."""

import os
import signal
import unittest

import launch_testing.asserts
from ament_index_python.packages import get_package_share_path
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest
from ros_graph import NodeHarness, create_unique_namespace

from launch import LaunchDescription


@launch_testing.parametrize("one_process", ["false", "true"])
def generate_test_description(one_process):
    share_directory, namespace = get_package_share_path("symtrack_ros"), create_unique_namespace()
    arguments = {
        "namespace": namespace,
        "image": f"{namespace}/camera/image_raw",
        "mode": "mono",
        "params_file": str(share_directory / "config" / "symtrack.yaml"),
        "one_process": one_process,
    }
    source = PythonLaunchDescriptionSource(str(share_directory / "launch" / "symtrack.launch.py"))
    nodes = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([nodes, ReadyToTest()]), {"namespace": namespace}


class TestLiveCamera(unittest.TestCase):
    def test_nodes_track_and_a_stopped_node_is_respawned(self, namespace, one_process, proc_info):
        with NodeHarness(namespace, "camera/image_raw") as harness:
            harness.wait_for_connection()
            harness.assert_tracking()
            executable = "symtrack_nodes" if one_process == "true" else "proposal_node"
            (pid,) = [event.pid for event in proc_info if executable in event.process_name]
            harness.assert_restart_recovery("proposal_node", lambda: os.kill(pid, signal.SIGSTOP))


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_the_nodes_exit_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
