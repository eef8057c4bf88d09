import json
import subprocess
import sys

import numpy as np
import pytest
import yaml
from builders import build_image_messages, build_tf_message, generate_images, write_bag, write_video
from rosbags.rosbag2 import Reader

from symtrack_ros.cli.main import COMMANDS
from symtrack_ros.io.bags.reader import BagReader
from symtrack_ros.io.messages import to_upper_bodies
from symtrack_ros.io.records import read_records
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_stereo_input_yields_one_record_and_overlay_image_per_frame(tracked):
    records = read_json_lines(tracked)
    summaries = [(record["frame"], record["stamp"], len(record["people"])) for record in records]
    assert summaries == [(i, i / 25, 1) for i in range(8)]
    shoulder = records[-1]["upper_bodies"][0]["joints"]["left_shoulder"]
    assert shoulder["xyz"] == pytest.approx([0.2, 0, 1.6], abs=0.1)
    assert len(list(Source(tracked.with_suffix(".mp4")).open().frames)) == 8


@pytest.mark.parametrize(
    ("name", "options"), [("a.mcap", []), ("b", ["--storage=sqlite3", "--compression=png"]), ("c.bag", [])]
)
def test_lossless_bag_reproduces_the_video_records(symtrack, stereo, tracked, tmp_path, name, options):
    path = tmp_path / name.replace(".bag", ".db3")
    assert symtrack("bag", *stereo, "--out", path, *options) == 0
    if name.endswith(".bag"):
        bag = BagReader(path)
        path = write_bag(
            tmp_path / name,
            [
                (entry.topic, entry.time, bag.deserialize_entry(entry))
                for entry in bag.read_entries(bag.topic_types)
            ],
            "ros1",
        )
    assert symtrack("track", path, "--out", tmp_path / "out") == 0
    assert read_json_lines(tmp_path / "out" / f"{name[0]}.jsonl") == read_json_lines(tracked)


def test_output_bag_includes_input_tf_and_camera_info(symtrack, stereo, rig, tmp_path, capsys):
    assert symtrack("bag", *stereo, "--out", tmp_path / "in", "--poses", rig / "labels.json") == 0
    metadata = yaml.safe_load((tmp_path / "in" / "metadata.yaml").read_text())
    assert metadata["rosbag2_bagfile_information"]["version"] == 8
    command = "track", tmp_path / "in", "--out", tmp_path / "out.mcap", "--set", "fixed_frame=odom"
    assert symtrack(*command) == 0
    bag, written = BagReader(tmp_path / "out.mcap"), (tmp_path / "out.mcap").read_bytes()
    topics = (
        "/camera/left/camera_info /camera/right/camera_info /tf"
        " /symtrack/skeletons /symtrack/upper_bodies /symtrack/bodies"
    )
    assert bag.message_counts == dict.fromkeys(topics.split(), 8)
    *_, last = bag.read_entries(["/symtrack/upper_bodies"])
    assert np.isfinite(to_upper_bodies(bag.deserialize_entry(last)).people[0].xyz).all()
    assert symtrack(*command) == 1 and "exists already" in capsys.readouterr().err
    assert (tmp_path / "out.mcap").read_bytes() == written and len(list(tmp_path.iterdir())) == 2


def test_static_tf_keeps_transient_local_durability(symtrack, tmp_path):
    messages = [
        ("/tf_static", 0, build_tf_message("base", "camera", 0)),
        *build_image_messages("/image", generate_images(2)),
    ]
    assert symtrack("track", write_bag(tmp_path / "in", messages), "--out", tmp_path / "out.db3") == 0
    with Reader(tmp_path / "out.db3") as reader:
        (qos,) = reader.topics["/tf_static"].connections[0].ext.offered_qos_profiles
    assert qos.durability.name == "TRANSIENT_LOCAL"


def test_invalid_inputs_are_reported_and_the_others_tracked(symtrack, data, tmp_path, capsys):
    valid, out = write_video(tmp_path / "valid.avi", generate_images(3)), tmp_path / "out"
    assert symtrack("track", tmp_path / "missing.mp4", data / "bags/ait_images", valid, "--out", out) == 1
    missing_error, size_error = capsys.readouterr().err.splitlines()
    assert "missing.mp4: no such file" in missing_error and "ait_images" in size_error and "2x2" in size_error
    assert len(read_json_lines(out / "valid.jsonl")) == 3 and not (out / "missing.jsonl").exists()


def test_invalid_bag_frames_are_dropped_and_logged(symtrack, tmp_path, caplog):
    messages = build_image_messages("/image", generate_images(5))
    messages[1][2].encoding, messages[3][2].header = "hsv8", messages[2][2].header
    assert symtrack("track", write_bag(tmp_path / "in", messages), "--out", tmp_path / "out.jsonl") == 0
    assert [record.dropped for record in read_records(tmp_path / "out.jsonl")] == [0, 1, 0, 1, 0]
    assert "hsv8" in caplog.text and "repeated" in caplog.text


def test_blind_frames_are_counted_in_the_log(symtrack, tmp_path, caplog):
    write_video(tmp_path / "dark.mkv", [image // 64 for image in generate_images(4)])
    assert symtrack("track", tmp_path / "dark.mkv", "--out", tmp_path / "dark.jsonl") == 0
    assert "4 of 4 frames blind: the image is dark" in caplog.text


def test_interrupted_run_keeps_completed_records(symtrack, tmp_path, monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Pipeline, "flush", raise_interrupt)
    video = write_video(tmp_path / "in.avi", generate_images(5))
    assert symtrack("track", video, "--out", tmp_path / "out.jsonl", "--set", "lag=2") == 130
    assert len(read_json_lines(tmp_path / "out.jsonl")) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.mp4 --out a.jsonl --overlay a.mp4", "would be overwritten"),
        ("a.mp4 b.mp4 --out a.jsonl", "2 inputs need a directory"),
        ("a.mp4 x/a.avi --out o", "2 inputs would be written"),
        ("a.mp4 --out a.jsonl --set lag=-1", "setting lag"),
        ("a.mp4 --out a.jsonl --overlay a.gif", "must end in"),
    ],
)
def test_invalid_arguments_print_one_error_line(symtrack, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert symtrack("track", *arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("track a.mp4 --out o --fps 0", "--fps: expected a number from 0.1 to 1000, not '0'"),
        ("track a.mp4 --out o --fps 2,5", "--fps: expected a number from 0.1 to 1000, not '2,5'"),
        ("export a.mp4 --out o.zip --every 0", "--every: expected an integer of at least 1, not '0'"),
        ("export a.mp4 --out o.zip --every x", "--every: expected an integer of at least 1, not 'x'"),
    ],
)
def test_invalid_number_error_gives_the_value_and_the_range(symtrack, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        symtrack(*arguments.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_no_heavy_library(command):
    script = "import sys; sys.modules.update(numpy=None, pydantic=None, rclpy=None)\n"
    script += "from symtrack_ros.cli.main import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, command, "--help"], capture_output=True, text=True
    )
    assert process.stdout.startswith(f"usage: symtrack {command}"), process.stderr
