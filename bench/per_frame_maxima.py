"""The baseline for `appearance=onnx`: the network's maxima in each frame, on the labeled person's box."""

from functools import cache

import datasets
import numpy as np
from score_examples import find_label_rows

from symtrack_ros.appearance.channels import average_channels
from symtrack_ros.appearance.onnx.network import PoseNetwork
from symtrack_ros.appearance.onnx.pose import frame_points
from symtrack_ros.config import load
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source
from symtrack_ros.results import Person, Skeletons
from symtrack_ros.skeleton import JointState
from symtrack_ros.training.pose_examples import LabeledPerson


@cache
def load_network(assignments: tuple[str, ...]) -> PoseNetwork:
    return PoseNetwork(load(None, assignments))


def find_maxima(assignments: tuple[str, ...], clip: datasets.DatasetClip) -> list[Skeletons]:
    network, labels, results = load_network(assignments), read_labels(clip.labels), []
    states, zeros = np.full(14, JointState.VISIBLE), np.zeros(14, int)
    for index, frame in enumerate(Source(clip.video).open().frames):
        people = []
        for row in find_label_rows(labels, index):
            box = LabeledPerson(labels.xy[row], labels.size[row], labels.visible_fraction[row]).box
            (run,) = network.run_batch([(frame.image, frame_points(box, 0, network.input_size))])
            joints = average_channels(run.peaks[3:, 0])
            people.append(
                Person(int(labels.track_id[row]), joints[:, :2], states, joints[:, 2], zeros, zeros)
            )
        results.append(Skeletons(frame.stamp, tuple(people)))
    return results
