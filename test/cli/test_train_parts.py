import json
import shutil

import pytest

from symtrack_ros.appearance.hog import model_file
from symtrack_ros.appearance.hog.detector import HogAppearanceModel
from symtrack_ros.appearance.hog.grid import REGION_SCALE
from symtrack_ros.geometry.regions import Region
from symtrack_ros.training.examples import read_examples, read_image

CAUSES = {
    "existing_output": "exists already",
    "missing_images": "im0001.jpg: the labels name this image",
    "missing_ankle": "at least 5 fully labeled people, but there are 0",
    "no_negatives": "at least 5 images without people, but there are 0",
    "corrupt_image": "not an image",
}


@pytest.fixture
def negatives(data, tmp_path):
    """A directory of ten images without people."""
    (directory := tmp_path / "negatives").mkdir()
    for path in sorted((data / "empty").iterdir())[:10]:
        shutil.copy(path, directory)
    return directory


def test_short_training_separates_unseen_people_from_unseen_negatives(symtrack, data, negatives, tmp_path):
    output_path, options = tmp_path / "new" / "model.npz", ("--first", 40, "--types", 3, "--steps", 80)
    assert (
        symtrack("train-parts", data / "parse", "--negatives", negatives, "--out", output_path, *options) == 0
    )
    model = HogAppearanceModel(model_file.load_model(output_path), threshold=0)
    positive_strengths = []
    for example in read_examples(data / "parse" / "labels.json", data / "parse")[-10:]:
        region = Region(*example.xy.mean(axis=0), REGION_SCALE * example.size)
        positive_strengths.append(model.observe(read_image(example.image_path), region).strength)
    negative_strengths = [
        model.observe(read_image(path), Region(160, 120, 200)).strength
        for path in sorted((data / "empty").iterdir())[-10:]
    ]
    assert (
        sum(positive > negative for positive in positive_strengths for negative in negative_strengths) >= 85
    )


@pytest.mark.parametrize("fault", CAUSES)
def test_invalid_input_is_reported_and_nothing_is_written(symtrack, data, negatives, tmp_path, capsys, fault):
    labels, output_path = json.loads((data / "parse" / "labels.json").read_bytes()), tmp_path / "model.npz"
    if fault == "existing_output":
        output_path.write_text("original")
    if fault == "missing_ankle":
        labels["categories"][0]["keypoints"][-1] = "toe"
    if fault == "corrupt_image":
        (negatives / "0.jpg").write_text("text")
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    image_directory = tmp_path if fault == "missing_images" else data / "parse"
    negative_directory = tmp_path if fault == "no_negatives" else negatives
    options = "--images", image_directory, "--negatives", negative_directory, "--out", output_path
    assert symtrack("train-parts", tmp_path, *options) == 1
    assert CAUSES[fault] in capsys.readouterr().err
    assert output_path.read_text() == "original" if fault == "existing_output" else not output_path.exists()
