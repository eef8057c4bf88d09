import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest

from symtrack_ros.appearance import registry
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.records import read_records
from symtrack_ros.io.sources import Source
from symtrack_ros.skeleton import BODY14, BODY26, JOINTS
from symtrack_ros.training.examples import read_image

FRAME_COUNT = 10


@pytest.fixture(scope="module")
def model():
    return registry.load_model(Settings(appearance="hog"))


@pytest.fixture(scope="module")
def frontal_clip(data):
    """The first images of a rendered person who faces the camera, and their (F, 14, 2) joints."""
    directory = data / "rendered" / "turn"
    images = [frame.image for frame in islice(Source(directory / "left.mp4").open().frames, FRAME_COUNT)]
    return images, read_labels(directory / "labels.json").xy[:FRAME_COUNT]


def compute_relative_error(actual, expected):
    """Return the median distance to the labeled joint or its twin, divided by the person's height."""
    distances = np.linalg.norm(actual - np.array([expected, expected[BODY14.twins]]), axis=2).min(axis=0)
    return np.median(distances) / np.ptp(expected[:, 1])


def test_skeleton_has_twelve_adjacent_pairs_after_their_parents():
    assert [len(group) for group in BODY26.groups] == [1, 1] + [2] * 12
    assert [part for group in BODY26.groups for part in group] == list(range(26))
    assert (BODY26.parents < np.arange(26)).all()
    assert tuple(BODY26.parts[part] for part in BODY26.joints) == JOINTS


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_observing_a_detection_recovers_the_pose(model, frontal_clip, quarter_turns):
    image, expected = frontal_clip[0][0], frontal_clip[1][0]
    if quarter_turns:
        image, expected = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE), expected[:, ::-1] * [-1, 1] + [479, 0]
    tile = Region(image.shape[1] / 2, image.shape[0] / 2, 640, quarter_turns * np.pi / 2)
    observation = model.observe(image, model.detect(image, tile)[0])
    assert observation.strength > Settings().people.moving_strength
    assert np.median(np.linalg.norm(observation.pose - expected, axis=1)) < 0.1 * observation.size
    np.testing.assert_array_equal(observation.pool.xy, observation.pool.xy[BODY26.twins])


def test_mirrored_region_keeps_the_sides(model, frontal_clip):
    image, expected = frontal_clip[0][0], frontal_clip[1][0]
    region = (*expected.mean(axis=0), 1.5 * np.ptp(expected[:, 1]))
    unmirrored, mirrored = (
        model.observe(image, Region(*region, mirrored=flag)).pose for flag in (False, True)
    )
    assert unmirrored[2, 0] > unmirrored[3, 0]
    assert mirrored[2, 0] > mirrored[3, 0]


def test_region_size_converges_from_above_and_below(model, frontal_clip):
    image, expected = frontal_clip[0][0], frontal_clip[1][0]
    sizes = []
    for side in (1.2, 1.8):
        region = Region(*expected.mean(axis=0), side * np.ptp(expected[:, 1]))
        for _ in range(4):
            region = model.observe(image, region).region
        sizes.append(region.side)
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


def test_strength_is_low_in_images_without_people(model, data):
    images = [
        np.full((240, 320, 3), 128, np.uint8),
        *map(read_image, sorted((data / "empty").iterdir())[:25:5]),
    ]
    strengths = [model.observe(image, Region(160, 120, 240)).strength for image in images]
    assert max(strengths) < Settings().people.moving_strength


def test_track_command_runs_without_openvino_or_its_weights(frontal_clip, tmp_path):
    for index, image in enumerate(frontal_clip[0]):
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), image)
    program = (
        "import sys; sys.modules['openvino'] = None; from symtrack_ros.cli.main import main; sys.exit(main())"
    )
    settings = "--set", "appearance=hog", "--set", f"model_dir={tmp_path / 'none'}"
    output_path = tmp_path / "out.jsonl"
    arguments = "track", tmp_path, "--out", output_path, *settings
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    last_record = list(read_records(output_path))[-1]
    assert len(last_record.skeletons.people) == len(last_record.upper_bodies.people) == 1
    assert compute_relative_error(last_record.skeletons.people[0].xy, frontal_clip[1][-1]) < 0.08
