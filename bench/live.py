"""Compares the live nodes with a minimal MediaPipe node: latency, rate, CPU, startup, memory and accuracy.

.venv/bin/python bench/live.py ../shared/data/rendered
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from unittest import mock

import live_harness  # first, since it configures the process

# isort: split
import cv2
import mediapipe_environment
import numpy as np
from commands import link_weights

from symtrack_ros.config import Settings
from symtrack_ros.evaluation import metrics
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.record_writer import RecordWriter
from symtrack_ros.io.records import read_records
from symtrack_ros.nodes import middleware
from symtrack_ros.nodes.graph import NodeGraph
from symtrack_ros.nodes.live.player import PlaybackOptions
from symtrack_ros.nodes.live.runner import play_source
from symtrack_ros.nodes.live.supervisor import NodeSupervisor, set_parent_death_signal
from symtrack_ros.nodes.ros import open_ros_context
from symtrack_ros.pipeline import Pipeline

MetricValues = dict[str, float]
SPEED_CLIP = "reach_table"
CROWD_CLIPS = (
    "walk_profile",
    "turn",
    "reach_table",
    "wave_head",
    "jog_profile",
    "moving_camera",
    "turn",
    "wave_head",
)
ACCURACY_CLIPS = (("turn", False), ("walk_profile", False), ("wave_head", True), ("reach_table", True))
"""Name, and whether to use stereo."""

PEER_SYSTEM = "peer, mono"
SYSTEMS = (PEER_SYSTEM, "ours, mono", "ours, stereo", "ours, mono, one process")
WARM_UP_TIME = 3.0  # s after all people are detected
DETECTION_TIMEOUT = 300.0  # s
ROS_VARIABLES = ("_ROS_WHEELS", "AMENT_", "LD_LIBRARY_PATH")  # that would load this environment's ROS
_namespaces = (f"/bench_{os.getpid()}_{index}" for index in itertools.count())


def measure_speed(directory: Path, rate: float, duration: float, round_count: int) -> dict[str, MetricValues]:
    """Return each system's medians over `round_count` rounds. Each round runs every system once."""
    trials: dict[str, list[MetricValues]] = {system: [] for system in SYSTEMS}
    with open_ros_context():
        for _, system in itertools.product(range(round_count), SYSTEMS):
            frames = live_harness.load_rendered_frames(directory / SPEED_CLIP, "stereo" in system)
            trials[system].append(_run_trial(system, frames, rate, duration))
    return {system: _compute_medians(rows) for system, rows in trials.items()}


def measure_startup(directory: Path, rate: float, round_count: int) -> dict[str, MetricValues]:
    """With a camera that lacks our DDS profile. Call this first: Fast DDS reads the profile once."""
    for variable in (middleware.PROFILE_VARIABLE, middleware.LEGACY_PROFILE_VARIABLE):
        os.environ.pop(variable, None)
    frames = live_harness.load_rendered_frames(directory / SPEED_CLIP, False)
    with open_ros_context(), tempfile.TemporaryDirectory() as cache_root:
        results = {
            f"{system}, warm": _compute_medians(
                [_run_trial(system, frames, rate, 0) for _ in range(round_count)]
            )
            for system in SYSTEMS[:2]
        }
        with mock.patch.dict(os.environ, link_weights(Path(cache_root)), NUMBA_CACHE_DIR=cache_root):
            return results | {f"{SYSTEMS[1]}, cold": _run_trial(SYSTEMS[1], frames, rate, 0)}


def measure_crowds(directory: Path, rate: float, duration: float) -> dict[str, MetricValues]:
    """Measure four and eight people, one clip each, tiled in two rows of an image 1280 px wide."""
    results = {}
    for person_count in (4, 8):
        sources = [
            live_harness.create_rendered_source(directory / name, False)
            for name in CROWD_CLIPS[:person_count]
        ]
        frames, scale = [], 4 / person_count
        for tiles in zip(*(source.open().frames for source in sources), strict=True):
            image = np.vstack([np.hstack([tile.image for tile in row]) for row in (tiles[::2], tiles[1::2])])
            frames.append(replace(tiles[0], image=cv2.resize(image, None, fx=scale, fy=scale)))
        with open_ros_context():
            for system in ("ours, mono", "ours, mono, one process"):
                results[f"{system}, {person_count} people"] = _run_trial(
                    system, frames, rate, duration, person_count
                )
    return results


