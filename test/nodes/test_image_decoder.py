"""Compares the built-in decoder with cv_bridge, if that is installed."""

import array

import cv2
import numpy as np
import pytest

from symtrack_ros.config import Settings, override_settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.images.decoding import COLOR_ENCODINGS, decode_depth, decode_image

cv_bridge = pytest.importorskip("cv_bridge", reason="cv_bridge is absent")

from sensor_msgs.msg import Image  # noqa: E402

from symtrack_ros.nodes.image_decoder import create_decoder  # noqa: E402

HEIGHT, WIDTH = 48, 64
decode_with_cv_bridge = create_decoder(override_settings(Settings(), {"image_decoder": "cv_bridge"}))


def build_image_message(encoding, sample_type, channel_count, padding=0, big_endian=False):
    pixels = np.random.default_rng(0).integers(
        np.iinfo(sample_type).max, size=(HEIGHT, (WIDTH + padding) * channel_count)
    )
    data = pixels.astype((">" if big_endian else "<") + sample_type)
    layout = {"height": HEIGHT, "width": WIDTH, "step": data[0].nbytes, "is_bigendian": int(big_endian)}
    return Image(encoding=encoding, data=array.array("B", data.tobytes()), **layout)


@pytest.mark.parametrize("layout", [(0, False), (6, False), (0, True)], ids=["plain", "padded", "big endian"])
@pytest.mark.parametrize("encoding", COLOR_ENCODINGS)
def test_every_encoding_decodes_as_in_cv_bridge(encoding, layout):
    image = build_image_message(encoding, *COLOR_ENCODINGS[encoding][:2], *layout)
    try:
        expected = cv_bridge.CvBridge().imgmsg_to_cv2(image, "bgr8")
    except Exception as error:  # cv_bridge lacks some encodings
        pytest.skip(str(error))
    assert np.abs(decode_image(image).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("image_format", ["jpg", "png"])
def test_compressed_images_decode_as_in_cv_bridge(image_format):
    pixels = cv2.blur(decode_image(build_image_message("bgr8", "u1", 3)), (5, 5))
    image = cv_bridge.CvBridge().cv2_to_compressed_imgmsg(pixels, image_format)
    np.testing.assert_array_equal(decode_image(image), decode_with_cv_bridge(image))


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_depth_decodes_as_in_cv_bridge(dtype):
    depth = np.random.default_rng(0).uniform(0, 5000, (HEIGHT, WIDTH)).astype(dtype)
    np.testing.assert_array_equal(decode_depth(cv_bridge.CvBridge().cv2_to_imgmsg(depth)), depth)


def test_a_cv_bridge_error_names_the_encoding():
    with pytest.raises(InputError, match="purple8"):
        decode_with_cv_bridge(build_image_message("purple8", "u1", 3))
