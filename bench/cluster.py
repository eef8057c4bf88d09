"""Measures the overhead per clip of `track --scheduler`, with a scheduler and one worker on this host.

.venv/bin/python bench/cluster.py

The clips have one dark frame, so that tracking them takes almost no time.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster
from tabulate import tabulate

from symtrack_ros.cli.main import main as run_symtrack
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.video.writer import VideoWriter


def measure_run(clips: list[Path], output_directory: Path, options: list[str]) -> float:
    """Return the elapsed s."""
    start = time.perf_counter()
    if run_symtrack(["track", *map(str, clips), "--out", str(output_directory), *options]):
        raise SystemExit(1)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs=2, default=[30, 300], help="the two sizes of a run")
    counts, rows = parser.parse_args().clips, []
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, tempfile.TemporaryDirectory() as directory:
        clips = [Path(directory, f"{index}.mp4") for index in range(max(counts))]
        with OutputTransaction() as transaction:
            VideoWriter(clips[0], transaction).write(0, np.zeros((240, 320, 3), np.uint8))
        for path in clips[1:]:
            shutil.copy(clips[0], path)
        scheduler = ["--scheduler", cluster.scheduler_address]
        for name, options in (("one process", []), ("cluster", scheduler)):
            measure_run(clips[:1], Path(directory, "warm_up"), options)
            for title in (name, "a rerun") if options else (name,):
                times = [
                    measure_run(clips[:count], Path(directory, f"{name}{count}"), options) for count in counts
                ]
                rows.append([title, *times, 1000 * (times[1] - times[0]) / (counts[1] - counts[0])])
    headings = ["`track`", *(f"{count} clips, s" for count in counts), "ms for each further clip"]
    print(tabulate(rows, headings, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
