"""Runs one task in a worker, so that its caller gets the errors and the log of a local run."""

import logging
import logging.handlers
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from symtrack_ros.errors import InputError, describe_error

R = TypeVar("R")


@dataclass(frozen=True)
class TaskOutcome(Generic[R]):
    value: R | InputError
    log_records: list[logging.LogRecord] = field(default_factory=list)

    def replay_log(self) -> None:
        for record in self.log_records:
            logging.getLogger(record.name).handle(record)


def catch_input_error(function: Callable[[Any], R], item: object) -> R | InputError:
    try:
        return function(item)
    except (InputError, OSError) as error:
        return InputError(describe_error(error))


def run_task(function: Callable[[Any], R], item: object) -> TaskOutcome[R]:
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler = logging.handlers.QueueHandler(records)
    handler.addFilter(lambda record: record.name.partition(".")[0] in ("root", "symtrack_ros"))
    logging.root.addHandler(handler)
    try:
        value = catch_input_error(function, item)
    finally:
        logging.root.removeHandler(handler)
    return TaskOutcome(value, [records.get() for _ in range(records.qsize())])
