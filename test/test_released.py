"""What users stored with a release still opens, and the Python examples in the docs still run."""

import json
import re
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import yaml
from builders import write_video

from symtrack_ros.appearance.registry import load_model
from symtrack_ros.cli.main import main
from symtrack_ros.config import Settings, load
from symtrack_ros.io.records import format_record, read_records
from symtrack_ros.io.sources import Source
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.proposals.stage import ProposalStage

ROOT = Path(__file__).parents[1]
RELEASED = ROOT.parent / "shared" / "released"
RELEASED_FILES = sorted(RELEASED.glob("*/*")) or [
    pytest.param(None, marks=pytest.mark.skip("the released files (../shared/released) are absent"))
]
EXAMPLES = {
    f"{page.name}-{index}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


def assert_contains(actual, expected):
    """Assert that every value in the tree `expected` is in `actual`, which may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def evaluate_stored(path, data, output_directory, *options):
    arguments = [data / "rendered" / "wave_head", "--records", path, "--out", output_directory, *options]
    assert main(["evaluate", *map(str, arguments)]) == 0
    return json.loads((output_directory / "metrics.json").read_bytes())["systems"]["symtrack"]


def check_records(path, data, tmp_path):
    rewritten = [json.loads(format_record(record)) for record in read_records(path)]
    assert_contains(rewritten, [json.loads(line) for line in path.read_bytes().splitlines()])


def check_bag(path, data, tmp_path):
    """The bag scores as the records of the same run do, up to their rounding."""
    actual = evaluate_stored(path, data, tmp_path / "bag")
    expected = evaluate_stored(path.with_suffix(".jsonl"), data, tmp_path / "records")
    assert actual["unlabelled"]["dropped_frames"] == 0
    assert actual["pck@0.05"] == expected["pck@0.05"] > 90
    assert actual["upper_body"]["error_3d_cm"] == pytest.approx(
        expected["upper_body"]["error_3d_cm"], abs=0.01
    )


def check_settings(path, data, tmp_path):
    assert_contains(load(path).model_dump(), yaml.safe_load(path.read_bytes())["/**"]["ros__parameters"])


def check_metrics(path, data, tmp_path):
    """The records of the same run are no worse than the stored metrics, and score the same."""
    actual = evaluate_stored(path.with_name("wave_head.jsonl"), data, tmp_path, "--against", path)
    assert actual["pck@0.05"] == json.loads(path.read_bytes())["systems"]["symtrack"]["pck@0.05"]


def check_hog_model(path, data, tmp_path):
    settings = Settings(appearance="hog", parts_model=str(path))
    stage = ProposalStage(settings, model=load_model(settings))
    frames = islice(Source(data / "rendered" / "turn" / "left.mp4").open().frames, 10)
    assert any(stage.update(frame).people for frame in frames)


CHECKS = {
    ".jsonl": check_records,
    ".mcap": check_bag,
    ".db3": check_bag,
    ".yaml": check_settings,
    ".json": check_metrics,
    ".npz": check_hog_model,
}


@pytest.mark.parametrize("path", RELEASED_FILES, ids=lambda path: path and f"{path.parent.name}/{path.name}")
def test_a_released_file_opens(path, data, tmp_path):
    CHECKS[path.suffix](path, data, tmp_path)


@pytest.fixture(scope="module")
def example_inputs(data, tmp_path_factory):
    """The directory with the files that the examples name, and the variables that they assume."""
    directory, clip = tmp_path_factory.mktemp("examples"), data / "rendered" / "wave_head"
    source = Source(clip / "left.mp4", depth=clip / "depth.mkv", calibration=(clip / "left.yaml",))
    frames, pipeline = list(islice(source.open().frames, 8)), Pipeline()
    records = list(pipeline.run(frames))
    shutil.move(
        write_video(directory / "walk.mkv", [frame.image for frame in frames]), directory / "walk.mp4"
    )
    (directory / "walk.jsonl").write_text("".join(map(format_record, records)))
    variables = {"frame": frames[-1], "proposals": pipeline.proposals, "skeletons": records[-1].skeletons}
    return directory, variables, records[-1]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_python_example_in_the_docs_runs(name, example_inputs, monkeypatch, capsys, request):
    directory, variables, record = example_inputs
    if "symtrack_ros.msg" in EXAMPLES[name]:
        pytest.importorskip("symtrack_ros.msg", reason="our messages are not built")
    monkeypatch.chdir(directory)
    namespace = dict(variables)
    exec(EXAMPLES[name], namespace)
    if "symtrack_ros.msg" in EXAMPLES[name]:
        from symtrack_ros.nodes.ros import encoder

        if "on_bodies" in namespace:
            namespace["on_bodies"](encoder.encode_upper_bodies(record.upper_bodies))
        elif "on_hands" in namespace:
            records = request.getfixturevalue("track_close_clip")("table_hands", "depth")
            namespace["on_hands"](encoder.encode_hands(records[0].hands))
        else:
            namespace["on_whole_bodies"](encoder.encode_bodies(record.bodies))
    if "print(" in EXAMPLES[name]:
        assert re.search(r"\d+\.\d+", capsys.readouterr().out), "expected a person's coordinates"
    else:
        later = replace(variables["frame"], stamp=record.stamp + 33_000_000)
        (person,) = namespace["stage"].update(later).people
        assert np.abs(person.xy - record.upper_bodies.people[0].xy).max() < 15
