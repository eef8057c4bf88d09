"""`--hands` on the three commands."""

import json
import subprocess
import sys
from itertools import islice

import pytest
from builders import write_video

from symtrack_ros.io.records import read_records

FRAME_COUNT = 10


@pytest.fixture(scope="module")
def clip(data, open_close_clip, tmp_path_factory):
    """The stereo arguments of the start of a rendered clip, in a directory with its labels."""
    directory, sequence = tmp_path_factory.mktemp("offer"), data / "close" / "offer"
    frames = list(islice(open_close_clip("offer", "stereo"), FRAME_COUNT))
    write_video(directory / "left.avi", [frame.image for frame in frames], 25)
    write_video(directory / "right.avi", [frame.right for frame in frames], 25)
    labels = json.loads((sequence / "labels.json").read_bytes())
    truncated = {key: labels[key][:FRAME_COUNT] for key in ("images", "annotations")}
    (directory / "labels.json").write_text(json.dumps(labels | truncated))
    calibration = sequence / "left.yaml", sequence / "right.yaml"
    return directory / "left.avi", "--right", directory / "right.avi", "--calibration", *calibration


def test_records_have_hands_only_with_the_flag(symtrack, clip, tmp_path):
    assert symtrack("track", *clip, "--out", tmp_path / "a.jsonl") == 0
    assert (
        symtrack("track", *clip, "--hands", "--out", tmp_path / "b.jsonl", "--overlay", tmp_path / "b.mp4")
        == 0
    )
    without, record = (
        json.loads((tmp_path / name).read_text().splitlines()[-1]) for name in ("a.jsonl", "b.jsonl")
    )
    assert "hands" not in without and record["hand_status"] == []
    assert sorted(hand["side"] for hand in record["hands"]) == ["left", "right"]
    for hand in record["hands"]:
        assert (hand["person_id"], hand["state"], len(hand["xy"]), len(hand["xyz"])) == (1, "visible", 21, 21)


def test_a_bag_of_results_scores_as_a_run(symtrack, clip, tmp_path, capsys):
    assert symtrack("track", *clip, "--hands", "--out", tmp_path / "a.mcap") == 0
    metrics = []
    for name, arguments in (("run", ["--hands"]), ("stored", ["--records", tmp_path / "a.mcap"])):
        labels = clip[0].with_name("labels.json")
        assert (
            symtrack(
                "evaluate", *clip, *arguments, "--labels", labels, "--no-baselines", "--out", tmp_path / name
            )
            == 0
        )
        metrics.append(
            json.loads((tmp_path / name / "metrics.json").read_text())["systems"]["symtrack"]["hands"]
        )
    assert metrics[0] == pytest.approx(metrics[1], abs=1e-3) and metrics[0]["found"] > 90
    assert "Hands:" in capsys.readouterr().out and "palm cm" in (tmp_path / "run" / "report.html").read_text()


def test_the_nodes_give_the_hands_of_the_offline_run(symtrack, clip, tmp_path):
    from ros_graph import STARTUP_TIMEOUT, create_unique_namespace

    command = [sys.executable, "-c", "import sys; from symtrack_ros.cli.main import main; sys.exit(main())"]
    command += ["live", *clip, "--hands", "--every-frame", "--namespace", create_unique_namespace()]
    subprocess.run([*command, "--out", tmp_path / "live.jsonl"], check=True, timeout=STARTUP_TIMEOUT)
    assert symtrack("track", *clip, "--hands", "--out", tmp_path / "offline.jsonl") == 0
    live, offline = (list(read_records(tmp_path / f"{name}.jsonl")) for name in ("live", "offline"))
    assert len(live) == FRAME_COUNT and all(len(record.hands.hands) == 2 for record in live[3:])
    expected = {hand.side: hand.palm_position for hand in offline[-1].hands.hands}
    for hand in live[-1].hands.hands:
        assert hand.person_id == live[-1].upper_bodies.people[0].id
        assert hand.palm_position == pytest.approx(expected[hand.side], abs=0.02)
