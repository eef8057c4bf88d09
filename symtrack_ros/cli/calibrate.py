"""Fits the scores of appearance=onnx to the network of pose_model, on COCO keypoint labels."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from symtrack_ros.cli import options
from symtrack_ros.errors import InputError
from symtrack_ros.io.files import IMAGE_SUFFIXES, list_files

if TYPE_CHECKING:
    from symtrack_ros.evaluation.clips import Clip
    from symtrack_ros.training.pose_examples import LabeledFrame

DEFAULT_IMAGE_COUNT = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_clip_paths(parser)
    add("--out", type=Path, required=True, metavar="FILE.npz", help="a new file for the scores")
    add("--negatives", type=Path, metavar="DIR", help="images without people")
    add(
        "--max-images",
        type=options.parse_positive_int,
        default=DEFAULT_IMAGE_COUNT,
        metavar="N",
        help=f"use about this many labeled images, evenly spaced (default: {DEFAULT_IMAGE_COUNT})",
    )
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser)
    parser.set_defaults(mode="mono")


def run(args: argparse.Namespace) -> int:
    from tabulate import tabulate

    from symtrack_ros.appearance.onnx.scores import load_scores, save_scores
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction
    from symtrack_ros.training.pose_examples import ExampleCollector
    from symtrack_ros.training.pose_scores import calibrate_scores

    settings = options.load_settings(args)
    clips = options.resolve_clips(args, settings)
    check_outputs_are_not_inputs(
        [args.out], [*options.list_input_paths(args, settings), *options.list_clip_paths(clips)]
    )
    if args.negatives and not list_files(args.negatives, IMAGE_SUFFIXES):
        raise InputError(f"--negatives {args.negatives}: the directory holds no images")
    with OutputTransaction(args.force) as transaction:
        output = transaction.stage_output(args.out)
        collector, priors = ExampleCollector(settings), load_scores(settings.onnx.scores)
        examples = collector.observe_frames(_generate_frames(clips, args.max_images))
        examples += collector.observe_frames(_generate_backgrounds(args.negatives)) if args.negatives else []
        scores, losses = calibrate_scores(examples, priors)
        save_scores(scores, output.temporary_path)
    headings = ["score", "samples", "held-out loss before", "after", "refitted"]
    print(tabulate(losses, headings, floatfmt=".3f", missingval="-"))
    if not any(loss.name == "person" and loss.sample_count for loss in losses):
        logging.warning("the person score is unchanged: it needs images without people; pass --negatives")
    print(f"Use it with --set onnx.scores={args.out}")
    return 0


def _generate_frames(clips: list[Clip], max_image_count: int) -> Iterator[LabeledFrame]:
    from symtrack_ros.evaluation.clips import read_labeled_frames
    from symtrack_ros.evaluation.ground_truth import read_ground_truth, report_notes
    from symtrack_ros.evaluation.matching import LIMBS
    from symtrack_ros.offline.progress import show_progress
    from symtrack_ros.training.pose_examples import LabeledFrame, LabeledPerson

    labeled = [(clip, labels) for clip in clips if (labels := read_ground_truth(clip, LIMBS))]
    if not labeled:
        raise InputError(f"{clips[0].source.path}: no labels; expected <clip>.json, labels.json or --labels")
    report_notes((labels.path, labels.notes) for _, labels in labeled)
    stride, count = max(1, round(sum(len(labels.images) for _, labels in labeled) / max_image_count)), 0
    for clip, labels in show_progress(labeled, len(labeled), "calibrate", "clip"):
        for index, frame in read_labeled_frames(clip.source, labels):
            if (count := count + 1) % stride == 0:
                rows = labels.select_rows(labels.image_index == index)
                people = list(map(LabeledPerson, rows.xy, rows.size, rows.visible_fraction))
                yield LabeledFrame(frame.image, people, labels.everyone_labeled)


def _generate_backgrounds(directory: Path) -> Iterator[LabeledFrame]:
    from symtrack_ros.frames import Frame
    from symtrack_ros.io.sources import Source
    from symtrack_ros.training.pose_examples import LabeledFrame

    frames = Source(directory).open().frames
    return (LabeledFrame(frame.image, [], True) for frame in frames if isinstance(frame, Frame))
