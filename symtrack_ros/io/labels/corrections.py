"""Tells corrected labels from the predictions that `symtrack export` wrote, which are not ground truth.

CVAT drops `info` and recomputes `bbox`, but keeps the attributes of the label's definition. So each exported
annotation has a copy of its keypoints as an attribute.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import attribute_errors, to_float_array
from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.coco import Labels, read_labels
from symtrack_ros.skeleton import JOINTS

EXPORTED_ATTRIBUTE = "exported"  # the keypoints as exported, separated by spaces
VERIFIED_ATTRIBUTE = "verified"  # a checkbox for a pose that needs no correction
DEFINITION_SUFFIX = ".label.txt"  # of the label's definition, which is written beside an export
TOLERANCE = 0.05  # px; CVAT rounds to 0.01
MIN_SHARED_FRACTION = 0.1  # of the joints; another run's export shares fewer, by chance


def select_corrected(labels: Labels) -> Labels:
    """Omit the exported poses that were neither changed nor verified, and add a note with the counts.

    Raises InputError if that leaves none, or if the labels come from an export that cannot be found.
    """
    if labels.is_verified:
        return labels
    with attribute_errors(labels.path):
        is_unchanged = _find_unchanged_joints(labels)
        is_verified = [str(item.get(VERIFIED_ATTRIBUTE)).lower() == "true" for item in labels.attributes]
        is_kept = ~is_unchanged.all(axis=1) | np.array(is_verified, bool)
        if len(is_kept) and not is_kept.any():
            raise InputError(
                "these are the uncorrected predictions of `symtrack export`, not ground truth; "
                f"correct them in CVAT, and tick `{VERIFIED_ATTRIBUTE}` on poses that are right"
            )
    is_labeled = np.isfinite(labels.xy[:, : len(JOINTS), 0])
    if not (is_unchanged & is_labeled).any():
        return labels
    note = (
        f"{(~is_kept).sum()} of {len(is_kept)} poses are omitted, being unchanged since `symtrack export` "
        f"and not verified; in the others, {(is_unchanged & is_labeled)[is_kept].sum()} of "
        f"{is_labeled[is_kept].sum()} joints are unchanged and count as correct"
    )
    return replace(labels.select_rows(is_kept), notes=(*labels.notes, note))


def _find_unchanged_joints(labels: Labels) -> Array:
    """Return (N, 14) whether each joint has the position and the flag with which it was exported."""
    keypoints, image_names = _get_keypoints(labels), _get_image_names(labels)
    is_unchanged, unrecorded_rows = np.zeros(keypoints.shape[:2], bool), []
    for row, attributes in enumerate(labels.attributes):
        if text := attributes.get(EXPORTED_ATTRIBUTE):
            is_unchanged[row] = _compare_keypoints(keypoints[row], _parse_keypoints(str(text)))
        elif (
            attributes.keys().isdisjoint((EXPORTED_ATTRIBUTE, VERIFIED_ATTRIBUTE))
            and attributes.get("person")
            and image_names[row].startswith("stamp_")
        ):
            unrecorded_rows.append(row)
    if not unrecorded_rows:
        return is_unchanged
    # These were exported without the copy, or into a CVAT project that does not define its attribute.
    exported_poses = _read_exported_poses(labels.path.parent)
    for row in unrecorded_rows:
        comparisons = (_compare_keypoints(keypoints[row], pose) for pose in exported_poses[image_names[row]])
        is_unchanged[row] = max(comparisons, key=np.count_nonzero, default=False)
    is_shared = is_unchanged[unrecorded_rows][keypoints[unrecorded_rows, :, 2] > 0]
    if np.count_nonzero(is_shared) < MIN_SHARED_FRACTION * len(is_shared):
        raise InputError(
            "these labels come from `symtrack export`, but do not show what was corrected; "
            f"put the original .zip and {DEFINITION_SUFFIX} beside them or, if every pose was checked, "
            'add "verified": true to their info'
        )
    return is_unchanged


def list_exports(directory: Path) -> list[Path]:
    """Return the archives of `symtrack export` in `directory`, which its labels are compared with."""
    stems = (path.name.removesuffix(DEFINITION_SUFFIX) for path in directory.glob(f"*{DEFINITION_SUFFIX}"))
    return sorted(path for stem in stems if (path := directory / f"{stem}.zip").exists())


def _read_exported_poses(directory: Path) -> dict[str, list[Array]]:
    """Return the (14, 3) keypoints of all exports in `directory`, by image name."""
    poses = defaultdict(list)
    for export in map(read_labels, list_exports(directory)):
        for name, keypoints in zip(_get_image_names(export), _get_keypoints(export), strict=True):
            poses[name].append(keypoints)
    return poses


def _get_image_names(labels: Labels) -> list[str]:
    stems = [Path(image.name).stem for image in labels.images]
    return [stems[index] for index in labels.image_index]


def _get_keypoints(labels: Labels) -> Array:
    """Return (N, 14, 3) x, y and COCO's flag."""
    flags = np.where(labels.visible_fraction == 0, 1, 2) * np.isfinite(labels.xy[..., 0])
    return np.dstack([labels.xy, flags])[:, : len(JOINTS)]


def _parse_keypoints(text: str) -> Array:
    try:
        return to_float_array(text.split(), EXPORTED_ATTRIBUTE).reshape(len(JOINTS), 3)
    except ValueError as error:
        raise InputError(f"an attribute `{EXPORTED_ATTRIBUTE}` was edited: {text!r:.50}") from error


def _compare_keypoints(first: Array, second: Array) -> Array:
    """Return (14,) whether the flags are equal and, for a labeled joint, the positions."""
    is_close = np.abs(first - second) <= TOLERANCE
    return is_close.all(axis=1) | (is_close[:, 2] & (first[:, 2] == 0))
