"""Tracks people in videos, image directories or bags, without ROS."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.cli.messages import print_error
from symtrack_ros.errors import InputError
from symtrack_ros.io.files import BAG_STORAGES, get_input_name

FORMAT_SUFFIXES = {"jsonl": ".jsonl", **{storage: suffix for suffix, storage in BAG_STORAGES.items()}}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="video, image directory or bag")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="PATH",
        help=".jsonl file or new bag (.mcap, .db3) for one INPUT, or a directory for one file per INPUT",
    )
    parser.add_argument(
        "--format",
        choices=FORMAT_SUFFIXES,
        default="jsonl",
        help="file format in an --out directory (default: jsonl)",
    )
    parser.add_argument(
        "--overlay",
        type=Path,
        metavar="FILE.mp4",
        help="video with the poses drawn; a directory for several inputs",
    )
    options.add_worker_arguments(parser)
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser, with_hands=True)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.offline.track_jobs import TrackJob, run_jobs

    settings = options.load_settings(args)
    if len(args.inputs) > 1 and (args.right or args.depth):
        raise InputError(f"--right and --depth require exactly 1 INPUT, not {len(args.inputs)}")
    file_suffixes = (*FORMAT_SUFFIXES.values(), ".bag", ".json")
    output_paths = _resolve_output_paths(args.inputs, args.out, FORMAT_SUFFIXES[args.format], file_suffixes)
    overlay_paths: Sequence[Path | None] = (
        _resolve_output_paths(args.inputs, args.overlay, ".mp4", (args.overlay.suffix,))
        if args.overlay
        else [None] * len(output_paths)
    )
    check_outputs_are_not_inputs([*output_paths, *overlay_paths], options.list_input_paths(args, settings))
    jobs = [
        TrackJob(options.create_source(args, path, settings), settings, output_path, overlay_path)
        for path, output_path, overlay_path in zip(args.inputs, output_paths, overlay_paths, strict=True)
    ]
    failed = False
    with options.open_workers(args, settings, len(jobs)) as workers:
        for error in run_jobs(jobs, workers, args.force):
            print_error(error)
            failed = True
    return int(failed)


def _resolve_output_paths(
    inputs: list[Path], out: Path, suffix: str, file_suffixes: tuple[str, ...]
) -> list[Path]:
    """Return one path per input: `out` if it ends in one of `file_suffixes`, else `out/<name><suffix>`."""
    if out.suffix and out.suffix in file_suffixes and not out.is_dir():
        if len(inputs) > 1:
            raise InputError(f"{out}: {len(inputs)} inputs need a directory, not a file")
        return [out]
    name, count = Counter(map(get_input_name, inputs)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} inputs would be written to {out / name}{suffix}; track them separately")
    return [out / (get_input_name(path) + suffix) for path in inputs]
