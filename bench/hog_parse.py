"""Strict PCP of the HOG model on the 205 test images of PARSE, given neither a box nor the person's size."""

import argparse

import numpy as np
from datasets import DATA
from tabulate import tabulate

from symtrack_ros.appearance.hog import model_file
from symtrack_ros.appearance.hog.detector import HogAppearanceModel
from symtrack_ros.arrays import Array
from symtrack_ros.cli import options
from symtrack_ros.evaluation.pose_metrics import PARTS
from symtrack_ros.geometry.regions import Region
from symtrack_ros.offline.progress import show_progress
from symtrack_ros.training.examples import read_image, read_joints

TRAINING_IMAGE_COUNT = 100


def estimate_pose(model: HogAppearanceModel, image: Array) -> Array:
    """Return the (14, 2) joints of the best detection."""
    height, width = image.shape[:2]
    tile = Region.enclose_image(width, height)
    return model.observe(image, model.detect(image, tile)[0]).pose


def compute_endpoints(joints: Array, head_points: Array) -> Array:
    """Return the (N, 16, 2) points that PARTS indexes, with PARSE's (N, 2, 2) head top and neck."""
    return np.hstack([head_points, joints[:, 2:], (joints[:, [2, 8]] + joints[:, [3, 9]]) / 2])


def print_pcp_table(predicted: Array, labeled: Array) -> None:
    """Both arguments are (N, 16, 2) endpoints."""
    errors = np.linalg.norm(predicted - labeled, axis=2)
    rows = []
    for title, reduce_errors in (("both ends (strict)", np.max), ("mean of the ends", np.mean)):
        is_correct = []
        for endpoints in map(np.array, PARTS.values()):
            lengths = np.linalg.norm(np.diff(labeled[:, endpoints], axis=2), axis=3)[..., 0]
            is_correct.append(reduce_errors(errors[:, endpoints], axis=2) <= lengths / 2)
        rows.append([title, *(100 * column.mean() for column in (*is_correct, np.hstack(is_correct)))])
    print(tabulate(rows, ["PCP", *(name.replace("_", " ") for name in PARTS), "all"], "pipe", floatfmt=".1f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_settings_arguments(parser)
    settings = options.load_settings(parser.parse_args())
    model = HogAppearanceModel(model_file.load_configured_model(settings), threshold=0)
    labels, labeled = read_joints(DATA / "parse" / "labels.json")
    head_points, is_test = labels.xy[:, [-1, 1]], labels.image_index >= TRAINING_IMAGE_COUNT
    paths = [DATA / "parse" / labels.images[index].name for index in labels.image_index[is_test]]
    progress = show_progress(paths, len(paths), "PARSE", "image")
    predicted = np.array([estimate_pose(model, read_image(path)) for path in progress])
    # Extrapolate PARSE's two head points along the neck-to-head axis, fitted to the training images.
    head_axes = (labeled[:, :1] - labeled[:, 1:2])[~is_test]
    factors = ((head_points - labeled[:, 1:2])[~is_test] * head_axes).sum(axis=(0, 2)) / (head_axes**2).sum()
    predicted_head = predicted[:, 1:2] + factors[:, None] * (predicted[:, :1] - predicted[:, 1:2])
    print_pcp_table(
        compute_endpoints(predicted, predicted_head), compute_endpoints(labeled, head_points)[is_test]
    )


if __name__ == "__main__":
    main()
