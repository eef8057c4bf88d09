"""Tracks inputs into their output files, in this process or in workers."""

import logging
import shutil
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from symtrack_ros.caching.fingerprints import describe_files
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.io.outputs.protection import check_replaceable
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.writer import VideoWriter
from symtrack_ros.io.writers import open_result_writer
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.offline.tasks import catch_input_error
from symtrack_ros.offline.workers import WorkerPool


@dataclass(frozen=True)
class TrackJob:
    source: Source
    settings: Settings
    output_path: Path
    overlay_path: Path | None

    def __str__(self) -> str:
        return str(self.source.path)

    @property
    def output_paths(self) -> list[Path]:
        return [self.output_path, *filter(None, [self.overlay_path])]


def run_jobs(jobs: Sequence[TrackJob], workers: WorkerPool, force: bool) -> Iterator[InputError]:
    """Yield the error of each job that fails. With workers and without `force`, finished jobs are skipped."""
    if workers.has_workers:
        outcomes = _run_in_workers(jobs, workers, force)
    else:
        outcomes = (catch_input_error(partial(_run_in_place, force), job) for job in jobs)
    return filter(None, outcomes)


def _run_in_place(force: bool, job: TrackJob) -> None:
    _track_source(job, OutputTransaction(force, commits_on_interrupt=True), with_progress=True)


def _run_in_workers(
    jobs: Sequence[TrackJob], workers: WorkerPool, force: bool
) -> Iterator[InputError | None]:
    """Only this process replaces outputs, so a worker that dies or runs twice cannot damage one."""
    pending, finished_count = [], 0
    for job in jobs:
        key = job, describe_files([*job.source.list_paths(), *job.settings.list_paths()])
        if not force and workers.finished_results.load_value(key) == describe_files(job.output_paths):
            finished_count += 1
        elif error := catch_input_error(partial(_check_outputs, force), job):
            yield error
        else:
            pending.append((job, key))
    if finished_count:
        logging.warning("skipping %d finished of %d inputs; --force repeats them", finished_count, len(jobs))
    parent = jobs[0].output_path.parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", "workers.", parent, ignore_cleanup_errors=True) as staging:
        outcomes = workers.map_unordered(partial(_run_staged, Path(staging)), [job for job, _ in pending])
        for index, staged in show_progress(outcomes, len(pending), "tracking", "input"):
            job, key = pending[index]
            if isinstance(staged, InputError):
                yield staged
            elif error := catch_input_error(partial(_commit_outputs, force, staged), job):
                yield error
            else:
                workers.finished_results.store_value(key, describe_files(job.output_paths))


def _check_outputs(force: bool, job: TrackJob) -> None:
    for path in job.output_paths:
        check_replaceable(path, force)


def _run_staged(staging_directory: Path, job: TrackJob) -> TrackJob:
    """Return `job` with the paths under `staging_directory` that it has written instead of its own."""
    if not staging_directory.is_dir():
        raise InputError(
            f"{job.output_path}: the worker on {socket.gethostname()} does not share its directory"
        )
    directory = Path(tempfile.mkdtemp(dir=staging_directory))
    overlay_path = job.overlay_path and directory / job.overlay_path.name
    staged = replace(job, output_path=directory / job.output_path.name, overlay_path=overlay_path)
    _track_source(staged, OutputTransaction(keeps_partial_results=False), with_progress=False)
    return staged


def _commit_outputs(force: bool, staged: TrackJob, job: TrackJob) -> None:
    with OutputTransaction(force) as transaction:
        for staged_path, path in zip(staged.output_paths, job.output_paths, strict=True):
            shutil.move(staged_path, transaction.stage_output(path).temporary_path)


def _track_source(job: TrackJob, transaction: OutputTransaction, with_progress: bool) -> None:
    # Imported here, so that a process that only distributes jobs does not load the stages.
    from symtrack_ros.offline.runner import PipelineRunner
    from symtrack_ros.visualization.overlay import downscale_image, draw_record

    with transaction:
        video = VideoWriter(job.overlay_path, transaction) if job.overlay_path else None
        writer = open_result_writer(job.output_path, transaction)
        stream = job.source.open(writer.tap)
        runner = PipelineRunner(job.settings, job.source.path)
        frames = show_progress(stream.frames, stream.frame_count, job.source.path.name, enabled=with_progress)
        for record, image in runner.run_with_images(
            frames, lambda _, image: video and downscale_image(image)
        ):
            writer.write(record)
            if video and image:
                video.write(record.stamp, draw_record(image, record))
