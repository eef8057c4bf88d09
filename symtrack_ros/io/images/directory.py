"""Reads a directory of images as a stream of (stamp in ns, pixels)."""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.documents import attribute_errors
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, check_stamp
from symtrack_ros.io.files import IMAGE_SUFFIXES, list_files, parse_seconds, parse_stamp
from symtrack_ros.io.images.bit_depth import BitDepthScaler, is_evident_depth
from symtrack_ros.io.images.file_formats import decompress_image

PERIOD_RANGE = (NANOSECONDS // 500, NANOSECONDS)  # in which small decimal names are plausible as stamps
_log = logging.getLogger(__name__)


class ImageDirectoryReader:
    """Yields an InputError for an unreadable image. Stamps come from `fps` unless every name has one."""

    def __init__(self, path: Path, fps: float, depth: bool = False) -> None:
        self._files, stamps = list_images(path)
        if not self._files:
            raise InputError(f"{path}: the directory holds neither images nor a bag; {_suggest_input(path)}")
        self.frame_count, self.has_clock_stamps = len(self._files), bool(stamps)
        self._stamps = stamps or [round(index * NANOSECONDS / fps) for index in range(self.frame_count)]
        self._is_depth, self._scaler = depth, BitDepthScaler()
        unstamped = [] if stamps else [file for file in self._files if parse_stamp(file.name) is None]
        if 0 < len(unstamped) < self.frame_count:
            _log.warning("%s has no stamp in its name, so all images get stamps from --fps", unstamped[0])

    def __iter__(self) -> Iterator[tuple[int, Array | InputError]]:
        for stamp, file in zip(self._stamps, self._files, strict=True):
            try:
                with attribute_errors(file.name):
                    result: Array | InputError = self._read_image(file)
            except InputError as error:
                result = error
            yield stamp, result

    def _read_image(self, file: Path) -> Array:
        if self._is_depth:
            return decompress_image(file.read_bytes(), cv2.IMREAD_UNCHANGED)
        pixels = decompress_image(file.read_bytes(), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if pixels.dtype == np.uint16 and is_evident_depth(pixels[..., 0], file.parent.name):
            raise InputError("the image has the content of a depth image; pass it with --depth")
        return self._scaler.scale_image(pixels)


def list_images(path: Path) -> tuple[list[Path], list[int]]:
    """Return the images in frame order, and their stamps (ns) if every name has one, or else no stamps."""
    files = list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    stamps = [parse_stamp(file.name) for file in files]
    if None in stamps and _are_decimal_seconds([file.stem for file in files]):
        stamps = [parse_seconds(file.stem) for file in files]
    # The sort is stable, so names without a stamp stay in natural order.
    ordered = sorted(zip(stamps, files, strict=True), key=lambda item: -1 if item[0] is None else item[0])
    known_stamps = [stamp for stamp, _ in ordered if stamp is not None]
    if known_stamps:
        with attribute_errors(ordered[-1][1]):
            check_stamp(known_stamps[-1])
    return [file for _, file in ordered], known_stamps if len(known_stamps) == len(files) else []


def _are_decimal_seconds(stems: list[str]) -> bool:
    """Tell simulation time (0.05, 0.1) from two counters (1.9, 1.10). `stems` are in natural order."""
    if len(stems) < 2 or not all(re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", stem) for stem in stems):
        return False
    fractions = [stem.partition(".")[2] for stem in stems]
    numbers = [int(fraction or 0) for fraction in fractions]
    is_counter = 2 * sum(second == first + 1 for first, second in pairwise(numbers)) >= len(stems) - 1
    # A float is printed either with a fixed number of digits, or without trailing zeros.
    is_float = len(set(map(len, fractions))) == 1 or not any(re.search(r".0$", text) for text in fractions)
    period = NANOSECONDS * median(second - first for first, second in pairwise(sorted(map(float, stems))))
    return any(numbers) and is_float and not is_counter and PERIOD_RANGE[0] <= period < PERIOD_RANGE[1]


def _suggest_input(directory: Path) -> str:
    if (directory / "rgb").is_dir() and (directory / "depth").is_dir():
        return f"pass {directory / 'rgb'} --depth {directory / 'depth'} --calibration LEFT.yaml"
    return "pass videos as files"
