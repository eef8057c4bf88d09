"""Scores tracking against COCO keypoint labels, and writes report.html and metrics.json.

The exit status is 1 if a clip could not be scored, and 3 if one is worse than in --against.
"""

import argparse
import logging
from functools import partial
from pathlib import Path

from symtrack_ros.cli import options
from symtrack_ros.cli.messages import print_error
from symtrack_ros.errors import InputError
from symtrack_ros.io.files import is_bag

EXIT_REGRESSION = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_clip_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the output directory")
    parser.add_argument(
        "--records",
        type=Path,
        metavar="PATH",
        help="score these results: a .jsonl, a bag, or a directory of them",
    )
    parser.add_argument("--rerun", action="store_true", help="track a bag's images even if it holds results")
    parser.add_argument(
        "--compare",
        type=_parse_system,
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="another system's records",
    )
    parser.add_argument("--no-baselines", action="store_true", help="omit the four baselines")
    parser.add_argument("--against", type=Path, metavar="FILE", help="a stored metrics.json to compare with")
    parser.add_argument(
        "--tolerance",
        type=options.create_range_parser(0, 100),
        default=0.5,
        metavar="PERCENT",
        help="by which a metric may be worse than its stored value (default: 0.5)",
    )
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser, with_hands=True)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.evaluation import regression, tables
    from symtrack_ros.evaluation.clip_result import EvaluationOptions, build_result_key, evaluate_clip
    from symtrack_ros.evaluation.report import FILE_NAMES, ReportWriter
    from symtrack_ros.evaluation.summary import build_summary
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction

    settings = options.load_settings(args)
    clips = options.resolve_clips(args, settings)
    _validate_arguments(args, len(clips))
    reference = regression.read_reference(args.against, args.joints) if args.against else {}
    input_paths = [*options.list_input_paths(args, settings), *options.list_clip_paths(clips)]
    check_outputs_are_not_inputs([args.out / name for name in FILE_NAMES], input_paths)
    if unlabeled := [clip.name for clip in clips if not clip.labels_path]:
        suffix = f" and {len(unlabeled) - 1} more" if len(unlabeled) > 1 else ""
        logging.warning("no labels for %s%s; accuracy is not scored there", unlabeled[0], suffix)
    evaluation_options = EvaluationOptions(
        settings,
        joint_set=args.joints,
        with_baselines=not args.no_baselines,
        records_path=args.records,
        rerun=args.rerun,
        other_systems=dict(args.compare),
        with_progress=len(clips) == 1 and not args.scheduler,
    )
    with OutputTransaction(args.force) as transaction:
        report = ReportWriter(args.out, transaction)
        with options.open_workers(args, settings, len(clips)) as workers:
            evaluate = partial(evaluate_clip, evaluation_options)
            get_key = partial(build_result_key, evaluation_options)
            results, errors = workers.map_collecting_errors(evaluate, clips, "evaluating", get_key)
        for error in errors:
            print_error(error)
        if not results:
            return 1
        summary = build_summary(evaluation_options, results, errors)
        current = regression.select_checked_values(summary)
        regressions = list(regression.find_regressions(reference, current, args.tolerance))
        report.write(summary, results, regressions)
    has_labels = any(result.clip.labels_path for result in results)
    print(tables.format_overview(summary["systems"], has_labels), args.out / "report.html", sep="\n\n")
    for description in regressions:
        logging.error("worse: %s", description)
    return 1 if errors else EXIT_REGRESSION if regressions else 0


def _parse_system(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=PATH")
    return name, Path(path).expanduser()


def _validate_arguments(args: argparse.Namespace, clip_count: int) -> None:
    names = [name for name, _ in args.compare]
    if len(set(names)) < len(names):
        raise InputError(f"--compare: the names must be distinct, got {', '.join(names)}")
    for path in filter(None, [args.records, *(path for _, path in args.compare)]):
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if clip_count > 1 and (is_bag(path) or not path.is_dir()):
            raise InputError(
                f"{path}: {clip_count} clips require a directory of results, named after the clips"
            )
    if args.against and args.against.resolve() == (args.out / "metrics.json").resolve():
        raise InputError(f"{args.against}: --out would overwrite this --against file; pass a copy of it")
