"""Reads the fields `hands` and `pointing_at` of COCO annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import omit_nulls, to_float_array
from symtrack_ros.results.hands import POINT_COUNT, SIDES, HandShape


@dataclass(frozen=True)
class HandLabel:
    """Unlabeled values are NaN."""

    image_index: int
    side: str
    xy: Array  # (21, 2) px
    flags: Array  # (21,) 0 unlabeled or outside the image, 1 hidden, 2 visible
    xyz: Array  # (21, 3) m
    palm_normal: Array  # (3,)
    shape: HandShape | None  # any other name than open, closed and pointing, such as holding, is OTHER
    pointing_at: Array  # (3,) m


def parse_hands(annotation: dict[str, Any], image_index: int) -> Iterator[HandLabel]:
    for side, tree in omit_nulls(annotation.get("hands", {})).items():
        if side not in SIDES:
            raise ValueError(f"hands has the key {side!r:.50}, expected left or right")
        tree = omit_nulls(tree)
        points = _parse_array(tree, "keypoints", POINT_COUNT, 3)
        name = tree.get("shape", "").strip().upper()
        shape = HandShape.__members__.get(name, HandShape.OTHER) if name else None
        yield HandLabel(
            image_index,
            side,
            np.where(points[:, 2:] > 0, points[:, :2], np.nan),
            np.nan_to_num(points[:, 2]),
            _parse_array(tree, "keypoints_3d", POINT_COUNT, 3),
            _parse_array(tree, "palm_normal", 3),
            shape,
            _parse_array(annotation if shape == HandShape.POINTING else {}, "pointing_at", 3),
        )


def _parse_array(tree: dict[str, Any], key: str, *shape: int) -> Array:
    values = to_float_array(tree[key], key) if key in tree else np.full(shape, np.nan)
    if values.size != np.prod(shape):
        raise ValueError(f"{key} of a hand has {values.size} numbers, expected {np.prod(shape)}")
    return values.reshape(shape)
