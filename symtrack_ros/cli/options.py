"""Options that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from symtrack_ros.errors import InputError

if TYPE_CHECKING:
    from symtrack_ros.config import Settings
    from symtrack_ros.evaluation.clips import Clip
    from symtrack_ros.io.sources import Source
    from symtrack_ros.offline.workers import WorkerPool


def add_settings_arguments(parser: argparse.ArgumentParser, with_hands: bool = False) -> None:
    group = parser.add_argument_group("settings")
    group.add_argument("--config", type=Path, metavar="FILE", help="YAML file of settings or ROS parameters")
    group.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override one setting; repeatable"
    )
    if with_hands:
        group.add_argument(
            "--hands", action="append_const", dest="set", const="hands.enabled=true", help="also track hands"
        )


def load_settings(args: argparse.Namespace) -> Settings:
    from symtrack_ros.config import load

    return load(args.config, args.set)


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    group.add_argument("--right", type=Path, metavar="VIDEO", help="right video of a stereo pair")
    group.add_argument("--depth", type=Path, metavar="VIDEO", help="depth aligned with INPUT, as uint16 mm")
    group.add_argument(
        "--depth-scale",
        type=create_range_parser(1, 100_000),
        metavar="UNITS",
        help="units per meter of --depth (default: 1000, or 5000 in a TUM RGB-D dataset)",
    )
    group.add_argument(
        "--calibration",
        type=Path,
        nargs="+",
        default=[],
        metavar="YAML",
        help="ROS calibration files: left, then right",
    )
    group.add_argument(
        "--fps",
        type=create_range_parser(0.1, 1000),
        default=30.0,
        help="frame rate of an image directory in Hz (default: 30)",
    )
    group.add_argument("--image-topic", metavar="TOPIC", help="camera topic, if a bag has several")
    group.add_argument("--right-topic", metavar="TOPIC", help="right camera topic of a bag, or `none`")
    group.add_argument("--depth-topic", metavar="TOPIC", help="depth topic of a bag, or `none`")


def create_source(args: argparse.Namespace, path: Path, settings: Settings) -> Source:
    from symtrack_ros.io.frame_locator import RobotFrames
    from symtrack_ros.io.frame_stream import RequestedTopics
    from symtrack_ros.io.sources import Source

    topics = RequestedTopics(args.image_topic, args.right_topic, args.depth_topic)
    calibration, max_skew = tuple(args.calibration), round(settings.nodes.max_skew * 1e9)
    return Source(
        path,
        args.right,
        args.depth,
        calibration,
        args.fps,
        topics,
        RobotFrames.from_settings(settings),
        max_skew,
        args.depth_scale,
    )


def add_force_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace any existing output, except an input")


def list_input_paths(args: argparse.Namespace, settings: Settings | None = None) -> list[Path]:
    """Return the paths of all arguments other than the outputs, and those in `settings`."""
    values = [value for name, value in vars(args).items() if name not in ("out", "overlay")]
    values += [item for value in values if isinstance(value, list) for item in value]
    values += settings.list_paths() if settings else []
    return [value for value in values if isinstance(value, Path)]


def list_clip_paths(clips: list[Clip]) -> list[Path | None]:
    return [path for clip in clips for path in clip.list_paths()]


def add_clip_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="clip, bag, or directory of clips and bags"
    )
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="labels of a single clip (default: <clip>.json next to it, or labels.json)",
    )


def add_clip_arguments(parser: argparse.ArgumentParser) -> None:
    add_clip_paths(parser)
    parser.add_argument(
        "--mode",
        choices=("stereo", "depth", "mono"),
        help="3D input of a directory with left, right and depth videos",
    )
    parser.add_argument(
        "--joints", choices=("limbs", "arms"), default="limbs", help="joints to score (default: limbs)"
    )
    add_worker_arguments(parser)


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--jobs", type=parse_positive_int, default=1, metavar="N", help="number of processes (default: 1)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, such as tcp://host:8786")


def open_workers(args: argparse.Namespace, settings: Settings, clip_count: int) -> closing[WorkerPool]:
    from symtrack_ros.offline.workers import WorkerPool

    if args.scheduler == "":
        raise InputError("--scheduler: the address is empty")
    return closing(WorkerPool(min(args.jobs, clip_count), args.scheduler or "", settings))


def resolve_clips(args: argparse.Namespace, settings: Settings) -> list[Clip]:
    from symtrack_ros.evaluation.clips import find_clips

    return find_clips([create_source(args, path, settings) for path in args.paths], args.mode, args.labels)


def create_range_parser(low: float, high: float) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        with suppress(ValueError):
            if low <= (value := float(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"expected a number from {low} to {high}, not {text!r}")

    return parse_number


def parse_positive_int(text: str) -> int:
    with suppress(ValueError):
        if (value := int(text)) >= 1:
            return value
    raise argparse.ArgumentTypeError(f"expected an integer of at least 1, not {text!r}")
