"""The accuracy of upper bodies, as the tables of docs/benchmarks.md.

python bench/upper_body_accuracy.py [rendered] [degraded] [moving] [real] [--peer DIRECTORY]
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import upper_body_degradation as degradation
from upper_body_clips import (
    DEPTH_SEQUENCES,
    ONE_PERSON,
    ClipLoader,
    PreparedClip,
    create_parser,
    print_table,
    run_stage,
)

from symtrack_ros.evaluation import pose_metrics
from symtrack_ros.evaluation.counts import Counts
from symtrack_ros.evaluation.matching import ARMS, match_people
from symtrack_ros.evaluation.metrics import compute_metrics, score_upper_bodies
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.io.records import read_records
from symtrack_ros.upper_body.stage import UpperBodyStage

COLUMNS_3D = {
    "error_3d_cm": "mean error, cm",
    "median_error_3d_cm": "median, cm",
    "coverage": "coverage, %",
    "inside_95": "inside the 95% ellipsoid, %",
    "confidently_wrong": "confidently wrong wrists, %",
    "velocity_error_cm_s": "velocity error, cm/s",
    "head_occlusion_f1": "head-occlusion F1",
}
COLUMNS_2D = ("found", "pck@0.2", "pck@0.1", "pck@0.05", "swaps", "double_counts")
FIRST_FRAME = 3  # of a real clip that is scored

Row = tuple[str, Counts]


def score_clips(stage: UpperBodyStage, clips: Iterable[PreparedClip], delay: int = 1) -> Counts:
    return sum((score_upper_bodies(clip.labels, run_stage(stage, clip, delay)) for clip in clips), Counts())


def score_rendered(stage: UpperBodyStage, clips: ClipLoader) -> Iterator[Row]:
    stereo = {
        name: score_clips(stage, [clips.load_rendered(name, "stereo")]) for name in (*ONE_PERSON, "two_cross")
    }
    yield from ((f"`{name}`, stereo", counts) for name, counts in stereo.items())
    yield from (
        (f"`{name}`, depth", score_clips(stage, [clips.load_rendered(name, "depth")]))
        for name in DEPTH_SEQUENCES
    )
    yield "the seven with one person, stereo", sum((stereo[name] for name in ONE_PERSON), Counts())


def score_degraded(stage: UpperBodyStage, clips: ClipLoader) -> Iterator[Row]:
    rows: dict[str, Counts] = {}

    def add_row(label: str, clip: PreparedClip, delay: int = 1) -> None:
        rows[label] = rows.get(label, Counts()) + score_clips(stage, [clip], delay)

    for name in ONE_PERSON:
        clean, blurred = (
            clips.load_rendered(name, "stereo"),
            clips.load_rendered(name, "stereo", degradation.add_blur_and_noise),
        )
        add_row("stereo", clean)
        add_row("proposals 4 frames late", clean, 4)
        add_row("raw images", clips.load_rendered(name, "stereo", degradation.add_distortion))
        add_row("blur and noise", blurred)
        add_row(
            "calibration error",
            replace(clean, frames=list(map(degradation.add_calibration_error, clean.frames))),
        )
        add_row(
            "blur, noise, calibration error",
            replace(blurred, frames=list(map(degradation.add_calibration_error, blurred.frames))),
        )
    for name in DEPTH_SEQUENCES:
        blurred = clips.load_rendered(name, "depth", degradation.add_blur_and_noise)
        add_row("depth (two sequences)", clips.load_rendered(name, "depth"))
        add_row(
            "depth with blur, noise and holes",
            replace(blurred, frames=list(map(degradation.add_depth_noise, blurred.frames))),
        )
    yield from rows.items()


def score_moving_camera(stage: UpperBodyStage, clips: ClipLoader) -> Iterator[Row]:
    clip = clips.load_rendered("moving_camera", "stereo")
    yield "with the camera's pose", score_clips(stage, [clip])
    yield (
        "without",
        score_clips(stage, [replace(clip, frames=[replace(frame, pose=None) for frame in clip.frames])]),
    )


def score_real(stage: UpperBodyStage, clips: ClipLoader, peer: Path | None) -> Iterator[Row]:
    ours, theirs = Counts(), Counts()
    for clip in clips.load_real():
        ours += score_upper_bodies(clip.labels, run_stage(stage, clip), FIRST_FRAME)
        if peer:
            tracks = PoseTable.from_results(
                record.skeletons for record in read_records(peer / f"{clip.name}.jsonl")
            )
            matched = match_people(clip.labels, tracks, ARMS)
            theirs += pose_metrics.count_pose_metrics(matched.select_rows(matched.frame >= FIRST_FRAME))
    yield from [("upper bodies", ours), ("MediaPipe", theirs)][: 2 if peer else 1]


def main() -> None:
    options = create_parser(__doc__)
    options.add_argument("tables", nargs="*", default=["rendered", "degraded", "moving", "real"])
    options.add_argument("--peer", type=Path, help="MediaPipe's records of the JHMDB upper-body clips")
    arguments = options.parse_args()
    clips = ClipLoader(arguments)
    stage = UpperBodyStage(clips.settings)
    for table in arguments.tables:
        if table == "real":
            rows, columns = score_real(stage, clips, arguments.peer), {name: name for name in COLUMNS_2D}
        else:
            rows, columns = (
                {"rendered": score_rendered, "degraded": score_degraded, "moving": score_moving_camera}[
                    table
                ](stage, clips),
                COLUMNS_3D,
            )
        print_table(
            [table, *columns.values()], ([name, *map(compute_metrics(c).get, columns)] for name, c in rows)
        )


if __name__ == "__main__":
    main()
