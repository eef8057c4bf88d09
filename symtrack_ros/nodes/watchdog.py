"""Kills a node process that stops making progress, so that the launch file or `symtrack live` respawns it.

A thread keeps postponing a kernel timer that sends SIGKILL. The timer needs neither the GIL nor a running
process, so it also ends a loop in C++ code and a stopped process.
"""

import ctypes
import faulthandler
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

MIN_LOADING_TIMEOUT = 30.0  # s, because loading a shared library from a slow disk holds the GIL
MAX_LOADING_CPU_TIME = 120.0  # s of one thread, from the start of loading or of Numba's last compiler pass
POLL_PERIOD = 0.5  # s
TRACEBACK_TIME = 0.5  # s between printing the threads' stacks and SIGKILL
STDERR_DESCRIPTOR = 2  # faulthandler would flush `sys.stderr`, which can block


class KillTimer:
    """A POSIX timer that sends SIGKILL to this process. `signal.setitimer` can only send SIGALRM."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("librt.so.1", use_errno=True)
        self._timer_id = ctypes.c_void_p()
        event = (ctypes.c_int * 16)()  # struct sigevent: a pointer, the signal, and SIGEV_SIGNAL = 0
        event[ctypes.sizeof(ctypes.c_void_p) // ctypes.sizeof(ctypes.c_int)] = signal.SIGKILL
        if self._library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer_id)):
            raise OSError(ctypes.get_errno(), "timer_create failed")

    def set_delay(self, delay: float) -> None:
        """Expire in `delay` s, which must be positive."""
        itimerspec = (ctypes.c_long * 4)(0, 0, *divmod(round(delay * 1e9), 1_000_000_000))
        self._library.timer_settime(self._timer_id, 0, itimerspec, None)


class Watchdog:
    """Progress is a heartbeat from every thread that has ever sent one, or work in a loading thread."""

    def __init__(self) -> None:
        self.timeout = MIN_LOADING_TIMEOUT  # s without progress
        self._heartbeat_times: dict[int, float] = {}  # s, monotonic, by thread id
        self._loading_clocks: list[int] = []  # the thread's CPU clock id, for each unfinished loading block
        self._cpu_time_limits: dict[int, float] = {}  # s, by CPU clock id
        self._loading_time = 0.0  # s, monotonic: the last progress in loading

    def start_monitoring(self) -> None:
        self._loading_time, kill_timer = time.monotonic(), KillTimer()
        _arm_timers(kill_timer, self.timeout)  # the process may hang before the thread first runs
        threading.Thread(target=self._monitor_progress, args=(kill_timer,), daemon=True).start()

    def record_heartbeat(self) -> None:
        self._heartbeat_times[threading.get_ident()] = time.monotonic()

    @contextmanager
    def allow_loading(self) -> Iterator[None]:
        """Inside the block, this thread's CPU time and any child process count as progress."""
        self._begin_loading()
        try:
            yield
        finally:
            self._end_loading()

    def allow_compilation(self) -> None:
        """Treat each of Numba's compiler passes as loading, also when a running node needs a new kernel."""
        from numba.core import event

        begin_loading, end_loading = self._begin_loading, self._end_loading

        class CompilerListener(event.Listener):
            def on_start(self, _: Any) -> None:
                begin_loading()

            def on_end(self, _: Any) -> None:
                end_loading()

        event.register("numba:compiler_lock", CompilerListener())

    def _begin_loading(self) -> None:
        clock_id = time.pthread_getcpuclockid(threading.get_ident())
        self._cpu_time_limits[clock_id] = time.thread_time() + MAX_LOADING_CPU_TIME
        self._loading_clocks.append(clock_id)

    def _end_loading(self) -> None:
        self._loading_time = time.monotonic()
        self._loading_clocks.remove(time.pthread_getcpuclockid(threading.get_ident()))

    def _monitor_progress(self, kill_timer: KillTimer) -> None:
        previous_cpu_times: dict[int, float] = {}
        while True:
            now, cpu_times = time.monotonic(), self._read_loading_cpu_times()
            if cpu_times and (cpu_times != previous_cpu_times or _has_child_process()):
                self._loading_time = now
            previous_cpu_times = cpu_times
            progress_time = max(self._loading_time, min(self._heartbeat_times.copy().values(), default=0.0))
            timeout = max(self.timeout, MIN_LOADING_TIMEOUT) if cpu_times else self.timeout
            if (remaining_time := progress_time + timeout - now) > 0:  # or else the timers are left to expire
                _arm_timers(kill_timer, remaining_time)
            time.sleep(POLL_PERIOD)

    def _read_loading_cpu_times(self) -> dict[int, float]:
        """Return the CPU times in s, by clock id, of the loading threads that are within their limits."""
        cpu_times = {}
        for clock_id in set(self._loading_clocks):
            with suppress(OSError):  # the thread has just ended
                if (cpu_time := time.clock_gettime(clock_id)) < self._cpu_time_limits[clock_id]:
                    cpu_times[clock_id] = cpu_time
        return cpu_times


def _arm_timers(kill_timer: KillTimer, delay: float) -> None:
    """Print the threads' stacks in `delay` s, and send SIGKILL TRACEBACK_TIME later."""
    kill_timer.set_delay(delay + TRACEBACK_TIME)
    faulthandler.dump_traceback_later(delay, file=STDERR_DESCRIPTOR)


def _has_child_process() -> bool:
    """A loading node runs pip to download the weights, and pip has its own timeouts."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


watchdog = Watchdog()
"""The instance of this process. It does nothing until `start_monitoring`."""
