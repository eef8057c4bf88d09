"""Reads calibration files, recognizing each format by its content."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from symtrack_ros.documents import MAX_YAML_SIZE, attribute_errors, omit_nulls, parse_yaml, read_bytes
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera
from symtrack_ros.io.calibration.formats import parse_cameras

# OpenCV's directive is not valid YAML, and its tags say nothing that the keys below them do not.
_OPENCV_MARKUP = re.compile(rb"%YAML[: ]1\.\d|!!opencv-[\w-]+")
_MESSAGE_START = re.compile(rb"^header:", re.MULTILINE)
_MESSAGE_END = re.compile(rb"^---", re.MULTILINE)


def read_cameras(paths: Sequence[Path], is_stereo: bool = True) -> tuple[Camera, ...]:
    """Return the cameras that the files of `--calibration` describe: left, then right.

    One file may describe a pair. Without `is_stereo`, only the first camera of such a file is returned.
    """
    files = [(str(path), _read_tree(path)) for path in paths]
    trees = [tree for _, tree in files]
    if len(trees) == 2 and sorted(("M1" in tree, "T" in tree) for tree in trees) == [(0, 1), (1, 0)]:
        # OpenCV's stereo sample writes the intrinsics and the extrinsics to separate files.
        files = [(" and ".join(map(str, paths)), trees[0] | trees[1])]
    cameras: list[Camera] = []
    for name, tree in files:
        with attribute_errors(name):
            cameras += (file_cameras := parse_cameras(tree, is_stereo or len(files) > 1))
            if len(file_cameras) > 1 and len(files) > 1:
                raise InputError("it describes both cameras, so give no other file after --calibration")
    return tuple(cameras)


def _read_tree(path: Path) -> dict[str, Any]:
    with attribute_errors(path):
        data = read_bytes(path, MAX_YAML_SIZE)
        if b"<opencv_storage>" in data:
            return _parse_opencv_xml(data)
        documents = parse_yaml(_OPENCV_MARKUP.sub(b"", _extract_first_message(data)))
        if not documents:
            raise InputError("the calibration file is empty")
        if not isinstance(documents[0], dict):
            raise InputError("not a calibration file: expected lines of `name: value`")
        return omit_nulls(documents[0])


def _extract_first_message(data: bytes) -> bytes:
    """Saved `topic echo` output may start with warnings, and end in a message that was cut off."""
    if start := _MESSAGE_START.search(data):
        end = _MESSAGE_END.search(data, start.end())
        return data[start.start() : end.start()] if end else data
    return data


def _parse_opencv_xml(data: bytes) -> dict[str, Any]:
    """Return each top-level matrix or sequence as a list of strings, and each scalar as a string."""
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"invalid XML: {error}") from error
    words = {node.tag: (node.findtext("data") or node.text or "").split() for node in root}
    return {name: values[0] if len(values) == 1 else values for name, values in words.items()}
