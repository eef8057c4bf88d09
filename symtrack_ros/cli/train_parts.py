"""Trains the HOG mixture of parts on COCO keypoint labels and images without people."""

import argparse
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.io.files import IMAGE_SUFFIXES, list_files

DEFAULT_STEP_COUNT = 1500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS", help="a COCO keypoint file, or a directory with labels.json")
    add("--negatives", type=Path, required=True, metavar="DIR", help="images without people")
    add("--out", type=Path, required=True, metavar="FILE.npz", help="a new file for the model")
    add("--images", type=Path, metavar="DIR", help="the labeled images (default: beside the labels)")
    add("--first", type=options.parse_positive_int, metavar="N", help="use only the first N labeled images")
    add("--types", type=int, choices=range(1, 17), default=6, metavar="N", help="types per part (default: 6)")
    add(
        "--steps",
        type=options.parse_positive_int,
        default=DEFAULT_STEP_COUNT,
        metavar="N",
        help=f"training steps, one view of a person each (default: {DEFAULT_STEP_COUNT})",
    )
    options.add_force_argument(parser)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.appearance.hog import model_file
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction
    from symtrack_ros.training.examples import read_examples
    from symtrack_ros.training.schedule import train_model
    from symtrack_ros.training.trainer import TrainingConfig

    labels_path = args.labels / "labels.json" if args.labels.is_dir() else args.labels
    check_outputs_are_not_inputs(
        [args.out], [labels_path, labels_path.parent, *options.list_input_paths(args)]
    )
    with OutputTransaction(args.force) as transaction:
        output = transaction.stage_output(args.out)
        positives = read_examples(labels_path, args.images or labels_path.parent, args.first)
        negatives = list_files(args.negatives, IMAGE_SUFFIXES)
        model = train_model(positives, negatives, TrainingConfig(args.types, args.steps))
        model_file.save_model(model, output.temporary_path)
    print(f"Trained on {len(positives)} people and {len(negatives)} images without people.")
    print(f"Use it with --set appearance=hog --set parts_model={args.out}")
    return 0
