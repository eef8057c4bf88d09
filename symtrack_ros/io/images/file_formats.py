"""Decodes image files, on disk or in a `CompressedImage`."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import MAX_SIDE, check_image_size

_FILE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000", "SUN")
_JPEG_END_MARKER = b"\xff\xd9"


def decompress_image(data: Any, flags: int) -> Array:
    """Decode the bytes of an image file. The image size is validated before the pixels are allocated."""
    file = io.BytesIO(data)
    try:
        header = Image.open(file, formats=_FILE_FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(f"the image has a side of over {MAX_SIDE} pixels") from error
    except (OSError, ValueError) as error:
        raise InputError("the compressed image is empty, corrupt or neither JPEG nor PNG") from error
    check_image_size(*header.size)
    # OpenCV 4.8 fills the missing part of a JPEG with gray. Pillow has read past any thumbnail's end marker.
    is_truncated = header.format == "JPEG" and file.getvalue().rfind(_JPEG_END_MARKER) < file.tell()
    pixels = None if is_truncated else cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError("the compressed image is corrupt or truncated")
    if flags != cv2.IMREAD_UNCHANGED and pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the image has {pixels.dtype} samples, not 8 or 16 bits")
    return pixels
