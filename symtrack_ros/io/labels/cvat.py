"""Writes frames and tracked poses as a COCO keypoint data set for import into CVAT."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import cv2
import numpy as np

from symtrack_ros import __version__
from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.corrections import DEFINITION_SUFFIX, EXPORTED_ATTRIBUTE, VERIFIED_ATTRIBUTE
from symtrack_ros.io.outputs.signals import defer_stop_signals
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.results import Person, Record
from symtrack_ros.skeleton import BODY14, JOINTS, JointState

_VISIBILITY_FLAGS = {JointState.VISIBLE: 2, JointState.OCCLUDED: 1}
_EDGES = [(parent + 1, child + 1) for child, parent in enumerate(BODY14.parents.tolist()) if parent >= 0]
# CVAT's skeleton template, seen from the front in a 100x100 square: x and y of the left joints.
_TEMPLATE_XY = {"head": (50, 8), "neck": (50, 20), "shoulder": (60, 20), "elbow": (66, 36), "wrist": (70, 52)}
_TEMPLATE_XY |= {"hip": (56, 52), "knee": (57, 73), "ankle": (58, 94)}


def get_label_path(archive_path: Path) -> Path:
    """Return the path of the skeleton's definition, which is written beside the archive."""
    return archive_path.parent / f"{archive_path.stem}{DEFINITION_SUFFIX}"


class CvatWriter:
    """Writes a zip archive. Images are named by stamp, so that corrected labels can be matched to the bag."""

    def __init__(self, path: Path, transaction: OutputTransaction) -> None:
        if path.suffix != ".zip":
            raise InputError(f"{path}: the export is a zip archive, so its name must end in .zip")
        self._path = transaction.stage_output(path).temporary_path
        self._label_path = transaction.stage_output(get_label_path(path)).temporary_path
        transaction.add_close_callback(self._finalize_archive)
        self._archive: ZipFile | None = None
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    @defer_stop_signals()
    def add_frame(self, record: Record, image: Array) -> None:
        if not self._archive:
            self._archive = ZipFile(self._path, "x")
        name, image_id = f"stamp_{record.stamp:019d}.png", len(self._images) + 1
        self._archive.writestr(f"images/default/{name}", cv2.imencode(".png", image)[1].tobytes())
        height, width = image.shape[:2]
        self._images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for person in record.skeletons.people:
            if np.isin(person.state, list(_VISIBILITY_FLAGS)).any():
                ids = {"id": len(self._annotations) + 1, "image_id": image_id}
                self._annotations.append(ids | _build_annotation(person))

    def _finalize_archive(self) -> None:
        if not self._archive:
            return
        category = {"id": 1, "name": "person", "supercategory": "", "keypoints": JOINTS, "skeleton": _EDGES}
        tree = {
            "info": {"description": f"model-labelled by symtrack {__version__}", "occlusion_labelled": True},
            "licenses": [],
            "categories": [category],
            "images": self._images,
            "annotations": self._annotations,
        }
        with self._archive as archive:
            archive.writestr("annotations/person_keypoints_default.json", json.dumps(tree))
        self._label_path.write_text(json.dumps([_build_label_definition()]) + "\n")


def _build_annotation(person: Person) -> dict[str, Any]:
    flags = [_VISIBILITY_FLAGS.get(state, 0) for state in person.state.tolist()]
    xy = np.nan_to_num(person.xy.astype(float)).round(2)
    labeled_xy = xy[np.array(flags) > 0]
    size = np.ptp(labeled_xy, axis=0).round(2)
    keypoints = [value for point, flag in zip(xy.tolist(), flags, strict=True) for value in (*point, flag)]
    return {
        "category_id": 1,
        "keypoints": keypoints,
        "num_keypoints": len(labeled_xy),
        "bbox": [*labeled_xy.min(axis=0).tolist(), *size.tolist()],
        "area": float(size.prod()),
        "iscrowd": 0,
        "segmentation": [],
        "attributes": {
            "person": str(person.id),
            VERIFIED_ATTRIBUTE: False,
            EXPORTED_ATTRIBUTE: " ".join(map(str, keypoints)),
        },
    }


def _build_label_definition() -> dict[str, Any]:
    """Return the skeleton's definition for the Raw tab of CVAT's label editor."""
    points = {}
    for node_id, joint in enumerate(JOINTS, 1):
        x, y = _TEMPLATE_XY[joint.rpartition("_")[2]]
        points[node_id] = (100 - x if joint.startswith("right") else x), y
    lines = [
        f'<line x1="{points[i][0]}" y1="{points[i][1]}" x2="{points[j][0]}" y2="{points[j][1]}" '
        f'data-type="edge" data-node-from="{i}" data-node-to="{j}"></line>'
        for i, j in _EDGES
    ]
    circles = [
        f'<circle r="1.5" cx="{x}" cy="{y}" data-type="element node" data-element-id="{node_id}" '
        f'data-node-id="{node_id}" data-label-name="{JOINTS[node_id - 1]}"></circle>'
        for node_id, (x, y) in points.items()
    ]
    attributes = [
        {
            "name": name,
            "input_type": input_type,
            "mutable": mutable,
            "default_value": default,
            "values": [default],
        }
        for name, input_type, mutable, default in (
            ("person", "text", False, ""),
            (VERIFIED_ATTRIBUTE, "checkbox", True, "false"),
            (EXPORTED_ATTRIBUTE, "text", True, ""),
        )
    ]
    joints = [{"name": joint, "type": "points", "attributes": []} for joint in JOINTS]
    svg = "".join(lines + circles)
    return {
        "name": "person",
        "type": "skeleton",
        "attributes": attributes,
        "sublabels": joints,
        "svg": svg,
    }
