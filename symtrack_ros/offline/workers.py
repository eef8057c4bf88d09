"""Maps a function over clips: in this process, in local processes or on a Dask cluster."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from symtrack_ros.caching.disk_cache import DiskCache
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.offline.tasks import TaskOutcome, catch_input_error, run_task

T = TypeVar("T")
R = TypeVar("R")
KeyFunction = Callable[[T], object]
"""Returns the `DiskCache` key of an item's result. With workers, a result that is stored is not computed."""


class WorkerPool:
    """With a `process_count` of 1 and no `scheduler` address, the work runs in the calling process."""

    def __init__(self, process_count: int, scheduler: str = "", settings: Settings | None = None) -> None:
        """`settings` are those that a cluster's workers must run as this host would."""
        self.finished_results = DiskCache("finished")
        self._executor: Executor | None = None
        if scheduler:
            self._executor = _connect_cluster(scheduler, settings or Settings())
        elif process_count > 1:
            self._executor = _LocalExecutor(process_count)

    @property
    def has_workers(self) -> bool:
        return self._executor is not None

    def map_items(
        self, function: Callable[[T], R], items: Sequence[T], get_key: KeyFunction[T] | None = None
    ) -> Iterator[R]:
        """Yield the results in the order of `items`, or raise the first input error."""
        results, next_index = {}, 0
        for index, result in self.map_unordered(function, items, get_key):
            if isinstance(result, InputError):
                raise result
            results[index] = result
            while next_index in results:
                yield results.pop(next_index)
                next_index += 1

    def map_collecting_errors(
        self,
        function: Callable[[T], R],
        clips: Sequence[T],
        progress_label: str,
        get_key: KeyFunction[T] | None = None,
    ) -> tuple[list[R], list[InputError]]:
        """Return the results in order and the distinct input errors, which do not stop the other clips."""
        pending = self.map_unordered(function, clips, get_key)
        by_index = dict(show_progress(pending, len(clips), progress_label, "clip", enabled=len(clips) > 1))
        outcomes = [by_index[index] for index in range(len(clips))]
        errors = {str(outcome): outcome for outcome in outcomes if isinstance(outcome, InputError)}
        return [outcome for outcome in outcomes if not isinstance(outcome, InputError)], list(errors.values())

    def map_unordered(
        self, function: Callable[[T], R], items: Sequence[T], get_key: KeyFunction[T] | None = None
    ) -> Iterator[tuple[int, R | InputError]]:
        """Yield the index and the result of each item as soon as it is finished."""
        if not self._executor:
            yield from enumerate(catch_input_error(function, item) for item in items)
            return
        pending: dict[Future[TaskOutcome[R]], tuple[int, object]] = {}
        for index, item in enumerate(items):
            key = get_key(item) if get_key else None
            if key and (outcome := self.finished_results.load_value(key)):
                outcome.replay_log()
                yield index, outcome.value
            else:
                pending[self._executor.submit(run_task, function, item)] = index, key
        for future in as_completed(pending):
            index, key = pending.pop(future)
            outcome = _get_outcome(future, items[index])
            if key and not isinstance(outcome.value, InputError):
                self.finished_results.store_value(key, outcome)
            outcome.replay_log()
            yield index, outcome.value

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
            self.finished_results.evict_entries()


class _LocalExecutor(ProcessPoolExecutor):
    def __init__(self, process_count: int) -> None:
        # A forked process would inherit the libraries' locks without the threads that hold them.
        context = multiprocessing.get_context("spawn")
        # Ctrl-C terminates a worker at once, without a traceback.
        super().__init__(process_count, context, signal.signal, (signal.SIGINT, signal.SIG_DFL))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Running tasks are terminated, because a clip can take hours."""
        for process in list((self._processes or {}).values()):
            process.terminate()
        super().shutdown(wait, cancel_futures=cancel_futures)


def _connect_cluster(address: str, settings: Settings) -> Executor:
    try:
        from symtrack_ros.offline.cluster import ClusterExecutor
    except ImportError as error:
        raise InputError(f"--scheduler requires Dask ({error}): `pip install distributed`") from error
    return ClusterExecutor(address, settings)


def _get_outcome(future: Future[TaskOutcome[Any]], item: object) -> TaskOutcome[Any]:
    try:
        return future.result()
    except InputError as error:  # of this task's worker
        return TaskOutcome(InputError(f"{item}: {error}"))
    except BrokenExecutor as error:
        raise InputError(f"{error} Run the command again to continue.") from error
