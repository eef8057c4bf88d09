import json
from itertools import islice

import pytest
from builders import write_video

from symtrack_ros.cli.main import main
from symtrack_ros.io.sources import Source

FRAME_COUNT = 8


@pytest.fixture(scope="session")
def rig(data, tmp_path_factory):
    """A directory with lossless videos of a rendered stereo sequence's start, calibration and labels."""
    sequence, directory = data / "rendered" / "wave_head", tmp_path_factory.mktemp("clips") / "wave"
    directory.mkdir()
    for side in ("left", "right"):
        frames = islice(Source(sequence / f"{side}.mp4").open().frames, FRAME_COUNT)
        write_video(directory / f"{side}.avi", [frame.image for frame in frames], 25)
        (directory / f"{side}.yaml").write_bytes((sequence / f"{side}.yaml").read_bytes())
    labels = json.loads((sequence / "labels.json").read_bytes())
    truncated = {key: labels[key][:FRAME_COUNT] for key in ("images", "annotations")}
    (directory / "labels.json").write_text(json.dumps(labels | truncated))
    return directory


@pytest.fixture(scope="session")
def stereo(rig):
    """The command-line arguments that select `rig` as a stereo input."""
    calibration = rig / "left.yaml", rig / "right.yaml"
    return rig / "left.avi", "--right", rig / "right.avi", "--calibration", *calibration


@pytest.fixture(scope="session")
def symtrack(tmp_path_factory):
    """A function that runs the command in-process, with a temporary proposal cache."""
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("cache")
        patch.setattr("symtrack_ros.caching.disk_cache.user_cache_path", lambda _: directory)
        yield lambda *arguments: main(list(map(str, arguments)))


@pytest.fixture(scope="session")
def tracked(symtrack, stereo, tmp_path_factory):
    """The path of the records of `rig`. The overlay has the same path with the suffix .mp4."""
    output_path = tmp_path_factory.mktemp("tracked") / "wave.jsonl"
    assert symtrack("track", *stereo, "--out", output_path, "--overlay", output_path.with_suffix(".mp4")) == 0
    return output_path
