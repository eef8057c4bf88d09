"""Pairs a video or image directory with its right or depth images (partners)."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.io.files import IMAGE_SUFFIXES
from symtrack_ros.io.images.directory import ImageDirectoryReader
from symtrack_ros.io.video.reader import VideoReader
from symtrack_ros.streams.synchronizer import ImagePair, pair_streams

ImageReader = ImageDirectoryReader | VideoReader
MILLIMETER_SCALE, TUM_SCALE = 1000, 5000  # depth units per m
FREE_RUNNING_SKEW = 20_000_000  # ns: over half the period of an unsynchronized depth camera at 30 Hz
_log = logging.getLogger(__name__)


def open_images(path: Path, fps: float, depth: bool = False) -> ImageReader:
    has_image_files = path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES
    return (ImageDirectoryReader if has_image_files else VideoReader)(path, fps, depth)


def pair_with_right(
    images: ImageReader, path: Path | None, fps: float, max_skew: int
) -> Iterator[ImagePair[Any]]:
    """An `image` is an array or an InputError. A `partner` is an array, or None as always without `path`."""
    if not path:
        return (ImagePair(stamp, image, None) for stamp, image in images)
    return _report_missing_partners(_pair_images(images, open_images(path, fps), max_skew), path, max_skew)


def pair_with_depth(
    images: ImageReader, path: Path, fps: float, max_skew: int, scale: float | None
) -> Iterator[ImagePair[Any]]:
    """As `pair_with_right`, with depth as uint16 mm or float32 m. `scale` is in units per m."""
    partners = open_images(path, fps, depth=True)
    if partners.has_clock_stamps:
        max_skew = max(max_skew, FREE_RUNNING_SKEW)
    scale = scale or _detect_depth_scale(path)
    return (
        pair if pair.partner is None else replace(pair, partner=_convert_depth(pair.partner, path, scale))
        for pair in _report_missing_partners(_pair_images(images, partners, max_skew), path, max_skew)
    )


def _pair_images(images: ImageReader, partners: ImageReader, max_skew: int) -> Iterator[ImagePair[Any]]:
    """Only stamps in file names share a clock.

    Other inputs are paired by index if their counts are equal, and have no `partner_stamp`, because a
    difference between their stamps is not a measured skew.
    """
    if images.has_clock_stamps and partners.has_clock_stamps:
        return pair_streams(images, partners, max_skew)
    if partners.frame_count == images.frame_count:
        remaining = iter(partners)
        return (ImagePair(stamp, image, next(remaining, (0, None))[1]) for stamp, image in images)
    return (replace(pair, partner_stamp=None) for pair in pair_streams(images, partners, max_skew))


def _report_missing_partners(
    pairs: Iterator[ImagePair[Any]], path: Path, max_skew: int
) -> Iterator[ImagePair[Any]]:
    """Replace each unreadable partner by None, and log the count and the first cause at the end."""
    missing_count, cause = 0, ""
    for pair in pairs:
        if isinstance(pair.partner, np.ndarray):
            yield pair
            continue
        missing_count += 1
        cause = cause or str(pair.partner or f"no stamp is within {max_skew / 1e6:g} ms (nodes.max_skew)")
        yield replace(pair, partner=None)
    if missing_count:
        _log.warning("%s: no image for %d of the frames: %s", path, missing_count, cause)


def _detect_depth_scale(path: Path) -> float:
    """Datasets in the TUM RGB-D format list their images in rgb.txt and depth.txt."""
    if path.is_dir() and all((path.resolve().parent / name).is_file() for name in ("rgb.txt", "depth.txt")):
        _log.warning("%s: reading depth as TUM RGB-D's %d units per m (--depth-scale)", path, TUM_SCALE)
        return TUM_SCALE
    return MILLIMETER_SCALE


def _convert_depth(pixels: Array, path: Path, scale: float) -> Array:
    if pixels.ndim != 2 or pixels.dtype not in (np.uint16, np.float32):
        actual = f"{pixels.dtype} with shape {pixels.shape}"
        raise InputError(f"{path}: depth must be one channel of 16-bit millimeters, not {actual}")
    if pixels.dtype == np.float32 or scale == MILLIMETER_SCALE:
        return pixels
    return cv2.addWeighted(pixels, MILLIMETER_SCALE / scale, pixels, 0, 0)  # rounds and saturates
