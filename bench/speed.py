"""Measures CPU time per frame, alternating with MediaPipe Pose, for each kind of input and each stage.

.venv/bin/python bench/speed.py
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest import mock

import datasets
import mediapipe_environment
import numpy as np
from tabulate import tabulate
from timed_clip import WARM_UP_FRAMES, load_frames, measure_cpu_time
from tqdm import tqdm

from symtrack_ros.appearance.registry import get_provenance
from symtrack_ros.cli.options import parse_positive_int
from symtrack_ros.config import load
from symtrack_ros.inference.openvino_backend import OpenVinoNetwork
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.upper_body.stage import UpperBodyStage

ONE_PERSON_CLIPS = ("walk_profile", "jog_profile", "turn", "moving_camera", "reach_table", "wave_head")
HAND_CLIPS = ("offer", "close_handover", "table_hands", "point")
PROFILED_METHODS: dict[str, list[tuple[type, str]]] = {
    "network": [(OpenVinoNetwork, "__call__")],
    "proposal stage with the network": [(ProposalStage, "update")],
    "tracker": [(TrackerStage, "update")],
    "DBN in 2D": [(UpperBodyStage, name) for name in ("update", "build_bodies", "correct", "follow")],
}


def list_real_clips() -> list[str]:
    return [str(clip.video) for clip in datasets.list_clips(datasets.HELD_OUT)[::12]]


def measure_mediapipe(clip_spec: str, with_hands: bool, complexity: int = 1) -> float:
    """Return the CPU time of Pose, or of Holistic, in ms per frame."""
    solution = "holistic" if with_hands else "pose"
    return float(
        mediapipe_environment.run_script(
            "timed_clip.py", clip_spec, solution, complexity, capture_output=True
        )
    )


def compare_cpu_time(pipeline: Pipeline, clip_specs: list[str]) -> tuple[float, float, float, str]:
    """Return the mean ms per frame of `pipeline` and MediaPipe, and the median and range of their ratio."""
    times = []
    for clip_spec in clip_specs:
        pipeline.reset()
        times.append(
            (
                measure_cpu_time(pipeline.update, load_frames(clip_spec)),
                measure_mediapipe(clip_spec, pipeline.settings.hands.enabled),
            )
        )
    our_times, peer_times = np.array(times).T
    ratios = our_times / peer_times
    return our_times.mean(), peer_times.mean(), np.median(ratios), f"{ratios.min():.2f} to {ratios.max():.2f}"


def profile_stages(pipeline: Pipeline, clip_spec: str) -> Iterator[list[object]]:
    """Yield each stage's name, ms per frame, calls per frame, and median and p99 ms per call."""
    call_times: dict[str, list[float]] = defaultdict(list)

    def wrap_with_timer(stage: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call_method(*arguments: Any) -> Any:
            start, result = time.process_time(), method(*arguments)
            call_times[stage].append(1000 * (time.process_time() - start))
            return result

        return call_method

    frames = load_frames(clip_spec)
    pipeline.reset()
    for frame in frames[:WARM_UP_FRAMES]:
        pipeline.update(frame)
    with ExitStack() as stack:
        for stage, methods in PROFILED_METHODS.items():
            for owner, name in methods:
                stack.enter_context(
                    mock.patch.object(owner, name, wrap_with_timer(stage, getattr(owner, name)))
                )
        for frame in frames[WARM_UP_FRAMES:]:
            pipeline.update(frame)
    frame_count = len(frames) - WARM_UP_FRAMES
    for stage, times in call_times.items():
        yield [stage, sum(times) / frame_count, len(times) / frame_count, *np.percentile(times, (50, 99))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--every", type=parse_positive_int, default=1, help="use every Nth clip of each row")
    parser.add_argument("--hands", action="store_true", help="with hands, against Holistic; nothing else")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    settings = load(None, args.set)
    pipeline, rendered_directory = Pipeline(settings), datasets.DATA / "rendered"
    one_person = [str(rendered_directory / name / "left.mp4") for name in ONE_PERSON_CLIPS]
    real_clips = list_real_clips()
    cases = {"one person, 640x480, rendered": (pipeline, one_person)}
    if get_provenance(settings)["precision"] != "f32":
        cases["the same in f32"] = Pipeline(load(None, [*args.set, "precision=f32"])), one_person
    cases |= {
        "the same at 1920x1080": (pipeline, [f"{path}@1920x1080" for path in one_person[::2]]),
        "real action clips, 320x240": (pipeline, real_clips),
        "two people, against its one": (pipeline, [str(rendered_directory / "two_cross" / "left.mp4")]),
        "nobody": (pipeline, list(map(str, datasets.list_photographs(datasets.HELD_OUT)[:3]))),
    }
    if args.hands:
        pipeline = Pipeline(load(None, [*args.set, "hands.enabled=true"]))
        videos = {name: datasets.get_close_clip(name).video for name in HAND_CLIPS}
        cases = {f"{name}, with depth": (pipeline, [f"{video}+depth"]) for name, video in videos.items()}
        cases |= {
            "the same clips in stereo": (pipeline, [f"{video}+stereo" for video in videos.values()]),
            "one person at 2 to 4 m, rendered": (pipeline, one_person),
            "real action clips, 320x240": (pipeline, real_clips),
            "real hands before a face": (pipeline, [str(datasets.DATA / "clips" / "hands_before_face.mp4")]),
        }
    rows = [
        [title, *compare_cpu_time(case_pipeline, clip_specs[:: args.every] * args.rounds)]
        for title, (case_pipeline, clip_specs) in tqdm(cases.items(), disable=None)
    ]
    headings = ["input", "ours, ms", "MediaPipe, ms", "median ratio", "range"]
    print(tabulate(rows, headings, "pipe", floatfmt=("", ".1f", ".1f", ".2f", "")), end="\n\n", flush=True)
    if args.hands:
        return
    headings = ["on walk_profile", "ms a frame", "calls a frame", "median of a call", "p99"]
    print(tabulate(profile_stages(pipeline, one_person[0]), headings, "pipe", floatfmt=".2f"), flush=True)


if __name__ == "__main__":
    main()
