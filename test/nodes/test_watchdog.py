"""Each case is a process, which prints `alive` if the watchdog lets it reach its end."""

import signal
import subprocess
import sys

import pytest

SCRIPT_HEADER = """
import ctypes, os, signal, subprocess, sys, threading, time
from symtrack_ros.nodes import watchdog as module
from symtrack_ros.nodes.watchdog import watchdog

def hold_gil():
    ctypes.PyDLL(None).sleep(600)

def send_heartbeats(duration):
    end_time = time.monotonic() + duration
    while time.monotonic() < end_time:
        watchdog.record_heartbeat()
        time.sleep(0.05)

def use_cpu(duration):
    end_time = time.monotonic() + duration
    while time.monotonic() < end_time:
        sum(range(10_000))
        time.sleep(0.01)

def compile_slowly():
    with watchdog.allow_loading():
        import numba
    watchdog.allow_compilation()
    watchdog.record_heartbeat()

    @numba.extending.overload(use_cpu)
    def select_implementation(duration):
        use_cpu(4)
        return lambda duration: None

    numba.njit(lambda: use_cpu(0))()

watchdog.timeout = module.MIN_LOADING_TIMEOUT = 2.0
watchdog.start_monitoring()
"""
HANGS = {
    "gil_held": "watchdog.record_heartbeat(); hold_gil()",
    "stopped": "watchdog.record_heartbeat(); os.kill(os.getpid(), signal.SIGSTOP)",
    "python_loop": "watchdog.record_heartbeat(); use_cpu(600)",
    "one_of_two_threads": "threading.Thread(target=watchdog.record_heartbeat).start(); send_heartbeats(600)",
    "gil_held_while_loading": "with watchdog.allow_loading(): hold_gil()",
    "deadlock_while_loading": "with watchdog.allow_loading(): threading.Event().wait()",
    "loop_while_loading": "module.MAX_LOADING_CPU_TIME = 0.01\nwith watchdog.allow_loading(): use_cpu(600)",
}
SLOW_OPERATIONS = {
    "idle": "send_heartbeats(4)",
    "loading": "watchdog.record_heartbeat()\nwith watchdog.allow_loading(): use_cpu(4)",
    "download": "with watchdog.allow_loading(): subprocess.run(['sleep', '4'])",
    "compilation_while_running": "compile_slowly()",
}


@pytest.fixture(scope="module")
def results():
    """(exit status, output) by case. The processes mostly wait, so they run concurrently."""
    processes = {
        name: subprocess.Popen(
            [sys.executable, "-c", f"{SCRIPT_HEADER}\n{script}\nprint('alive', flush=True); os._exit(0)"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for name, script in (HANGS | SLOW_OPERATIONS).items()
    }
    try:
        outputs = {name: process.communicate(timeout=120)[0] for name, process in processes.items()}
    finally:
        for process in processes.values():
            process.kill()
    return {name: (processes[name].returncode, output) for name, output in outputs.items()}


@pytest.mark.parametrize("name", HANGS)
def test_a_hung_process_is_killed(results, name):
    status, output = results[name]
    assert status == -signal.SIGKILL and "alive" not in output


def test_the_stack_of_a_hung_thread_is_printed(results):
    assert "in hold_gil" in results["gil_held"][1]


@pytest.mark.parametrize("name", SLOW_OPERATIONS)
def test_a_slow_process_is_not_killed(results, name):
    assert results[name] == (0, "alive\n")
