"""CPU ms a frame of the DBN for one person: `update`, `build_bodies`, `correct` and `follow`."""

import time
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import upper_body_degradation as degradation
from upper_body_clips import DEPTH_SEQUENCES, ClipLoader, PreparedClip, create_parser, print_table, run_stage

from symtrack_ros.frames import Camera
from symtrack_ros.upper_body.stage import UpperBodyStage

SEQUENCES = (*DEPTH_SEQUENCES, "turn", "walk_profile")
REPEATS = 3


def measure_frame_times(stage: UpperBodyStage, clip: PreparedClip, delay: int) -> list[float]:
    """Return the ms of each frame in the fastest of REPEATS runs, which other programs disturbed least."""
    runs = [
        np.diff([time.process_time() for _ in run_stage(stage, clip, delay) if stage.build_bodies()])
        for _ in range(REPEATS)
    ]
    return (1000 * min(runs, key=np.sum)).tolist()


def upscale_clip(clip: PreparedClip, zoom: int) -> PreparedClip:
    """The first two seconds at `zoom` times the size, without skeletons."""

    def scale_camera(camera: Camera | None) -> Camera | None:
        scaling = np.diag([zoom, zoom, 1])
        return camera and replace(
            camera,
            width=camera.width * zoom,
            height=camera.height * zoom,
            matrix=scaling @ camera.matrix,
            projection=scaling @ camera.projection,
        )

    frames = []
    for f in clip.frames[:60]:
        assert f.right is not None
        image, right = (cv2.resize(each, None, fx=zoom, fy=zoom) for each in (f.image, f.right))
        frames.append(
            replace(
                f,
                image=image,
                right=right,
                camera=scale_camera(f.camera),
                right_camera=scale_camera(f.right_camera),
            )
        )
    proposals = [
        replace(
            p,
            width=p.width * zoom,
            height=p.height * zoom,
            people=tuple(replace(c, xy=c.xy * zoom, size=c.size * zoom) for c in p.people),
        )
        for p in clip.proposals
    ]
    return replace(clip, frames=frames, proposals=proposals, skeletons=[[] for _ in proposals])


def compute_rows(clips: ClipLoader) -> Iterator[list[object]]:
    stage, times = UpperBodyStage(clips.settings), dict[str, list[float]]()
    for name in SEQUENCES:
        stereo = clips.load_rendered(name, "stereo")
        cases = {
            "mono": (clips.load_rendered(name, "mono"), 1),
            "mono, calibrated": (clips.load_rendered(name, "calibrated"), 1),
            "stereo": (stereo, 1),
            "stereo, raw": (clips.load_rendered(name, "stereo", degradation.add_distortion), 1),
            "stereo, 1920x1440": (upscale_clip(stereo, 3), 1),
            "stereo, proposals 2 frames late": (stereo, 2),
        } | ({"depth": (clips.load_rendered(name, "depth"), 1)} if name in DEPTH_SEQUENCES else {})
        for label, (clip, delay) in cases.items():
            times.setdefault(label, []).extend(measure_frame_times(stage, clip, delay))
    for label, values in times.items():
        yield [label, float(np.mean(values)), *np.percentile(values, [50, 95]).tolist()]


if __name__ == "__main__":
    print_table(
        ["input", "mean", "median", "p95"], compute_rows(ClipLoader(create_parser(__doc__).parse_args()))
    )
