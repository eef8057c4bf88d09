"""Exports frames, named by stamp and labeled with the tracked poses, for correction in CVAT."""

import argparse
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.offline.progress import show_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="bag, video or image directory")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip", help="new zip archive")
    parser.add_argument(
        "--every",
        type=options.parse_positive_int,
        default=15,
        metavar="N",
        help="export every Nth frame (default: 15)",
    )
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.io.labels.cvat import CvatWriter, get_label_path
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction
    from symtrack_ros.offline.runner import PipelineRunner

    settings = options.load_settings(args)
    label_path = get_label_path(args.out)
    check_outputs_are_not_inputs([args.out, label_path], options.list_input_paths(args, settings))
    with OutputTransaction(args.force, commits_on_interrupt=True) as transaction:
        export = CvatWriter(args.out, transaction)
        stream = options.create_source(args, args.input, settings).open()
        frames = show_progress(stream.frames, stream.frame_count, args.input.name)
        runner = PipelineRunner(settings, args.input)
        for record, image in runner.run_with_images(
            frames, lambda index, image: None if index % args.every else image
        ):
            if image is not None and not record.dropped:
                export.add_frame(record, image)
    print(f"In CVAT, paste {label_path} as Raw labels, then import {args.out} as COCO Keypoints.")
    return 0
