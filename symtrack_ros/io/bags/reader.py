"""Reads ROS 1 and ROS 2 bags as streams of ROS 2 messages."""

import logging
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import MessageDefinitionFormat
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from symtrack_ros.documents import MAX_YAML_SIZE, YamlSyntaxError, attribute_errors, parse_yaml, read_bytes
from symtrack_ros.errors import InputError
from symtrack_ros.io.bags.recovery import decompress_message
from symtrack_ros.io.bags.storage import StorageFile
from symtrack_ros.io.files import list_bag_files
from symtrack_ros.io.messages import read_definitions

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO_TYPE, TF_TYPE = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
SKELETONS_TYPE, UPPER_BODIES_TYPE = "symtrack_ros/msg/SkeletonArray", "symtrack_ros/msg/UpperBodyArray"
BODIES_TYPE, STRING_TYPE = "symtrack_ros/msg/BodyArray", "std_msgs/msg/String"
HANDS_TYPE = "symtrack_ros/msg/HandArray"
_TYPE_ALIASES = {"tf/msg/tfMessage": TF_TYPE}
_log = logging.getLogger(__name__)


@cache
def load_typestore() -> Typestore:
    """Return the package's types and Humble's. The standard types read here are the same in all releases."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in read_definitions().items():
        store.register(get_types_from_msg(text, name))
    return store


@dataclass(frozen=True)
class BagEntry:
    """A serialized message."""

    topic: str
    type: str
    time: int  # ns: log time
    data: bytes | memoryview  # CDR; empty if the message is corrupt


class BagReader:
    """For a damaged bag, yields the messages before the damage and logs a warning."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, list[StorageFile]()
        self._typestores: dict[str, Typestore] = {}
        errors = []
        for file in _list_recorded_files(path):
            try:
                self._files.append(StorageFile(file))
            except InputError as error:
                errors.append(error)
        if not self._files:
            raise errors[0]
        for skipped in errors:
            _log.warning("%s; skipping this file", skipped)
        counts = sum((file.message_counts for file in self._files), Counter())  # without empty topics
        self.topic_types = {
            topic: _TYPE_ALIASES.get(message_type, message_type) for topic, message_type in counts
        }
        self.message_counts = {topic: count for (topic, _), count in counts.items()}

    def close(self) -> None:
        for file in self._files:
            file.close()

    def list_topics(self, *types: str) -> list[str]:
        """Return the non-empty topics of the given message `types`, sorted."""
        return sorted(topic for topic, message_type in self.topic_types.items() if message_type in types)

    def read_entries(self, topics: Collection[str]) -> Iterator[BagEntry]:
        for file in self._files:
            for topic, _, time, data in file.read_messages(topics):
                message_type = self.topic_types[topic]
                with attribute_errors(file.path):
                    cdr = _convert_ros1(data, message_type) if file.is_ros1 else decompress_message(data)
                yield BagEntry(topic, message_type, time, cdr)

    def deserialize_entry(self, entry: BagEntry) -> Any:
        try:
            return self._get_typestore(entry.type).deserialize_cdr(entry.data, entry.type)
        except (SerdeError, struct.error, AssertionError, ValueError, IndexError) as error:
            raise InputError(f"a message on {entry.topic} is corrupt") from error

    def read_first_message(self, topic: str) -> Any:
        """Return the first message on `topic` that is not corrupt."""
        for entry in self.read_entries([topic]):
            try:
                return self.deserialize_entry(entry)
            except InputError:
                continue
        raise InputError(f"{self.path}: no message on {topic} can be read")

    def _get_typestore(self, message_type: str) -> Typestore:
        """For the package's types, prefer the bag's embedded definition, which may be another release's."""
        if message_type not in (SKELETONS_TYPE, UPPER_BODIES_TYPE):
            return load_typestore()
        if message_type not in self._typestores:
            connections = (item for file in self._files for item in file.connections)
            definition = next((item.msgdef for item in connections if item.msgtype == message_type), None)
            is_embedded = definition and definition.format == MessageDefinitionFormat.MSG and definition.data
            self._typestores[message_type] = get_typestore(Stores.EMPTY) if is_embedded else load_typestore()
            if definition and is_embedded:
                self._typestores[message_type].register(get_types_from_msg(definition.data, message_type))
        return self._typestores[message_type]


def _convert_ros1(data: bytes, message_type: str) -> bytes | memoryview:
    try:
        return load_typestore().ros1_to_cdr(data, message_type)
    except (SerdeError, struct.error, AssertionError, ValueError):
        return b""


def _list_recorded_files(path: Path) -> list[Path]:
    """Return the storage files that metadata.yaml lists, or all in the directory if that list is unusable."""
    files, metadata_path = list_bag_files(path), path / "metadata.yaml"
    if not metadata_path.exists():
        return files
    try:
        names = _read_file_names(metadata_path)
    except InputError as error:
        raise InputError(f"{error}; remove this file to read the bag without it") from error
    files_by_name = {file.name.removesuffix(".zstd"): file for file in files}
    missing = [name for name in names if name not in files_by_name]
    if names and not missing:
        return [files_by_name[name] for name in names]
    cause = f"lists {missing[0]!r:.80}, which is missing" if missing else "is incomplete"
    _log.warning("%s %s; reading all storage files of the directory", metadata_path, cause)
    return files


def _read_file_names(metadata_path: Path) -> list[str]:
    """Return no names if the file is truncated, as after a power loss."""
    with attribute_errors(metadata_path):
        try:
            (metadata,) = parse_yaml(read_bytes(metadata_path, MAX_YAML_SIZE))
            paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
            return list(dict.fromkeys(Path(path).name.removesuffix(".zstd") for path in paths))
        except (ValueError, KeyError, TypeError, YamlSyntaxError):
            return []
