"""Replays a bag through the nodes, records their topics in the directory `out`, and evaluates them."""

import time
from collections.abc import Sequence
from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnExecutionComplete
from launch_ros.substitutions import ExecutableInPackage

from launch import Action, LaunchContext, LaunchDescription
from symtrack_ros.nodes import graph

TOPIC_ARGUMENTS = {
    "image_topic": "The image topic, if the bag has several cameras.",
    "right_topic": "The right image topic, or none.",
    "depth_topic": "The depth image topic, or none.",
}
BOOLEAN_ARGUMENTS = {
    "every_frame": "Wait for the nodes after each frame, so that they skip none.",
    "hands": "Also track and evaluate hands.",
    "force": "Replace the recording and the report in `out`.",
}


def generate_launch_description() -> LaunchDescription:
    declare = DeclareLaunchArgument
    output_directory = time.strftime("symtrack_%Y-%m-%d_%H-%M-%S")
    return LaunchDescription(
        [
            declare("bag", description="A bag of camera topics. Labels in its directory are scored too."),
            declare("out", default_value=output_directory, description="Directory for recording and report."),
            declare("rate", default_value="1.0", description="Playback speed factor."),
            declare(
                "namespace", default_value=graph.DEFAULT_NAMESPACE, description="Namespace of the nodes."
            ),
            declare("params_file", default_value="", description="All or part of config/symtrack.yaml."),
            *(declare(name, default_value="", description=text) for name, text in TOPIC_ARGUMENTS.items()),
            *(
                declare(
                    name, default_value="false", choices=["true", "false", "True", "False"], description=text
                )
                for name, text in BOOLEAN_ARGUMENTS.items()
            ),
            OpaqueFunction(function=_create_replay_actions),
        ]
    )


def _create_replay_actions(context: LaunchContext) -> list[Action]:
    values = context.launch_configurations
    enabled = {name: values[name].lower() == "true" for name in BOOLEAN_ARGUMENTS}
    output_directory = Path(values["out"]).expanduser()
    recording = output_directory / "recording.mcap"
    if recording.exists() and not enabled["force"]:
        raise FileExistsError(f"{recording} exists already; choose another out:=, or give force:=true")
    common_flags = [str(Path(values["bag"]).expanduser())]
    common_flags += [f"--{name.replace('_', '-')}={values[name]}" for name in TOPIC_ARGUMENTS if values[name]]
    if values["params_file"]:
        common_flags.append(f"--config={Path(values['params_file']).expanduser()}")
    common_flags += [f"--{name}" for name in ("hands", "force") if enabled[name]]
    live_flags = [f"--out={recording}", f"--rate={values['rate']}", f"--namespace={values['namespace']}"]
    if enabled["every_frame"]:
        live_flags.append("--every-frame")
    evaluate_flags = [f"--records={recording}", f"--out={output_directory}"]
    evaluation = _create_command_actions("evaluate", [*common_flags, *evaluate_flags], on_success=[])
    return _create_command_actions("live", [*common_flags, *live_flags], on_success=evaluation)


def _create_command_actions(subcommand: str, flags: Sequence[str], on_success: list[Action]) -> list[Action]:
    """Run `symtrack subcommand`. A failure raises: only an exception makes `ros2 launch` exit with 1."""
    command = [ExecutableInPackage("symtrack", "symtrack_ros"), subcommand, *flags]
    process = ExecuteProcess(cmd=command, name=subcommand, output="screen")

    def check_exit_status(*_: object) -> list[Action]:
        if process.return_code is None:
            raise ChildProcessError(f"symtrack {subcommand} could not be started")
        if process.return_code:
            raise ChildProcessError(f"symtrack {subcommand} exited with status {process.return_code}")
        return on_success

    handler = OnExecutionComplete(target_action=process, on_completion=check_exit_status)
    return [RegisterEventHandler(handler), process]
