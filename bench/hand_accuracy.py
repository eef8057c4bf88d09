"""The accuracy of hands, as the tables of docs/benchmarks.md: rendered clips, photographs, and no hands."""

import argparse
import json
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import datasets
import mediapipe_environment
import numpy as np
import scenes
from tabulate import tabulate

from symtrack_ros.config import load
from symtrack_ros.evaluation import tables
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.hand_metrics import compute_hand_metrics, count_hand_metrics
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.records import parse_record
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import Hand, Record
from symtrack_ros.skeleton import JointState

TUNING_CLIPS, OTHER_CLIPS = ("offer", "close_handover", "table_hands", "point"), ("sit_lie", "poster")
SMALL_SCALE = 0.25  # of the photographs, which leaves palms of about 20 px


def track_frames(pipeline: Pipeline, frames: Iterable[Frame]) -> list[Record]:
    pipeline.reset()
    return list(pipeline.run(frames))


def score_clip(pipeline: Pipeline, name: str, mode: str) -> Counts:
    """`mode` is depth, stereo or MediaPipe."""
    directory = datasets.DATA / "close" / name
    video, calibration = directory / "left.mp4", (directory / "left.yaml", directory / "right.yaml")
    if mode == "MediaPipe":
        output = mediapipe_environment.run_script("hand_peer.py", video, stdout=subprocess.PIPE)
        records = list(map(parse_record, output.splitlines()))
    elif mode == "depth":
        source = Source(video, depth=directory / "depth.mkv", calibration=calibration[:1])
        records = track_frames(pipeline, source.open().frames)
    else:
        records = track_frames(
            pipeline, Source(video, directory / "right.mp4", calibration=calibration).open().frames
        )
    stamps = np.array([record.stamp for record in records])
    return count_hand_metrics(read_labels(directory / "labels.json"), [r.hands for r in records], stamps)


def generate_clip_rows(pipeline: Pipeline) -> Iterator[tuple[str, Counts]]:
    for mode in ("depth", "stereo"):
        counts = {name: score_clip(pipeline, name, mode) for name in TUNING_CLIPS + OTHER_CLIPS}
        yield f"{mode}, the first four", sum((counts[name] for name in TUNING_CLIPS), Counts())
        yield from ((f"{mode}, {name}", value) for name, value in counts.items())
    for label, names in (("the first four", TUNING_CLIPS), ("the other two", OTHER_CLIPS)):
        yield (
            f"MediaPipe, {label}",
            sum((score_clip(pipeline, name, "MediaPipe") for name in names), Counts()),
        )


def find_photograph_hands(pipeline: Pipeline, path: Path, scale: float = 1.0) -> list[Hand]:
    """Return the visible hands in the scored frame of the photograph's scene, in the photograph's pixels."""
    frames = (
        replace(frame, image=cv2.resize(frame.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        for frame in islice(scenes.generate_drift_scene(path), scenes.SCORED_FRAME + 1)
    )
    hands = track_frames(pipeline, frames)[-1].hands.hands
    return [replace(hand, xy=hand.xy / scale) for hand in hands if hand.state == JointState.VISIBLE]


def score_photographs(pipeline: Pipeline, scale: float) -> tuple[int, int, int]:
    """Return the numbers of held-out hands: labeled, found with their center in the box, and of its shape."""
    directory, results = datasets.DATA / "hand_shapes", []
    for name, labels in sorted(json.loads((directory / "labels.json").read_text()).items())[
        datasets.HELD_OUT :: 2
    ]:
        hands = find_photograph_hands(pipeline, directory / "images" / name, scale)
        for label in labels:
            low, high = np.reshape(label["box"], (2, 2))
            inside = [
                hand
                for hand in hands
                if (abs(hand.xy.mean(axis=0) - (low + high) / 2) <= (high - low) / 2).all()
            ]
            results.append((1, bool(inside), bool(inside) and inside[0].shape.name.lower() == label["shape"]))
    return tuple(np.sum(results, axis=0).tolist())


def count_false_scenes(pipeline: Pipeline, scene_frames: Iterable[Iterable[Frame]]) -> tuple[int, int]:
    """Return the numbers of scenes, and of those with a hand in any frame."""
    results = [
        any(record.hands.hands for record in track_frames(pipeline, frames)) for frames in scene_frames
    ]
    return len(results), sum(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("clips", "photographs", "empty"))
    parser.add_argument("--set", action="append", default=["hands.enabled=true"], metavar="KEY=VALUE")
    args = parser.parse_args()
    pipeline = Pipeline(load(None, args.set))
    if args.only in (None, "clips"):
        metrics = {
            name: {"hands": compute_hand_metrics(counts)} for name, counts in generate_clip_rows(pipeline)
        }
        print(tables.build_table(metrics, tables.HAND_COLUMNS).to_markdown(), end="\n\n", flush=True)
    if args.only in (None, "photographs"):
        rows = [(scale, *score_photographs(pipeline, scale)) for scale in (1.0, SMALL_SCALE)]
        print(tabulate(rows, ["scale", "hands", "found", "shape right"], "pipe"), end="\n\n", flush=True)
    if args.only in (None, "empty"):
        robots = sorted((datasets.DATA / "robot_arms").glob("*.jpg"))
        sets = {
            "robot arms": map(scenes.generate_drift_scene, robots),
            "no people": map(scenes.generate_empty_scene, datasets.list_photographs(datasets.HELD_OUT)),
        }
        rows = [(name, *count_false_scenes(pipeline, frames)) for name, frames in sets.items()]
        print(tabulate(rows, ["", "scenes", "with a hand"], "pipe"))


if __name__ == "__main__":
    main()