def measure_accuracy(directory: Path, speed_factor: float) -> dict[str, MetricValues]:
    """Compare live and offline accuracy. Every joint of a dropped frame counts as a miss."""
    results = {}
    for name, stereo in ACCURACY_CLIPS:
        source = live_harness.create_rendered_source(directory / name, stereo)
        labels = read_labels(directory / name / "labels.json")
        with tempfile.TemporaryDirectory() as output_directory:
            output_path = Path(output_directory) / "live.jsonl"
            with OutputTransaction() as transaction:
                options, writer = PlaybackOptions(speed_factor), RecordWriter(output_path, transaction)
                play_source(NodeGraph(next(_namespaces)), Settings(), source, options, writer)
            runs = {
                "live": list(read_records(output_path)),
                "offline": list(Pipeline().run(source.open().frames)),
            }
        row: MetricValues = {"dropped frames": sum(record.dropped for record in runs["live"])}
        for mode, records in runs.items():
            if stereo:
                counts = metrics.score_upper_bodies(labels, [record.upper_bodies for record in records])
                row[f"3D error, {mode} (cm)"] = metrics.compute_metrics(counts)["error_3d_cm"]
            else:
                counts = metrics.score_skeletons(labels, [record.skeletons for record in records])
                row[f"PCK@0.1, {mode}"] = metrics.compute_metrics(counts)["pck@0.1"]
        results[name] = row
    return results


def _compute_medians(rows: list[MetricValues]) -> MetricValues:
    return {key: median(row[key] for row in rows) for key in rows[0]}


@contextmanager
def _run_system(system: str, namespace: str) -> Iterator[list[int]]:
    """Start the processes of `system`, and yield their ids."""
    if system != PEER_SYSTEM:
        with NodeSupervisor(NodeGraph(namespace, "one process" in system), Settings()) as supervisor:
            yield [process.pid for process in supervisor.processes.values()]
        return
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ROS_VARIABLES)}
    environment["PYTHONPATH"] = str(mediapipe_environment.ROOT)
    command = [
        mediapipe_environment.prepare_interpreter(),
        Path(__file__).with_name("peer_node.py"),
        namespace,
    ]
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.DEVNULL, preexec_fn=set_parent_death_signal
    ) as process:
        try:
            yield [process.pid]
        finally:
            process.terminate()


def _run_trial(
    system: str, frames: Sequence[Frame], rate: float, duration: float, person_count: int = 1
) -> MetricValues:
    """With a `duration` of 0 s, only the startup is measured."""
    namespace = next(_namespaces)
    lags = {"landmarks": 0} if system == PEER_SYSTEM else {"skeletons": Settings().lag, "bodies": 0}
    harness = live_harness.LatencyHarness(namespace, rate, lags)
    messages = harness.encode_frames(frames[:: max(1, round(30 / rate))])
    message_cycle = itertools.cycle(messages + messages[-2:0:-1])
    launch_time = time.time()
    with ExitStack() as stack:
        stack.callback(harness.node.destroy_node)
        pids, values = stack.enter_context(_run_system(system, namespace)), {}
        for topic, arrivals in harness.arrivals.items():
            while not (detections := [result for result in arrivals if result.person_count >= person_count]):
                if time.time() - launch_time > DETECTION_TIMEOUT:
                    raise RuntimeError(
                        f"{system}: {person_count} people not detected in {DETECTION_TIMEOUT} s"
                    )
                harness.play_frames(message_cycle, 0.2)
            values[f"start to {topic} (s)"] = detections[0].arrival_time / 1e9 - launch_time
        if not duration:
            return values
        harness.play_frames(message_cycle, WARM_UP_TIME)
        harness.clear_arrivals()
        usage_before, start_time = live_harness.measure_resource_usage(pids), time.monotonic()
        harness.play_frames(message_cycle, duration)
        elapsed_time, usage = time.monotonic() - start_time, live_harness.measure_resource_usage(pids)
    cpu_time, results = usage.cpu_time - usage_before.cpu_time, harness.arrivals[next(iter(lags))]
    values |= {
        "people in a message": mean(result.person_count for result in results),
        "memory (MB)": usage.memory,
        "CPU (% of a core)": 100 * cpu_time / elapsed_time,
        "CPU per message (ms)": 1000 * cpu_time / len(results),
    }
    for topic, lag in lags.items():
        p50, p95 = np.percentile(harness.compute_latencies(topic, lag), (50, 95)).tolist()
        values[f"{topic} (Hz)"] = len(harness.arrivals[topic]) / elapsed_time
        values |= {f"{topic} latency, median (ms)": p50, f"{topic} latency, p95 (ms)": p95}
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rendered", type=Path, help="the directory of rendered sequences")
    parser.add_argument("--rate", type=float, default=30, help="the camera's frame rate in Hz")
    parser.add_argument("--seconds", type=float, default=10, help="the duration of each trial")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only", choices=("speed", "crowds", "accuracy", "startup"), help="startup runs only alone"
    )
    args = parser.parse_args()
    results: dict[str, MetricValues] = {}
    if args.only == "startup":
        results |= measure_startup(args.rendered, args.rate, args.rounds)
    if args.only in (None, "speed"):
        results |= measure_speed(args.rendered, args.rate, args.seconds, args.rounds)
    if args.only in (None, "crowds"):
        results |= measure_crowds(args.rendered, args.rate, args.seconds)
    if args.only in (None, "accuracy"):
        results |= measure_accuracy(args.rendered, args.rate / 30)
    rounded = {
        name: {key: value and round(value, 1) for key, value in row.items()} for name, row in results.items()
    }
    print(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
