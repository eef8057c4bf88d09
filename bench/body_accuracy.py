"""The 3D accuracy of whole bodies, and of MediaPipe with one camera, as the table of docs/benchmarks.md."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import mediapipe_environment
import numpy as np
from upper_body_clips import ONE_PERSON, ClipLoader, PreparedClip, create_parser, run_stage

from symtrack_ros.evaluation import tables
from symtrack_ros.evaluation.body_metrics import compute_body_metrics, count_body_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import match_people
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.io.records import read_records
from symtrack_ros.upper_body.stage import UpperBodyStage

CLOSE = ("point", "poster", "sit_lie", "offer", "close_handover")
Y_UP_TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])  # of the labels' world


def add_floor(clip: PreparedClip) -> PreparedClip:
    poses = (Y_UP_TO_Z_UP @ image.pose for image in clip.labels.images)
    return replace(
        clip, frames=[replace(frame, pose=pose) for frame, pose in zip(clip.frames, poses, strict=True)]
    )


def score_clip(stage: UpperBodyStage, clip: PreparedClip) -> Counts:
    results = [stage.build_bodies() for _ in run_stage(stage, clip)]
    return count_body_metrics(match_people(clip.labels, PoseTable.from_results(results)))


def generate_rows(loader: ClipLoader, peer_directory: Path) -> Iterator[tuple[str, Counts]]:
    stage, mocap = (
        UpperBodyStage(loader.settings),
        sorted(path.name for path in (loader.data / "mocap").iterdir()),
    )
    for label, subset, names, mode in (
        ("stereo, rendered", "rendered", ONE_PERSON, "stereo"),
        ("stereo, close", "close", CLOSE, "stereo"),
        ("depth, point, poster, sit_lie", "close", CLOSE[:3], "depth"),
        ("one camera, rendered", "rendered", ONE_PERSON, "calibrated"),
        ("one camera, close", "close", CLOSE, "calibrated"),
        ("one camera, mocap", "mocap", mocap, "calibrated"),
        ("one camera, beam", "mocap", mocap[:2], "calibrated"),
    ):
        ours, with_floor, theirs = Counts(), Counts(), Counts()
        if mode == "calibrated":
            mediapipe_environment.write_records(loader.data / subset, peer_directory / subset)
        for name in names:
            clip = loader.load_rendered(name, mode, subset=subset)
            ours += score_clip(stage, clip)
            if mode == "calibrated":
                with_floor += Counts() if subset == "mocap" else score_clip(stage, add_floor(clip))
                bodies = (record.bodies for record in read_records(peer_directory / subset / f"{name}.jsonl"))
                theirs += count_body_metrics(
                    match_people(clip.labels, PoseTable.from_results(filter(None, bodies)))
                )
        rows = {label: ours, f"{label}, with the floor": with_floor, f"{label}, MediaPipe": theirs}
        yield from ((name, counts) for name, counts in rows.items() if counts)


def main() -> None:
    parser = create_parser(__doc__)
    default = mediapipe_environment.ROOT / "out" / "mediapipe"
    parser.add_argument("--mediapipe", type=Path, default=default, help="its records, by dataset")
    arguments = parser.parse_args()
    rows = generate_rows(ClipLoader(arguments), arguments.mediapipe)
    metrics = {name: {"body": compute_body_metrics(counts)} for name, counts in rows}
    print(tables.build_table(metrics, tables.BODY_COLUMNS).to_markdown())


if __name__ == "__main__":
    main()
