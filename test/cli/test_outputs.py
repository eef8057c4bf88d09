"""Each command's protection of inputs and of existing files."""

import shutil

import pytest
from builders import build_image_messages, generate_images, write_bag, write_video


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture
def working_directory(rig, tmp_path, monkeypatch):
    """The working directory, with inputs and with other programs' files."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(rig, "rig")
    write_video(tmp_path / "in.avi", generate_images(3))
    (tmp_path / "hard.avi").hardlink_to("in.avi")
    (tmp_path / "soft.avi").symlink_to("in.avi")
    write_bag(tmp_path / "bag", build_image_messages("/image", generate_images(3)))
    shutil.copy("rig/labels.json", "metrics.json")
    for name in ("other.mp4", "other.jsonl", "other.label.txt", "rig/report.html"):
        (tmp_path / name).write_text("not from symtrack")
    (tmp_path / "settings.yaml").write_text("lag: 2")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "track in.avi --out a.jsonl --overlay hard.avi",
        "track in.avi --out a.jsonl --overlay soft.avi",
        "track bag --out bag/bag.mcap",
        "live rig/left.avi --right rig/right.avi --overlay rig/right.avi",
        "bag bag/bag.mcap --out bag",
        "evaluate rig --labels metrics.json --out .",
        "tune rig --out rig/left.yaml",
        "tune rig --out settings.yaml --config settings.yaml",
        "train-parts rig --negatives . --out rig/labels.json",
    ],
)
def test_input_is_never_replaced(symtrack, working_directory, capsys, command):
    before = read_tree(working_directory)
    assert symtrack(*command.split(), "--force") == 1
    assert "it is an input" in capsys.readouterr().err and read_tree(working_directory) == before


@pytest.mark.parametrize(
    "command",
    [
        "track in.avi --out a.jsonl --overlay other.mp4",
        "track in.avi --out other.jsonl --overlay a.mp4",
        "bag in.avi --out bag",
        "export in.avi --out other.zip",
        "evaluate rig --no-baselines --out .",
        "evaluate rig --no-baselines --out rig",
        "tune rig --search tracker.occlusion_cost --out settings.yaml",
    ],
)
def test_foreign_file_needs_force(symtrack, working_directory, capsys, command):
    before = read_tree(working_directory)
    assert symtrack(*command.split()) == 1
    assert "--force" in capsys.readouterr().err and read_tree(working_directory) == before
    assert symtrack(*command.split(), "--force") == 0
    assert not before.items() <= read_tree(working_directory).items()


def test_force_does_not_replace_a_directory_with_other_files(symtrack, working_directory, capsys):
    (working_directory / "bag" / "notes.txt").write_text("notes")
    before = read_tree(working_directory)
    assert symtrack("bag", "in.avi", "--out", "bag", "--force") == 1
    assert "not just a bag" in capsys.readouterr().err and read_tree(working_directory) == before


def test_rerun_replaces_own_outputs_unless_it_fails(symtrack, working_directory):
    outputs = "--out", "a.jsonl", "--overlay", "a.mp4"
    assert symtrack("track", "rig/left.avi", *outputs) == 0
    assert symtrack("track", "in.avi", *outputs) == 0
    assert len((working_directory / "a.jsonl").read_text().splitlines()) == 3
    (working_directory / "images").mkdir()
    (working_directory / "images" / "1.png").write_text("not an image")
    before = read_tree(working_directory)
    assert symtrack("track", "images", *outputs) == 1
    assert read_tree(working_directory) == before


def test_export_replaces_its_own_label_definition(symtrack, working_directory):
    for _ in range(2):
        assert symtrack("export", "in.avi", "--out", "a.zip") == 0
        (working_directory / "a.zip").unlink()


def test_outputs_of_the_release_are_replaced(symtrack, data, working_directory):
    for name in ("wave_head.jsonl", "metrics.json"):
        shutil.copyfile(data.parent / "released" / "b4e4cf5" / name, name)
    assert symtrack("track", "in.avi", "--out", "wave_head.jsonl") == 0
    assert symtrack("evaluate", "wave_head.jsonl", "--out", ".") == 0
