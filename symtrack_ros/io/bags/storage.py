"""Reads one storage file of a bag: through its index, or by recovery if it has none."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2

from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS
from symtrack_ros.io.bags.recovery import StoredMessage, decompress_file, recover_messages

MAX_SPLIT_GAP = NANOSECONDS  # between the last message of a split bag's file and the first of the next
_log = logging.getLogger(__name__)


class StorageFile:
    """Takes its topics from the file itself, because those in metadata.yaml can differ from them."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_ros1 = path, path.name.lower().endswith((".bag", ".bag.active"))
        self.message_counts: Counter[tuple[str, str]] = Counter()  # by (topic, type)
        self.connections: list[Any] = []  # empty without an index
        self._resources, self._uncompressed_path = ExitStack(), path
        if path.suffix == ".zstd":
            directory = Path(self._resources.enter_context(TemporaryDirectory()))
            self._uncompressed_path = decompress_file(path, directory)
        try:
            self._reader: Any = (rosbag1 if self.is_ros1 else rosbag2).Reader(self._uncompressed_path)
            self.connections = list(self._resources.enter_context(self._reader).connections)
        except Exception as error:  # each storage library has its own exception types
            self._reader = None
            self.message_counts.update(message[:2] for message in recover_messages(self._uncompressed_path))
            if not self.message_counts:
                self.close()
                raise InputError(f"{path}: not a bag in a readable format: {error}") from error
            _log.warning("%s: the bag is truncated or lacks its index; reading its complete messages", path)
        for connection in self.connections:
            self.message_counts[connection.topic, connection.msgtype] += connection.msgcount

    def close(self) -> None:
        self._resources.close()

    def read_messages(self, topics: Collection[str]) -> Iterator[StoredMessage]:
        if not any(topic in topics for topic, _ in self.message_counts):
            return
        if not self._reader:
            yield from (item for item in recover_messages(self._uncompressed_path) if item[0] in topics)
            return
        try:
            connections = [item for item in self.connections if item.topic in topics]
            for connection, time, data in self._reader.messages(connections):
                yield connection.topic, connection.msgtype, time, data
        except Exception as error:  # each storage library has its own exception types
            _log.warning("%s: the file is damaged; skipping its remaining messages: %s", self.path, error)


def is_continuation(first: Path, second: Path) -> bool:
    """Return whether the ROS 2 file `second` starts where `first` ends, as in a split recording."""
    try:
        with rosbag2.Reader(first) as reader, closing(recover_messages(second)) as messages:
            gap = next((time - reader.end_time for _, _, time, _ in messages), 0)
            return abs(gap) < MAX_SPLIT_GAP and gap > -reader.duration / 2
    except Exception:  # each storage library has its own exception types
        return False
