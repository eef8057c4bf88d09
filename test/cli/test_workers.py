"""The commands with --jobs, and with --scheduler on Dask processes on the loopback interface."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from builders import generate_images, write_video

from symtrack_ros.errors import InputError
from symtrack_ros.offline import cluster as cluster_module
from symtrack_ros.offline.workers import WorkerPool

TIMEOUT = 120  # s
CLIP_NAMES = ("a", "b", "c")


def wait_until(get_value):
    deadline = time.monotonic() + TIMEOUT
    while not (value := get_value()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class Cluster:
    def __init__(self, directory, stack):
        self._directory, self._stack = directory, stack
        path = directory / "scheduler.json"
        options = "--port", "0", "--scheduler-file", path
        self.scheduler = self._start_process("scheduler", *options)
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))
        self.address = json.loads(path.read_text())["address"]

    def start_worker(self):
        return self._start_process("worker", self.address, "--nthreads", "1", "--no-nanny")

    def _start_process(self, *arguments):
        local_options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *local_options]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self._directory)}
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self._directory, env=environment))
        self._stack.callback(process.kill)
        return process


@contextmanager
def start_cluster(directory):
    with ExitStack() as stack:
        yield Cluster(directory, stack)


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory):
    """Of a scheduler with one worker, whose working directory is not that of the tests."""
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_worker()
        yield cluster.address


@pytest.fixture
def clip_paths(rig, tmp_path, monkeypatch):
    """The relative paths of three labeled videos."""
    monkeypatch.chdir(tmp_path)
    Path("clips").mkdir()
    for name, side in zip(CLIP_NAMES, ("left", "right", "left"), strict=True):
        shutil.copy(rig / f"{side}.avi", f"clips/{name}.avi")
        shutil.copy(rig / "labels.json", f"clips/{name}.json")
    return [f"clips/{name}.avi" for name in CLIP_NAMES]


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def get_inodes(directory):
    return {path.name: path.stat().st_ino for path in Path(directory).iterdir()}


def test_track_in_workers_equals_one_process(symtrack, clip_paths, scheduler_address):
    for name, options in (
        ("one", []),
        ("jobs", ["--jobs", 2]),
        ("cluster", ["--scheduler", scheduler_address]),
    ):
        assert symtrack("track", *clip_paths, "--out", name, "--overlay", f"{name}_overlays", *options) == 0
    assert sorted(read_files("one")) == [f"{name}.jsonl" for name in CLIP_NAMES]
    assert read_files("one") == read_files("jobs") == read_files("cluster")
    assert read_files("one_overlays") == read_files("cluster_overlays")


def test_rerun_tracks_only_changed_inputs_and_outputs(symtrack, clip_paths, scheduler_address, caplog):
    command = "track", *clip_paths, "--out", "out", "--scheduler", scheduler_address
    assert symtrack(*command) == 0
    inodes, expected = get_inodes("out"), read_files("out")
    assert symtrack(*command) == 0
    assert get_inodes("out") == inodes and "skipping 3 finished of 3" in caplog.text

    shutil.copy(clip_paths[1], clip_paths[0])
    os.truncate("out/b.jsonl", len(expected["b.jsonl"]) // 2)
    assert symtrack(*command) == 0
    assert read_files("out") == expected | {"a.jsonl": expected["b.jsonl"]}
    assert get_inodes("out")["c.jsonl"] == inodes["c.jsonl"]

    for options in (["--force"], ["--set", "lag=0"]):
        caplog.clear()
        assert symtrack(*command, *options) == 0
        assert "skipping" not in caplog.text


def test_finished_bag_is_skipped_and_another_is_refused(symtrack, clip_paths, scheduler_address, capsys):
    command = "track", clip_paths[0], "--out", "out", "--format", "mcap", "--scheduler", scheduler_address
    assert [symtrack(*command), symtrack(*command), symtrack(*command, "--set", "lag=0")] == [0, 0, 1]
    assert "exists already" in capsys.readouterr().err
    assert symtrack("evaluate", clip_paths[0], "--records", "out", "--out", "report") == 0


def test_errors_and_warnings_of_workers_reach_the_caller(
    symtrack, clip_paths, scheduler_address, capsys, caplog
):
    Path("empty.mp4").touch()
    write_video(Path("dark.avi"), [0 * image for image in generate_images(4)])
    assert symtrack("track", "empty.mp4", "dark.avi", "--out", "out", "--scheduler", scheduler_address) == 1
    assert "empty.mp4" in capsys.readouterr().err and "dark.avi: 4 of 4 frames blind" in caplog.text
    assert list(read_files("out")) == ["dark.jsonl"]


def test_evaluate_and_tune_equal_one_process_and_rerun_without_workers(symtrack, clip_paths, tmp_path):
    def run_commands(name, *options):
        assert symtrack("evaluate", "clips", "--out", name, *options) == 0
        search = "--search", "tracker.motion_weight"
        assert symtrack("tune", "clips", "--out", f"{name}/tuned.yaml", *search, *options) == 0
        return read_files(name)

    expected = run_commands("one")
    with start_cluster(tmp_path) as cluster:
        worker = cluster.start_worker()
        assert run_commands("cluster", "--scheduler", cluster.address) == expected
        worker.kill()
        assert run_commands("rerun", "--scheduler", cluster.address) == expected


def test_killed_worker_loses_nothing(symtrack, clip_paths, tmp_path):
    assert symtrack("track", *clip_paths, "--out", "one") == 0
    with start_cluster(tmp_path) as cluster, ThreadPoolExecutor() as threads:
        worker = cluster.start_worker()

        def replace_worker():
            try:
                wait_until(lambda: list(Path("out").glob("*.partial/*/*.jsonl*")))
                worker.kill()
            finally:
                cluster.start_worker()

        replacement = threads.submit(replace_worker)
        assert symtrack("track", *clip_paths, "--out", "out", "--scheduler", cluster.address) == 0
        replacement.result()
        assert worker.wait() == -signal.SIGKILL
    assert read_files("out") == read_files("one")


def test_worker_does_not_reuse_a_file_of_an_earlier_run(symtrack, clip_paths, scheduler_address, capsys):
    command = (
        "track",
        clip_paths[0],
        "--out",
        "out",
        "--set",
        "ignore_mask=mask.png",
        "--scheduler",
        scheduler_address,
    )
    cv2.imwrite("mask.png", np.pad(np.full((10, 640), 255, np.uint8), ((0, 470), (0, 0))))
    assert symtrack(*command) == 0
    Path("mask.png").unlink()
    assert symtrack(*command) == 1
    assert "mask.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("function", "cause"),
    [("hash_code", "runs other code"), ("_get_automatic_precision", "precision=auto is")],
)
def test_worker_that_differs_from_the_caller_is_refused(scheduler_address, monkeypatch, function, cause):
    monkeypatch.setattr(cluster_module, function, lambda *_: "other")
    with closing(WorkerPool(1, scheduler_address)) as workers, pytest.raises(InputError, match=cause):
        list(workers.map_items(abs, [1]))


def test_lost_scheduler_is_an_error(tmp_path):
    with start_cluster(tmp_path) as cluster, closing(WorkerPool(1, cluster.address)) as workers:
        cluster.start_worker()
        with pytest.raises(InputError, match="scheduler is lost"):
            list(workers.map_items(os.system, [f"kill -9 {cluster.scheduler.pid}; sleep 1"]))


def test_killed_local_process_is_an_error():
    with closing(WorkerPool(2)) as workers, pytest.raises(InputError, match="again to continue"):
        list(workers.map_items(os._exit, [1]))


@pytest.mark.parametrize("scheduler", ["tcp://127.0.0.1:1", "other://127.0.0.1:1", ""])
def test_invalid_scheduler_address_prints_one_error_line(symtrack, tmp_path, monkeypatch, capsys, scheduler):
    monkeypatch.setattr(cluster_module, "CONNECTION_TIMEOUT", 0.2)
    assert symtrack("track", "a.mp4", "--out", tmp_path / "out", "--scheduler", scheduler) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "--scheduler" in line and not list(tmp_path.iterdir())
