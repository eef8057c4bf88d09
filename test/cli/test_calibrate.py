import re
import shutil

import numpy as np
import onnx_graphs
import pytest

from symtrack_ros.appearance.onnx.scores import BUNDLED_PATH, load_scores
from symtrack_ros.cli.main import main
from symtrack_ros.errors import InputError


@pytest.fixture(scope="module")
def weak_model(pose_model, tmp_path_factory):
    """The test network with 15% of its scores, which the bundled calibration takes for doubt."""
    onnx, path = onnx_graphs.onnx, tmp_path_factory.mktemp("model") / "weak.onnx"
    model = onnx.load(pose_model)
    model.graph.node.append(
        onnx.helper.make_node("Constant", [], ["gain"], value=onnx.numpy_helper.from_array(np.float32(0.15)))
    )
    model.graph.node.append(onnx.helper.make_node("Mul", [model.graph.output[0].name, "gain"], ["weak"]))
    model.graph.output[0].name = "weak"
    onnx.save(model, path)
    return str(path)


def test_calibration_improves_tracking_with_a_network_of_another_scale(weak_model, data, tmp_path, capsys):
    clips, output = sorted((data / "jhmdb" / "full_body").glob("*.avi"))[::10], tmp_path / "scores.npz"
    (negatives := tmp_path / "negatives").mkdir()
    for path in sorted((data / "empty").glob("*.jpg"))[:20]:
        shutil.copy(path, negatives)
    model_arguments = ["--set", "appearance=onnx", "--set", f"pose_model={weak_model}"]
    arguments = ["--negatives", negatives, "--max-images", 150, "--out", output, *model_arguments]
    assert main(list(map(str, ["calibrate", *clips, *arguments]))) == 0
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines()}
    for name in ("location", "visibility", "person"):
        assert float(rows[name][3]) < float(rows[name][2]) and rows[name][4] == "True"

    def count_visible_joints(*extra_arguments):
        video, records = data / "rendered" / "wave_head" / "left.mp4", tmp_path / "records.jsonl"
        assert main(["track", str(video), "--out", str(records), *model_arguments, *extra_arguments]) == 0
        return records.read_text().count('"visible"')

    assert count_visible_joints("--set", f"onnx.scores={output}") > 1000 + 2 * count_visible_joints()


@pytest.mark.parametrize(
    ("clip", "labels", "message"),
    [
        ("clips/hands_before_face.mp4", None, "no labels"),
        ("rendered/turn", "rendered/wave_head/labels.json", "runs match the labels"),
    ],
)
def test_unusable_input_writes_nothing(clip, labels, message, pose_model, data, tmp_path, capsys):
    arguments = [data / clip, "--max-images", 20, "--out", tmp_path / "scores.npz"]
    arguments += ["--labels", data / labels] if labels else []
    assert main(list(map(str, ["calibrate", *arguments, "--set", f"pose_model={pose_model}"]))) == 1
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "format version 2; expected 1"),
        ({"person.hidden": np.zeros((3, 3))}, r"person.hidden has shape \(3, 3\); expected"),
        ({"version": "one"}, "not a file from `symtrack calibrate`"),
    ],
)
def test_other_score_file_is_refused(changes, message, tmp_path):
    with np.load(BUNDLED_PATH) as arrays:
        np.savez(tmp_path / "scores.npz", **dict(arrays) | changes)
    with pytest.raises(InputError, match=message):
        load_scores(str(tmp_path / "scores.npz"))
