"""The checks that keep a command from replacing an input, or a file that symtrack did not write."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from symtrack_ros.errors import InputError
from symtrack_ros.io.files import IMAGE_SUFFIXES, is_bag, list_bag_files, list_files

VIDEO_SIGNATURE = b"overlay written by symtrack"  # the last bytes of the file
_HEADER_SIZE = 1024  # bytes
_HEADER_PATTERNS = {
    ".jsonl": rb'\{"format":\d+,"frame":\d+,"stamp":[^,]+,"stamp_ns":',
    ".json": rb'\{\n "format": \d+,\n "version": "[^"]+",\n "joints": ',
    ".html": rb"(?s).*<title>symtrack evaluation</title>",
    ".txt": rb'\[\{"name": "person", "type": "skeleton", "attributes": \[\{"name": "person", ',
}
"""How symtrack's own outputs start, by suffix.

Bags, exports, settings and models are absent: they may hold corrections, or be impossible to make again.
"""


def check_outputs_are_not_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise InputError if an output is or contains an input, under any name. None is an option not given."""
    input_paths = [path for path in inputs if path]
    resolved_paths = {parent for path in input_paths for parent in (path.resolve(), *path.resolve().parents)}
    output_paths = [path for path in outputs if path]
    output_inodes = {_get_inode(path): path for path in output_paths if path.exists()}
    conflicts = [path for path in output_paths if path.resolve() in resolved_paths]
    if output_inodes and not conflicts:
        inodes = (
            _get_inode(file) for path in input_paths for file in _list_input_files(path) if file.exists()
        )
        conflicts = [output_inodes[inode] for inode in inodes if inode in output_inodes]
    if conflicts:
        raise InputError(f"{conflicts[0]}: it is an input, and would be overwritten")


def check_replaceable(path: Path, force: bool) -> None:
    """Raise InputError unless `path` is absent, symtrack's own output, or with `force` a file or a bag."""
    if not path.exists():
        return
    if path.is_dir() and not (is_bag(path) and {*path.iterdir()} <= {*_list_bag_directory(path)}):
        raise InputError(f"{path}: the directory exists and is not just a bag; choose another name")
    if is_stream(path):
        raise InputError(f"{path}: only records can be written to a pipe or a device")
    if force:
        return
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: the file is write-protected; choose another name, or give --force")
    if path.is_dir() or not _is_own_output(path):
        raise InputError(f"{path} exists already; choose another name, or give --force to replace it")


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which must never be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def _is_own_output(path: Path) -> bool:
    """An empty file counts too, since it has nothing to lose."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if pattern := _HEADER_PATTERNS.get(path.suffix):
            return not size or bool(re.match(pattern, file.read(_HEADER_SIZE)))
        file.seek(max(size - len(VIDEO_SIGNATURE), 0))
        return not size or file.read() == VIDEO_SIGNATURE


def _list_input_files(path: Path) -> list[Path]:
    return [*_list_bag_directory(path), *list_files(path, IMAGE_SUFFIXES)] if path.is_dir() else [path]


def _list_bag_directory(path: Path) -> list[Path]:
    return [*list_bag_files(path), path / "metadata.yaml"]


def _get_inode(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino
