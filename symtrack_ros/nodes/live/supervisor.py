"""Runs the nodes as child processes, for a machine without `ros2 launch`."""

import ctypes
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from symtrack_ros.config import Settings, format_parameter_file
from symtrack_ros.errors import InputError
from symtrack_ros.nodes.graph import EXIT_CONFIGURATION_ERROR, RESPAWN_DELAY, NodeGraph

TERMINATION_TIMEOUT = 10.0  # s between SIGTERM and SIGKILL
MAX_PLAYBACK_RESPAWNS = 3  # so that playback ends if a node is killed on every start
_PR_SET_PDEATHSIG = 1  # from linux/prctl.h


class NodeExitError(InputError):
    def __init__(self, executable: str, status: int) -> None:
        super().__init__(f"{executable} exited with status {status}")
        self.is_reported = status == EXIT_CONFIGURATION_ERROR  # the node has printed the cause


def build_node_command(executable: str, namespace: str, *ros_arguments: str) -> list[str]:
    arguments = ["--ros-args", "-r", f"__ns:={namespace}", *ros_arguments]
    return [sys.executable, "-m", "symtrack_ros.nodes", executable, *arguments]


def set_parent_death_signal() -> None:
    """A `preexec_fn` that makes the child receive SIGTERM when its parent exits or is killed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


class NodeSupervisor:
    """A context manager that starts the executables of `graph` on entry, and terminates them on exit."""

    def __init__(
        self, graph: NodeGraph, settings: Settings, remappings: Sequence[tuple[str, str]] = ()
    ) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="symtrack-")
        parameter_path = Path(self._temporary_directory.name) / "parameters.yaml"
        parameter_path.write_text(format_parameter_file(settings), encoding="utf-8")
        arguments = ["--params-file", str(parameter_path)]
        for source, target in remappings:
            arguments += ["-r", f"{source}:={target}"]
        self._commands = {
            executable: build_node_command(executable, graph.namespace, *arguments)
            for executable in graph.executables
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}  # by executable
        self._respawn_count = 0

    def __enter__(self) -> "NodeSupervisor":
        for executable in self._commands:
            self._start_process(executable)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            try:
                process.wait(TERMINATION_TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._temporary_directory.cleanup()

    def check_processes(self, is_playback: bool) -> list[str]:
        """Respawn exited processes and return their executables, or raise NodeExitError.

        A configuration error raises. So does a crash in playback, but not SIGKILL, which the watchdog sends.
        """
        respawned_executables = []
        for executable, process in self.processes.items():
            if (status := process.poll()) is None:
                continue
            may_resume_playback = status == -signal.SIGKILL and self._respawn_count < MAX_PLAYBACK_RESPAWNS
            if status == EXIT_CONFIGURATION_ERROR or (is_playback and not may_resume_playback):
                raise NodeExitError(executable, status)
            self._respawn_count += 1
            print(f"symtrack: {executable} exited with status {status}; restarting it", file=sys.stderr)
            time.sleep(RESPAWN_DELAY)
            self._start_process(executable)
            respawned_executables.append(executable)
        return respawned_executables

    def _start_process(self, executable: str) -> None:
        self.processes[executable] = subprocess.Popen(
            self._commands[executable], stdin=subprocess.DEVNULL, preexec_fn=set_parent_death_signal
        )
