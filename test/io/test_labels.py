import json
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from builders import JOINT_INDEX, POSE, build_annotation, build_coco, build_person, save_labels

from symtrack_ros.errors import InputError
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.labels.cvat import CvatWriter
from symtrack_ros.io.outputs.transaction import OutputTransaction
from symtrack_ros.results import Record, Skeletons, UpperBodies
from symtrack_ros.skeleton import JOINTS


def test_sparse_cvat_labels_are_matched_by_normalized_name(tmp_path):
    names = ["Right Shoulder", "nose", "left-shoulder", "left_ear", "right_ear"]
    keypoints = [10, 20, 2, 0, 0, 0, 50, 20, 1, 32, 4, 2, 28, 6, 2]
    tree = {
        "info": {"contributor": ""},
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "keypoints": names}],
        "images": [{"id": i + 1, "file_name": f"default/frame_{5 * i:06d}.PNG"} for i in range(3)],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5]},
            {"image_id": 3, "category_id": 2, "keypoints": keypoints, "attributes": {"track_id": 0}},
        ],
    }
    labels = save_labels(tmp_path, tree)
    assert (labels.images[labels.image_index[0]].frame, labels.size.tolist(), labels.everyone_labeled) == (
        10,
        [40],
        False,
    )
    assert labels.xy[0, :4].tolist() == [[30, 5], [30, 20], [50, 20], [10, 20]]
    assert labels.visible_fraction[0, 2:4].tolist() == [0, 1] and np.isnan(labels.xy[0, 4:]).all()


@pytest.mark.parametrize(
    "spelling", ["{s}_{part}", "{side}{Part}", "{S}{Part}", "{part}_{side}", "{s}{part:.3}", "7 {Part}.{S}"]
)
def test_joint_names_are_matched_in_any_spelling(tmp_path, spelling):
    tree = build_coco(1)
    tree["categories"][0]["keypoints"][2:] = [
        spelling.format(side=side, s=side[0], S=side[0].upper(), part=part, Part=part.title())
        for side, part in (joint.split("_") for joint in JOINTS[2:])
    ]
    labels = save_labels(tmp_path, tree)
    assert np.array_equal(labels.xy[0], POSE) and not labels.notes


def test_null_stands_for_an_absent_optional_field(tmp_path):
    fields = ("attributes", "bbox", "track_id", "keypoints_3d", "visible_fraction", "head_occluded_by")
    annotations = [build_annotation(0, **dict.fromkeys(fields)), build_annotation(0, keypoints=None)]
    annotations[0]["keypoints"][:2] = None, None
    tree = build_coco(1, annotations, occlusion_labelled=None)
    tree["images"][0] |= dict.fromkeys(("file_name", "width", "height", "camera_to_world"))
    labels = save_labels(tmp_path, tree)
    assert np.array_equal(labels.xy[:, 1:], POSE[None, 1:]) and np.isnan(labels.xy[0, 0]).all()
    assert labels.size[0] == np.ptp(POSE[1:], axis=0).max()


def test_an_oversized_archive_member_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("symtrack_ros.io.labels.coco.MAX_FILE_SIZE", 1_000_000)
    with ZipFile(tmp_path / "a.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("annotations/a.json", bytes(1_000_001))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_labels(tmp_path / "a.zip")


def test_multiple_people_without_ids_get_separate_tracks(tmp_path):
    annotations = [build_annotation(frame, track_id=None) for frame in (0, 0, 1)]
    assert len(set(save_labels(tmp_path, build_coco(2, annotations)).track_id)) == 3
    assert len(set(save_labels(tmp_path, build_coco(2, annotations[1:])).track_id)) == 1


def test_cvat_archive_round_trips_with_stamps(tmp_path):
    people = build_person(occluded=["left_knee"]), build_person(POSE + 5, 2)
    with OutputTransaction() as transaction:
        writer = CvatWriter(tmp_path / "frames.zip", transaction)
        for stamp in (17, 1_790_000_000_123_456_789):
            writer.add_frame(
                Record(0, Skeletons(stamp, people), UpperBodies(stamp)), np.zeros((240, 320, 3), np.uint8)
            )
    labels = read_labels(tmp_path / "frames.zip")
    assert [image.stamp for image in labels.images] == [17, 1_790_000_000_123_456_789]
    assert labels.track_id.tolist() == [0, 1, 0, 1] and np.array_equal(labels.xy[0], POSE)
    assert np.flatnonzero(labels.visible_fraction[0] == 0).tolist() == [JOINT_INDEX["left_knee"]]
    (definition,) = json.loads((tmp_path / "frames.label.txt").read_text())
    assert tuple(joint["name"] for joint in definition["sublabels"]) == JOINTS
    with pytest.raises(InputError, match="exists"):
        CvatWriter(tmp_path / "frames.zip", OutputTransaction())


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"categories": [{"id": 1, "keypoints": ["1", "2"]}]}, "no keypoint has a name"),
        ({"annotations": [build_annotation(0, POSE[:5])]}, "15 numbers for 14 joints"),
        ({"annotations": [build_annotation(9)]}, "image 9"),
        ({"images": [{}]}, "'id' is missing"),
        ({"images": [{"id": 0}, {"id": 0}]}, "the same id"),
        ({"images": [{"id": 0, "file_name": f"stamp_{10**30}.png"}]}, "outside ROS's range"),
        ({"annotations": [build_annotation(0, POSE + np.inf)]}, "keypoints has a number"),
        ({"annotations": [build_annotation(0, bbox=[0, 0, 10**400, 1])]}, "bbox"),
        ({"categories": [{"id": 1, "keypoints": ["l_wrist", "LeftWrist"]}]}, "both mean left_wrist"),
        ({"categories": [{"id": 1, "keypoints": ["l_wrist", "wrist"]}]}, "'wrist' is ambiguous"),
    ],
)
def test_invalid_labels_error_gives_path_and_cause(tmp_path, overrides, cause):
    with pytest.raises(InputError, match=f"labels.json.*{cause}"):
        save_labels(tmp_path, build_coco(1) | overrides)
