import os
import resource
import signal
from contextlib import contextmanager, suppress

import pytest
from builders import build_person, generate_images

from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.cvat import CvatWriter
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.records import format_record, read_records
from symtrack_ros.io.sources import Source
from symtrack_ros.io.video.writer import VideoWriter
from symtrack_ros.io.writers import open_result_writer
from symtrack_ros.results import Record, Skeletons, UpperBodies

VIDEO_NAMES = ["a.mp4", "a.mkv", "a.avi", "a.mov"]
NAMES = [*VIDEO_NAMES, "a.jsonl", "a.mcap", "a.db3", "a.zip"]
FRAME_PERIOD = 40_000_000


def build_record(index):
    stamp = index * FRAME_PERIOD
    return Record(index, Skeletons(stamp, (build_person(),)), UpperBodies(stamp))


def write_frames(transaction, path, frame_count):
    frames = [(build_record(index), image) for index, image in enumerate(generate_images(frame_count))]
    if path.name in VIDEO_NAMES:
        video = VideoWriter(path, transaction)
        for record, image in frames:
            video.write(record.stamp, image)
    elif path.suffix == ".zip":
        export = CvatWriter(path, transaction)
        for frame in frames:
            export.add_frame(*frame)
    else:
        writer = open_result_writer(path, transaction)
        for record, _ in frames:
            writer.write(record)


def write_output(path, frame_count, error=None, **options):
    with OutputTransaction(**options) as transaction:
        write_frames(transaction, path, frame_count)
        if error:
            raise error


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@contextmanager
def limit_file_size(byte_count):
    """Writes past `byte_count` fail as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", NAMES)
def test_foreign_file_is_replaced_only_with_force(tmp_path, name):
    (path := tmp_path / name).write_text('{"format": 1, "frame": 0, "people": []}')
    path.chmod(0o600)
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match="--force"):
        write_output(path, 2)
    assert read_directory(tmp_path) == before
    write_output(path, 2, force=True)
    assert path.read_bytes() != before[name] and path.stat().st_mode & 0o777 == 0o600
    assert set(read_directory(tmp_path)) <= {name, "a.label.txt"}


@pytest.mark.parametrize("name", VIDEO_NAMES)
def test_own_video_is_replaced_and_stays_playable(tmp_path, name):
    write_output(tmp_path / name, 3)
    write_output(tmp_path / name, 9)
    assert [frame.stamp for frame in Source(tmp_path / name).open().frames] == [
        index * FRAME_PERIOD for index in range(9)
    ]
    assert list(read_directory(tmp_path)) == [name]


@pytest.mark.parametrize("name", NAMES)
def test_failed_run_keeps_the_earlier_output(tmp_path, name):
    write_output(tmp_path / name, 3)
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match="failure"):
        write_output(tmp_path / name, 9, InputError("failure"), force=True)
    after = read_directory(tmp_path)
    has_results = name.endswith((".jsonl", ".mcap", ".db3"))
    assert bool(after.pop(f"{name}.partial", None)) == has_results
    assert after == before


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("missing_fraction", [0.001, 0.02, 0.5, 0.99])
def test_full_disk_is_an_error_and_leaves_no_truncated_output(tmp_path, name, missing_fraction):
    write_output(path := tmp_path / name, 20)
    size_limit = int(path.stat().st_size * (1 - missing_fraction))
    path.unlink()
    with pytest.raises((InputError, OSError)) as error, limit_file_size(size_limit):
        write_output(path, 20)
    assert str(path) in str(error.value)
    assert set(read_directory(tmp_path)) <= {f"{name}.partial", "a.label.txt"}


def test_records_grow_under_their_name_from_the_first_line(tmp_path):
    write_output(path := tmp_path / "a.jsonl", 3)
    with OutputTransaction() as transaction:
        writer = open_result_writer(path, transaction)
        assert len(list(read_records(path))) == 3
        for index in range(2):
            writer.write(build_record(index))
            assert len(list(read_records(path))) == index + 1
    assert list(read_directory(tmp_path)) == ["a.jsonl"]


@pytest.mark.parametrize("name", NAMES)
def test_interrupt_closes_the_output_and_keeps_the_earlier_one(tmp_path, name):
    write_output(path := tmp_path / name, 9)
    earlier = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_output(path, 3, KeyboardInterrupt(), force=True, commits_on_interrupt=True)
    assert (tmp_path / f"{name}.previous").read_bytes() == earlier != path.read_bytes()


def test_second_interrupt_waits_until_the_outputs_are_closed(tmp_path):
    with suppress(KeyboardInterrupt), OutputTransaction(commits_on_interrupt=True) as transaction:
        write_frames(transaction, tmp_path / "a.mp4", 7)
        transaction.add_close_callback(lambda: signal.raise_signal(signal.SIGINT))
        raise KeyboardInterrupt
    assert len(list(Source(tmp_path / "a.mp4").open().frames)) == 7


def test_file_created_during_the_run_is_kept_and_no_output_is_replaced(tmp_path):
    write_output(tmp_path / "a.jsonl", 3)
    with pytest.raises(InputError, match="exists"), OutputTransaction() as transaction:
        write_frames(transaction, tmp_path / "a.jsonl", 1)
        write_frames(transaction, tmp_path / "a.mp4", 1)
        (tmp_path / "a.mp4").write_text("recording")
    assert (tmp_path / "a.mp4").read_text() == "recording"
    assert len(list(read_records(tmp_path / "a.jsonl"))) == 3


def test_symbolic_link_and_pipe_are_written_through(tmp_path):
    (tmp_path / "link.jsonl").symlink_to("target.jsonl")
    write_output(tmp_path / "link.jsonl", 1)
    assert (tmp_path / "link.jsonl").is_symlink()
    os.mkfifo(pipe := tmp_path / "pipe.jsonl")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_output(pipe, 1)
        assert reader.read() == (tmp_path / "target.jsonl").read_text() == format_record(build_record(0))
    assert pipe.is_fifo()


def test_sqlite_bag_refuses_a_path_that_would_name_another_file(tmp_path):
    with pytest.raises(InputError, match="use MCAP"):
        write_output(tmp_path / "run#1" / "a.db3", 1)
    assert not read_directory(tmp_path)
