"""Selects the writer of records by the output's suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from symtrack_ros.errors import InputError
from symtrack_ros.io.files import BAG_STORAGES, ROS1_OUTPUT_HINT
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.record_writer import RecordWriter
from symtrack_ros.results import Record

_SUFFIX_HINTS = {
    ".json": "records are JSON lines, and .json is for labels; end the name in .jsonl",
    ".bag": ROS1_OUTPUT_HINT,
}


class ResultWriter(Protocol):
    @property
    def tap(self) -> Callable[[Any], None] | None:
        """The callback for `Source.open`, if the writer copies messages from an input bag."""

    def write(self, record: Record) -> None: ...


def open_result_writer(path: Path, transaction: OutputTransaction) -> ResultWriter:
    if path.suffix == ".jsonl":
        return RecordWriter(path, transaction)
    if path.suffix not in BAG_STORAGES:
        hint = _SUFFIX_HINTS.get(path.suffix, "--out must end in .jsonl, or in .mcap or .db3 for a bag")
        raise InputError(f"{path}: {hint}")
    from symtrack_ros.io.bags.writer import ResultBagWriter  # `rosbags` is slow to import

    return ResultBagWriter(path, transaction)
