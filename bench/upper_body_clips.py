"""What the upper-body benchmarks share: labelled clips with their proposals, and a runner."""

import argparse
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from tabulate import tabulate

from symtrack_ros import config
from symtrack_ros.frames import Frame
from symtrack_ros.io.labels.coco import Labels, read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Proposals, Skeletons, UpperBodies
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.upper_body.stage import UpperBodyStage

DEPTH_SEQUENCES = ("wave_head", "reach_table")  # these have depth too
ONE_PERSON = (*DEPTH_SEQUENCES, "turn", "moving_camera", "walk_profile", "jog_profile", "pillar")


@dataclass(frozen=True)
class PreparedClip:
    name: str
    labels: Labels
    frames: list[Frame]
    proposals: list[Proposals]
    skeletons: list[list[Skeletons]]  # the tracker's output after each frame


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, help="a directory that caches proposals between runs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


class ClipLoader:
    def __init__(self, arguments: argparse.Namespace) -> None:
        cv2.setNumThreads(1)
        self.data, self._cache = arguments.data, arguments.cache
        self.settings = config.load(None, arguments.set)
        self._get_stage = cache(lambda: ProposalStage(self.settings))
        self._computed: dict[str, list[Proposals]] = {}

    def load_rendered(
        self,
        name: str,
        mode: str,
        degrade: Callable[[list[Frame]], list[Frame]] | None = None,
        subset: str = "rendered",
    ) -> PreparedClip:
        """`mode` is mono, calibrated, stereo or depth. `degrade` alters the frames for the network too."""
        directory = self.data / subset / name
        inputs: dict[str, Any] = {
            "mono": {},
            "calibrated": {"calibration": (directory / "left.yaml",)},
            "stereo": {
                "right": directory / "right.mp4",
                "calibration": (directory / "left.yaml", directory / "right.yaml"),
            },
            "depth": {"depth": directory / "depth.mkv", "calibration": (directory / "left.yaml",)},
        }
        labels, frames = (
            read_labels(directory / "labels.json"),
            _read_frames(Source(directory / "left.mp4", **inputs[mode])),
        )
        if name == "moving_camera":
            frames = [
                replace(frame, pose=image.pose) for frame, image in zip(frames, labels.images, strict=True)
            ]
        group = degrade.__name__ if degrade else mode if name == "poster" else subset  # 3D rejects the poster
        return self._prepare_clip(group, name, labels, degrade(frames) if degrade else frames)

    def load_real(self) -> Iterator[PreparedClip]:
        for path in sorted((self.data / "jhmdb" / "upper_body").glob("*.avi")):
            yield self._prepare_clip(
                "upper_body", path.stem, read_labels(path.with_suffix(".json")), _read_frames(Source(path))
            )

    def _prepare_clip(self, group: str, name: str, labels: Labels, frames: list[Frame]) -> PreparedClip:
        proposals, tracker = self._get_proposals(f"{group}/{name}.pkl", frames), TrackerStage(self.settings)
        return PreparedClip(name, labels, frames, proposals, [tracker.update(each) for each in proposals])

    def _get_proposals(self, key: str, frames: list[Frame]) -> list[Proposals]:
        path = self._cache and self._cache / key
        if path and path.exists():
            return pickle.loads(path.read_bytes())
        if key not in self._computed:
            self._get_stage().reset(1)
            self._computed[key] = [self._get_stage().update(frame) for frame in frames]
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(self._computed[key]))
        return self._computed[key]


def _read_frames(source: Source) -> list[Frame]:
    return [frame for frame in source.open().frames if isinstance(frame, Frame)]


def run_stage(stage: UpperBodyStage, clip: PreparedClip, delay: int = 1) -> Iterator[UpperBodies]:
    """Proposals arrive `delay` frames late, and skeletons the tracker's lag after them."""
    stage.reset()
    for index, frame in enumerate(clip.frames):
        yield stage.update(frame)
        if 0 <= (due := index + 1 - delay) < len(clip.proposals):
            stage.correct(clip.proposals[due])
            for skeletons in clip.skeletons[due]:
                stage.follow(skeletons)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{tabulate(list(rows), header, 'pipe', floatfmt='.2f')}", flush=True)
