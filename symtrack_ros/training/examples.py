"""Reads the labeled people to train on."""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.coco import Labels, read_labels
from symtrack_ros.io.labels.corrections import select_corrected
from symtrack_ros.skeleton import BODY14, BODY26, JOINTS

HEAD_TO_ANKLE = 0.88  # body lengths along the bones
SIZE_QUANTILE = 0.7  # of a person's bone lengths over the typical ones; above 0.5 because of foreshortening
MIN_SIZE = 40  # px


@dataclass(frozen=True)
class PositiveExample:
    image_path: Path
    xy: Array  # (P, 2) px, with the sides named as if the person faced the camera
    size: float  # px per body length


def read_image(path: Path) -> Array:
    data = np.fromfile(path, np.uint8)
    if (image := cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None) is None:
        raise InputError(f"{path}: not an image that can be decoded")
    return image


def read_joints(path: Path) -> tuple[Labels, Array]:
    """Return the labels of `JOINTS` and head_top, and the (N, 14, 2) joints as `JOINTS` defines them."""
    labels = select_corrected(read_labels(path, (*JOINTS, "head_top")))
    xy = labels.xy[:, :-1].copy()
    xy[:, 0] = np.where(np.isnan(xy[:, 0]), (labels.xy[:, -1] + xy[:, 1]) / 2, xy[:, 0])
    xy[:, 1] = xy[:, 2:4].mean(axis=1)
    return labels, xy


def read_examples(path: Path, image_directory: Path, image_count: int | None = None) -> list[PositiveExample]:
    """Return the fully labeled people in the first `image_count` images of the COCO file `path`."""
    labels, xy = read_joints(path)
    for note in labels.notes:
        logging.warning("%s: %s", path, note)
    is_selected = labels.image_index < (image_count or len(labels.images))
    rows = np.flatnonzero(is_selected & np.isfinite(xy).all(axis=(1, 2)) & (labels.size >= MIN_SIZE))
    if skipped_count := is_selected.sum() - len(rows):
        logging.warning("skipping %d people who lack a joint or are under %d px", skipped_count, MIN_SIZE)
    if not len(rows):
        return []
    image_paths = [image_directory / labels.images[index].name for index in labels.image_index[rows]]
    if missing := next((image_path for image_path in image_paths if not image_path.is_file()), None):
        raise InputError(f"{missing}: the labels name this image, but it does not exist; see --images")
    parts = _interpolate_parts(_relabel_back_views(xy[rows]))
    return list(map(PositiveExample, image_paths, parts, _estimate_sizes(xy[rows]).tolist()))


def _relabel_back_views(joints: Array) -> Array:
    """Exchange the sides of the (N, 14, 2) poses that face away, because HOG cannot tell back from front."""
    down, across = joints[:, 8:10].mean(axis=1) - joints[:, 1], joints[:, [2, 8]] - joints[:, [3, 9]]
    is_back_view = (across[..., 0] * down[:, 1:] < across[..., 1] * down[:, :1]).all(axis=1)
    return np.where(is_back_view[:, None, None], joints[:, BODY14.twins], joints)


def _interpolate_parts(joints: Array) -> Array:
    """Return the (N, 26, 2) parts of BODY26, evenly spaced between the (N, 14, 2) `joints`."""
    xy = np.empty((len(joints), len(BODY26.parts), 2))
    xy[:, BODY26.joints] = joints
    for joint in BODY26.joints[1:]:
        chain = [joint, BODY26.parents[joint]]
        while chain[-1] not in BODY26.joints:
            chain.append(BODY26.parents[chain[-1]])
        xy[:, chain] = np.linspace(xy[:, joint], xy[:, chain[-1]], len(chain), axis=1)
    return xy


def _estimate_sizes(joints: Array) -> Array:
    """Return the (N,) upright body lengths in px."""
    lengths = np.maximum(np.linalg.norm(joints - joints[:, BODY14.parents], axis=2), 1e-3)
    vertical_bones = [JOINTS.index(name) for name in ("neck", "left_hip", "left_knee", "left_ankle")]
    typical = (
        np.median(lengths / lengths[:, vertical_bones].sum(axis=1, keepdims=True), axis=0) * HEAD_TO_ANKLE
    )
    used_bones = [1, *range(4, len(JOINTS))]  # not the shoulders, whose width depends on the view
    return np.quantile(lengths[:, used_bones] / typical[used_bones], SIZE_QUANTILE, axis=1)
