"""Measures every headline figure of speed against MediaPipe in one run, and prints a Markdown table.

.venv/bin/python bench/overview.py

It takes about 10 minutes on two cores. speed.py, live.py and commands.py have the details.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import mediapipe_environment
import speed
from tabulate import tabulate

from symtrack_ros.cli.main import main as run_symtrack
from symtrack_ros.config import Settings
from symtrack_ros.inference.graph import get_core
from symtrack_ros.inference.network import resolve_precision
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline

RENDERED = datasets.DATA / "rendered"
Row = tuple[str, float, float | None]  # title, ours, the peer's


def measure_command(videos: list[Path], options: list[str], solution: str) -> tuple[float, float]:
    """Return the ms per frame of `symtrack track` and of peer_command.py, both without their startup."""
    our_time, peer_time, frame_count = 0.0, 0.0, 0
    with tempfile.TemporaryDirectory() as directory:
        command = ["track", "--out", f"{directory}/ours.jsonl", *options]
        run_symtrack([*command, speed.list_real_clips()[0]])  # loads the pipeline, which later runs share
        for video in videos:
            start = time.process_time()
            if run_symtrack([*command, str(video)]):
                sys.exit(1)
            our_time += time.process_time() - start
            arguments = video, f"{directory}/peer.jsonl", solution
            peer_time += float(
                mediapipe_environment.run_script("peer_command.py", *arguments, capture_output=True)
            )
            frame_count += Source(video).open().frame_count
    return 1000 * our_time / frame_count, 1000 * peer_time / frame_count


def measure_offline() -> Iterator[Row]:
    rendered = [RENDERED / name / "left.mp4" for name in speed.ONE_PERSON_CLIPS]
    held_out = [clip.video for clip in datasets.list_mocap_clips(datasets.HELD_OUT)]
    options = ["--set", "precision=int8"] if resolve_precision(Settings()) == "bf16" else []
    yield "`track` without bf16, one rendered person, ms a frame", *measure_command(rendered, options, "pose")
    yield "… held-out motion capture, with a bystander", *measure_command(held_out[:2], options, "pose")
    hand_options = [*options, "--hands"]
    yield (
        "… rendered, with hands, against Holistic",
        *measure_command(rendered[::2], hand_options, "holistic"),
    )
    pipeline = Pipeline()
    for title, clips in (
        ("the stages, one rendered person, ms a frame", list(map(str, rendered[1::2]))),
        ("… held-out JHMDB clips", speed.list_real_clips()),
        ("… two people, against its one", [str(RENDERED / "two_cross" / "left.mp4")]),
    ):
        yield title, *speed.compare_cpu_time(pipeline, clips)[:2]


def run_live(part: str, *options: str) -> dict[str, Any]:
    command = [sys.executable, Path(__file__).with_name("live.py"), RENDERED, "--only", part, *options]
    return json.loads(subprocess.check_output(command))


def measure_live(*options: str) -> Iterator[Row]:
    results = run_live("speed", *options)
    peer, mono, stereo = (results[name] for name in ("peer, mono", "ours, mono", "ours, stereo"))
    yield "live, skeletons a second", mono["skeletons (Hz)"], peer["landmarks (Hz)"]
    yield "… CPU of all nodes, ms a message", mono["CPU per message (ms)"], peer["CPU per message (ms)"]
    for name in ("median", "p95"):
        latencies = stereo[f"bodies latency, {name} (ms)"], peer[f"landmarks latency, {name} (ms)"]
        yield f"… image to `bodies` in stereo, {name}, ms", *latencies
    yield "… memory of all nodes, MB", mono["memory (MB)"], peer["memory (MB)"]
    yield "… with `one_process`", results["ours, mono, one process"]["memory (MB)"], peer["memory (MB)"]
    results = run_live("startup", *options)
    warm, cold = (results[f"ours, mono, {cache}"] for cache in ("warm", "cold"))
    peer_start = results["peer, mono, warm"]["start to landmarks (s)"]
    yield "start to the first skeleton with a stock camera, s", warm["start to skeletons (s)"], peer_start
    yield "… with a cold cache", cold["start to skeletons (s)"], None
    yield "… and to the first body", cold["start to bodies (s)"], None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", default="30", help="the live camera's frame rate in Hz")
    rate = parser.parse_args().rate
    rows = [(*row, row[2] and row[1] / row[2]) for row in (*measure_offline(), *measure_live("--rate", rate))]
    processor = get_core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    headings = [f"{processor}, {resolve_precision(Settings())}", "ours", "MediaPipe full", "ratio"]
    print(tabulate(rows, headings, "pipe", floatfmt=("", ".1f", ".1f", ".2f")))


if __name__ == "__main__":
    main()
