"""Prints the table of docs/networks.md, and draws its plot: accuracy against CPU time for each back end.

    .venv/bin/python bench/networks.py [--plot docs/networks.svg]

Accuracy is on the held-out half of JHMDB's full-body clips, and is kept in `--out` until that is deleted.
"""

import argparse
import json
import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import datasets
import mediapipe_environment
import numpy as np
from detection import score_clip, score_results, track_frames
from per_frame_maxima import find_maxima
from speed import ONE_PERSON_CLIPS, measure_mediapipe
from tabulate import tabulate
from timed_clip import load_frames, measure_cpu_time

from symtrack_ros.appearance.blazepose import variants, weights
from symtrack_ros.config import Settings, load
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.metrics import Metrics, compute_metrics
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.records import read_records
from symtrack_ros.offline.workers import WorkerPool
from symtrack_ros.pipeline import Pipeline

SYSTEMS = {
    "blazepose_lite": ("appearance=blazepose_lite",),
    "blazepose": (),
    "blazepose_heavy": ("appearance=blazepose_heavy",),
    "onnx, SimplePose": datasets.ONNX_SETTINGS,
    "hog": ("appearance=hog",),
}
PEERS = {"MediaPipe lite": 0, "MediaPipe full": 1, "MediaPipe heavy": 2}  # with its model_complexity
MAXIMA = "SimplePose's maxima"
METRICS = {"found": "found %", "pck@0.2": "PCK@0.2", "pck@0.1": "PCK@0.1"}
METRICS |= {"double_counts": "double counts", "swaps": "swaps"}
CLIPS = [clip for clip in datasets.list_clips(datasets.HELD_OUT) if clip.set_name == "full_body"]
TIMED_CLIPS = {
    "real": [str(clip.video) for clip in CLIPS[::12]],
    "rendered": [str(datasets.DATA / "rendered" / name / "left.mp4") for name in ONE_PERSON_CLIPS[::3]],
}


def score_records(directory: Path, clip: datasets.DatasetClip) -> Counts:
    records = read_records(directory / f"{clip.video.stem}.jsonl")
    return score_results(read_labels(clip.labels), [record.skeletons for record in records])


def score_maxima(clip: datasets.DatasetClip) -> Counts:
    return score_results(read_labels(clip.labels), find_maxima(datasets.ONNX_SETTINGS, clip))


def measure_accuracy(name: str, output_directory: Path) -> Metrics:
    if not (path := output_directory / f"{name}.json").exists():
        score: Callable[[datasets.DatasetClip], Counts] = score_maxima
        if name in SYSTEMS:
            score = partial(score_clip, partial(track_frames, SYSTEMS[name]))
        elif name in PEERS:
            options = "--complexity", PEERS[name], "--only", *(clip.video.stem for clip in CLIPS)
            mediapipe_environment.write_records(CLIPS[0].video.parent, output_directory / name, *options)
            score = partial(score_records, output_directory / name)
        with closing(WorkerPool(2)) as workers:
            metrics = compute_metrics(sum(workers.map_items(score, CLIPS), Counts()))
        path.write_text(json.dumps({key: metrics[key] for key in METRICS}))
    return json.loads(path.read_text())


def measure_times(clip_specs: list[str]) -> dict[str, float]:
    """Return the mean ms per frame of each system. They take turns on each clip."""
    pipelines = {name: Pipeline(load(None, assignments)) for name, assignments in SYSTEMS.items()}
    times: dict[str, list[float]] = {name: [] for name in SYSTEMS | PEERS}
    for clip_spec in clip_specs:
        for name, pipeline in pipelines.items():
            pipeline.reset()
            times[name].append(measure_cpu_time(pipeline.update, load_frames(clip_spec)))
        for name, complexity in PEERS.items():
            times[name].append(measure_mediapipe(clip_spec, False, complexity))
    return {name: float(np.mean(values)) for name, values in times.items()}


def draw_plot(points: dict[str, tuple[float, float]]) -> str:
    """Return an SVG of each system's ms per frame, on a logarithmic axis, and PCK@0.2."""

    def locate_point(milliseconds: float, pck: float) -> tuple[int, int]:
        return round(60 + 120 * math.log2(milliseconds / 10)), round(20 + 6 * (100 - pck))

    def draw_text(x: float, y: float, text: object, anchor: str = "middle", color: str = "#333") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{color}">{text}</text>'

    parts = ['<rect width="640" height="370" fill="white"/>']
    for milliseconds in (10, 20, 40, 80, 160):
        x, y = locate_point(milliseconds, 50)
        parts += [f'<path d="M{x} 20V{y}" stroke="#ddd"/>', draw_text(x, y + 18, milliseconds)]
    for pck in range(50, 101, 10):
        x, y = locate_point(10, pck)
        parts += [f'<path d="M{x} {y}H580" stroke="#ddd"/>', draw_text(x - 8, y + 4, pck, "end")]
    for name, point in points.items():
        (x, y), color = locate_point(*point), "#666" if name in PEERS else "#c25400"
        offset, anchor = (-9, "end") if name.endswith("lite") else (9, "start")
        parts.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{color}"/>')
        parts.append(draw_text(x + offset, y + 4, name, anchor, color))
    parts.append(draw_text(320, 360, "CPU time on real clips, ms a frame"))
    parts.append(f'<g transform="rotate(-90)">{draw_text(-170, 20, "PCK@0.2")}</g>')
    header = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="370" style="font: 12px sans-serif">'
    return "\n".join([header, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=mediapipe_environment.ROOT / "out" / "networks")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for variant in (variants.LITE, variants.HEAVY):
        mediapipe_environment.install_network(weights.fetch_weights(Settings(), variant))
    accuracy = {name: measure_accuracy(name, args.out) for name in (*SYSTEMS, *PEERS, MAXIMA)}
    times = {title: measure_times(clip_specs) for title, clip_specs in TIMED_CLIPS.items()}
    rows = [
        [name, *metrics.values(), *(column.get(name) for column in times.values())]
        for name, metrics in accuracy.items()
    ]
    print(
        tabulate(rows, ["", *METRICS.values(), *(f"ms, {title}" for title in times)], "pipe", floatfmt=".1f")
    )
    if args.plot:
        args.plot.write_text(
            draw_plot({name: (ms, accuracy[name]["pck@0.2"]) for name, ms in times["real"].items()})
        )


if __name__ == "__main__":
    main()
