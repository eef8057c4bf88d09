"""Times the offline commands on clips of 150 and 1500 frames, and prints Markdown tables.

The clip is a rendered 640x480 sequence, played forward and backward. Times include process startup.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import datasets
from platformdirs import user_cache_path
from tabulate import tabulate
from tqdm import tqdm

from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.writer import VideoWriter
from symtrack_ros.pipeline import Pipeline

ROOT = Path(__file__).resolve().parents[1]
SYMTRACK = [sys.executable, "-c", "import sys; from symtrack_ros.cli.main import main; sys.exit(main())"]
COMMANDS = {
    "`--help`": "--help",
    "`bag`": "bag clip.mp4 --out raw.mcap",
    "`bag --compression jpeg`": "bag clip.mp4 --out jpeg.db3 --compression jpeg",
    "`track`, video": "track clip.mp4 --out clip.jsonl",
    "`track`, video, `--overlay`": "track clip.mp4 --out clip.jsonl --overlay overlay.mp4",
    "`track`, video, `lag=50`": "track clip.mp4 --out late.jsonl --set lag=50",
    "`track`, JPEG directory": "track stills --out stills.jsonl",
    "`track`, bag to bag": "track raw.mcap --out results.mcap",
    "`evaluate`": "evaluate clip.mp4 --out report",
    "`evaluate` again, from the cache": "evaluate clip.mp4 --out report",
    "`evaluate --records`: metrics and report": "evaluate clip.mp4 --records clip.jsonl --out report",
    "`tune`, from the cache": "tune clip.mp4 --out tuned.yaml",
}
INPUTS = {
    "MPEG-4": "clip.mp4",
    "JPEG directory": "stills",
    "raw MCAP": "raw.mcap",
    "JPEG in SQLite": "jpeg.db3",
}


def read_frames(path: Path) -> Iterator[Frame]:
    return (frame for frame in Source(path).open().frames if isinstance(frame, Frame))


def write_inputs(sequence: Path, directory: Path, frame_count: int) -> None:
    images = [frame.image for frame in read_frames(sequence / "left.mp4")]
    labels = json.loads((sequence / "labels.json").read_bytes())
    round_trip = [*range(len(images)), *range(len(images) - 2, 0, -1)]
    source_indices = list(itertools.islice(itertools.cycle(round_trip), frame_count))
    (directory / "stills").mkdir()
    with OutputTransaction() as transaction:
        video = VideoWriter(directory / "clip.mp4", transaction)
        for frame, index in enumerate(source_indices):
            video.write(frame * NANOSECONDS // 30, images[index])
            cv2.imwrite(
                str(directory / "stills" / f"{frame}.jpg"), images[index], [cv2.IMWRITE_JPEG_QUALITY, 80]
            )
    labels["images"] = [{"id": frame, "frame_id": frame} for frame in range(frame_count)]
    labels["annotations"] = [
        labels["annotations"][index] | {"image_id": frame} for frame, index in enumerate(source_indices)
    ]
    (directory / "clip.json").write_text(json.dumps(labels))


def link_weights(directory: Path) -> dict[str, str]:
    """Create a cache under `directory` with only the user's weights. Return the variable that selects it."""
    (cache_directory := directory / "cache" / "symtrack").mkdir(parents=True)
    for path in user_cache_path("symtrack").iterdir():
        if path.is_file():
            (cache_directory / path.name).symlink_to(path)
    return {"XDG_CACHE_HOME": str(cache_directory.parent)}


def measure_command(arguments: str, directory: Path) -> str:
    """Return the elapsed time and peak memory of one command, run in `directory`."""
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "cache"), "PYTHONPATH": str(ROOT)}
    # A direct child of this process would inherit its peak memory; a child of the small `time` does not.
    command = ["/usr/bin/time", "-o", "usage", "-f", "%e %M", *SYMTRACK, *arguments.split()]
    subprocess.run(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL, check=True)
    seconds, kilobytes = map(float, (directory / "usage").read_text().split())
    return f"{seconds:.2f} s, {kilobytes / 1024:.0f} MB"


def measure_decoding(pipeline: Pipeline, path: Path) -> list[float]:
    """Return ms per frame of reading and decoding alone, of waiting for them, and of tracking."""
    frames, start = read_frames(path), time.process_time()
    frame_count = sum(1 for _ in frames)
    decoding_time, waiting_time, tracking_time = time.process_time() - start, 0.0, 0.0
    pipeline.reset()
    frames, start = read_frames(path), time.perf_counter()
    for frame in frames:
        waiting_time += (decoded_at := time.perf_counter()) - start
        pipeline.update(frame)
        tracking_time += (start := time.perf_counter()) - decoded_at
    return [1000 * seconds / frame_count for seconds in (decoding_time, waiting_time, tracking_time)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequence", type=Path, default=datasets.DATA / "rendered" / "jog_profile")
    parser.add_argument("--frames", type=int, nargs="+", default=[150, 1500])
    args = parser.parse_args()
    pipeline = Pipeline()
    list(pipeline.run(itertools.islice(read_frames(args.sequence / "left.mp4"), 30)))  # compiles the kernels
    with tempfile.TemporaryDirectory() as temporary_directory:
        directories = [Path(temporary_directory, str(frame_count)) for frame_count in args.frames]
        for directory, frame_count in zip(directories, args.frames, strict=True):
            link_weights(directory)
            write_inputs(args.sequence, directory, frame_count)
        command_rows = [
            [name, *(measure_command(arguments, directory) for directory in directories)]
            for name, arguments in tqdm(COMMANDS.items(), disable=None)
        ]
        headings = ["command", *(f"{frame_count} frames" for frame_count in args.frames)]
        alignment = ["left"] + ["right"] * len(directories)
        print(tabulate(command_rows, headings, "pipe", colalign=alignment), end="\n\n", flush=True)
        paths = {"H.264": args.sequence / "left.mp4"} | {
            name: directories[0] / file for name, file in INPUTS.items()
        }
        input_rows = [[name, *measure_decoding(pipeline, path)] for name, path in paths.items()]
        headings = ["input", "reading and decoding, ms a frame", "waiting for them", "tracking"]
        print(tabulate(input_rows, headings, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
