"""The messages of `zstd_image_transport`, which despite its name compresses with gzip."""

import struct
import zlib
from dataclasses import dataclass

from symtrack_ros.errors import InputError
from symtrack_ros.frames import check_image_size

MAX_PIXEL_SIZE = 8  # bytes, of rgba16
MAX_ROW_PADDING = 4096  # bytes
_HEADER = struct.Struct("<II?II")  # height, width, is_bigendian, step, length of the encoding that follows
_MAX_ENCODING_LENGTH = 64
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


@dataclass(frozen=True)
class RawImage:
    """The pixel fields of a `sensor_msgs/Image`."""

    height: int
    width: int
    is_bigendian: bool
    step: int
    encoding: str
    data: bytes


def decompress_raw_image(data: memoryview) -> RawImage:
    """Decompress no more than the image size in the header of `data` allows."""
    if len(data) < _HEADER.size:
        raise InputError("the zstd image is empty or truncated")
    height, width, is_bigendian, step, encoding_length = _HEADER.unpack_from(data)
    check_image_size(width, height)
    max_step = MAX_PIXEL_SIZE * width + MAX_ROW_PADDING
    if not 0 < step <= max_step or encoding_length > _MAX_ENCODING_LENGTH:
        raise InputError(f"the zstd image's header is corrupt: its step is {step} for a width of {width}")
    payload_start = _HEADER.size + encoding_length
    encoding = bytes(data[_HEADER.size : payload_start]).decode(errors="replace")
    max_size = height * min(3 * step, max_step)  # the chroma plane of nv24 triples the rows
    try:
        pixels = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(data[payload_start:], max_size)
    except zlib.error as error:
        raise InputError("the zstd image is corrupt") from error
    return RawImage(height, width, is_bigendian, step, encoding, pixels)
