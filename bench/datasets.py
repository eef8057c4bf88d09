"""The labelled datasets, in two splits: settings and scores are fitted on TUNING and checked on HELD_OUT."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.io.labels.coco import read_labels

DATA = Path(__file__).parents[2] / "shared" / "data"
ONNX_MODEL = DATA / "onnx" / "simplepose.onnx"
ONNX_SETTINGS = ("appearance=onnx", f"pose_model={ONNX_MODEL}")
TUNING, HELD_OUT = 0, 1
FIRST_ROOM_PHOTOGRAPH_COUNT = 11
CLOSE_SEQUENCES = ("close_handover", "offer", "point", "sit_lie")  # that show a whole person and no picture


@dataclass(frozen=True)
class DatasetClip:
    set_name: str
    video: Path
    labels: Path


@dataclass(frozen=True)
class Photograph:
    path: Path
    people: list[tuple[Array, float]]  # the (14, 2) px joints, NaN if unlabeled, and the box's longer side
    has_true_sides: bool = True
    # Only for COCO, in the order of `people`:
    visibilities: list[Array] = field(default_factory=list)  # (14,) 1 visible, 0 hidden, NaN unlabeled
    boxes: list[Array] = field(default_factory=list)  # (2, 2) px corners
    has_all_boxes: bool = False  # whether nobody is outside `boxes`

    def get_visibility(self, index: int) -> Array:
        return self.visibilities[index] if self.visibilities else np.full(14, np.nan)

    def is_in_labeled_box(self, xy: Array) -> bool:
        """Whether the median of the (N, 2) px `xy` lies in one of `boxes`, enlarged by a fifth."""
        point = np.median(xy, axis=0)
        return any((abs(point - box.mean(axis=0)) <= 0.6 * np.ptp(box, axis=0)).all() for box in self.boxes)


def list_clips(split: int) -> list[DatasetClip]:
    """JHMDB is split in blocks of four, as adjacent clips often share a scene. All rendered are TUNING."""
    rendered = sorted((DATA / "rendered").iterdir()) if split == TUNING else []
    clips = [
        DatasetClip("rendered", directory / "left.mp4", directory / "labels.json") for directory in rendered
    ]
    for name in ("full_body", "upper_body"):
        videos = enumerate(sorted((DATA / "jhmdb" / name).glob("*.avi")))
        clips += [
            DatasetClip(name, video, video.with_suffix(".json")) for i, video in videos if i // 4 % 2 == split
        ]
    return clips


def get_close_clip(name: str) -> DatasetClip:
    return DatasetClip("close", DATA / "close" / name / "left.mp4", DATA / "close" / name / "labels.json")


def list_people_photographs(split: int) -> list[Photograph]:
    return list_parse_photographs()[split::2] + list_coco_photographs(split)


def list_parse_photographs() -> list[Photograph]:
    """PARSE names the sides as if everybody faced the camera."""
    parse = read_labels(DATA / "parse" / "labels.json")
    return [
        Photograph(DATA / "parse" / parse.images[index].name, [(xy, size)], has_true_sides=False)
        for index, xy, size in zip(parse.image_index, parse.xy, parse.size, strict=True)
    ]


def list_coco_photographs(split: int) -> list[Photograph]:
    """Alternate images of COCO. Their labels here have no head and no neck."""
    coco = json.loads((DATA / "coco" / "person_keypoints.json").read_text())
    by_id = {
        item["id"]: Photograph(
            DATA / "coco" / "images" / item["file_name"], [], has_all_boxes=item["has_ignore_boxes"]
        )
        for item in coco["images"]
    }
    for annotation in coco["annotations"]:
        points = np.reshape(annotation["keypoints"], (17, 3))[3:].astype(float)
        points[:2] = 0
        photograph, box = by_id[annotation["image_id"]], np.reshape(annotation["bbox"], (2, 2))
        photograph.people.append((np.where(points[:, 2:] > 0, points[:, :2], np.nan), box[1].max()))
        photograph.visibilities.append(np.where(points[:, 2] > 0, points[:, 2] - 1, np.nan))
        photograph.boxes.append(box.cumsum(axis=0))
    return list(by_id.values())[1 - split :: 2]


def list_mocap_clips(split: int) -> list[DatasetClip]:
    """The clips of the parkour hall are TUNING, and those of the beam HELD_OUT."""
    return [
        DatasetClip("mocap", directory / "left.mp4", directory / "labels.json")
        for directory in sorted((DATA / "mocap").iterdir())
        if directory.name.startswith("beam") == (split == HELD_OUT)
    ]


def list_robot_photographs(split: int) -> list[Path]:
    """The photographs of a robot arm, split by room."""
    paths = sorted((DATA / "robot_arms").glob("*.jpg"))
    return paths[:FIRST_ROOM_PHOTOGRAPH_COUNT] if split == HELD_OUT else paths[FIRST_ROOM_PHOTOGRAPH_COUNT:]


def list_photographs(split: int) -> list[Path]:
    return sorted((DATA / "empty").glob("*.jpg"))[split::2]
