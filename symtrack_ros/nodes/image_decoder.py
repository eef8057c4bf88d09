"""Selects the decoder of image messages by the setting `image_decoder`."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import check_image_size
from symtrack_ros.io.images.bit_depth import BitDepthScaler
from symtrack_ros.io.images.decoding import decode_image, get_encoding

_jpeg_lock = threading.Lock()


def create_decoder(settings: Settings) -> Callable[[Any], Array]:
    """Return a function from a color or grayscale image message to a (H, W, 3) uint8 BGR array."""
    decode_builtin = partial(_decode_once, BitDepthScaler())
    if settings.image_decoder == "builtin":
        return decode_builtin
    try:
        from cv_bridge import CvBridge
    except ImportError as error:
        raise InputError(f"image_decoder is cv_bridge, which cannot be imported: {error}") from error
    return partial(_decode_with_cv_bridge, CvBridge(), decode_builtin)


def _decode_once(scaler: BitDepthScaler, message: Any) -> Array:
    """The nodes of a process share the pixels of a JPEG, which takes far longer to decode than to compare."""
    if "jpeg" not in getattr(message, "format", ""):
        return decode_image(message, scaler)
    with _jpeg_lock:  # the nodes receive an image at the same time
        return _decode_jpeg(message.format, bytes(message.data))


@lru_cache(maxsize=4)
def _decode_jpeg(image_format: str, data: bytes) -> Array:
    return decode_image(SimpleNamespace(format=image_format, data=data))


def _decode_with_cv_bridge(bridge: Any, decode_builtin: Callable[[Any], Array], message: Any) -> Array:
    if "16" in get_encoding(message):  # cv_bridge would make 10 or 12 significant bits nearly black
        return decode_builtin(message)
    convert_message = bridge.imgmsg_to_cv2 if isinstance(message, Image) else bridge.compressed_imgmsg_to_cv2
    try:
        image = convert_message(message, "bgr8")
        check_image_size(image.shape[1], image.shape[0])
    except Exception as error:  # cv_bridge raises its own exceptions, NumPy's and OpenCV's
        raise InputError(f"cv_bridge cannot decode the image: {' '.join(str(error).split())}") from error
    return np.require(image, np.uint8, ["C", "W"])
