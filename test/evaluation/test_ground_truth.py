import json
from zipfile import ZipFile

import numpy as np
import pytest
from builders import POSE, build_coco, build_person, move_joints

from symtrack_ros.errors import InputError
from symtrack_ros.evaluation.clips import Clip
from symtrack_ros.evaluation.ground_truth import read_ground_truth, report_notes
from symtrack_ros.evaluation.matching import LIMBS
from symtrack_ros.io.labels.cvat import CvatWriter
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.io.sources import Source
from symtrack_ros.results import Record, Skeletons, UpperBodies
from symtrack_ros.skeleton import JointState
from symtrack_ros.training.examples import read_examples


def save_and_read(directory, tree):
    (directory / "labels.json").write_text(json.dumps(tree))
    return read_ground_truth(Clip("a", Source(directory / "a.mp4"), directory / "labels.json"), LIMBS)


def export_poses(directory, attribute_names=None):
    """Return an export of three poses as CVAT returns it: without `info` and undefined attributes."""
    with OutputTransaction() as transaction:
        writer = CvatWriter(directory / "frames.zip", transaction)
        for stamp in range(3):
            people = (build_person(move_joints(head=np.nan) + stamp / 3, occluded=["left_knee"]),)
            people[0].state[0] = JointState.UNKNOWN
            writer.add_frame(
                Record(0, Skeletons(stamp, people), UpperBodies(stamp)), np.zeros((32, 32, 3), np.uint8)
            )
    with ZipFile(directory / "frames.zip") as archive:
        tree = json.loads(archive.read("annotations/person_keypoints_default.json")) | {"info": {}}
    (definition,) = json.loads((directory / "frames.label.txt").read_text())
    names = attribute_names or [attribute["name"] for attribute in definition["attributes"]]
    for annotation in tree["annotations"]:
        annotation["attributes"] = {name: annotation["attributes"][name] for name in names}
    return tree


@pytest.mark.parametrize("attribute_names", [None, ["person"]])
def test_only_changed_poses_of_an_export_are_ground_truth(tmp_path, attribute_names):
    tree = export_poses(tmp_path, attribute_names)
    with pytest.raises(InputError, match="uncorrected predictions"):
        save_and_read(tmp_path, tree)
    with pytest.raises(InputError, match="uncorrected predictions"):
        read_examples(tmp_path / "labels.json", tmp_path)
    tree["annotations"][0]["keypoints"][6] += 0.5
    tree["annotations"][2]["keypoints"][8] = 1
    labels = save_and_read(tmp_path, tree)
    assert labels.image_index.tolist() == [0, 2]
    assert "1 of 3 poses are omitted" in labels.notes[0] and "24 of 26 joints" in labels.notes[0]


def test_a_verified_or_added_pose_is_ground_truth_without_the_export(tmp_path):
    tree = export_poses(tmp_path)
    (tmp_path / "frames.zip").unlink()
    tree["annotations"][0]["attributes"]["verified"] = True
    tree["annotations"][1]["attributes"]["exported"] = ""
    assert save_and_read(tmp_path, tree).image_index.tolist() == [0, 1]


def test_labels_whose_corrections_are_unknown_must_be_declared_verified(tmp_path):
    tree = export_poses(tmp_path, ["person"])
    (tmp_path / "frames.zip").unlink()
    with pytest.raises(InputError, match="do not show what was corrected"):
        save_and_read(tmp_path, tree)
    assert len(save_and_read(tmp_path, tree | {"info": {"verified": True}}).xy) == 3


def test_unknown_keypoints_and_absent_joints_are_reported_once(tmp_path, caplog):
    tree = build_coco(1)
    tree["categories"][0]["keypoints"][6] = "left_hand"
    labels = save_and_read(tmp_path, tree)
    unknown, absent = report_notes([(labels.path, labels.notes)] * 3)
    assert "and 2 more" in unknown and "left_hand" in unknown and absent.endswith("not scored: left_wrist")
    assert caplog.messages == [unknown, absent] and np.array_equal(labels.xy[0, 7], POSE[7])
