"""Prints how well people are found: in photographs, dim light, groups and the real clips of cases/real.

.venv/bin/python bench/detection.py [--only SET ...] [--tuning] [--jobs N] [KEY=VALUE ...]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import datasets
import numpy as np
import real_clips
import scenes
from score_examples import load_stage

from symtrack_ros.evaluation.baselines import run_tracker
from symtrack_ros.evaluation.counts import Counts, compute_f1, compute_ratio
from symtrack_ros.evaluation.matching import ARMS, LIMBS, match_people
from symtrack_ros.evaluation.pose_metrics import count_pose_metrics
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import LabeledImage, Labels, read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.offline.workers import WorkerPool
from symtrack_ros.results import Skeletons
from symtrack_ros.skeleton import JointState

DEPTH_SEQUENCES = ("rendered/reach_table", "rendered/wave_head", "close/offer", "close/point")
BLURRED_SEQUENCES = ("reach_table", "wave_head", "turn", "walk_profile", "moving_camera")

Tracker = Callable[[Iterable[Frame]], list[Skeletons]]


def track_frames(assignments: tuple[str, ...], frames: Iterable[Frame]) -> list[Skeletons]:
    stage = load_stage(assignments)
    stage.reset(1)
    return run_tracker([stage.update(frame) for frame in frames], stage.settings)


def score_results(labels: Labels, results: list[Skeletons], joints: Any = LIMBS) -> Counts:
    return count_pose_metrics(match_people(labels, PoseTable.from_results(results), joints))


def score_clip(track: Tracker, clip: datasets.DatasetClip, degrade: Callable[..., Any] = iter) -> Counts:
    results = track(degrade(Source(clip.video).open().frames))
    return score_results(read_labels(clip.labels), results, ARMS if clip.set_name == "upper_body" else LIMBS)


def build_coco_labels(photograph: datasets.Photograph) -> Labels:
    """The people with five visible limb joints and a quarter of the image's height, at SCORED_FRAME."""
    boxes, visibilities = (
        np.reshape(photograph.boxes, (-1, 2, 2)),
        np.reshape(photograph.visibilities, (-1, 14)),
    )
    count, height = len(boxes), len(cv2.imread(str(photograph.path)))
    labels = Labels(
        photograph.path,
        (LabeledImage(photograph.path.name, scenes.SCORED_FRAME, None, None, None),),
        everyone_labeled=False,
        image_index=np.zeros(count, int),
        track_id=np.arange(count),
        size=np.array([size for _, size in photograph.people]),
        xy=np.reshape([xy for xy, _ in photograph.people], (-1, 14, 2)),
        visible_fraction=visibilities,
        unmasked_xyz=np.full((count, 14, 3), np.nan),
        head_occluded=np.full((count, 2), np.nan),
        attributes=np.full(count, {}),
        is_verified=True,
        notes=(),
    )
    return labels.select_rows(
        (np.nansum(visibilities, axis=1) >= 5) & (np.ptp(boxes, axis=1)[:, 1] >= height / 4)
    )


def score_coco_scene(track: Tracker, photograph: datasets.Photograph) -> Counts:
    results = track(scenes.generate_drift_scene(photograph.path))
    match = match_people(build_coco_labels(photograph), PoseTable.from_results(results))
    visible_xy = [
        person.xy[person.state == JointState.VISIBLE] for person in results[scenes.SCORED_FRAME].people
    ]
    has_extra = any(len(xy) and not photograph.is_in_labeled_box(xy) for xy in visible_xy)
    return Counts(
        found=np.array([match.found.sum(), len(match.found)]),
        occlusion=count_pose_metrics(match.select_rows(match.found))["occlusion"],
        false_people=np.array([has_extra, 1]) * photograph.has_all_boxes,
    )


def score_empty_scene(track: Tracker, path: Path, generate: Callable[[Path], Iterable[Frame]]) -> Counts:
    return Counts(false_people=np.array([any(result.people for result in track(generate(path))), 1]))


def score_altered_sequence(track: Tracker, sequence: str, kind: str) -> Counts:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name) / kind
        command = [
            sys.executable,
            datasets.DATA.parent / "cases" / "alter.py",
            kind,
            datasets.DATA / sequence,
        ]
        subprocess.run([*command, directory], check=True)
        labels = read_labels(directory / "labels.json")
        results = track(Source(directory / "left").open().frames)
    match = match_people(labels, PoseTable.from_results(results))
    found_counts = np.bincount(match.frame, match.found)
    all_found = np.array([np.sum(found_counts == np.bincount(match.frame)), len(found_counts)])
    return count_pose_metrics(match) + Counts(correct_frames=all_found)


