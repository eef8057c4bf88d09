"""The entry point of a node process: startup, signal handling and exit status."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from symtrack_ros.errors import InputError
from symtrack_ros.nodes import environment, graph
from symtrack_ros.nodes.watchdog import watchdog

THREAD_JOIN_TIMEOUT = 3.0  # s for a node to finish its frame after a signal
SIGNAL_POLL_PERIOD = 0.5  # s


def main(executable: str, arguments: Sequence[str]) -> NoReturn:
    """Run the nodes of `executable`, one thread each, until SIGINT, SIGTERM or the failure of a node."""
    exit_statuses: SimpleQueue[int] = SimpleQueue()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: exit_statuses.put(0))
    environment.configure_process()
    watchdog.start_monitoring()
    try:
        status = _run_nodes(executable, arguments, exit_statuses)
    except (InputError, ImportError) as error:
        status = _report_configuration_error(executable, error)
    sys.stdout.flush()
    os._exit(status)  # a thread may still be compiling, and a second signal would interrupt Python's shutdown


def _run_nodes(executable: str, arguments: Sequence[str], exit_statuses: SimpleQueue[int]) -> int:
    stop_event = threading.Event()
    sys.setswitchinterval(0.001)  # in a shared process, the DBN's thread acquires the GIL sooner
    with ExitStack() as stack:
        with watchdog.allow_loading():
            nodes = _create_nodes(executable, arguments, stack)
        watchdog.timeout = max(node.settings.nodes.hang_timeout for node in nodes)
        start_events = [threading.Event() for _ in range(len(nodes) + 1)]
        start_events[0].set()
        threads = [
            threading.Thread(target=_spin_node, args=(node, events, stop_event, exit_statuses), daemon=True)
            for node, events in zip(nodes, pairwise(start_events), strict=True)
        ]
        for thread in threads:
            thread.start()
        status = _wait_for_exit_status(exit_statuses)
        watchdog.record_heartbeat()  # the only one of this thread, so the shutdown has the same timeout
        stop_event.set()
        for node, thread in zip(nodes, threads, strict=True):
            if node.executor:
                node.executor.wake()
            thread.join(THREAD_JOIN_TIMEOUT if node.is_started else 0)
            if not thread.is_alive():
                node.destroy_node()
    return status


def _wait_for_exit_status(exit_statuses: SimpleQueue[int]) -> int:
    """Wake periodically: a signal just before the wait, or to another thread, does not interrupt it."""
    while True:
        with suppress(Empty):
            return exit_statuses.get(timeout=SIGNAL_POLL_PERIOD)


def _create_nodes(executable: str, arguments: Sequence[str], stack: ExitStack) -> list[Any]:
    """Import and create the nodes, in a ROS context that `stack` closes."""
    from symtrack_ros.nodes.ros import open_ros_context

    modules = [import_module(f"symtrack_ros.nodes.{name}") for name in graph.NODES_BY_EXECUTABLE[executable]]
    if "numba" in sys.modules:  # hri_node saves its memory
        watchdog.allow_compilation()
    stack.enter_context(open_ros_context(arguments))
    return [module.create_node() for module in modules]


def _spin_node(
    node: Any,
    start_events: Sequence[threading.Event],
    stop_event: threading.Event,
    exit_statuses: SimpleQueue[int],
) -> None:
    """`start_events` are those of this node and the next. Nodes that load at once would all finish last."""
    from symtrack_ros.nodes.ros import ThrottledExecutor

    try:
        start_events[0].wait()
        watchdog.record_heartbeat()
        node.start()
        start_events[1].set()
        environment.release_startup_memory()
        executor = ThrottledExecutor()
        executor.add_node(node)
        while not stop_event.is_set():
            watchdog.record_heartbeat()
            executor.spin_once()  # the node's timer wakes it, also without input or simulated time
        node.trigger_shutdown()
    except InputError as error:
        exit_statuses.put(_report_configuration_error(node.get_name(), error))
    except Exception:
        if not stop_event.is_set():
            traceback.print_exc()
        exit_statuses.put(1)


def _report_configuration_error(name: str, error: Exception) -> int:
    """Print `error` on one line, and return the exit status."""
    print(f"{name}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
    return graph.EXIT_CONFIGURATION_ERROR
