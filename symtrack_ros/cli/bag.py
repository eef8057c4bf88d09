"""Converts a video, a stereo pair or an RGB-D recording, with its calibration, to a ROS 2 bag."""

import argparse
import logging
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.errors import InputError
from symtrack_ros.offline.progress import show_progress

FIXED_FRAME = "odom"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="video or image directory")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="BAG", help="new directory, or new .mcap or .db3 file"
    )
    parser.add_argument(
        "--storage",
        choices=("mcap", "sqlite3"),
        default="mcap",
        help="storage format of a BAG directory (default: mcap)",
    )
    parser.add_argument(
        "--compression", choices=("none", "png", "jpeg"), default="none", help="image format (default: none)"
    )
    parser.add_argument(
        "--poses",
        type=Path,
        metavar="LABELS",
        help=f"write camera_to_world of LABELS as TF from {FIXED_FRAME}",
    )
    options.add_force_argument(parser)
    options.add_input_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.config import Settings
    from symtrack_ros.frames import UnreadableFrame
    from symtrack_ros.io.bags.camera_writer import write_frame, write_pose
    from symtrack_ros.io.bags.writer import BagWriter
    from symtrack_ros.io.labels.coco import read_labels
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction

    poses = read_labels(args.poses).poses if args.poses else {}
    if args.poses and not poses:
        raise InputError(f"{args.poses}: no image has both a frame_id and camera_to_world")
    check_outputs_are_not_inputs([args.out], options.list_input_paths(args))
    stream = options.create_source(args, args.input, Settings()).open()
    with OutputTransaction(args.force, commits_on_interrupt=True) as transaction:
        bag = BagWriter(args.out, transaction, args.storage)
        for index, frame in enumerate(show_progress(stream.frames, stream.frame_count, args.input.name)):
            if isinstance(frame, UnreadableFrame):
                logging.warning("%s: frame %d is skipped: %s", args.input, index, frame.cause)
                continue
            if index in poses:
                write_pose(bag, frame, FIXED_FRAME, poses[index])
            write_frame(bag, frame, args.compression)
        if bag.is_empty:
            raise InputError(f"{args.input}: no frame can be read")
    return 0