def score_backlit_sequence(track: Tracker, sequence: str) -> Counts:
    directory = datasets.DATA / sequence
    labels = read_labels(directory / "labels.json")
    frames = (
        Source(directory / "left.mp4", depth=directory / "depth.mkv", calibration=(directory / "left.yaml",))
        .open()
        .frames
    )
    person_depths = np.nanmax(labels.unmasked_xyz[..., 2], axis=1)
    return score_results(labels, track(scenes.backlight_frames(frames, person_depths)))


def score_real_clip(track: Tracker, name: str) -> Counts:
    results = track(Source(real_clips.DIRECTORY / f"{name}.mp4").open().frames)
    is_correct = real_clips.find_correct_frames(name, results)
    return Counts(
        correct_frames=np.array([sum(is_correct), len(is_correct)]),
        delay=max(real_clips.measure_report_delays(name, results)),
    )


def list_sets(split: int) -> dict[str, tuple[Callable[..., Counts], list[Any]]]:
    """The scoring function and the inputs of each set."""
    clips = datasets.list_clips(split)
    full_body, upper_body = (
        [clip for clip in clips if clip.set_name == name] for name in ("full_body", "upper_body")
    )
    return {
        "full_body": (score_clip, full_body),
        "dim": (partial(score_clip, degrade=scenes.dim_frames), full_body),
        "upper_body": (score_clip, upper_body),
        "mocap": (score_clip, datasets.list_mocap_clips(split)),
        "coco": (score_coco_scene, datasets.list_coco_photographs(split)),
        "empty": (
            partial(score_empty_scene, generate=scenes.generate_empty_scene),
            datasets.list_photographs(split),
        ),
        "robot_arms": (
            partial(score_empty_scene, generate=scenes.generate_drift_scene),
            datasets.list_robot_photographs(split),
        ),
        "adjacent_person": (partial(score_altered_sequence, kind="adjacent_person"), list(DEPTH_SEQUENCES)),
        "blurred_face": (
            partial(score_altered_sequence, kind="blurred_face"),
            [f"rendered/{name}" for name in BLURRED_SEQUENCES],
        ),
        "bright_window": (score_backlit_sequence, list(DEPTH_SEQUENCES)),
        "real": (score_real_clip, list(real_clips.ENTRIES)),
    }


def format_row(name: str, counts: Counts) -> str:
    keys = "found", "pck@0.2", "pck@0.1", "correct_frames", "false_people"
    percentages = [compute_ratio(counts[key], 100) for key in keys]
    cells = ["" if value is None else f"{value:.1f}" for value in percentages]
    cells += [str(counts.get(key, "")) for key in ("double_counts", "swaps")]
    cells += [
        f"{value:.2f}" if value is not None else ""
        for value in (compute_f1(counts["occlusion"]), counts.get("delay"))
    ]
    return f"| {' | '.join([name, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="one set; repeatable")
    parser.add_argument("--tuning", action="store_true", help="use the split that the scores were fitted to")
    parser.add_argument("--each", action="store_true", help="print a row for each input")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("assignments", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    sets = list_sets(datasets.TUNING if args.tuning else datasets.HELD_OUT)
    print("| set | found % | PCK@0.2 | PCK@0.1 | correct frames % | scenes with a false person % ", end="")
    print("| double counts | swaps | occlusion F1 | first report, s |\n|---" + "|--:" * 9 + "|")
    with closing(WorkerPool(args.jobs)) as workers:
        track = partial(track_frames, tuple(args.assignments))
        pending = {
            name: workers.map_items(partial(sets[name][0], track), sets[name][1])
            for name in args.only or sets
        }
        for name, results in pending.items():
            inputs, counts = sets[name][1], list(results)
            for item, item_counts in zip(inputs, counts, strict=True):
                if args.each or isinstance(item, str):
                    label = getattr(item, "video", getattr(item, "path", item))
                    print(format_row(f"{name}: {Path(label).stem}", item_counts))
            if name != "real":
                print(format_row(name, sum(counts, Counts())), flush=True)


if __name__ == "__main__":
    main()
