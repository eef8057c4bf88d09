import array

import cv2
import numpy as np
import pytest
from builders import generate_images
from sensor_msgs.msg import CompressedImage

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.images.decoding import decode_image
from symtrack_ros.nodes.image_decoder import create_decoder


def build_message(data):
    return CompressedImage(format="bgr8; jpeg compressed bgr8", data=array.array("B", data))


def test_two_nodes_share_the_pixels_of_equal_jpeg_messages():
    first_decoder, second_decoder = create_decoder(Settings()), create_decoder(Settings())
    for image in generate_images(3):
        data = cv2.imencode(".jpg", image)[1].tobytes()
        pixels = first_decoder(build_message(data))
        assert second_decoder(build_message(data)) is pixels
        assert np.array_equal(pixels, decode_image(build_message(data)))


def test_invalid_jpeg_is_an_error_for_each_node():
    for _ in range(2):
        with pytest.raises(InputError):
            create_decoder(Settings())(build_message(b"not an image"))
