"""Decodes image messages, from topics and from bags.

A message is any object with the fields of `sensor_msgs/Image` or `sensor_msgs/CompressedImage`.
"""

import struct
from typing import Any

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import check_image_size
from symtrack_ros.io.images.bit_depth import BitDepthScaler, is_evident_depth
from symtrack_ros.io.images.file_formats import decompress_image
from symtrack_ros.io.images.zstd_transport import RawImage, decompress_raw_image

# OpenCV names a Bayer pattern by its second row, from the second column.
_BAYER_CONVERSIONS = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER_CONVERSIONS.items()},
}
COLOR_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{bits}": (f"u{bits // 8}", *layout) for name, layout in _LAYOUTS.items() for bits in (8, 16)},
    **{
        f"{bits}uc{_LAYOUTS[name][0]}": (f"u{bits // 8}", *_LAYOUTS[name])
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": ("u1", 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2BGR_NV21),
}
"""Encoding -> (sample type, channel count, OpenCV conversion to BGR)."""

DEPTH_ENCODINGS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
# From (Y, U, V, 1) in the limited range, which OpenCV assumes for the other YUV encodings.
_BT601_GAINS = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])
_BT601_TO_BGR = np.column_stack([_BT601_GAINS, -_BT601_GAINS @ (16, 128, 128)])
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: format, then A and B of depth = A / (value - B)


def get_encoding(message: Any) -> str:
    """Return the encoding in lower case; for a compressed image, the encoding before compression."""
    message = _unwrap_zstd(message)
    text = message.format if hasattr(message, "format") else message.encoding
    return text.partition(";")[0].strip().lower()


def decode_image(message: Any, scaler: BitDepthScaler | None = None) -> Array:
    """Return (H, W, 3) uint8 BGR, contiguous and writable. It may share the message's memory.

    Pass the same `scaler` for all images of a camera, so that 16-bit images keep one gain.
    """
    frame_id = message.header.frame_id if hasattr(message, "header") else ""
    message = _unwrap_zstd(message)
    encoding = get_encoding(message)
    is_compressed = hasattr(message, "format")
    if encoding == "32fc1" or (is_compressed and "compressedDepth" in message.format):
        raise InputError(f"the image has the depth encoding {encoding.upper()}, not a color or grayscale one")
    pixels = (_decode_compressed_image if is_compressed else _decode_raw_image)(message, encoding)
    if encoding == "16uc1" and is_evident_depth(pixels[..., 0], frame_id):
        raise InputError("the image has the depth encoding 16UC1 and the content of a depth image")
    return (scaler or BitDepthScaler()).scale_image(pixels)


def decode_depth(message: Any) -> Array:
    """Return (H, W) uint16 mm or float32 m."""
    message = _unwrap_zstd(message)
    encoding = get_encoding(message)
    if hasattr(message, "format"):
        return _decode_compressed_depth(message, encoding)
    if encoding not in DEPTH_ENCODINGS:
        raise InputError(f"the depth image has the encoding {message.encoding!r}, not 16UC1 or 32FC1")
    return _unpack_pixels(message, DEPTH_ENCODINGS[encoding], 1, message.height)[..., 0]


def _unwrap_zstd(message: Any) -> Any:
    is_zstd = getattr(message, "format", "") == "zstd"
    return decompress_raw_image(memoryview(message.data)) if is_zstd else message


def _decode_raw_image(message: Any, encoding: str) -> Array:
    if encoding == "nv24":
        return _decode_nv24(message)
    if encoding not in COLOR_ENCODINGS:
        raise InputError(f"the image has an unknown encoding {message.encoding!r:.80}")
    sample_type, channels, _ = COLOR_ENCODINGS[encoding]
    row_count = (3 * message.height + 1) // 2 if encoding.startswith("nv") else message.height
    return _to_bgr(_unpack_pixels(message, sample_type, channels, row_count), encoding)


def _decode_nv24(message: Any) -> Array:
    """A plane of Y is followed by one of U and V pairs, with rows twice as long. OpenCV has no conversion."""
    height, width = message.height, message.width
    check_image_size(width, height)
    # Drivers give as `step` either that of the Y plane, or the width times two or three channels.
    is_unpadded = len(message.data) == 3 * height * width
    step, data = width if is_unpadded else message.step, message.data
    luma = _unpack_pixels(RawImage(height, width, False, step, "", data), "u1", 1, height)
    chroma_plane = RawImage(height, width, False, 2 * step, "", data[height * step :])
    yuv = cv2.merge([luma, _unpack_pixels(chroma_plane, "u1", 2, height)])
    return cv2.transform(yuv, _BT601_TO_BGR)


def _unpack_pixels(message: Any, sample_type: str, channels: int, row_count: int) -> Array:
    """Return (row_count, W, channels) in native byte order, without row padding."""
    check_image_size(message.width, message.height)
    stored_type = np.dtype((">" if message.is_bigendian else "<") + sample_type)
    pixel_size = channels * stored_type.itemsize
    row_size, data_size = message.width * pixel_size, row_count * message.step
    if message.step < row_size:
        raise InputError(f"the image's step is {message.step}, but a row has {row_size} bytes")
    if len(message.data) < data_size:
        raise InputError(f"the image is truncated: {len(message.data)} of {data_size} bytes")
    strides = (message.step, pixel_size, stored_type.itemsize)
    view: Array = np.ndarray((row_count, message.width, channels), stored_type, message.data, strides=strides)
    return np.require(view, sample_type, ["C", "A", "W"])


def _to_bgr(pixels: Array, encoding: str) -> Array:
    """Keep the sample type of `pixels`."""
    _, channels, conversion = COLOR_ENCODINGS[encoding]
    is_planar = encoding.startswith("nv")
    if (is_planar or channels == 2) and (pixels.shape[1] % 2 or (is_planar and len(pixels) % 3)):
        raise InputError(f"the image has an odd width or height, but {encoding} needs even sides")
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_compressed_image(message: Any, encoding: str) -> Array:
    """The format is `<encoding>; <codec> compressed [<encoding in the file>]`, or only a codec."""
    codec, _, stored_encoding = message.format.lower().partition(";")[2].partition("compressed")
    stored_encoding = stored_encoding.strip()
    if not stored_encoding and (encoding.startswith("bayer") or "tif" in codec):
        stored_encoding = encoding  # compressed_image_transport has not converted the pixels
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = decompress_image(message.data, flags)
    if pixels.ndim == 3:  # without any alpha channel
        return _to_bgr(pixels, "rgb8" if stored_encoding.startswith("rgb") else "bgr8")
    is_mosaic = stored_encoding in COLOR_ENCODINGS and stored_encoding.startswith(("bayer", "nv"))
    return _to_bgr(pixels, stored_encoding if is_mosaic else "mono8")


def _decode_compressed_depth(message: Any, encoding: str) -> Array:
    is_depth_transport = "compressedDepth" in message.format
    data = memoryview(message.data)[_DEPTH_HEADER.size if is_depth_transport else 0 :]
    if is_depth_transport and message.format.endswith("rvl"):
        from symtrack_ros.io.images.rvl import decode_rvl  # loads numba

        values = decode_rvl(data)
    else:
        values = decompress_image(data, cv2.IMREAD_UNCHANGED)
    if values.ndim != 2 or values.dtype not in (np.uint16, np.float32):
        raise InputError(f"the depth image ({message.format!r}) is not one channel of 16 bits")
    if not (is_depth_transport and encoding == "32fc1"):
        return values
    _, scale, offset = _DEPTH_HEADER.unpack_from(message.data)
    return np.float32(scale) / (np.where(values, values, np.float32("nan")) - np.float32(offset))
