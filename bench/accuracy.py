"""Prints Markdown tables of symtrack, the baselines and MediaPipe, from one pass of the network.

MediaPipe's records are written once and reused. Each dataset also gets a metrics.json and a report.html.
"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

import datasets
import mediapipe_environment

from symtrack_ros.cli import options
from symtrack_ros.evaluation import tables
from symtrack_ros.evaluation.clip_result import ClipResult, EvaluationOptions, evaluate_clip
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.evaluation.report import ReportWriter
from symtrack_ros.evaluation.summary import build_summary
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.sources import Source
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.offline.workers import WorkerPool

OUTPUT_DIRECTORY = mediapipe_environment.ROOT / "out"
DATASETS = {  # directory and joint set
    "full_body": ("jhmdb/full_body", "limbs"),
    "upper_body": ("jhmdb/upper_body", "arms"),
    "mocap": ("mocap", "limbs"),
    "rendered": ("rendered", "limbs"),
}
SELF_OCCLUSION_CLIPS = ("walk_profile", "jog_profile", "turn")
NEAR_CAMERA_CLIPS = ("wave_head", "reach_table")
TWO_PERSON_CLIPS = ("two_cross",)
COLUMNS_BY_CAPTION = {
    (SKELETONS := "Skeletons, over all frames"): tables.MAIN_COLUMNS + tables.DETAIL_COLUMNS[2:],
    (SHARED := "On the frames where both we and that system found the person"): tables.SHARED_COLUMNS,
    (PCP := "PCP in percent, for the better assignment of sides"): tables.build_part_columns("pcp_best"),
    (KLE := "KLE in head sizes, for the better assignment of sides"): tables.build_part_columns("kle_best"),
    (UPPER_BODIES := "Upper bodies, in stereo"): tables.UPPER_BODY_COLUMNS,
}


def evaluate_dataset(name: str, args: argparse.Namespace) -> tuple[EvaluationOptions, list[ClipResult]]:
    subdirectory, joint_set = DATASETS[name]
    clips, peer_directory = (
        find_clips([Source(args.data / subdirectory)])[:: args.every],
        args.mediapipe / name,
    )
    if not all((peer_directory / f"{clip.name}.jsonl").exists() for clip in clips):
        mediapipe_environment.write_records(args.data / subdirectory, peer_directory)
    evaluation_options = EvaluationOptions(
        options.load_settings(args),
        joint_set,
        with_baselines=not args.no_baselines,
        other_systems={"mediapipe": peer_directory},
    )
    with closing(WorkerPool(args.jobs)) as workers:
        pending = workers.map_items(partial(evaluate_clip, evaluation_options), clips)
        results = list(show_progress(pending, len(clips), name, "clip"))
    with OutputTransaction() as transaction:
        ReportWriter(args.out / name, transaction).write(build_summary(evaluation_options, results), results)
    return evaluation_options, results


def print_tables(
    evaluation_options: EvaluationOptions, title: str, results: list[ClipResult], *captions: str
) -> None:
    if not results:
        return
    systems = build_summary(evaluation_options, results)["systems"]
    print(f"### {title} (clips: {len(results)})\n")
    for caption in captions:
        table = tables.build_table(systems, COLUMNS_BY_CAPTION[caption])
        print(f"{caption}:\n\n{table.to_markdown()}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=DATASETS, action="append", help="one dataset; repeatable")
    parser.add_argument("--data", type=Path, default=datasets.DATA)
    parser.add_argument("--out", type=Path, default=OUTPUT_DIRECTORY / "accuracy")
    parser.add_argument(
        "--mediapipe", type=Path, default=OUTPUT_DIRECTORY / "mediapipe", help="its records, by dataset"
    )
    parser.add_argument("--every", type=options.parse_positive_int, default=1, help="use every Nth clip")
    parser.add_argument("--jobs", type=options.parse_positive_int, default=1)
    parser.add_argument("--no-baselines", action="store_true")
    options.add_settings_arguments(parser)
    args = parser.parse_args()
    for name in args.only or DATASETS:
        evaluation_options, results = evaluate_dataset(name, args)
        print_section = partial(print_tables, evaluation_options)
        if name == "full_body":
            print_section("JHMDB, full body", results, SKELETONS, SHARED, PCP, KLE)
        elif name == "mocap":
            print_section("Motion capture", results, SKELETONS, SHARED)
        elif name == "upper_body":
            print_section("JHMDB, upper body, on the arms", results, SKELETONS, SHARED)
        else:
            one_person = [result for result in results if result.clip.name not in TWO_PERSON_CLIPS]
            print_section("Rendered, one person", one_person, SKELETONS, UPPER_BODIES)
            for title, clip_names, caption in (
                ("self-occlusion", SELF_OCCLUSION_CLIPS, SKELETONS),
                ("near the camera", NEAR_CAMERA_CLIPS, UPPER_BODIES),
                ("two people", TWO_PERSON_CLIPS, SKELETONS),
            ):
                subset = [result for result in results if result.clip.name in clip_names]
                print_section(f"Rendered, {title}", subset, caption)


if __name__ == "__main__":
    main()
