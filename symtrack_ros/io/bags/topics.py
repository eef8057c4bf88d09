"""Selects the image, right, depth and CameraInfo topics of a bag."""

from dataclasses import dataclass

from symtrack_ros.errors import InputError
from symtrack_ros.io.bags.image_streams import find_image_streams, is_depth_stream, strip_transport
from symtrack_ros.io.bags.reader import CAMERA_INFO_TYPE, IMAGE_TYPES, BagReader
from symtrack_ros.io.frame_stream import RequestedTopics

DISABLED_TOPIC = "none"  # disables the automatic selection of a right or depth topic


@dataclass(frozen=True)
class CameraTopics:
    image: str
    right: str | None
    depth: str | None
    info_topics: dict[str, str]  # CameraInfo topic by image topic, for those that have one


def select_topics(bag: BagReader, requested: RequestedTopics) -> CameraTopics:
    """Complete `requested` from the bag's topics. Raise InputError if the choice is ambiguous."""
    image, right, depth = (
        _resolve_topic(bag, name) for name in (requested.image, requested.right, requested.depth)
    )
    if right and depth:
        raise InputError("--right-topic and --depth-topic are mutually exclusive")
    streams = find_image_streams(bag)
    named_streams = {strip_transport(topic) for topic in (image, right, depth) if topic}
    unnamed_topics = [topic for base_topic, topic in streams.items() if base_topic not in named_streams]
    depth_topics = [topic for topic in unnamed_topics if is_depth_stream(bag, topic)]
    image = image or _select_camera(
        bag, [topic for topic in unnamed_topics if topic not in depth_topics], streams
    )
    if not (right or depth):
        if not requested.right:
            right = _find_right_topic(image, streams)
        if depth_topics and not requested.depth:
            if right:
                raise InputError(
                    f"{bag.path}: the bag has both stereo and depth; "
                    f"choose --right-topic {right} or --depth-topic {' or '.join(depth_topics)}"
                )
            aligned_topics = [topic for topic in depth_topics if "aligned" in topic or "registered" in topic]
            depth = _get_unique_topic(bag, aligned_topics or depth_topics, depth_topics, "--depth-topic")
    selected = filter(None, (image, right, depth))
    info_topics = {topic: info for topic in selected if (info := _find_info_topic(bag, topic))}
    return CameraTopics(image, right, depth, info_topics)


def _resolve_topic(bag: BagReader, name: str | None) -> str | None:
    """Return the image topic that equals `name`, ignoring leading slashes."""
    if not name or name == DISABLED_TOPIC:
        return None
    for topic in bag.list_topics(*IMAGE_TYPES):
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    available = ", ".join(bag.list_topics(*IMAGE_TYPES)) or "none"
    raise InputError(f"{bag.path}: no images on {name}; image topics: {available}")


def _select_camera(bag: BagReader, color_topics: list[str], streams: dict[str, str]) -> str:
    """Return the only one of `color_topics`, or the left of a pair."""
    if not color_topics:
        cause = "the bag holds no color or grayscale images"
        if streams:
            cause += f"; to use one of these as grayscale, pass --image-topic: {', '.join(streams.values())}"
        elif encoded := [topic for topic in bag.topic_types if strip_transport(topic) != topic]:
            cause += f"; convert {encoded[0]} to raw with image_transport's `republish`"
        raise InputError(f"{bag.path}: {cause}")
    right_topics = {_find_right_topic(topic, streams) for topic in color_topics}
    left_topics = [topic for topic in color_topics if topic not in right_topics]
    return _get_unique_topic(bag, left_topics, color_topics, "--image-topic")


def _get_unique_topic(bag: BagReader, preferred: list[str], available: list[str], flag: str) -> str:
    if len(preferred) > 1:
        raise InputError(f"{bag.path}: choose one of these with {flag}: {', '.join(available)}")
    return preferred[0]


def _find_right_topic(topic: str, streams: dict[str, str]) -> str | None:
    """Return the stream with the right camera's conventional name, if `topic` is the left camera's."""
    base_topic = strip_transport(topic)
    if "left" in base_topic:
        return streams.get(base_topic.replace("left", "right"))
    return (
        streams.get(base_topic.replace("/image", "/right/image")) if base_topic.count("/image") == 1 else None
    )


def _find_info_topic(bag: BagReader, topic: str) -> str | None:
    """Return the CameraInfo topic by image_transport's convention, else the only one with the same frame."""
    info_topics, base_topic = bag.list_topics(CAMERA_INFO_TYPE), strip_transport(topic)
    for namespace in (base_topic, base_topic.rpartition("/")[0]):
        if (sibling := f"{namespace}/camera_info") in info_topics:
            return sibling
    frame_id = bag.read_first_message(topic).header.frame_id
    matches = [info for info in info_topics if bag.read_first_message(info).header.frame_id == frame_id]
    return matches[0] if len(matches) == 1 else None
