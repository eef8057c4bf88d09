"""Groups a bag's image topics into streams, and tells depth from color and grayscale."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from symtrack_ros.errors import InputError
from symtrack_ros.io.bags.reader import IMAGE_TYPES, BagReader
from symtrack_ros.io.images.bit_depth import has_texture
from symtrack_ros.io.images.decoding import decode_depth, decode_image, get_encoding

PROBED_MESSAGE_COUNT = 5  # of a topic, to find one that can be decoded
_TRANSPORT_SUFFIX = re.compile(r"/(compressed|compressedDepth|zstd|theora|ffmpeg|foxglove)$")
_DEPTH_NAME = re.compile(r"(?i)depth|(\b|_)range|distance|disparity")
_GRAYSCALE_NAME = re.compile(
    r"(?i)(\b|_)ir\d*(\b|_)|infra|mono|gr[ae]y|thermal|amplitude|intensity|confidence"
)


def strip_transport(topic: str) -> str:
    return _TRANSPORT_SUFFIX.sub("", topic)


def find_image_streams(bag: BagReader) -> dict[str, str]:
    """Return the best transport's topic for each base topic."""
    transports: dict[str, list[str]] = {}
    for topic in bag.list_topics(*IMAGE_TYPES):
        transports.setdefault(strip_transport(topic), []).append(topic)
    return {
        base_topic: _select_transport(bag, topics)
        for base_topic, topics in transports.items()
        if not base_topic.endswith("/overlay")
    }


def is_depth_stream(bag: BagReader, topic: str) -> bool:
    """One channel of 16 bits is either depth or grayscale: the name decides, or else the content."""
    base_topic = strip_transport(topic)
    if (message := _find_decodable_message(bag, topic)) is None:
        return bool(_DEPTH_NAME.search(base_topic))
    try:
        pixels = decode_depth(message)
    except InputError:
        return False
    if pixels.dtype.kind == "f" or (topic.endswith("compressedDepth") and base_topic not in bag.topic_types):
        return True
    for name in reversed(base_topic.split("/")):
        if _DEPTH_NAME.search(name) or _GRAYSCALE_NAME.search(name):
            return bool(_DEPTH_NAME.search(name))
    return get_encoding(message) != "mono16" and not has_texture(pixels)


def _select_transport(bag: BagReader, topics: list[str]) -> str:
    """Return the topic with the most messages among those that keep the image, or the raw one on a tie.

    `ros2 bag record -a` also records transports that fail on an encoding and publish empty messages.
    """
    topics = sorted(topics, key=lambda topic: -bag.message_counts[topic])
    usable = (topic for topic in topics if len(topics) == 1 or _preserves_image(bag, topic))
    return next(usable, topics[0])


def _preserves_image(bag: BagReader, topic: str) -> bool:
    """JPEG keeps only the high byte of 16 bits, and compressedDepth sets bright pixels to zero."""
    if (message := _find_decodable_message(bag, topic)) is None:
        return False
    image_format = getattr(message, "format", "")
    if "compressedDepth" in image_format:
        return is_depth_stream(bag, topic)
    return not ("16" in get_encoding(message) and "jpeg" in image_format)


def _find_decodable_message(bag: BagReader, topic: str) -> Any:
    """Return None if the first PROBED_MESSAGE_COUNT messages are neither images nor depth."""
    for entry in islice(bag.read_entries([topic]), PROBED_MESSAGE_COUNT):
        for decode_message in (decode_image, decode_depth):
            with suppress(InputError):
                decode_message(message := bag.deserialize_entry(entry))
                return message
    return None
