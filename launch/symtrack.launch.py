"""Runs the nodes on a camera. `ros2 launch symtrack_ros symtrack.launch.py -s` lists the arguments."""

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnExecutionComplete
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from symtrack_ros.nodes import graph

TOPIC_BY_ARGUMENT = {
    topic.replace("/", "_"): topic for pair in graph.CAMERA_INFO_TOPICS.items() for topic in pair
}
BOOLEAN_ARGUMENTS = {
    "use_sim_time": "Take the time from /clock.",
    "rviz": "Show the overlay and the markers in RViz.",
    "hands": "Also track hands, and publish them on the topic hands.",
    "hri": "Also publish REP-155 topics and TF frames; requires hri_msgs.",
    "one_process": "Run the three nodes in one process, to save memory.",
}
SETTING_ARGUMENTS = {
    "target_frame": "TF frame of the bodies, such as base_link.",
    "appearance": "blazepose, blazepose_lite, blazepose_heavy, onnx or hog.",
    "pose_model": "ONNX pose network for appearance:=onnx.",
    "detector_model": "ONNX person detector.",
    "device": "A device of OpenVINO, or CUDA or TensorRT.",
}
BOOLEAN_CHOICES = ["true", "false", "True", "False"]


def generate_launch_description() -> LaunchDescription:
    declare = DeclareLaunchArgument
    return LaunchDescription(
        [
            *(
                declare(name, default_value="", description=_describe_topic(topic))
                for name, topic in TOPIC_BY_ARGUMENT.items()
            ),
            declare(
                "mode",
                default_value="auto",
                choices=["auto", "mono", "stereo", "depth"],
                description="The source of 3D; with auto, the parameter file and the topics determine it.",
            ),
            declare(
                "namespace", default_value=graph.DEFAULT_NAMESPACE, description="Namespace of the nodes."
            ),
            declare("params_file", default_value="", description="All or part of config/symtrack.yaml."),
            *(declare(name, default_value="", description=text) for name, text in SETTING_ARGUMENTS.items()),
            declare("rviz_frame", default_value="", description="RViz's fixed frame, if not camera_link."),
            *(
                declare(name, default_value="false", choices=BOOLEAN_CHOICES, description=text)
                for name, text in BOOLEAN_ARGUMENTS.items()
            ),
            OpaqueFunction(function=_create_nodes),
        ]
    )


def _describe_topic(topic: str) -> str:
    namespace = "the nodes'" if topic in graph.CAMERA_INFO_TOPICS else "its image topic's"
    return f"The camera's topic for {topic}; by default in {namespace} namespace."


def _create_nodes(context: LaunchContext) -> list[Action]:
    values = context.launch_configurations
    enabled = {name: values[name].lower() == "true" for name in BOOLEAN_ARGUMENTS}
    namespace = "/" + values["namespace"].strip("/")
    overrides: dict[str, Any] = {"use_sim_time": True} if enabled["use_sim_time"] else {}
    overrides |= {"nodes.mode": values["mode"]} if values["mode"] != "auto" else {}
    overrides |= {name: values[name] for name in SETTING_ARGUMENTS if values[name]}
    overrides |= {"hands.enabled": True} if enabled["hands"] else {}
    parameter_files = [_resolve_parameter_file(values["params_file"])] if values["params_file"] else []
    camera_topics = {topic: values[name] for name, topic in TOPIC_BY_ARGUMENT.items()}
    nodes = [
        Node(
            package="symtrack_ros",
            executable=executable,
            namespace=namespace,
            parameters=[*parameter_files, *filter(None, [overrides])],
            remappings=graph.build_remappings(camera_topics),
            output="screen",
            respawn=True,
            respawn_delay=graph.RESPAWN_DELAY,
            on_exit=_on_node_exit,
        )
        for executable in graph.NodeGraph(
            namespace, enabled["one_process"], enabled["hri"], enabled["hands"]
        ).executables
    ]
    handler = OnExecutionComplete(
        target_action=lambda action: action in nodes, on_completion=_on_node_completion
    )
    actions = [RegisterEventHandler(handler), *nodes]
    if enabled["rviz"]:
        actions.append(_create_rviz_node(namespace, values["rviz_frame"], enabled["use_sim_time"]))
    return actions


def _resolve_parameter_file(name: str) -> str:
    """Raise if the file is missing: launch_ros would only warn, and run with the defaults."""
    if not (path := Path(name).expanduser()).is_file():
        raise FileNotFoundError(f"params_file {name}: no such file")
    return str(path)


def _on_node_exit(event: Any, context: LaunchContext) -> None:
    """Raise to shut down: after a Shutdown action, `ros2 launch` would exit with 0."""
    if event.returncode == graph.EXIT_CONFIGURATION_ERROR and not context.is_shutdown:
        raise ChildProcessError(f"{event.process_name} exited with a configuration error")


def _on_node_completion(event: Any, context: LaunchContext) -> None:
    """A respawning node completes before the shutdown only if its program cannot be executed."""
    if not context.is_shutdown:
        raise ChildProcessError(f"{event.action.name} could not be started")


def _create_rviz_node(namespace: str, fixed_frame: str, use_sim_time: bool) -> Node:
    config_path = get_package_share_path("symtrack_ros") / "config" / "symtrack.rviz"
    return Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(config_path), *(["-f", fixed_frame] if fixed_frame else [])],
        parameters=[{"use_sim_time": use_sim_time}],
        remappings=[
            (f"{graph.DEFAULT_NAMESPACE}/{topic}", f"{namespace.rstrip('/')}/{topic}")
            for topic in ("markers", "hand_markers", "overlay")
        ],
    )
