"""An executor on a Dask cluster whose workers see the caller's files under the same paths."""

import logging
import os
import pickle
import socket
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker

from symtrack_ros.caching.fingerprints import hash_code
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError

CONNECTION_TIMEOUT = 10  # s
WORKER_COMMAND = "dask worker ADDRESS --nworkers N --nthreads 1"

_task_lock = threading.Lock()  # the pipeline and the working directory belong to the process


@dataclass(frozen=True)
class _Caller:
    """What a worker must share with the caller to compute the same results."""

    run_id: uuid.UUID
    directory: Path
    code_digest: str
    automatic_precision: str


class ClusterExecutor(Executor):
    """Dask repeats the task of a worker that dies. A future's InputError says that its worker is unfit."""

    def __init__(self, address: str, settings: Settings) -> None:
        caller = _Caller(uuid.uuid4(), Path.cwd(), hash_code(), _get_automatic_precision(settings))
        self._run_task = partial(_run_pickled_task, caller, settings)
        try:
            self._client = Client(address, timeout=CONNECTION_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: cannot connect to a Dask scheduler: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        thread_counts = self._client.nthreads().values()
        if not thread_counts:
            logging.warning("%s has no workers yet; waiting for `%s`", address, WORKER_COMMAND)
        elif max(thread_counts) > 1:
            logging.warning("a worker process runs one clip at a time; for more, use `%s`", WORKER_COMMAND)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        # As bytes, the arguments are neither traversed by Dask nor loaded by the scheduler.
        task = pickle.dumps(partial(function, *arguments, **options))
        future: Future[Any] = Future()
        self._executor.submit(self._run_task, task).add_done_callback(partial(_forward_outcome, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()


def _forward_outcome(target: Future[Any], source: Future[Any]) -> None:
    if source.cancelled():
        target.set_exception(BrokenExecutor("The connection to the Dask scheduler is lost."))
    elif isinstance(error := source.exception(), KilledWorker):
        cause = f"{error.allowed_failures + 1} workers died on it, the last at {error.last_worker.address}"
        target.set_exception(InputError(f"{cause}; see their logs"))
    elif error:
        target.set_exception(error)
    else:
        target.set_result(source.result())


def _run_pickled_task(caller: _Caller, settings: Settings, task: bytes) -> Any:
    with _task_lock:
        _prepare_worker(caller, settings)
        previous_directory = Path.cwd()
        os.chdir(caller.directory)
        try:
            return pickle.loads(task)()
        finally:
            os.chdir(previous_directory)


@lru_cache(maxsize=1)
def _prepare_worker(caller: _Caller, settings: Settings) -> None:
    """Raise InputError if this worker differs from `caller`. Discard what it loaded for another run."""
    from symtrack_ros.io.robot_description import load_robot_shape
    from symtrack_ros.offline.runner import get_shared_pipeline

    worker = f"the worker on {socket.gethostname()}"
    if hash_code() != caller.code_digest:
        raise InputError(f"{worker} runs other code of symtrack_ros; install the same, and restart it")
    if not caller.directory.is_dir():
        raise InputError(f"{worker} has no {caller.directory}; run the command in a shared directory")
    if (precision := _get_automatic_precision(settings)) != caller.automatic_precision:
        cause = f"precision=auto is {precision} for {worker}, but {caller.automatic_precision} here"
        raise InputError(f"{cause}; set a precision that all hosts have")
    get_shared_pipeline.cache_clear()
    load_robot_shape.cache_clear()


def _get_automatic_precision(settings: Settings) -> str:
    from symtrack_ros.inference.network import resolve_precision

    return resolve_precision(settings) if settings.precision == "auto" else ""
