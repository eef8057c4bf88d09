"""Runs the nodes with hands in stereo while people come and go, and prints memory and latency each minute.

.venv/bin/python bench/soak.py ../shared/data --minutes 20
"""

import argparse
import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import live_harness  # first, since it configures the process

# isort: split
import cv2
import numpy as np

from symtrack_ros.config import load
from symtrack_ros.frames import Frame
from symtrack_ros.nodes.graph import NodeGraph
from symtrack_ros.nodes.live.supervisor import NodeSupervisor
from symtrack_ros.nodes.ros import open_ros_context

CLIPS = ("pillar", "two_cross", "wave_head")  # 5 s each, followed by 5 s of an empty scene: a 30 s cycle
WARM_UP_MINUTES = 2  # excluded from the growth


def generate_frames(data_directory: Path) -> Iterator[Frame]:
    """Yield each clip, then a pan over an empty photograph with a disparity of 10 px."""
    for name, photograph in zip(CLIPS, sorted((data_directory / "empty").glob("*.jpg")), strict=False):
        frames = live_harness.load_rendered_frames(data_directory / "rendered" / name, stereo=True)
        yield from frames
        background = cv2.resize(cv2.imread(str(photograph)), (800, 480))
        for x in range(len(frames)):
            yield replace(frames[0], image=background[:, x : x + 640], right=background[:, x + 10 : x + 650])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--rate", type=float, default=30, help="the camera's frame rate in Hz")
    args = parser.parse_args()
    namespace, settings, rows = f"/soak_{os.getpid()}", load(None, ["hands.enabled=true"]), []
    lags = {"bodies": 0, "hands": 0, "skeletons": settings.lag}
    print("minute  memory MB  CPU %  bodies Hz, ms  hands Hz, ms  skeletons Hz, ms beyond the lag (medians)")
    with open_ros_context(), NodeSupervisor(NodeGraph(namespace, hands=True), settings) as supervisor:
        harness = live_harness.LatencyHarness(namespace, args.rate, lags)
        pids = [process.pid for process in supervisor.processes.values()]
        message_cycle = itertools.cycle(harness.encode_frames(generate_frames(args.data)))
        while not all(harness.arrivals.values()):
            supervisor.check_processes(is_playback=True)
            harness.play_frames(message_cycle, 1)
        for minute in range(1, args.minutes + 1):
            harness.clear_arrivals()
            usage_before = live_harness.measure_resource_usage(pids)
            harness.play_frames(message_cycle, 60)
            supervisor.check_processes(is_playback=True)
            usage = live_harness.measure_resource_usage(pids)
            row = [usage.memory, 100 * (usage.cpu_time - usage_before.cpu_time) / 60]
            for topic, lag in lags.items():
                row += [len(harness.arrivals[topic]) / 60, np.median(harness.compute_latencies(topic, lag))]
            rows.append(row)
            print(f"{minute:6}", *(f"{value:9.1f}" for value in row), flush=True)
    initial = np.median(rows[WARM_UP_MINUTES : WARM_UP_MINUTES + 3], axis=0)
    final = np.median(rows[-3:], axis=0)
    print("growth", *(f"{value:+8.1f}%" for value in 100 * (final / initial - 1)))


if __name__ == "__main__":
    main()
