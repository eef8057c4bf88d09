"""Reads COCO keypoint labels, matching joints by name."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import (
    MEGABYTE,
    attribute_errors,
    omit_nulls,
    parse_json,
    read_bytes,
    read_zip_member,
    to_float_array,
)
from symtrack_ros.errors import InputError
from symtrack_ros.frames import check_stamp
from symtrack_ros.io.files import parse_stamp
from symtrack_ros.io.labels.hands import HandLabel, parse_hands
from symtrack_ros.io.labels.keypoint_names import match_keypoints, standardize_name
from symtrack_ros.skeleton import JOINTS

FOREARMS = ("left_forearm", "right_forearm")
MAX_FILE_SIZE = 500 * MEGABYTE


@dataclass(frozen=True)
class LabeledImage:
    name: str
    frame: int | None  # index in the input, from `frame_id` or a name such as frame_000012.png
    stamp: int | None  # ns, if the name contains it
    size: tuple[int, int] | None  # px: width, height
    pose: Array | None  # (4, 4) from the optical frame to the world, m


@dataclass(frozen=True)
class Labels:
    """N labeled people, each in one of `images`. Unlabeled values are NaN."""

    path: Path
    images: tuple[LabeledImage, ...]
    everyone_labeled: bool  # whether all people in `images` are labeled
    image_index: Array  # (N,) index in `images`
    track_id: Array  # (N,) identity of the person
    size: Array  # (N,) px: the longer side of the box
    xy: Array  # (N, J, 2) px
    visible_fraction: Array  # (N, J) visible fraction of the joint
    unmasked_xyz: Array  # (N, J, 3) m, also of joints without a 2D label, such as those outside the image
    head_occluded: Array  # (N, 2) for each of FOREARMS, 1 if it occludes the head, else 0
    attributes: Array  # (N,) dict: the annotation's `attributes`
    is_verified: bool  # whether a person has checked every annotation
    notes: tuple[str, ...]  # for the user: what in the file is not used
    hands: tuple[HandLabel, ...] = ()  # also of people without a labeled joint

    def select_rows(self, mask: Array) -> "Labels":
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        rows: dict[str, Any] = {
            name: column[mask] for name, column in columns.items() if isinstance(column, np.ndarray)
        }
        return replace(self, everyone_labeled=self.everyone_labeled and bool(mask.all()), **rows)

    @cached_property
    def xyz(self) -> Array:
        """(N, J, 3) m"""
        return np.where(np.isnan(self.xy[..., :1]), np.nan, self.unmasked_xyz)

    @property
    def poses(self) -> dict[int, Array]:
        """The labeled (4, 4) camera poses, by frame index."""
        poses = ((image.frame, image.pose) for image in self.images)
        return {frame: pose for frame, pose in poses if frame is not None and pose is not None}


def read_labels(path: Path, joints: tuple[str, ...] = JOINTS) -> Labels:
    """Read a JSON file, or the zip archive that CVAT exports."""
    with attribute_errors(path):
        try:
            is_archive = path.suffix.lower() == ".zip"
            tree = parse_json(_read_annotation_file(path) if is_archive else read_bytes(path, MAX_FILE_SIZE))
            return _parse_labels(path, omit_nulls(tree), joints)
        except KeyError as error:
            raise InputError(f"not COCO keypoint labels: {error} is missing") from error
        except (
            ValueError,
            TypeError,
            AttributeError,
            OverflowError,
            BadZipFile,
            NotImplementedError,
        ) as error:
            raise InputError(f"not COCO keypoint labels: {error!s:.200}") from error


def _read_annotation_file(path: Path) -> bytes:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if re.search(r"annotations/[^./][^/]*\.json$", name)]
        if len(names) != 1:
            raise ValueError(f"the archive has {len(names)} files annotations/*.json, not one")
        return read_zip_member(archive, names[0], MAX_FILE_SIZE)


def _parse_labels(path: Path, tree: dict[str, Any], joints: tuple[str, ...]) -> Labels:
    info = omit_nulls(tree.get("info") or {})
    keypoint_names = {item["id"]: item["keypoints"] for item in tree["categories"] if item.get("keypoints")}
    columns = {category: match_keypoints(names, joints) for category, names in keypoint_names.items()}
    columns = {category: pairs for category, pairs in columns.items() if (pairs >= 0).any()}
    all_names = dict.fromkeys(name for names in keypoint_names.values() for name in names)
    if not columns:
        raise InputError(
            f"no keypoint has a name such as 'left_wrist'; the names are {list(all_names)!s:.300}"
        )
    unknown_names = [name for name in all_names if not standardize_name(name)]
    image_indices = {image["id"]: index for index, image in enumerate(tree["images"])}
    if len(image_indices) < len(tree["images"]):
        raise InputError("two images have the same id")
    annotations = [omit_nulls(item) for item in tree["annotations"] if item["category_id"] in columns]
    annotations = [item for item in annotations if any(item.get("keypoints", ())[2::3]) or item.get("hands")]
    if unknown_ids := [item["image_id"] for item in annotations if item["image_id"] not in image_indices]:
        raise InputError(f"an annotation refers to image {unknown_ids[0]!r:.50}, which is not in images")
    hands = tuple(hand for item in annotations for hand in parse_hands(item, image_indices[item["image_id"]]))
    annotations = [item for item in annotations if any(item.get("keypoints", ())[2::3])]

    def gather_joint_values(key: str, width: int) -> Array:
        """Return (N, J, 2, width): field `key` of the two keypoints whose midpoint is each joint."""
        values = np.full((len(annotations), len(joints), 2, width), np.nan)
        for row, annotation in enumerate(annotations):
            if key in annotation:
                count = len(keypoint_names[annotation["category_id"]])
                if len(annotation[key]) != count * width:
                    raise ValueError(f"{key} has {len(annotation[key])} numbers for {count} joints")
                padded = to_float_array([*annotation[key], *[np.nan] * width], key).reshape(-1, width)
                values[row] = padded[columns[annotation["category_id"]]]
        return values

    points = gather_joint_values("keypoints", 3)
    flags = points[..., 2].min(axis=2)
    labeled = np.where((flags > 0) & np.isfinite(points).all(axis=(2, 3)), 1.0, np.nan)
    xy = points[..., :2].mean(axis=2) * labeled[..., None]
    visible = gather_joint_values("visible_fraction", 1).mean(axis=(2, 3))
    if info.get("occlusion_labelled", (flags == 1).any()):
        visible = np.where(np.isnan(visible), flags - 1, visible)
    head_occluded = [
        [
            arm in map(standardize_name, item["head_occluded_by"]) if "head_occluded_by" in item else None
            for arm in FOREARMS
        ]
        for item in annotations
    ]
    return Labels(
        path,
        tuple(_parse_image(omit_nulls(image)) for image in tree["images"]),
        bool(info.get("everyone_labelled")),
        np.array([image_indices[item["image_id"]] for item in annotations], int),
        _assign_track_ids(annotations),
        np.array([_compute_size(item) for item in annotations], float),
        xy,
        visible * labeled,
        gather_joint_values("keypoints_3d", 3).mean(axis=2),
        np.array(head_occluded, float).reshape(-1, 2),
        np.array([omit_nulls(item.get("attributes") or {}) for item in annotations], object),
        info.get("verified") is True,
        (f"these keypoints match no joint, and are ignored: {unknown_names!s:.300}",)
        if unknown_names
        else (),
        hands,
    )


def _parse_image(image: dict[str, Any]) -> LabeledImage:
    name = image.get("file_name", "").replace("\\", "/").rpartition("/")[2]
    if (stamp := parse_stamp(name)) is not None:
        check_stamp(stamp)
    frame_match = re.fullmatch(r"frame_(\d+)", Path(name).stem)  # as CVAT names the frames of a video
    frame = image.get("frame_id", frame_match[1] if frame_match else None)
    size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
    pose = (
        to_float_array(image["camera_to_world"], "camera_to_world").reshape(4, 4)
        if "camera_to_world" in image
        else None
    )
    if pose is not None and not np.isfinite(pose).all():
        raise ValueError(f"camera_to_world of image {image['id']} is not finite")
    return LabeledImage(name, None if frame is None else int(frame), stamp, size, pose)


def _assign_track_ids(annotations: list[dict[str, Any]]) -> Array:
    """Return (N,) track ids. CVAT stores the id in `attributes`.

    Annotations without an id form one track if no image has several people, and else one track each.
    """
    has_multiple_people = len({str(item["image_id"]) for item in annotations}) < len(annotations)
    fields = [(item.get("attributes") or {}) | item for item in annotations]
    ids = [
        field.get("track_id") if field.get("person") in (None, "") else field["person"] for field in fields
    ]
    keys = [f"row {row}" if key is None and has_multiple_people else str(key) for row, key in enumerate(ids)]
    return np.unique(keys, return_inverse=True)[1]


def _compute_size(annotation: dict[str, Any]) -> float:
    """Return the longer side (px) of `bbox`, or if that is missing, of the labeled keypoints' box."""
    box = to_float_array(annotation.get("bbox") or [0] * 4, "bbox")
    if (size := box.ravel()[2:4].max(initial=0)) > 0:
        return max(float(size), 1.0)
    points = np.array(annotation["keypoints"], float).reshape(-1, 3)
    xy = points[(points[:, 2] > 0) & np.isfinite(points).all(axis=1), :2]
    return max(np.ptp(xy, axis=0).max(), 1.0) if len(xy) else 1.0
