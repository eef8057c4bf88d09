"""Searches the settings of the tracker, the DBN or the search on labelled clips, and writes a parameter file.

Every fourth clip is held out, and the initial settings are kept if those clips get worse.
"""

from __future__ import annotations

import argparse
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from symtrack_ros.cli import options
from symtrack_ros.cli.messages import print_error
from symtrack_ros.offline.progress import show_progress

if TYPE_CHECKING:
    from symtrack_ros.config import Settings
    from symtrack_ros.evaluation.clips import Clip
    from symtrack_ros.evaluation.counts import Counts

HOLDOUT_INTERVAL = 4  # every Nth clip is held out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_clip_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.yaml", help="a new parameter file")
    parser.add_argument(
        "--search",
        action="append",
        default=[],
        metavar="KEY",
        help="tracker, upper_body, people, or one of their settings; repeatable (default: tracker)",
    )
    options.add_force_argument(parser)
    options.add_input_arguments(parser)
    options.add_settings_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from symtrack_ros.config import format_parameter_file
    from symtrack_ros.io.outputs.protection import check_outputs_are_not_inputs
    from symtrack_ros.io.outputs.transaction import OutputTransaction

    initial = options.load_settings(args)
    clips = options.resolve_clips(args, initial)
    input_paths = [*options.list_input_paths(args, initial), *options.list_clip_paths(clips)]
    check_outputs_are_not_inputs([args.out], input_paths)
    with OutputTransaction(args.force) as transaction:
        output = transaction.stage_output(args.out)
        best, has_errors = _search_settings(args, initial, clips)
        if not best:
            return 1
        output.temporary_path.write_text(format_parameter_file(best), "utf-8")
    print(args.out)
    return int(has_errors)


def _search_settings(
    args: argparse.Namespace, initial: Settings, clips: list[Clip]
) -> tuple[Settings | None, bool]:
    """Return the best settings, which are None if no clip can be used, and whether any clip failed."""
    from symtrack_ros.evaluation import tuning
    from symtrack_ros.evaluation.clips import build_clip_key
    from symtrack_ros.evaluation.counts import Counts

    keys = tuning.resolve_search_keys(initial, args.search)
    with options.open_workers(args, initial, len(clips)) as workers:
        load_clip = partial(tuning.load_tuning_clip, initial)
        get_key = partial(build_clip_key, initial)
        tuning_clips, errors = workers.map_collecting_errors(load_clip, clips, "proposals", get_key)
        for error in errors:
            print_error(error)
        if not tuning_clips:
            return None, True
        splits = {
            "searched": [clip for number, clip in enumerate(tuning_clips, 1) if number % HOLDOUT_INTERVAL],
            "held out": tuning_clips[HOLDOUT_INTERVAL - 1 :: HOLDOUT_INTERVAL],
        }

        @cache
        def score_split(split: str, settings: Settings) -> Counts:
            score_clip = partial(tuning.score_settings, settings, args.joints, keys)
            counts = workers.map_items(score_clip, splits[split], lambda clip: (score_clip.args, clip.key))
            return sum(counts, Counts())

        def compute_objective(split: str, settings: Settings) -> float:
            return tuning.compute_objective(score_split(split, settings))

        steps = tuning.search_settings(initial, keys, partial(compute_objective, "searched"))
        *_, best = show_progress(steps, len(tuning.STEP_FACTORS) * len(keys), "searching", "setting")
        counts_by_row = {
            f"{split}, {phase}": score_split(split, settings)
            for split in splits
            if splits[split]
            for phase, settings in (("before", initial), ("after", best))
        }
        _print_comparison(initial, best, counts_by_row)
        if not splits["held out"]:
            print(
                f"With fewer than {HOLDOUT_INTERVAL} clips none is held out, so the gain may not generalize."
            )
        elif compute_objective("held out", best) < compute_objective("held out", initial):
            print("The held-out clips got worse, so the file keeps the initial settings.")
            best = initial
    return best, bool(errors)


def _print_comparison(initial: Settings, best: Settings, counts_by_row: dict[str, Counts]) -> None:
    from symtrack_ros.config import list_settings
    from symtrack_ros.evaluation import metrics, tables, tuning
    from symtrack_ros.evaluation.body_metrics import compute_body_metrics

    rows = {
        name: metrics.compute_metrics(counts)
        | {"objective": tuning.compute_objective(counts), "body": compute_body_metrics(counts)}
        for name, counts in counts_by_row.items()
    }
    columns = [tables.Column("objective", "objective", 2), *tables.MAIN_COLUMNS, *tables.CLIP_BODY_COLUMNS]
    print(tables.build_table(rows, columns).to_markdown("clips"), end="\n\n")
    for old, new in zip(list_settings(initial), list_settings(best), strict=True):
        if old != new:
            print(f"{new.name}: {old.value} -> {new.value}")
