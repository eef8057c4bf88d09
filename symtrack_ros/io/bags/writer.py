"""Writes ROS 2 bags that Humble and later releases can read."""

import re
import shutil
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from symtrack_ros.errors import InputError
from symtrack_ros.io.bags.reader import IMAGE_TYPES, BagEntry, load_typestore
from symtrack_ros.io.files import BAG_STORAGES, ROS1_OUTPUT_HINT
from symtrack_ros.io.messages import MessageEncoder
from symtrack_ros.io.outputs.signals import defer_stop_signals
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.results import Record

NAMESPACE = "/symtrack"
_VERSION: Final = 8  # the latest rosbag2 version whose QoS profiles Humble can parse
_URI_SYNTAX = re.compile(r"[?#]|%[0-9A-Fa-f]{2}")  # rosbags passes the path to SQLite as an unescaped URI
_DEFAULT_DURATION = QosTime(0, 0)
_LATCHED_QOS = Qos(
    QosHistory.KEEP_LAST,
    10,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _DEFAULT_DURATION,
    _DEFAULT_DURATION,
    QosLiveliness.AUTOMATIC,
    _DEFAULT_DURATION,
    False,
)


class BagWriter:
    """Writes a single file if `path` ends in .mcap or .db3, else a directory like `ros2 bag record`."""

    def __init__(self, path: Path, transaction: OutputTransaction, storage: str = "mcap") -> None:
        if path.suffix == ".bag":
            raise InputError(f"{path}: {ROS1_OUTPUT_HINT}")
        plugin = StoragePlugin[BAG_STORAGES.get(path.suffix, storage).upper()]
        if plugin == StoragePlugin.SQLITE3 and _URI_SYNTAX.search(str(path.resolve())):
            raise InputError(f"{path.resolve()}: the path of an SQLite bag cannot have ?, # or %XX; use MCAP")
        self.encoder = MessageEncoder(load_typestore().types.__getitem__)
        self._output = transaction.stage_output(path)
        self._directory = self._output.temporary_path
        if path.suffix in BAG_STORAGES:
            self._directory = self._directory.with_name("bag")
        self._writer = Writer(self._directory, version=_VERSION, storage_plugin=plugin)
        with self._convert_sqlite_errors():
            self._writer.open()
        self._connections: dict[str, Connection] = {}
        transaction.add_close_callback(self._finalize_bag)

    @property
    def is_empty(self) -> bool:
        return not self._connections

    def write_message(self, topic: str, message: Any, time: int) -> None:
        message_type = message.__msgtype__
        self.write_entry(
            BagEntry(topic, message_type, time, load_typestore().serialize_cdr(message, message_type))
        )

    def write_entry(self, entry: BagEntry) -> None:
        with defer_stop_signals(), self._convert_sqlite_errors():
            if entry.topic not in self._connections:
                qos = [_LATCHED_QOS] if entry.topic.endswith("tf_static") else []
                self._connections[entry.topic] = self._writer.add_connection(
                    entry.topic, entry.type, typestore=load_typestore(), offered_qos_profiles=qos
                )
            self._writer.write(self._connections[entry.topic], entry.time, entry.data)

    def _finalize_bag(self) -> None:
        """Leave no bag if it has no messages, so that a retry can use the same path."""
        try:
            with self._convert_sqlite_errors():
                self._writer.close()
        finally:
            with suppress(OSError, sqlite3.Error):
                self._writer.abort()  # releases the file if `close` has failed
            if self.is_empty:
                shutil.rmtree(self._directory)
            elif self._directory != (path := self._output.temporary_path):
                next(self._directory.glob(f"*{path.suffix}")).rename(path)

    @contextmanager
    def _convert_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"{self._output.path}: {error}") from error


class ResultBagWriter(BagWriter):
    """Writes the pose topics, and copies the TF and CameraInfo entries passed to `tap`."""

    def __init__(self, path: Path, transaction: OutputTransaction) -> None:
        super().__init__(path, transaction)
        self._image_times: deque[int] = deque()
        self.tap = self._on_input_entry

    def _on_input_entry(self, entry: BagEntry) -> None:
        if entry.type in IMAGE_TYPES:
            self._image_times.append(entry.time)
        elif entry.data:
            self.write_entry(entry)

    def write(self, record: Record) -> None:
        """Use the log time of the record's image, so that the input and output bags replay in sync."""
        time = self._image_times.popleft() if self._image_times else record.stamp
        if not record.dropped:
            self._output.is_kept_on_failure = True
            self.write_message(
                f"{NAMESPACE}/skeletons", self.encoder.encode_skeletons(record.skeletons), time
            )
            self.write_message(
                f"{NAMESPACE}/upper_bodies", self.encoder.encode_upper_bodies(record.upper_bodies), time
            )
            if record.bodies:
                self.write_message(f"{NAMESPACE}/bodies", self.encoder.encode_bodies(record.bodies), time)
            if record.hands:
                self.write_message(f"{NAMESPACE}/hands", self.encoder.encode_hands(record.hands), time)
