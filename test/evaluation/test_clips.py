import json

import pytest
from builders import build_annotation, build_coco

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.clips import find_clips
from symtrack_ros.io.sources import Source


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return [Source(directory)]


def test_find_clips_supports_every_directory_layout(tmp_path):
    files = "a.avi a.json b.MP4 notes.txt c.mcap d.bag rig/left.mp4 rig/right.mp4 rig/labels.json"
    files += " more/run/metadata.yaml more/run/x.db3 more/run.json stills/1.png stills/labels.json"
    clips = find_clips(create_files(tmp_path, *files.split()))
    assert {
        clip.name: clip.labels_path and str(clip.labels_path.relative_to(tmp_path)) for clip in clips
    } == {
        "a": "a.json",
        **dict.fromkeys("bcd"),
        "run": "more/run.json",
        "rig": "rig/labels.json",
        "stills": "stills/labels.json",
    }


def test_no_file_with_labels_is_skipped(tmp_path):
    files = "a.MTS a.json a.srt b.m2ts c.Flv d.xyz d.json d.txt e.xyz"
    clips = find_clips(create_files(tmp_path, *files.split()))
    assert [clip.source.path.name for clip in clips] == ["a.MTS", "b.m2ts", "c.Flv", "d.xyz"]


def test_numbered_bags_with_their_own_labels_are_separate_clips(tmp_path):
    sources = create_files(tmp_path, "take_0.mcap.zstd", "take_1.mcap.zstd")
    assert [clip.name for clip in find_clips(sources)] == [tmp_path.name]
    create_files(tmp_path, "take_1.json")
    assert [clip.name for clip in find_clips(sources)] == ["take_0", "take_1"]


def test_mode_selects_the_videos_of_a_rig(tmp_path):
    rig = create_files(tmp_path, "left.mp4", "right.mp4", "depth.mkv")
    sources = [find_clips(rig, mode)[0].source for mode in (None, "depth", "mono")]
    streams = [(bool(source.right), bool(source.depth), len(source.calibration)) for source in sources]
    assert streams == [(1, 0, 2), (0, 1, 1), (0, 0, 0)]


def test_clips_with_the_same_stem_get_distinct_names(tmp_path):
    assert len({clip.name for clip in find_clips(create_files(tmp_path, "a/walk.avi", "b/walk.avi"))}) == 2


def test_image_labels_are_indexed_by_file_name(tmp_path):
    sources = create_files(tmp_path, "frame_1.png", "frame_2.png", "frame_3.png")
    coco = build_coco(1, [build_annotation(0)]) | {"images": [{"id": 0, "file_name": "frame_3.png"}]}
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    assert find_clips(sources)[0].read_labels().images[0].frame == 2


def test_empty_directory_and_empty_labels_are_rejected(tmp_path):
    with pytest.raises(InputError, match="holds no videos"):
        find_clips([Source(tmp_path)])
    (tmp_path / "a.json").write_text(json.dumps(build_coco(2, [])))
    with pytest.raises(InputError, match="nothing to score"):
        find_clips(create_files(tmp_path, "a.avi"))[0].read_labels()
