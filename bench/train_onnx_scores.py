"""Trains the bundled scores of `appearance=onnx`, and its joints' confidence.

    .venv/bin/python bench/train_onnx_scores.py

The network is datasets.ONNX_MODEL. The data are those of train_scores.py, augmented and cut by the border.
"""

import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import datasets
import numpy as np
import partial_views
from augmentation import augment_image, vary_camera
from partial_examples import get_file_size
from partial_views import generate_labels
from score_examples import collect_confidence_examples
from train_calibration import fit_confidence
from train_scores import collect_in_workers

from symtrack_ros.appearance.onnx.scores import BUNDLED_PATH, save_scores
from symtrack_ros.arrays import Array
from symtrack_ros.config import load
from symtrack_ros.geometry.regions import Region, is_inside_image
from symtrack_ros.io.sources import Source
from symtrack_ros.tracking import confidence
from symtrack_ros.training.pose_examples import Example, ExampleCollector, LabeledPerson
from symtrack_ros.training.pose_scores import build_training_sets, fit_scores

MIN_ARM_OWNER_SIZE = 150  # px


@cache
def load_collector() -> ExampleCollector:
    cv2.setNumThreads(1)
    return ExampleCollector(load(None, datasets.ONNX_SETTINGS))


def truncate_view(
    image: Array, person: LabeledPerson, random: np.random.Generator
) -> tuple[Array, LabeledPerson]:
    """Cut the image across the person, mostly to keep the upper part."""
    row = int(np.clip(np.interp(random.uniform(0.3, 0.7), (0, 1), person.box[:, 1]), 16, len(image) - 16))
    top, bottom = (0, row) if random.random() < 0.7 else (row, len(image))
    view, xy = image[top:bottom], person.xy - (0, top)
    is_inside = is_inside_image(xy, *view.shape[1::-1])
    return view, replace(person, xy=np.where(is_inside[:, None], xy, np.nan))


def collect_people(source: datasets.DatasetClip | datasets.Photograph) -> list[Example]:
    is_photograph, examples = isinstance(source, datasets.Photograph), []
    random = np.random.default_rng(get_file_size(source))
    for image, xy, size, visibility in generate_labels(source, stride=6):
        if not LabeledPerson(xy, size, visibility).is_usable:
            continue
        for variant in range(3 if is_photograph else 1):
            view, person = image, LabeledPerson(xy, size, visibility)
            if variant or (not is_photograph and random.random() < 0.4):
                view, fractions = augment_image(image, xy, visibility, random)
                person = replace(person, visibility=fractions)
            if random.random() < 0.2:
                view, person = truncate_view(view, person, random)
            examples += load_collector().observe_person(view, person, random) if person.is_usable else []
    return examples


def collect_background(path: Path) -> list[Example]:
    image, random = cv2.imread(str(path)), np.random.default_rng(path.stat().st_size)
    views = image, vary_camera(image, random)
    return [example for view in views for example in load_collector().observe_background(view, [], random)]


def collect_arms(source: datasets.DatasetClip | datasets.Photograph) -> list[Example]:
    """Return runs on views of a lone arm, which is no body."""
    random, examples = np.random.default_rng(get_file_size(source)), []
    for image, xy, size, _ in generate_labels(source, stride=24):
        if size > MIN_ARM_OWNER_SIZE and np.isfinite(xy[2:10]).all():
            person = partial_views.LabeledPerson(
                image, np.nan_to_num(xy, nan=xy[2:4, 0].mean()), Region(0, 0, 1.4 * size), np.zeros(2)
            )
            arm = partial_views.crop_to_arm(person, random)
            examples += load_collector().observe_background(arm[0], [], random) if arm else []
    return examples


def collect_hands(clip: datasets.DatasetClip) -> list[Example]:
    """`clip` shows only hands and forearms."""
    random, frames = np.random.default_rng(0), itertools.islice(Source(clip.video).open().frames, 0, None, 4)
    return [item for frame in frames for item in load_collector().observe_background(frame.image, [], random)]


def collect_joints(clip: datasets.DatasetClip) -> list[tuple[Array, Array]]:
    return collect_confidence_examples(clip, datasets.ONNX_SETTINGS)


def train_confidence() -> None:
    joints = collect_in_workers(collect_joints, datasets.list_clips(datasets.TUNING))
    fit_confidence(joints).save_weights(confidence.get_model_path("onnx"))


def main() -> None:
    split = datasets.TUNING
    clips = [*datasets.list_clips(split), *map(datasets.get_close_clip, datasets.CLOSE_SEQUENCES)]
    examples = collect_in_workers(collect_people, [*clips, *datasets.list_coco_photographs(split)])
    backgrounds = datasets.list_photographs(split) + 2 * datasets.list_robot_photographs(split)
    examples += collect_in_workers(collect_background, backgrounds)
    examples += collect_in_workers(collect_arms, [clip for clip in clips if clip.set_name != "full_body"])
    examples += collect_in_workers(collect_hands, [datasets.get_close_clip("table_hands")])
    save_scores(fit_scores(build_training_sets(examples)), BUNDLED_PATH)
    train_confidence()


if __name__ == "__main__":
    main()
