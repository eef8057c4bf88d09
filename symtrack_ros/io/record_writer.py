"""Writes records to a file of JSON lines."""

from pathlib import Path
from typing import TextIO

from symtrack_ros.io.outputs.protection import is_stream
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.records import format_record
from symtrack_ros.results import Record


class RecordWriter:
    """From the first record on, the file grows line by line at `path`, so that it can be followed."""

    tap = None  # no input messages are copied

    def __init__(self, path: Path, transaction: OutputTransaction) -> None:
        self._output = None if is_stream(path) else transaction.stage_output(path)
        self._path = self._output.temporary_path if self._output else path
        self._transaction = transaction
        self._file: TextIO | None = None

    def write(self, record: Record) -> None:
        if not self._file:
            self._file = self._path.open("w", encoding="utf-8", buffering=1)
            self._transaction.add_close_callback(self._file.close)
        self._file.write(format_record(record))
        if self._output:
            self._output.is_kept_on_failure |= not record.dropped
            self._output.move_into_place()
