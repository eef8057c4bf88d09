"""Puts the outputs of a run in place together, or restores the earlier ones if the run fails."""

import errno
import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from symtrack_ros.io.outputs.protection import check_replaceable
from symtrack_ros.io.outputs.signals import defer_stop_signals

_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_log = logging.getLogger(__name__)


class StagedOutput:
    """A file or directory that is written at `temporary_path`, in a staging directory beside `path`."""

    def __init__(self, path: Path, force: bool) -> None:
        check_replaceable(path, force)
        self.path, self._force = path, force
        self.is_kept_on_failure = False  # as `<name>.partial`; for results, which may not be reproducible
        self._target = path.resolve()  # a symbolic link stays one
        self._previous_path: Path | None = None
        self._is_in_place = False
        self._target.parent.mkdir(parents=True, exist_ok=True)
        try:
            directory = tempfile.mkdtemp(".partial", f"{path.name[:32]}.", self._target.parent)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        self.temporary_path = Path(directory) / path.name

    def move_into_place(self) -> None:
        """Rename an earlier output to `<name>.previous`, and this one to `path`, where it may still grow."""
        if self._is_in_place or not self.temporary_path.exists():
            return
        check_replaceable(self.path, self._force)  # another program may have created it during the run
        with defer_stop_signals():
            if self._target.exists():
                if self._target.is_dir() == self.temporary_path.is_dir():
                    shutil.copymode(self._target, self.temporary_path)
                self._previous_path = self._target.rename(self._find_unused_path("previous"))
            self.temporary_path.rename(self._target)
            self._is_in_place = True

    def sync_to_disk(self) -> None:
        """Before an earlier output is deleted, so that a power cut cannot lose both."""
        if self._previous_path and self._target.is_file():
            with self._target.open("rb") as file:
                os.fsync(file.fileno())

    def commit_replacement(self, is_complete: bool) -> None:
        if self._previous_path and is_complete:
            self._previous_path.rename(self.temporary_path)
        elif self._previous_path:
            _log.warning("interrupted; the earlier %s is kept as %s", self.path, self._previous_path.name)
        shutil.rmtree(self.temporary_path.parent)

    def roll_back_replacement(self) -> None:
        if self._is_in_place and self._target.exists():
            self._target.rename(self.temporary_path)
        if self._previous_path:
            self._previous_path.rename(self._target)
        if self.is_kept_on_failure and self.temporary_path.exists():
            partial_path = self.temporary_path.rename(self._find_unused_path("partial"))
            _log.warning("the run failed; its incomplete results are in %s", partial_path)
        shutil.rmtree(self.temporary_path.parent)

    def _find_unused_path(self, label: str) -> Path:
        infixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
        paths = (Path(f"{self._target}{infix}.{label}") for infix in infixes)
        return next(path for path in paths if not os.path.lexists(path))


class OutputTransaction:
    """Closes the writers at the end of the `with` block, then commits all outputs or none.

    KeyboardInterrupt counts as a failure, unless `commits_on_interrupt` says that a prefix is a valid output.
    """

    def __init__(
        self, force: bool = False, commits_on_interrupt: bool = False, keeps_partial_results: bool = True
    ) -> None:
        self._force, self._commits_on_interrupt = force, commits_on_interrupt
        self._keeps_partial_results = keeps_partial_results
        self._outputs: list[StagedOutput] = []
        self._writers = ExitStack()

    def stage_output(self, path: Path) -> StagedOutput:
        """Raise if `path` may not be replaced or cannot be written. Left unwritten, it stays as it is."""
        self._outputs.append(StagedOutput(path, self._force))
        return self._outputs[-1]

    def add_close_callback(self, close: Callable[[], None]) -> None:
        """If `close` raises, the run has failed."""
        self._writers.callback(close)

    def __enter__(self) -> "OutputTransaction":
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with defer_stop_signals():
            failure = None if self._commits_on_interrupt and isinstance(error, KeyboardInterrupt) else error
            try:
                self._writers.close()
                for output in () if failure else self._outputs:
                    output.move_into_place()
                    output.sync_to_disk()
            except Exception as close_error:
                failure = failure or close_error
            for output in self._outputs:
                if failure:
                    output.is_kept_on_failure &= self._keeps_partial_results
                    output.roll_back_replacement()
                else:
                    output.commit_replacement(is_complete=not error)
        if isinstance(failure, OSError) and failure.errno in _NO_SPACE_ERRORS and self._outputs:
            failure.filename = ", ".join(str(output.path) for output in self._outputs)
        if failure and failure is not error:
            raise failure
