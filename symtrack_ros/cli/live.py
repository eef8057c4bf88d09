"""Start the ROS nodes as processes. With INPUT, play it as their camera and exit at its end."""

from __future__ import annotations

import argparse
import re
import signal
import sys
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.errors import InputError
from symtrack_ros.nodes import graph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", nargs="?", type=Path, metavar="INPUT", help="a video, an image directory or a bag")
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="record the results: .jsonl, or a bag as .mcap or .db3",
    )
    add("--overlay", type=Path, metavar="FILE.mp4", help="after the playback, draw the results on INPUT")
    add(
        "--rate",
        type=options.create_range_parser(0.01, 1000),
        default=1.0,
        help="playback speed factor (default: 1)",
    )
    add(
        "--every-frame",
        action="store_true",
        help="wait for the nodes after each frame, so that they skip none",
    )
    add("--clock", action="store_true", help="publish the stamps on /clock, for nodes with use_sim_time")
    add(
        "--namespace",
        type=_parse_namespace,
        default=graph.DEFAULT_NAMESPACE,
        help="namespace of the topics (default: %(default)s)",
    )
    add("--one-process", action="store_true", help="run the three nodes in one process, to save memory")
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser, with_hands=True)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.nodes import environment

    environment.configure_process(is_playback=bool(args.input))
    if not args.input and (args.overlay or args.right or args.depth or args.calibration):
        raise InputError("--overlay, --right, --depth and --calibration need an INPUT to play")
    settings = options.load_settings(args)
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction
    from symtrack_ros.io.video.writer import VideoWriter
    from symtrack_ros.io.writers import open_result_writer

    check_outputs_are_not_inputs([args.out, args.overlay], options.list_input_paths(args, settings))
    try:
        from symtrack_ros.nodes.live.player import PlaybackOptions
        from symtrack_ros.nodes.live.runner import play_source, run_on_camera
        from symtrack_ros.nodes.live.supervisor import NodeExitError
    except ImportError as error:
        raise InputError(f"live needs ROS 2: source a workspace, or use `make setup` ({error})") from error

    signal.signal(signal.SIGINT, _on_stop_signal)
    signal.signal(signal.SIGTERM, _on_stop_signal)
    node_graph = graph.NodeGraph(args.namespace, args.one_process, hands=settings.hands.enabled)
    try:
        with OutputTransaction(args.force, commits_on_interrupt=True) as transaction:
            video = VideoWriter(args.overlay, transaction) if args.overlay else None
            writer = open_result_writer(args.out, transaction) if args.out else None
            if args.input:
                source = options.create_source(args, args.input, settings)
                playback = PlaybackOptions(args.rate, args.every_frame, args.clock)
                _print_frame_counts(args, *play_source(node_graph, settings, source, playback, writer, video))
            else:
                run_on_camera(node_graph, settings, _get_camera_topics(args), writer)
    except NodeExitError as error:
        if not error.is_reported:
            raise
        return 1
    return 0


def _print_frame_counts(args: argparse.Namespace, frame_count: int, dropped_count: int) -> None:
    hint = "; see --every-frame and --rate" if dropped_count and not args.every_frame else ""
    print(f"{args.input}: {frame_count} frames played, {dropped_count} dropped{hint}", file=sys.stderr)


def _get_camera_topics(args: argparse.Namespace) -> dict[str, str]:
    topics = {"image": args.image_topic, "right/image": args.right_topic, "depth/image": args.depth_topic}
    return {input_topic: topic for input_topic, topic in topics.items() if topic != "none"}


def _on_stop_signal(*_: object) -> None:
    """Raise KeyboardInterrupt once, so that further signals cannot interrupt the cleanup."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _parse_namespace(text: str) -> str:
    namespace = "/" + text.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", namespace, re.ASCII):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a ROS namespace: each token between slashes must match [A-Za-z_][A-Za-z0-9_]*"
        )
    return namespace
