"""Values that change whenever the code or the files behind a result do."""

import hashlib
import os
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cv2

LIBRARIES = ("numpy", "numba", "openvino", "rosbags")


@cache
def hash_code() -> str:
    """Hash the package's source and its trained models."""
    paths = Path(__file__).parents[1].rglob("*")
    return hash_files(path for path in paths if path.suffix in (".py", ".npz", ".json"))


@cache
def describe_installation() -> tuple[str, ...]:
    return hash_code(), platform.machine(), cv2.__version__, *map(version, LIBRARIES)


def hash_files(paths: Iterable[Path]) -> str:
    """Hash the names and the contents of those `paths` that are files."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(os.fsencode(f"{path.name} {path.stat().st_size} "))
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def describe_files(paths: Iterable[Path | None]) -> list[tuple[Path, int, int]]:
    """Return the absolute path, the size and the change time of each file at or under `paths`."""
    roots = (path.resolve() for path in paths if path)
    files = (file for root in roots for file in (root, *sorted(root.rglob("*"))) if file.is_file())
    return [(file, (stat := file.stat()).st_size, stat.st_ctime_ns) for file in files]
