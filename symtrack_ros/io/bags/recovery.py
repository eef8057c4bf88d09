"""Recovers the complete messages of a truncated bag file, which lacks the index that `rosbags` requires."""

import bz2
import io
import sqlite3
import struct
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame

from symtrack_ros.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

StoredMessage = tuple[str, str, int, bytes]  # topic, type, log time in ns, serialized message
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # identifies a compressed message; CDR starts with a zero byte
MAX_RECORD_SIZE = 600_000_000  # bytes: above the largest image; a corrupt length field can have any value
_CORRUPTION_ERRORS = (
    struct.error,
    sqlite3.Error,
    zstd.ZstdError,
    KeyError,
    ValueError,
    AttributeError,
    RuntimeError,
    OSError,
    EOFError,
)


def recover_messages(path: Path) -> Generator[StoredMessage, None, None]:
    """Yield the messages in file order, up to the first corrupt or truncated one."""
    with suppress(*_CORRUPTION_ERRORS), path.open("rb") as file:
        magic = file.read(8)
        if magic == b"#ROSBAG ":
            file.readline()
            yield from _scan_ros1(file, {})
        elif magic.startswith(b"\x89MCAP"):
            yield from _scan_mcap(file, {}, {})
        elif magic.startswith(b"SQLite"):
            yield from _scan_sqlite(path)


def decompress_message(data: bytes) -> bytes:
    """Undo rosbag2's `message` compression mode. Return `data` itself if it is not compressed."""
    if not data.startswith(_ZSTD_MAGIC):
        return data
    decompressor = zstd.ZstdDecompressor()
    try:
        if (zstd.get_frame_info(data).decompressed_size or 0) <= MAX_RECORD_SIZE:
            message = decompressor.decompress(data, MAX_RECORD_SIZE)
            if len(message) < MAX_RECORD_SIZE:
                return message
    except zstd.ZstdError:
        return b""
    raise InputError(f"a compressed message is larger than the limit of {MAX_RECORD_SIZE / 1e6:g} MB")


def decompress_file(path: Path, directory: Path) -> Path:
    """Decompress a file of rosbag2's `file` compression mode into `directory`, up to any damage."""
    target = directory / path.stem
    with suppress(zstd.ZstdError, EOFError), zstd.open(path) as source, target.open("wb") as output:
        while block := source.read1(1 << 20):
            output.write(block)
    return target


def _read_prefixed(file: BinaryIO, prefix: str = "<I") -> tuple[bytes, bool]:
    """Read length-prefixed bytes. Return them and whether they are complete. `prefix` is a struct format."""
    (size,) = struct.unpack(prefix, file.read(struct.calcsize(prefix)))
    data = file.read(min(size, MAX_RECORD_SIZE))
    return data, len(data) == size


def _decompress_chunk(data: bytes, compression: bytes) -> BinaryIO:
    if compression in (b"", b"none"):
        return io.BytesIO(data)
    return io.BytesIO(_DECOMPRESSORS[compression]().decompress(data, MAX_RECORD_SIZE))


def _scan_mcap(
    file: BinaryIO, types: dict[bytes, str], channels: dict[bytes, tuple[str, str]]
) -> Iterator[StoredMessage]:
    schema, channel, message, chunk = b"\3", b"\4", b"\5", b"\6"  # opcodes
    while opcode := file.read(1):
        data, is_complete = _read_prefixed(file, "<Q")
        record = io.BytesIO(data)
        if opcode == chunk:
            record.seek(28)
            compression = _read_prefixed(record)[0]
            chunk_records = _decompress_chunk(_read_prefixed(record, "<Q")[0], compression)
            yield from _scan_mcap(chunk_records, types, channels)
        elif opcode == schema:
            record.seek(2)
            types[data[:2]] = _read_prefixed(record)[0].decode()
        elif opcode == channel:
            record.seek(4)
            channels[data[:2]] = _read_prefixed(record)[0].decode(), types.get(data[2:4], "")
        elif opcode == message and is_complete:
            yield *channels[data[:2]], int.from_bytes(data[6:14], "little"), data[22:]


def _parse_ros1_header(data: bytes) -> dict[bytes, bytes]:
    header, fields = io.BytesIO(data), {}
    while header.tell() < len(data):
        name, _, value = _read_prefixed(header)[0].partition(b"=")
        fields[name] = value
    return fields


def _scan_ros1(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[StoredMessage]:
    message, chunk, connection = b"\2", b"\5", b"\7"  # opcodes
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _parse_ros1_header(_read_prefixed(file)[0])
        data, is_complete = _read_prefixed(file)
        if header[b"op"] == chunk:
            yield from _scan_ros1(_decompress_chunk(data, header[b"compression"]), connections)
        elif header[b"op"] == connection:
            message_type = _parse_ros1_header(data)[b"type"].decode().replace("/", "/msg/")
            connections[header[b"conn"]] = header[b"topic"].decode(), message_type
        elif header[b"op"] == message and is_complete:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield *connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _scan_sqlite(path: Path) -> Iterator[StoredMessage]:
    database_uri = f"{path.absolute().as_uri()}?immutable=1"
    # `prefetch_frames` may advance this generator from another thread.
    with closing(sqlite3.connect(database_uri, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than its header says
        topic_rows = database.execute("SELECT id, name, type FROM topics")
        topics = {topic_id: (name, message_type) for topic_id, name, message_type in topic_rows}
        # SQLite pads a truncated page with zeros, so a row is known to be complete only if another follows.
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        previous = None
        message_rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for topic_id, time, data in message_rows:
            if previous:
                yield previous
            previous = *topics[topic_id], time, data
        if previous and not path.stat().st_size % page_size:
            yield previous
